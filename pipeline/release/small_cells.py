"""Reshaping tables before rounding: pooling small cells, and dropping rows that would disclose suppressed ones."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from lifecourse.assets.report.summaries import IS_SUBGROUP, is_disease
from lifecourse.expectations.generate import ALL_DISEASES
from lifecourse.models.metrics.calibration import effective_people
from lifecourse.release.rules import Rounding

Tables = Mapping[str, pl.DataFrame]

NO_REASON_SHOWN = "none, or too few to show"
SKIPPED = "The reason is in the report that stays with the data."

_PLACE = ("cohort", "cutoff")
_MODEL = (*_PLACE, "model", "seed")
_WINDOW = (*_MODEL, "population", "horizon_years", "outcome")
_GROUPING = (*_MODEL, "code", "grouping_name")
_CONTRASTS = ("auc_difference", "z", "p_value", "p_bonferroni", "is_outlier", "paper_z", "paper_p_bonferroni")

# How much censoring adds to the variance of an observed risk. It is 1 where there is none.
_DESIGN_EFFECT = (
    pl.col("n_cases") / pl.col("observed_risk") / effective_people(pl.col("observed_risk"), pl.col("observed_high"))
).fill_nan(1)


def shaped(name: str, tables: Tables, rounding: Rounding) -> pl.DataFrame:
    rows = _SHAPERS[name](tables[name], tables, rounding) if name in _SHAPERS else tables[name]
    has_subgroups = "population" in rows and "longitudinal" in tables
    return _without_near_copies(rows, tables["longitudinal"], rounding) if has_subgroups else rows


def sexes_in_pairs(rows: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Keep both sexes' rows or neither. With the combined row, one would reveal the other's AUC and its few cases."""
    others = [*_PLACE, *(name for name in key if name != "sex")]
    return rows.filter((pl.col("sex") == "both") | ((pl.col("sex") != "both").sum().over(others) == 2))


def _without_near_copies(rows: pl.DataFrame, longitudinal: pl.DataFrame, rounding: Rounding) -> pl.DataFrame:
    """Drop a subgroup that is nearly all the validation people: the two sets of results differ by the few others."""
    people = rounding.shown(pl.col("n_people"))
    whole = people.filter(pl.col("population") == "validation").max().over(*_MODEL, "horizon_years", "outcome")
    sizes = longitudinal.with_columns(n_people=people, n_whole=whole).filter(IS_SUBGROUP)
    # A total over diseases goes with the subgroup only if all its outcomes do, and a pair if either model's row does.
    models = [(name, "seed" if name == "model" else "other_seed") for name in ("model", "other_model") if name in rows]
    key = [name for name in _WINDOW if name in rows]
    copies = sizes.group_by(key).agg(is_apart=rounding.is_met("n_whole - n_people").any()).filter(~pl.col("is_apart"))
    for model, seed in models:
        own = [{"model": model, "seed": seed}.get(name, name) for name in key]
        rows = rows.join(copies, left_on=own, right_on=key, how="anti") if copies.height else rows
    return rows


def _attrition(rows: pl.DataFrame, _: Tables, rounding: Rounding) -> pl.DataFrame:
    """Drop the reasons with small counts, since a row alone would disclose that somebody was dropped for it."""
    step, is_shown = (*_PLACE, "step_number"), rounding.shown(pl.col("count")).is_not_null()
    bare = rows.filter(~is_shown.any().over(step)).unique(step)
    return pl.concat([rows.filter(is_shown), bare.with_columns(reason=pl.lit(NO_REASON_SHOWN))])


def _quality_profile(rows: pl.DataFrame, *_: object) -> pl.DataFrame:
    """File names are not released, so the counts of unreadable values are summed over files."""
    measure = pl.col("measure").str.replace("(?s)^(unreadable values of .*?) in .*", "$1")
    rows = rows.group_by(*_PLACE, "section", "step", measure, "source", "year").agg(
        pl.sum("count", "out_of"), pl.first("share", "n_people")
    )
    return rows.with_columns(n_people=pl.when(section="rows").then("n_people").otherwise("count"))


def _comparator_coverage(rows: pl.DataFrame, _: Tables, rounding: Rounding) -> pl.DataFrame:
    is_skipped = pl.col("status") == "skipped"
    rows = rows.filter(is_skipped | rounding.shown(pl.col("n_people")).is_not_null())
    return rows.with_columns(reason=pl.when(is_skipped).then(pl.lit(SKIPPED)).otherwise("reason"))


