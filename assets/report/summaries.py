"""Fair comparisons between the models of a result table."""

from collections.abc import Sequence
from statistics import NormalDist

import polars as pl

from lifecourse.assets.report.view import AGE_SEX, COMPARATOR, MAIN, View

BAND_FLOORS = (100, 25)
WINDOW_FLOORS = (25,)
WELL_CALIBRATED = (0.8, 1.25)  # of expected over observed cases
IS_CODE = pl.col("code").str.contains("^([A-Z][0-9][0-9A-Z]|CXX)$")


def shared(results: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """The rows that every model has, so that means are over the same diseases."""
    return results.filter(pl.len().over(by) == results["label"].n_unique())


def case_floor(cases: pl.Series, floors: Sequence[int], diseases: int = 1) -> int:
    """The first of the falling floors that so many diseases reach, or 1."""
    return next((floor for floor in floors if (cases >= floor).sum() >= diseases), 1)


def beside_baseline(results: pl.DataFrame, keys: Sequence[str], *columns: str) -> pl.DataFrame:
    """The first Delphi's rows, with these columns of the baseline as `age_sex_*`."""
    baseline = results.filter(role=AGE_SEX).select(*keys, pl.col(columns).name.prefix("age_sex_"))
    return results.filter(role=MAIN).join(baseline, on=keys, how="left", maintain_order="left")


def common_aucs(view: View) -> tuple[pl.DataFrame, int]:
    """The rows of `auc` that means are taken over, and the fewest cases of their diseases."""
    paired = shared(view.by_model("auc").filter(sex="both").drop_nulls("auc"), ["code", "gap_months"])
    cases = paired.select(pl.col("n_cases").min().over("code")).to_series()
    floor = case_floor(cases, BAND_FLOORS)
    return paired.filter(cases.fill_null(1) >= floor), floor


def mean_aucs(common: pl.DataFrame) -> pl.DataFrame:
    """With the interval of `auc_chapters`, worked out here since a release holds only `auc`."""
    auc, of_controls = pl.col("auc"), NormalDist().inv_cdf(0.975) * pl.col("control_error")
    of_cases = pl.max_horizontal(pl.col("ci_high") - auc, auc - pl.col("ci_low")) ** 2 - of_controls**2
    margin = pl.when(~of_cases.has_nulls()).then((of_cases.clip(0).sum() + of_controls.sum() ** 2).sqrt() / pl.len())
    means = common.group_by("gap_months", "role", "label", maintain_order=True).agg(
        mean_auc=auc.mean(),
        ci_low=(auc.mean() - margin).clip(0),
        ci_high=(auc.mean() + margin).clip(0, 1),
        n_diseases=pl.len(),
    )
    return means.sort("gap_months", maintain_order=True)


def window_results(view: View, table: str = "longitudinal") -> pl.DataFrame:
    return view.by_model(table).rename({"outcome": "code"})


def window_summary(results: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, int]:
    """For one horizon: totals and means by population and model, the rows behind the means, and their fewest cases."""
    # Comparators cover few outcomes and not everyone, so they stay out of the means over diseases.
    codes = results.filter(IS_CODE, pl.col("role") != COMPARATOR)
    by, each = ["population", "role", "label"], ["population", "code"]
    ranked = shared(codes.drop_nulls("auc"), each)
    floor = case_floor(ranked.filter(population="all")["n_cases"], WINDOW_FLOORS)
    common = ranked.filter(pl.col("n_cases").max().over("code") >= floor)
    means = common.group_by(by, maintain_order=True).agg(pl.col("auc", "average_precision").mean(), n_ranked=pl.len())
    summed = shared(codes.drop_nulls(["n_cases", "expected_cases"]), each)
    totals = summed.group_by(by, maintain_order=True).agg(pl.col("n_cases", "expected_cases").sum())
    summary = totals.join(means, on=by, how="full", coalesce=True).sort(by)
    return summary.with_columns(ratio=ratio("expected_cases", "n_cases")), common, floor


def ratio(part: str, whole: str) -> pl.Expr:
    return pl.when(pl.col(whole) > 0).then(pl.col(part) / pl.col(whole))


def first_row(rows: pl.DataFrame, **where: object) -> dict:
    """Empty if there is none."""
    return next(iter((rows.filter(**where) if where else rows).head(1).to_dicts()), {})


def commonest(rows: pl.DataFrame, most: int) -> list[str]:
    """The codes with the most cases, and last death."""
    totals = rows.group_by("code").agg(pl.col("n_cases").sum()).sort("n_cases", "code", descending=[True, False])
    death = ["death"] if "death" in totals["code"] else []
    return [code for code in totals["code"] if code != "death"][: most - len(death)] + death
