"""The longitudinal test: forecasts from the cut-off, or from each person's index date."""

import polars as pl

from lifecourse.assets.report.parts import Axis, Figure, Headline, Layer, Panel, Section, Table, Topic
from lifecourse.assets.report.summaries import (
    IS_CODE,
    IS_SUBGROUP,
    OBSERVED,
    RATIO,
    WINDOW_FLOORS,
    beside_baseline,
    first_row,
    ratio,
    window_results,
    window_summary,
)
from lifecourse.assets.report.view import AGE_SEX, COMPARATOR, IS_SHOWN, MAIN, View
from lifecourse.assets.report.wording import (
    FAULTS,
    calibration_words,
    count,
    counted,
    decimal,
    estimate,
    having_cases,
    people_label,
    ratio_of_cases,
    share,
)
from lifecourse.models.metrics.expected_cases import JUDGED_FROM_EXPECTED

HORIZON = {"horizon_years": "Horizon, years"}
WINDOW = {"population": "People", **HORIZON}
DECILES = Panel(
    Axis("Predicted risk", format=".2~%"),
    Axis("Observed risk", format=".2~%"),
    [Layer("line+points", "predicted_risk", "observed_risk", by="model", interval=OBSERVED[1:])],
    has_diagonal=True,
)
DECILES_CAPTION = (
    "Each point is a tenth of the people by predicted risk, with the 95% interval of its observed risk. On the "
    "diagonal, risks are right. Tenths are pooled where risks are equal or, in a release, where cases are few."
)
_HEAVY_CENSORING = 0.05
_RATIO_LABEL = "expected / observed cases"


def longitudinal(view: View) -> Section:
    gap = view.settings("evaluation").get("longitudinal_gap_months")
    opens = "later" if gap is None else f"{counted(gap, 'month')} later" if gap else "on the next day"
    section = Section(
        "longitudinal",
        "Longitudinal test",
        f"For {view.people_tested} who are followed {view.on_start_day}, each model predicts from what was known then. "
        f"The outcome window opens {opens}. People who have the disease by then, or whose sex cannot have it, are left "
        "out. Measures are weighted for those who are lost during the window, and brackets hold 95% intervals. Ages "
        "and sexes are pooled, so these AUCs are not comparable with those by band.",
        view.notes("longitudinal"),
    )
    results = window_results(view).filter(pl.col("role") != COMPARATOR)
    if results.is_empty():
        section.method, section.notes = "", view.why_empty("longitudinal")
        section.find(Topic.CAUTION, f"Nothing here shows how well the model forecasts. {section.notes[0]}")
        return section
    summaries = {horizon: window_summary(view, horizon) for horizon in results["horizon_years"].unique().sort()}
    for horizon, (summary, _, floor) in summaries.items():
        _ranking(section, view, f"{horizon}-year window", summary.filter(population=view.population), floor)
        _calibration(section, f"{horizon}-year window", first_row(summary, population=view.population, role=MAIN))
    if view.facts.release_rule and view.table("longitudinal_totals").is_empty():
        section.notes.append(
            "This release has no totals over all diseases. A sum of its rows would lack the diseases with few cases, "
            "so no overall ratio of expected to observed cases is given."
        )
    _censoring(section, results.filter(role=MAIN, population=view.population))
    # Also draw diseases with many expected and few observed cases, or only those high by chance would show.
    is_expected = pl.col("expected_cases").max().over("horizon_years", "code") >= JUDGED_FROM_EXPECTED
    drawn = pl.concat([results.filter(IS_CODE, is_expected), *(common for _, common, _ in summaries.values())])
    drawn = drawn.unique(maintain_order=True)
    section.add(
        _diseases(drawn if view.is_detailed else drawn.filter(population=view.population)),
        *(_summary_table(horizon, summary, floor) for horizon, (summary, _, floor) in summaries.items()),
        _deciles(window_results(view, "calibration_deciles")),
        _net_benefit(window_results(view, "net_benefit")),
    )
    return section


def _ranking(section: Section, view: View, window: str, summary: pl.DataFrame, floor: int) -> None:
    delphi, baseline = first_row(summary, role=MAIN), first_row(summary, role=AGE_SEX)
    if delphi.get("auc") is None:
        return
    against = f", against {estimate(baseline, 'auc')} for age and sex alone" if baseline.get("auc") else ""
    section.find(
        Topic.HOW_GOOD,
        f"Forecasting a {window}, in {view.people_tested} with ages and sexes pooled, "
        f"its mean AUC over {counted(delphi['n_ranked'], 'disease')} {having_cases(floor)} is "
        f"{estimate(delphi, 'auc')}{against}.",
    )
    if delphi["auc"] <= (baseline.get("auc") or 0):
        section.find(
            Topic.CAUTION, f"Over all diseases in the {window}, Delphi ranks people no better than age and sex alone."
        )
    if floor < WINDOW_FLOORS[0]:
        section.find(
            Topic.CAUTION,
            f"No single disease has {WINDOW_FLOORS[0]} cases in the {window}, so the mean AUC there is uncertain.",
        )
    if not section.headlines:
        beside = f"age and sex alone: {baseline['auc']:.3f}" if baseline.get("auc") else ""
        section.headlines.append(Headline.of(delphi, "auc", f"mean AUC, {window}", beside))


