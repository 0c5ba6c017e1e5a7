"""Supporting counts, used to decide suppression. They are joined to the tables that lack them, and never released."""

from collections.abc import Callable, Mapping
from functools import cache
from string import Formatter

import polars as pl
from duckdb import DuckDBPyConnection

from lifecourse.assets.comparators.steps import comparators
from lifecourse.assets.delphi.sources import delphi_sources
from lifecourse.assets.engine.database import scan_parquet
from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.store import Store
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.study import Study
from lifecourse.models.tokens import is_disease
from lifecourse.sql import query

_QUERIES = {"auc": "auc_controls", "training_curve": "training_people", "quality_profile": "people_by_year"}
_EFFECTS = ("shap_effects", "record_effects")
_ALL_DISEASES = ""  # no outcome has this name
# For each table with fitted rates, the outcome of a row.
_WITH_FITTED_RATES = {
    **dict.fromkeys(("longitudinal", "calibration_deciles", "cumulative_incidence"), pl.col("outcome")),
    **dict.fromkeys(("incidence", "calibration_bands"), pl.col("code")),
    **dict.fromkeys(("longitudinal_totals", "calibration_bins"), pl.lit(_ALL_DISEASES)),
    "calibration_totals": pl.col("outcomes").replace("diseases", _ALL_DISEASES),
}
_NO_LIMIT = 10**9

Counter = Callable[[str, str, str], pl.DataFrame]  # from a cohort, a cut-off and the name of a query to its rows


def with_supporting_counts(
    tables: Mapping[str, pl.DataFrame], study: Study, db: DuckDBPyConnection
) -> dict[str, pl.DataFrame]:
    @cache
    def counted(cohort: str, cutoff: str | None, name: str) -> pl.DataFrame:
        sql, store = query(f"release/{name}"), Store(study.output)
        read = {table for _, table, _, _ in Formatter().parse(sql) if table}
        return db.sql(
            sql.format(**{table: scan_parquet(store.data(Key(cohort, table, cutoff))) for table in read})
        ).pl()

    supported = dict(tables)
    for name in tables.keys() & {*_QUERIES, *_EFFECTS, *_WITH_FITTED_RATES}:
        parts = [_supported(name, rows, study, counted) for rows in tables[name].partition_by("cohort", "cutoff")]
        supported[name] = pl.concat(parts) if parts else tables[name]
    return supported


def _supported(name: str, rows: pl.DataFrame, study: Study, counted: Counter) -> pl.DataFrame:
    if name in _WITH_FITTED_RATES:
        by_model = rows.partition_by("model")
        return pl.concat(_with_fitted_cases(part, _WITH_FITTED_RATES[name], study, counted) for part in by_model)
    if name in _EFFECTS:
        cases = counted(rows["cohort"][0], rows["cutoff"][0], "training_cases")
        return rows.join(cases.select(outcome="code", n_outcome_cases="n_fitted"), "outcome", "left")
    counts = counted(rows["cohort"][0], rows["cutoff"][0], _QUERIES[name])
    shared = [column for column in counts.columns if column in rows.columns]
    return rows.join(counts, shared, "left") if shared else rows.join(counts, how="cross")


def _with_fitted_cases(rows: pl.DataFrame, outcome: pl.Expr, study: Study, counted: Counter) -> pl.DataFrame:
    """Add `n_fitted`, the training cases behind each rate. A rate fitted to two cases discloses those two people."""
    place = _fitted_in(study, *rows.select("cohort", "cutoff", "model").row(0))
    if place is None:
        return rows.with_columns(n_fitted=pl.lit(_NO_LIMIT, pl.Int64))
    cases = counted(*place, "training_cases")
    n_fitted = dict(cases.rows())
    of_token = dict(n_fitted)
    for name, named in named_outcomes(study).items():
        # Not the sum, since one person may have several of its codes.
        n_fitted[name] = max((of_token.get(token, 0) for token in named.tokens(of_token)), default=0)
    n_fitted[_ALL_DISEASES] = sum(count for token, count in of_token.items() if is_disease(token))
    return rows.with_columns(n_fitted=outcome.replace_strict(n_fitted, default=0, return_dtype=pl.Int64))


def _fitted_in(study: Study, cohort: str, cutoff: str, model: str) -> tuple[str, str] | None:
    """The cohort and cut-off whose training people a model was fitted to. None if that was outside the study."""
    for source in delphi_sources(study, cohort, cutoff):
        if source.name == model:
            return None if source.path else (source.inputs[0].cohort or cohort, source.inputs[0].cutoff or cutoff)
    is_elsewhere = any(each.name == model and each.is_fitted_elsewhere for each in comparators(study, cohort, cutoff))
    return None if is_elsewhere else (cohort, cutoff)
