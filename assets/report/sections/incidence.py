"""Modelled against observed rates, up to the cut-off."""

import polars as pl

from lifecourse.assets.report.parts import Axis, Figure, Layer, Panel, Section, Topic
from lifecourse.assets.report.summaries import IS_CODE, beside_baseline, commonest, first_row, ratio
from lifecourse.assets.report.view import IS_SHOWN, MAIN, View
from lifecourse.assets.report.wording import FAULTS, calibration_words, count

DISEASES_DRAWN = 6
_COUNTED = {"diseases": ("diagnoses", "were made"), "death": ("deaths", "were seen")}
AGE = Axis("Age, years")
RATE = Axis("Rate a year", "log")
BY_AGE = (
    Layer("points", "age_years", "observed_rate_per_year", by="sex"),
    Layer("line", "age_years", "modelled_rate_per_year", by="sex"),
)
BY_AGE_CAPTION = (
    "Points are the observed rates, and lines Delphi's. An age with no case, or too few for a release, has no point."
)


def incidence(view: View) -> Section:
    section = Section(
        "incidence",
        "Incidence and calibration",
        f"Cases over time at risk in {view.people_scored}, beside the rate that the model gives from each person's "
        "history so far. This is the calibration of the current rate; the longitudinal test has that of forecasts.",
        view.notes("incidence", "calibration_bands"),
    )
    rates = view.by_model("incidence").filter(role=MAIN)
    section.add(_commonest(view, rates), _calibration(view), _cross_entropy(view.by_model("incidence_cross_entropy")))
    if not section.blocks:
        section.method, section.notes = "", view.why_empty("incidence", "auc")
    rows = view.by_model("calibration_totals").drop_nulls(["n_cases", "expected_cases"])
    for outcomes, (events, verb) in _COUNTED.items():
        if totals := first_row(rows, role=MAIN, outcomes=outcomes):
            section.find(
                Topic.CALIBRATION,
                f"Over the time at risk of {view.people_scored}{view.ages}, Delphi's current rates add up to "
                f"{count(totals['expected_cases'])} {events} where {count(totals['n_cases'])} {verb}"
                f"{calibration_words(totals)}",
            )
            if fault := FAULTS.get(totals["calibration"]):
                what = "rate of death is" if outcomes == "death" else "rates are"
                section.find(Topic.CAUTION, f"Delphi's current {what} {fault} on the whole.")
    return section


def rates_by_age(rates: pl.DataFrame) -> pl.DataFrame:
    columns = ("code", "sex", "age_years", "n_cases", "observed_rate_per_year", "modelled_rate_per_year")
    return rates.select(columns).sort("code", "sex", "age_years")


def rate_bins(bins: pl.DataFrame, *by: str) -> pl.DataFrame:
    """Counts are summed before the rates are taken, as a thin bin can have a case and no time."""
    counts = ["n_cases", "person_years", "expected_cases"]
    bins = bins.filter(IS_SHOWN).drop_nulls(counts)
    keys = [*by, "role", "label", "bin_low_per_year"]
    bins = bins.group_by(keys, maintain_order=True).agg(pl.col(counts).sum())
    # A release pools thin bins, which can then lie out of order.
    bins = bins.sort(*keys[:-1], ratio("expected_cases", "person_years"), keys[-1])
    return bins.select(
        *by,
        pl.col("label").alias("model"),
        "n_cases",
        modelled_rate_per_year=ratio("expected_cases", "person_years"),
        observed_rate_per_year=ratio("n_cases", "person_years"),
    )


RATE_CALIBRATION = Panel(
    Axis("Modelled rate a year", "log"),
    Axis("Observed rate a year", "log"),
    [Layer("line+points", "modelled_rate_per_year", "observed_rate_per_year", by="model")],
    has_diagonal=True,
)


def _commonest(view: View, rates: pl.DataFrame) -> Figure:
    codes = commonest(rates, DISEASES_DRAWN)
    panels = [Panel(AGE, RATE, BY_AGE, view.name(code), where={"code": code}) for code in codes]
    rows = rates_by_age(rates.filter(pl.col("code").is_in(codes)))
    title = "Incidence by age and sex: the commonest diseases"
    return Figure("incidence", title, BY_AGE_CAPTION, rows, panels, height=270)


def _calibration(view: View) -> Figure:
    caption = (
        "Time at risk is put into bins of the modelled rate, each five times the last, and summed over all diseases. "
        "On the diagonal, rates are right. The outer bins rest on few cases, and one with none has no point."
    )
    bins = view.by_model("calibration_bins")
    if bins.is_empty():  # as in the first releases
        bins = view.by_model("calibration_bands").filter(IS_CODE)
        caption += " This release lacks the diseases with few cases, which raises the observed rates of the low bins."
    return Figure(
        "rate-calibration", "Calibration in bins of the rate", caption, rate_bins(bins), [RATE_CALIBRATION], height=440
    )


def _cross_entropy(results: pl.DataFrame) -> Figure:
    rows = beside_baseline(results, ["sex", "age_years"], "cross_entropy").sort("sex", "age_years")
    rows = rows.select("sex", "age_years", "n_cases", "cross_entropy", "age_sex_cross_entropy", "entropy")
    rows = rows.with_columns(
        excess=pl.col("cross_entropy") - pl.col("entropy"),
        age_sex_excess=pl.col("age_sex_cross_entropy") - pl.col("entropy"),
    )
    lines = {"excess": "Delphi", "age_sex_excess": "Age and sex"}
    layers = [Layer("line", "age_years", column, name=name) for column, name in lines.items()]
    panels = [
        Panel(AGE, Axis("Excess cross-entropy", from_zero=True), layers, sex.capitalize(), where={"sex": sex})
        for sex in ("female", "male")
    ]
    caption = "Of modelled against observed incidence, over all diseases, less the lowest that it could be."
    return Figure(
        "incidence-cross-entropy", "Incidence cross-entropy", caption, rows, panels, height=300, shares_y=True
    )
