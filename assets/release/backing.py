"""Counts of people that some tables rest on and do not hold. They decide what leaves, and do not leave themselves."""

from collections.abc import Mapping

import polars as pl
from duckdb import DuckDBPyConnection

from lifecourse.assets.steps import Key
from lifecourse.assets.store.database import scan_parquet
from lifecourse.assets.store.layout import Store
from lifecourse.sql import query

# By table: the query, and the stored table that it reads.
_COUNTED_FROM = {
    "auc": ("auc_controls", "auc_bands"),
    "training_curve": ("training_people", "follow_up"),
    "quality_profile": ("people_by_year", "diagnoses"),
}


def with_backing(tables: Mapping[str, pl.DataFrame], store: Store, db: DuckDBPyConnection) -> dict[str, pl.DataFrame]:
    backed = dict(tables)
    for name, (sql, source) in _COUNTED_FROM.items():
        parts = []
        for rows in tables[name].partition_by("cohort", "cutoff") if name in tables else ():
            scan = scan_parquet(store.data(Key(rows["cohort"][0], source, rows["cutoff"][0])))
            counts = db.sql(query(f"release/{sql}").format(**{source: scan})).pl()
            shared = [column for column in counts.columns if column in rows.columns]
            parts.append(rows.join(counts, shared, "left") if shared else rows.join(counts, how="cross"))
        if parts:
            backed[name] = pl.concat(parts)
    return backed
