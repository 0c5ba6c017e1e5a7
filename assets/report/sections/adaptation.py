"""A borrowed model beside the same one adapted to this cohort."""

from collections.abc import Iterator

import polars as pl

from lifecourse.assets.delphi.sources import BORROWED
from lifecourse.assets.report.parts import Axis, Figure, Layer, Panel, Section, Table, Topic
from lifecourse.assets.report.summaries import (
    IS_CODE,
    common_aucs,
    first_row,
    mean_aucs,
    window_results,
    window_summary,
)
from lifecourse.assets.report.view import MAIN, View
from lifecourse.assets.report.wording import ADAPTATIONS, estimate, model_label, ratio_of_cases

_BY_BAND = "Mean AUC within age and sex, at the shortest gap"
_AT_CURRENT_RATES = "Expected / observed diagnoses, at current rates"
_SIDES = (pl.col("label") == model_label(BORROWED), pl.col("role") == MAIN)


def adaptation(view: View) -> Section | None:
    if not view.adaptation:
        return None
    done = ADAPTATIONS.get(view.adaptation, "adapted")
    section = Section(
        "adaptation",
        "Borrowed against adapted",
        f'The borrowed model as it came, and after it was {done} on the training people. Elsewhere "Delphi" is the '
        "adapted one. Means are over the diseases that both know; cases are summed over those that each knows.",
    )
    measures = dict(_measures(view))
    if aucs := measures.get(_BY_BAND):
        section.find(Topic.HOW_GOOD, "Adapting the borrowed model takes its mean AUC from {} to {}.".format(*aucs))
    if ratios := measures.get(_AT_CURRENT_RATES):
        text = "Adapting takes expected over observed diagnoses from {} to {}."
        section.find(Topic.CALIBRATION, text.format(*ratios))
    section.add(adaptation_table(view), _figure(view))
    if not section.blocks:
        section.method, section.notes = "", view.why_empty("auc")
    return section


def adaptation_table(view: View) -> Table:
    rows = [[name, *values] for name, values in _measures(view)] if view.adaptation else []
    return Table("Before and after adapting, with 95% intervals", ["Measure", "Borrowed", "Adapted"], rows)


def _band_aucs(view: View) -> pl.DataFrame:
    return common_aucs(view)[0].filter(pl.col("gap_months") == pl.col("gap_months").min())


def _measures(view: View) -> Iterator[tuple[str, list[str]]]:
    def both(rows: pl.DataFrame) -> list[dict]:
        return [first_row(rows.filter(side)) for side in _SIDES]

    if all(means := both(mean_aucs(_band_aucs(view)))):
        yield _BY_BAND, [estimate(row, "mean_auc") for row in means]
    if all(totals := both(view.by_model("calibration_totals").filter(outcomes="diseases"))):
        yield _AT_CURRENT_RATES, list(map(ratio_of_cases, totals))
    for horizon in view.table("longitudinal")["horizon_years"].unique().sort():
        summary = both(window_summary(view, horizon)[0].filter(population=view.population))
        yield f"Mean AUC in the {horizon}-year window", [estimate(row, "auc") for row in summary]
        yield f"Expected / observed diagnoses in the {horizon}-year window", list(map(ratio_of_cases, summary))


def _figure(view: View) -> Figure:
    aucs, window = _band_aucs(view), window_results(view).filter(IS_CODE, population=view.population)
    window = window.filter(pl.col("horizon_years") == pl.col("horizon_years").max())
    before, after = (
        aucs.filter(side).select("code", pl.col("auc").alias(name))
        for side, name in zip(_SIDES, ("borrowed_auc", "auc"), strict=True)
    )
    cases = window.filter(pl.any_horizontal(_SIDES)).select("code", "n_cases", "expected_cases", model="label")
    rows = pl.concat([after.join(before, on="code").sort("code"), cases], how="diagonal")
    ranks = [Layer("points", "borrowed_auc", "auc", name="Delphi")]
    counts = [Layer("points", "n_cases", "expected_cases", "model")]
    panels = [
        Panel(Axis("Borrowed"), Axis("Adapted"), ranks, "AUC within age and sex", has_diagonal=True),
        Panel(Axis("Observed", "log"), Axis("Expected", "log"), counts, "Cases in the longest window", True),
    ]
    return Figure("adaptation", "Each disease, before and after", "Dashed lines mark equality.", rows, panels)
