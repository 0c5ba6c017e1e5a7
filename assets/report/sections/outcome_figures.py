"""The figures of the study's own outcomes. Each outcome has a panel, so that a printed page holds them all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from lifecourse.assets.report.parts import Axis, Block, Figure, Layer, Panel, Table
from lifecourse.assets.report.sections.longitudinal import DECILES, DECILES_CAPTION, decile_rows
from lifecourse.assets.report.summaries import INTERVAL, OBSERVED, RATIO, SLOPE, window_results
from lifecourse.assets.report.view import AGE_SEX, MAIN, View
from lifecourse.assets.report.wording import count, counted, people_label, percentages, share

PANELS_A_FIGURE = 6
FOREST_CAPTION = "With 95% intervals. Right risks have a ratio and a slope of 1. A slope needs 25 cases."
FOREST = {
    ("auc", *INTERVAL): Axis("AUC"),
    RATIO: Axis("Expected / observed cases", "log", guide=1),
    SLOPE: Axis("Calibration slope", guide=1),
}
FOREST_COLUMNS = ("n_cases", *(name for names in FOREST for name in names))
_GROUPS = {1: "Lowest 50% of risks", 2: "Next 30%", 3: "Next 10%", 4: "Highest 10%"}


def forest_panels(by: str) -> list[Panel]:
    """Of rows with `FOREST_COLUMNS`, listed by their `window`."""
    return [
        Panel(axis, Axis(scale="category"), [Layer("points", value, "window", by, interval=(low, high))])
        for (value, low, high), axis in FOREST.items()
    ]


def forest(view: View, results: pl.DataFrame, name: str, title: str, by: str) -> Figure:
    """`by` is model or people."""
    rows = results.select(
        "code",
        pl.format("{}, {}-year", view.named("code"), "horizon_years").alias("window"),
        pl.col("label").alias("model"),
        pl.col("population").map_elements(people_label, pl.String).alias("people"),
        *FOREST_COLUMNS,
    )
    return Figure(name, title, FOREST_CAPTION, rows, forest_panels(by))


def _in_parts(results: pl.DataFrame, drawn: pl.DataFrame) -> Iterator[tuple[list[str], pl.DataFrame]]:
    """The outcomes in the order of the results, as many at a time as fit a figure, with their rows."""
    codes = [code for code in results["code"].unique(maintain_order=True) if code in drawn["code"]]
    for start in range(0, len(codes), PANELS_A_FIGURE):
        part = codes[start : start + PANELS_A_FIGURE]
        yield part, drawn.filter(pl.col("code").is_in(part))


def _panels(view: View, panel: Panel, codes: Sequence[str]) -> list[Panel]:
    return [replace(panel, title=view.name(code), where={"code": code}) for code in codes]


def calibration_curves(view: View, whole: pl.DataFrame) -> Iterator[Figure]:
    models = whole.filter(pl.col("role") != AGE_SEX)
    deciles = decile_rows(window_results(view, "calibration_deciles").join(models, on="label", how="semi"))
    for horizon in whole["horizon_years"].unique().sort():
        for codes, rows in _in_parts(whole, deciles.filter(horizon_years=horizon)):
            title = f"Calibration of the {horizon}-year risks"
            panels, choices = _panels(view, DECILES, codes), {"population": "People"}
            yield Figure(f"calibration-{horizon}-year", title, DECILES_CAPTION, rows, panels, choices, height=350)


def risk_group_blocks(view: View, whole: pl.DataFrame) -> Iterator[Block]:
    curves = window_results(view, "cumulative_incidence").filter(role=MAIN).drop_nulls("observed_risk")
    group = pl.col("risk_group").replace_strict(_GROUPS, default=None, return_dtype=pl.String)
    curves = curves.with_columns(group=group).sort("code", "risk_group", "years")
    ends = curves.filter(pl.col("years") == pl.col("horizon_years"))
    starts = curves.unique(["code", "risk_group"], maintain_order=True).select(
        "code", "risk_group", "group", years=0.0, **dict.fromkeys(OBSERVED, 0.0)
    )
    at_end = pl.when(pl.col("years") == pl.col("horizon_years")).then("predicted_risk")
    points = curves.select(*starts.columns, "n_at_risk", "n_cases", at_end)
    drawn = pl.concat([starts, points], how="diagonal").sort("code", "risk_group", "years").drop("risk_group")
    layers = [
        Layer("line", "years", OBSERVED[0], "group", interval=OBSERVED[1:]),
        Layer("points", "years", "predicted_risk", "group"),
    ]
    panel = Panel(Axis("Years in the window"), Axis("Cumulative incidence", format=".2~%", from_zero=True), layers)
    caption = (
        f"Aalen-Johansen estimates with 95% intervals in {view.people_tested}, with death as a competing risk. People "
        "are grouped by Delphi's risk over the whole window, and a dot is their mean risk."
    )
    if view.facts.release_rule:
        caption += " A curve has a corner only where it has gained enough cases, and a group with few has no curve."
    for codes, rows in _in_parts(whole, drawn):
        title = "Cumulative incidence by risk group"
        yield Figure("cumulative-incidence", title, caption, rows, _panels(view, panel, codes), height=330)
    lines = [
        [
            *(view.name(row["code"]), counted(row["horizon_years"], "year"), row["group"] or ""),
            *(count(row[name]) for name in ("n_people", "n_cases", "n_at_risk")),
            *(share(row["predicted_risk"]), percentages(*(row[name] for name in OBSERVED))),
        ]
        for row in ends.to_dicts()
    ]
    header = ["Outcome", "Window", "Group", "People", "Cases", "At risk at the end", "Predicted", "Observed"]
    yield Table("The risk groups at the end of the window", header, lines, 3, folded=True, grouping_columns=2)