def _calibration(section: Section, window: str, totals: dict) -> None:
    if totals.get("n_cases") is None or totals.get("expected_cases") is None:
        return
    text = (
        f"In the {window}, Delphi expected {count(totals['expected_cases'])} new diagnoses and "
        f"{count(totals['n_cases'])} were seen{calibration_words(totals)}"
    )
    if totals["diseases_judged"]:
        text += (
            f" Of {counted(totals['diseases_judged'], 'disease')} with {JUDGED_FROM_EXPECTED} expected cases or more, "
            f"risks are clearly too high for {count(totals['diseases_too_high'])} and too low for "
            f"{count(totals['diseases_too_low'])}."
        )
    section.find(Topic.CALIBRATION, text)
    if fault := FAULTS.get(totals["calibration"]):
        section.find(Topic.CAUTION, f"Risks in the {window} are {fault} on the whole, and need recalibrating.")
    is_first = all(headline.label != _RATIO_LABEL for headline in section.headlines)
    if is_first and totals["expected_over_observed"] is not None:
        value, *interval = (decimal(totals[name], 2) for name in RATIO)
        section.headlines.append(Headline(value, _RATIO_LABEL, "1 is right", " to ".join(interval)))


def _censoring(section: Section, results: pl.DataFrame) -> None:
    shares = results.group_by("horizon_years").agg(ratio("n_censored", "n_people").median()).sort("horizon_years")
    for horizon, censored in shares.drop_nulls().rows():
        if censored > _HEAVY_CENSORING:
            section.find(
                Topic.CAUTION,
                f"For a typical disease, {share(censored, places=0)} of people are lost during the {horizon}-year "
                "window. The weights that make up for them assume that being lost is unrelated to risk.",
            )


def _diseases(common: pl.DataFrame) -> Figure:
    measures = ("expected_cases", "auc", "average_precision")
    rows = beside_baseline(common, [*WINDOW, "code"], *measures).sort(IS_SUBGROUP, *WINDOW, "code")
    rows = rows.select(*WINDOW, "code", "n_cases", *measures, *(f"age_sex_{name}" for name in measures))

    def against_baseline(column: str, title: str, scale: Axis) -> Panel:
        axes = (Axis(name, scale.scale) for name in ("Age and sex", "Delphi"))
        return Panel(next(axes), next(axes), [Layer("points", f"age_sex_{column}", column, name="Delphi")], title, True)

    cases = [
        Layer("points", "n_cases", "age_sex_expected_cases", name="Age and sex"),
        Layer("points", "n_cases", "expected_cases", name="Delphi"),
    ]
    panels = [
        Panel(Axis("Observed", "log"), Axis("Expected", "log"), cases, "Cases", has_diagonal=True),
        against_baseline("auc", "AUC", Axis()),
        against_baseline("average_precision", "Average precision", Axis(scale="log")),
    ]
    caption = "Each point is a disease of the means below, or one with many expected cases. Dashed lines mark equality."
    return Figure("longitudinal", "Forecasts of each disease", caption, rows, panels, WINDOW, height=340)


def _summary_table(horizon: int, summary: pl.DataFrame, floor: int) -> Table:
    rows = [
        [
            *(people_label(row["population"]), row["label"], count(row["n_cases"]), ratio_of_cases(row)),
            *(count(row["n_ranked"]), estimate(row, "auc"), decimal(row["average_precision"])),
        ]
        for row in summary.to_dicts()
    ]
    header = ["People", "Model", "Cases", "Expected / observed", "Diseases", "Mean AUC", "Mean average precision"]
    footnote = (
        "Cases are summed over all the diseases that a model knows, however rare. Means are over those that every "
        f"model has, {having_cases(floor)} in all."
    )
    return Table(f"The {horizon}-year window", header, rows, text_columns=2, footnotes=[footnote])


def decile_rows(deciles: pl.DataFrame) -> pl.DataFrame:
    deciles = deciles.sort(IS_SUBGROUP, *WINDOW, "code", "role", "label", "decile")
    return deciles.select(
        *WINDOW, "code", pl.col("label").alias("model"), "decile", "n_cases", "predicted_risk", *OBSERVED
    )


def _of_compared_outcomes(results: pl.DataFrame) -> pl.DataFrame:
    """Death, the named outcomes, and any code that a comparator gives a risk of."""
    is_compared = ~IS_CODE | (pl.col("role") == COMPARATOR).any().over("code")
    return results.filter(is_compared, IS_SHOWN | (pl.col("role") == COMPARATOR))


def _deciles(deciles: pl.DataFrame) -> Figure:
    rows = decile_rows(_of_compared_outcomes(deciles))
    choices = {"disease": "Outcome", **WINDOW}
    title = "Calibration of every model's risks"
    return Figure("calibration", title, DECILES_CAPTION, rows, [DECILES], choices, height=440)


def _net_benefit(results: pl.DataFrame) -> Figure:
    results = _of_compared_outcomes(results).sort(IS_SUBGROUP, *WINDOW, "code", "role", "label", "threshold")
    keys = (*WINDOW, "code", "threshold")
    everyone = results.filter(role=MAIN).select(
        *keys, model=pl.lit("Acting on everyone"), net_benefit="net_benefit_of_all"
    )
    rows = pl.concat([results.select(*keys, model="label", net_benefit="net_benefit"), everyone])
    layer = Layer("line+points", "threshold", "net_benefit", by="model")
    panel = Panel(Axis("Risk threshold", "log", ".2~%"), Axis("Net benefit", guide=0, from_zero=True), [layer])
    caption = (
        "True positives per person, less false ones weighted by the threshold's odds. A model helps where its line is "
        "above both acting on everyone and acting on nobody, which is 0. The axis stops just below 0."
    )
    return Figure("net-benefit", "Net benefit", caption, rows, [panel], {"disease": "Outcome", **WINDOW})