def _auc_subgroups(rows: pl.DataFrame, _: Tables, rounding: Rounding) -> pl.DataFrame:
    is_shown = rounding.shown(pl.min_horizontal("n_cases", "n_controls")).is_not_null()
    rows = rows.with_columns(pl.when(is_shown.all().over(_GROUPING)).then(pl.col(_CONTRASTS)))
    return rows.filter(is_shown.sum().over(_GROUPING) > 1)


def _subgroup_tests(rows: pl.DataFrame, tables: Tables, _: Rounding) -> pl.DataFrame:
    return rows.join(tables["auc_subgroups"].group_by(_GROUPING).agg(pl.min("n_cases", "n_controls")), _GROUPING)


def _rates(rows: pl.DataFrame, by: Sequence[str], *others: pl.Expr) -> pl.DataFrame:
    others = (*others, pl.max("n_fitted"))
    modelled_years = pl.col("person_years").filter(pl.col("expected_cases").is_not_null()).sum()
    rate = (pl.col("expected_cases").sum() / modelled_years).fill_nan(None)
    pooled = rows.group_by(by).agg(pl.sum("n_cases", "person_years"), *others, modelled_rate_per_year=rate)
    return pooled.with_columns(expected_cases=pl.col("modelled_rate_per_year") * pl.col("person_years"))


