"""Fair comparisons between the models of a result table."""

from collections.abc import Sequence
from statistics import NormalDist

import polars as pl

from lifecourse.assets.report.view import AGE_SEX, COMPARATOR, MAIN, View
from lifecourse.models.tokens import CATEGORY_PATTERN, PREFIXES, SYSTEM_PATTERN

LEVEL = 0.05
BAND_FLOORS = (100, 25)
WINDOW_FLOORS = (25,)
INTERVAL = ("ci_low", "ci_high")
RATIO = ("expected_over_observed", "ratio_low", "ratio_high")
SLOPE = ("calibration_slope", "calibration_slope_low", "calibration_slope_high")
OBSERVED = ("observed_risk", "observed_low", "observed_high")
IS_SUBGROUP = ~pl.col("population").is_in(["all", "validation"])


def has_prefix(column: str) -> pl.Expr:
    """True of a named outcome's tokens, and of drugs, procedures and measurements."""
    return pl.col(column).str.contains(f"^({'|'.join(PREFIXES)}):")


def is_disease(column: str) -> pl.Expr:
    return pl.col(column).str.contains(rf"^({CATEGORY_PATTERN})$|^{SYSTEM_PATTERN}:\S") & ~has_prefix(column)


IS_CODE = is_disease("code")


def shared(results: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """The rows that every model has, so that means are over the same diseases."""
    return results.filter(pl.len().over(by) == results["label"].n_unique())


def case_floor(cases: pl.Series, floors: Sequence[int], diseases: int = 1) -> int:
    """The highest of these minimum numbers of cases that at least `diseases` diseases reach, or else 1."""
    return next((floor for floor in floors if (cases >= floor).sum() >= diseases), 1)


def beside_baseline(results: pl.DataFrame, keys: Sequence[str], *columns: str) -> pl.DataFrame:
    """The first Delphi's rows, with these columns of the baseline as `age_sex_*`."""
    baseline = results.filter(role=AGE_SEX).select(*keys, pl.col(columns).name.prefix("age_sex_"))
    return results.filter(role=MAIN).join(baseline, on=keys, how="left", maintain_order="left")


def common_aucs(view: View) -> tuple[pl.DataFrame, int]:
    """The rows of `auc` that means are taken over, and the minimum number of cases that chose their diseases."""
    paired = shared(
        view.by_model("auc").filter(~has_prefix("code"), sex="both").drop_nulls("auc"), ["code", "gap_months"]
    )
    cases = paired.select(pl.col("n_cases").min().over("code")).to_series()
    floor = case_floor(cases, BAND_FLOORS)
    return paired.filter(cases.fill_null(1) >= floor), floor


def mean_auc(name: str = "auc", prefix: str = "") -> list[pl.Expr]:
    """Aggregates the column `<prefix>auc` to `name`, with the mean's 95% interval as `<name>_low` and `<name>_high`.

    The interval is that of `auc_chapters`, recomputed here since a release holds only the rows. Diseases share their
    controls, so those errors are taken as perfectly correlated. The cases' errors are independent, with their variance
    multiplied by the column `dispersion` if there is one.
    """
    auc, low, high, control_error = (pl.col(f"{prefix}{column}") for column in ("auc", *INTERVAL, "control_error"))
    of_controls = NormalDist().inv_cdf(0.975) * control_error
    # An interval is cut at 0 and 1, so its longer side gives its margin.
    of_cases = (pl.max_horizontal(auc - low, high - auc) ** 2 - of_controls**2).clip(0)
    squares = (of_cases * pl.coalesce(pl.col("^dispersion$"), 1)).sum() + of_controls.sum() ** 2
    margin = pl.when(~of_cases.has_nulls()).then(squares.sqrt() / pl.len())
    ends = {"": auc.mean(), "_low": auc.mean() - margin, "_high": auc.mean() + margin}
    return [value.clip(0, 1).alias(f"{name}{ending}") for ending, value in ends.items()]


def mean_aucs(common: pl.DataFrame) -> pl.DataFrame:
    means = common.group_by("gap_months", "role", "label", maintain_order=True)
    return means.agg(*mean_auc("mean_auc"), n_diseases=pl.len()).sort("gap_months", maintain_order=True)


def window_results(view: View, table: str = "longitudinal") -> pl.DataFrame:
    """In `longitudinal`, the measures that are weighted for censoring take the place of the plain ones."""
    rows = view.by_model(table).rename({"outcome": "code"})
    if table != "longitudinal":
        return rows
    # The built-in outcomes are nothing to a cohort that has no such cases.
    built_in = [name for name in view.settings("outcomes") if name not in view.facts.own_outcomes]
    rows = rows.filter(~pl.col("code").is_in(built_in) | pl.col("n_cases").ne_missing(0).any().over("code"))
    # Releases of 0.1.0 have no weighted intervals. Where the weights change nothing, the plain one serves.
    is_same = pl.col("auc") == pl.col("weighted_auc")
    interval = {end: pl.coalesce(f"weighted_{end}", pl.when(is_same).then(end)) for end in INTERVAL}
    return rows.with_columns(auc="weighted_auc", average_precision="weighted_average_precision", **interval)


def with_pairs(view: View, results: pl.DataFrame) -> pl.DataFrame:
    """Add to each model's row its paired test with the first Delphi. `auc_difference` is Delphi's AUC less its own."""
    keys, tests = ("population", "horizon_years", "code"), ("auc_difference", "difference_low", "difference_high")
    other = {"model": pl.col("other_model"), "seed": pl.col("other_seed").fill_null(0)}
    pairs = window_results(view, "paired_auc").filter(role=MAIN)
    pairs = pairs.select(*keys, *tests, "p_value", "p_holm", **other, delphi_auc="auc")
    return results.join(pairs, on=[*keys, "model", "seed"], how="left")


def with_shared_errors(results: pl.DataFrame, view: View) -> pl.DataFrame:
    """Add `control_error` and `dispersion` to rows of `longitudinal`, for `mean_auc`.

    The errors of diseases that strike the same people are correlated; the dispersion of their total bounds that. A
    control's rank is taken as uniform, with a variance of 1/12.
    """
    n_controls = pl.col("n_people") - pl.col("n_cases") - pl.col("n_censored").fill_null(0)
    results = results.with_columns(control_error=pl.when(n_controls > 0).then((12 * n_controls) ** -0.5))
    keys = ["model", "seed", "population", "horizon_years"]
    totals = view.by_model("longitudinal_totals").select(*keys, "dispersion")
    return results.join(totals, keys, "left", maintain_order="left")


def window_summary(view: View, horizon: int) -> tuple[pl.DataFrame, pl.DataFrame, int]:
    """Totals and means by population and model, the rows behind the means, and their minimum number of cases."""
    # Comparators cover few outcomes and not everyone, so they stay out of the means over diseases.
    codes = window_results(view).filter(IS_CODE, pl.col("role") != COMPARATOR, horizon_years=horizon)
    by = ["population", "role", "label"]
    ranked = shared(codes.drop_nulls("auc"), ["population", "code"])
    floor = case_floor(ranked.filter(population=view.population)["n_cases"], WINDOW_FLOORS)
    common = ranked.filter(pl.col("n_cases").max().over("code") >= floor)
    groups = with_shared_errors(common, view).group_by(by, maintain_order=True)
    means = groups.agg(*mean_auc(), pl.col("average_precision").mean(), n_ranked=pl.len())
    totals = view.by_model("longitudinal_totals").filter(horizon_years=horizon)
    return totals.join(means, on=by, how="full", coalesce=True).sort(IS_SUBGROUP, *by), common, floor


def ratio(part: str, whole: str) -> pl.Expr:
    return pl.when(pl.col(whole) > 0).then(pl.col(part) / pl.col(whole))


def first_row(rows: pl.DataFrame, **where: object) -> dict:
    """The first row that matches, or an empty dict."""
    return next(iter((rows.filter(**where) if where else rows).head(1).to_dicts()), {})


def commonest(rows: pl.DataFrame, most: int) -> list[str]:
    """The codes with the most cases, followed by death."""
    totals = rows.group_by("code").agg(pl.col("n_cases").sum()).sort("n_cases", "code", descending=[True, False])
    death = ["death"] if "death" in totals["code"] else []
    return [code for code in totals["code"] if code != "death"][: most - len(death)] + death
