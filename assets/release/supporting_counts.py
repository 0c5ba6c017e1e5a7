"""Counts of people that some tables rest on and do not hold. They decide what leaves, and do not leave themselves."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from string import Formatter

import polars as pl
from duckdb import DuckDBPyConnection

from lifecourse.assets.evaluation.window import categories_of
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.steps import Key
from lifecourse.assets.store.database import scan_parquet
from lifecourse.assets.store.layout import Store
from lifecourse.assets.study import Study
from lifecourse.sql import query

_QUERIES = {"auc": "auc_controls", "training_curve": "training_people", "quality_profile": "people_by_year"}
# By table, its column of outcomes.
_WITH_FITTED_RATES = {
    **dict.fromkeys(("longitudinal", "calibration_deciles"), "outcome"),
    **dict.fromkeys(("incidence", "calibration_bands"), "code"),
}
_NO_LIMIT = 10**9  # for a rate that was fitted elsewhere

Counter = Callable[[str], pl.DataFrame]  # from the name of a query to its rows, in one cohort at one cut-off


def with_backing(tables: Mapping[str, pl.DataFrame], study: Study, db: DuckDBPyConnection) -> dict[str, pl.DataFrame]:
    @cache
    def counted(cohort: str, cutoff: str | None, name: str) -> pl.DataFrame:
        sql, store = query(f"release/{name}"), Store(study.output)
        read = {table for _, table, _, _ in Formatter().parse(sql) if table}
        return db.sql(
            sql.format(**{table: scan_parquet(store.data(Key(cohort, table, cutoff))) for table in read})
        ).pl()

    backed = dict(tables)
    for name in tables.keys() & {*_QUERIES, *_WITH_FITTED_RATES}:
        parts = [
            _backed(name, rows, study, partial(counted, *place))
            for place, rows in tables[name].partition_by("cohort", "cutoff", as_dict=True).items()
        ]
        backed[name] = pl.concat(parts) if parts else tables[name]
    return backed


def _backed(name: str, rows: pl.DataFrame, study: Study, counted: Counter) -> pl.DataFrame:
    if name in _WITH_FITTED_RATES:
        return _with_fitted_cases(rows, _WITH_FITTED_RATES[name], study, counted("training_cases"))
    counts = counted(_QUERIES[name])
    shared = [column for column in counts.columns if column in rows.columns]
    return rows.join(counts, shared, "left") if shared else rows.join(counts, how="cross")


def _with_fitted_cases(rows: pl.DataFrame, outcome: str, study: Study, cases: pl.DataFrame) -> pl.DataFrame:
    """A rate fitted to two training cases tells of those two, however many cases follow, as with a new disease."""
    n_fitted = dict(cases.rows())
    for name, ranges in named_outcomes(study).items():
        n_fitted[name] = sum(n_fitted.get(code, 0) for code in categories_of(ranges, cases["code"]))
    is_borrowed = study.cohorts[rows["cohort"][0]].model is not None
    is_fitted_here = (pl.col("model") == "age_sex") | (pl.col("model").str.starts_with("delphi") & (not is_borrowed))
    fitted = pl.col(outcome).replace_strict(n_fitted, default=0, return_dtype=pl.Int64)
    return rows.with_columns(n_fitted=pl.when(is_fitted_here).then(fitted).otherwise(_NO_LIMIT))