def _incidence(rows: pl.DataFrame, *_: object) -> pl.DataFrame:
    return _rates(rows.with_columns(pl.col("age_years") // 5 * 5 + 2), (*_MODEL, "code", "sex", "age_years"))


def _calibration_bands(rows: pl.DataFrame, _: Tables, rounding: Rounding) -> pl.DataFrame:
    disease, high = (*_MODEL, "code"), pl.col("bin_high_per_year")
    bins = _rates(rows, (*disease, "bin_low_per_year"), high.first())
    pools = _pooled(bins, disease, "bin_low_per_year", rounding)
    return _rates(pools, (*disease, "pool"), pl.min("bin_low_per_year"), high.last())


def _calibration_bins(rows: pl.DataFrame, _: Tables, rounding: Rounding) -> pl.DataFrame:
    pools = _pooled(rows, _MODEL, "bin_low_per_year", rounding)
    return _rates(pools, (*_MODEL, "pool"), pl.min("bin_low_per_year"))


def _calibration_deciles(rows: pl.DataFrame, _: Tables, rounding: Rounding) -> pl.DataFrame:
    people, cases = pl.col("n_people"), pl.col("n_cases")
    means = (pl.col("predicted_risk", "observed_risk") * people).sum() / people.sum()
    design_effect = (_DESIGN_EFFECT * cases).sum() / cases.sum()
    by_pool = _pooled(rows, _WINDOW, "decile", rounding).group_by(*_WINDOW, "pool")
    pools = by_pool.agg(
        pl.min("decile"), pl.sum("n_people", "n_cases"), pl.max("n_fitted"), means, design_effect=design_effect
    )
    return _in_even_tenths(pools, people.sum().over(_WINDOW), rounding)


def _cumulative_incidence(rows: pl.DataFrame, _: Tables, rounding: Rounding) -> pl.DataFrame:
    """Keep only the points between which a curve gains enough cases, so that no step tells when a few fell ill."""
    curve, cases = (*_WINDOW, "risk_group"), pl.col("n_cases")
    gained = cases.diff().fill_null(cases).over(curve)
    rows = rows.sort(*curve, "years").with_columns(cases_so_far=cases, n_cases=gained)
    points = _pooled(rows, curve, "years", rounding).unique((*curve, "pool"), keep="last")
    points = points.with_columns(n_cases="cases_so_far").with_columns(design_effect=_DESIGN_EFFECT)
    total = pl.col("n_people").filter(pl.col("risk_group").is_first_distinct()).sum().over(_WINDOW)
    return _in_even_tenths(points, total, rounding)


def _in_even_tenths(groups: pl.DataFrame, total: pl.Expr, rounding: Rounding) -> pl.DataFrame:
    """Tenths of 342 and 343 people would be shown as 340 and 345, and so spell out the last digit of their total."""
    people = pl.col("n_people")
    tenths = (people / total * 10).round()
    is_even = (people - tenths * total / 10).abs() < 1
    even = pl.when(is_even).then(tenths * rounding.nearest(total) / 10).otherwise(people)
    return groups.with_columns(n_people=even, observed_risk=pl.col("observed_risk") * people / even)


def _pooled(rows: pl.DataFrame, curve: Sequence[str], along: str, rounding: Rounding) -> pl.DataFrame:
    """Add `pool`, which groups adjacent cells until they have enough cases.

    Suppressing small cells instead would bias the curve, by keeping those that are high by chance.
    """
    rows = rows.sort(*curve, along)
    # If pools closed at the smallest count that is shown, nearly all would be rounded up.
    enough = rounding.least_shown - rounding.min_count // 4
    pools: list[int] = []
    for cases in rows.group_by(curve, maintain_order=True).agg("n_cases")["n_cases"].to_list():
        pool, gathered, left = 0, 0, sum(cases)
        for n_cases in cases:
            pools.append(pool)
            gathered, left = gathered + n_cases, left - n_cases
            if min(gathered, left) >= enough:
                pool, gathered = pool + 1, 0
    return rows.with_columns(pool=pl.Series(pools, dtype=pl.Int64))


def _longitudinal_totals(rows: pl.DataFrame, tables: Tables, rounding: Rounding) -> pl.DataFrame:
    key = _WINDOW[:-1]
    is_unreleased = rounding.shown(pl.min_horizontal("n_cases", "n_fitted")).is_null()
    by_disease = tables["longitudinal"].filter(is_disease("outcome"))
    unreleased = by_disease.group_by(key).agg(expected_unreleased=pl.col("expected_cases").filter(is_unreleased).sum())
    return rows.join(unreleased, key, "left")


def _net_benefit(rows: pl.DataFrame, tables: Tables, _: Rounding) -> pl.DataFrame:
    """Recover the counts of true and false positives, weighted for censoring, so that they can be rounded."""
    people, odds = pl.col("n_people"), pl.col("threshold") / (1 - pl.col("threshold"))
    true = people * (pl.col("net_benefit") + odds * pl.col("share_above")) / (1 + odds)
    cases = people * pl.col("observed_risk")
    return rows.join(tables["longitudinal"].select(*_WINDOW, people, "n_cases", "observed_risk"), _WINDOW).with_columns(
        n_true=true.round(),
        n_true_seen=(true * pl.col("n_cases") / cases).round(),
        n_false=(people * pl.col("share_above") - true).round(),
        n_cases=cases.round(),
    )


def _cox_hazard_ratios(rows: pl.DataFrame, _: Tables, rounding: Rounding) -> pl.DataFrame:
    """Drop a yes-or-no term that nearly all cases have: its ratio and interval rest on the few others."""
    # Everybody has an age, so the largest count of an outcome is that of all its cases.
    cases = rounding.shown(pl.col("n_cases"))
    counts = rows.select(n_cases=cases, n_all_cases=cases.max().over(*_PLACE, "outcome"))
    has_others = counts.select(rounding.is_met("n_all_cases - n_cases")).to_series()
    return rows.filter(~rows["term"].is_in(("present", "last_year", "unknown")) | has_others)


def _generated_burden(rows: pl.DataFrame, *_: object) -> pl.DataFrame:
    return rows.with_columns(n_with_it=pl.when(pl.col("outcome") != ALL_DISEASES).then("n_cases"))


def _synthetic_privacy(rows: pl.DataFrame, _: Tables, rounding: Rounding) -> pl.DataFrame:
    def as_shown(name: str) -> pl.Expr:
        return rounding.shown(pl.col(name)) / pl.col(name)

    copies = rows.filter(pl.col("n_copies").is_not_null()).with_columns(
        value=pl.col("value") * as_shown("n_copies") / as_shown("n_synthetic"),
        by_chance=pl.col("by_chance") * as_shown("n_held_out_copies") / as_shown("n_held_out"),
    )
    copies = copies.with_columns(z=pl.when((pl.col("value") + pl.col("by_chance")).is_not_null()).then("z"))
    return pl.concat([copies, rows.filter(pl.col("n_copies").is_null())])


def _synthetic_auc(rows: pl.DataFrame, tables: Tables, _: Rounding) -> pl.DataFrame:
    key = (*_PLACE, "code", "sex", "gap_months")
    return rows.join(tables["auc"].group_by(key).agg(pl.min("n_controls")), key)


_SHAPERS: dict[str, Callable[[pl.DataFrame, Tables, Rounding], pl.DataFrame]] = {
    "attrition": _attrition,
    "cutoff_attrition": _attrition,
    "quality_profile": _quality_profile,
    "comparator_coverage": _comparator_coverage,
    "auc_subgroups": _auc_subgroups,
    "subgroup_tests": _subgroup_tests,
    "incidence": _incidence,
    "calibration_bands": _calibration_bands,
    "calibration_bins": _calibration_bins,
    "calibration_deciles": _calibration_deciles,
    "cumulative_incidence": _cumulative_incidence,
    "longitudinal_totals": _longitudinal_totals,
    "net_benefit": _net_benefit,
    "cox_hazard_ratios": _cox_hazard_ratios,
    "generated_burden": _generated_burden,
    "synthetic_privacy": _synthetic_privacy,
    "synthetic_auc": _synthetic_auc,
}
