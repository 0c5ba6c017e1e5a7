"""Whether the cases suffice, by the precision that Riley et al. (Stat Med 2021;40:4230) ask of a validation."""

import polars as pl

from lifecourse.assets.report.parts import Table, Topic
from lifecourse.assets.report.view import View
from lifecourse.assets.report.wording import count, decimal, listed, people_label

# The width of each measure's interval, and the most that it should be. That of the ratio is for a ratio near 1.
_TARGETS = {
    "AUC": (pl.col("ci_high") - pl.col("ci_low"), 0.1),
    "expected / observed": ((pl.col("ratio_high") / pl.col("ratio_low")).log(), 0.2),
    "slope": (pl.col("calibration_slope_high") - pl.col("calibration_slope_low"), 0.2),
}
# With fewer, an interval says too little of how it would shrink, and an AUC's can be narrow by luck.
_FEWEST_CASES = 25


def _with_needs(results: pl.DataFrame) -> pl.DataFrame:
    """An interval shrinks with the root of the cases. Scaling the one that was seen allows for censoring."""
    cases = pl.when(pl.col("n_cases") >= _FEWEST_CASES).then("n_cases")
    needs = {f"{name} needs": cases * (width / target) ** 2 for name, (width, target) in _TARGETS.items()}
    is_met = {f"{name} is met": pl.col(f"{name} needs") <= pl.col("n_cases") for name in _TARGETS}
    return results.with_columns(**needs).with_columns(**is_met)


def precision_table(view: View, results: pl.DataFrame) -> Table:
    rows = [
        [
            *(view.name(row["code"]), str(row["horizon_years"]), people_label(row["population"])),
            listed([name for name in _TARGETS if row[f"{name} is met"]]) or "none",
            count(row["n_cases"]),
            *(_roughly(row[f"{name} needs"]) for name in _TARGETS),
        ]
        for row in _with_needs(results).to_dicts()
    ]
    header = ["Outcome", "Years", "People", "Precise enough", "Cases", *(f"Needed for {name}" for name in _TARGETS)]
    footnote = (
        "Riley et al. (Stat Med 2021;40:4230) size a validation for 95% intervals no wider than 0.1 for the AUC, and "
        "0.2 for the other two. The cases needed are those at which the interval seen here would shrink to that; "
        f"they are not estimated from under {_FEWEST_CASES}."
    )
    return Table("Do the cases suffice?", header, rows, 4, footnotes=[footnote], grouping_columns=2)


def _roughly(cases: float | None) -> str:
    return decimal(cases and float(f"{cases:.2g}"), 0)


def precision_finding(results: pl.DataFrame) -> tuple[Topic, str] | None:
    results = _with_needs(results.drop_nulls("n_cases"))
    if results.is_empty():
        return None
    n_met = {name: results[f"{name} is met"].sum() for name in _TARGETS}
    if set(n_met.values()) == {results.height}:
        return Topic.OUTCOMES, "There are enough cases for the precision that Riley et al. ask of every measure."
    return Topic.CAUTION, (
        "By the targets of Riley et al., the cases are too few for some measures. Over the outcomes and horizons, "
        f"there are enough for {listed([f'{name} in {n} of {results.height}' for name, n in n_met.items()])}."
    )
