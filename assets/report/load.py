"""From the store to `Results`. No row of a person gets past this module."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import polars as pl
from duckdb import DuckDBPyConnection

from lifecourse.assets.engine.database import scan_parquet, set_variables
from lifecourse.assets.engine.manifest import Manifest
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.engine.store import Store
from lifecourse.assets.report.facts import cohort_facts
from lifecourse.assets.report.results import Results
from lifecourse.assets.report.sections.diseases import STRONGEST
from lifecourse.assets.report.sections.explanation import COMMONEST, MIN_PEOPLE
from lifecourse.assets.report.tables import NOT_DRAWN, STORED, schema_of
from lifecourse.assets.study import Study
from lifecourse.sql import query

STORED_TABLES = tuple(suite.table for suite in STORED)
_PLACE = {"cohort": pl.String, "cutoff": pl.String}
_DRAWN_IN_PART = ("shap_effects", "calibration_bands", "incidence")


def gather(study: Study, steps: Sequence[Step], db: DuckDBPyConnection, only_drawn: bool = False) -> Results:
    """Load what these steps have published. The caller makes sure that it is fresh.

    The result has `STORED_TABLES` and the tables of `expectations/report.py`. `only_drawn` leaves out the millions of
    rows that no figure shows.
    """
    store = Store(study.output)
    keys = (key for step in steps for key in step.keys if key.cohort)
    manifests = {key: manifest for key in keys if (manifest := store.manifest(key))}
    parts: dict[str, list[pl.DataFrame]] = defaultdict(list)
    set_variables(db, {"min_people": MIN_PEOPLE, "commonest": COMMONEST, "strongest": STRONGEST})

    def add(name: str, at: Key, sql: str) -> None:
        """In `sql`, `{table}` stands for a table of the same cohort and cut-off."""
        tables = re.findall(r"\{(\w+)\}", sql)
        scans = {table: scan_parquet(store.data(Key(at.cohort, table, at.cutoff))) for table in tables}
        rows = db.sql(sql.format(**scans)).pl()
        place = (pl.lit(at.cohort, pl.String).alias("cohort"), pl.lit(at.cutoff, pl.String).alias("cutoff"))
        parts[name].append(rows.with_columns(place).select("cohort", "cutoff", *rows.columns))

    for key in manifests:
        if key.table == "calibration_bands":
            add("calibration_bins", key, query("report/calibration_bins"))
        if key.table == "sequences":
            add("population", key, query("report/population"))
        elif only_drawn and key.table in _DRAWN_IN_PART:
            add(key.table, key, query(f"report/drawn_{key.table}"))
        elif key.table in STORED_TABLES and not (only_drawn and key.table in NOT_DRAWN):
            add(key.table, key, f"FROM {{{key.table}}} ORDER BY ALL")

    tables = {name: pl.concat(frames, how="diagonal_relaxed") for name, frames in parts.items()}
    cohorts = {
        name: cohort_facts(study, name, {key: m for key, m in manifests.items() if key.cohort == name})
        for name in study.cohorts
    }
    return Results(tables | _accounts(manifests), cohorts)


def _accounts(manifests: Mapping[Key, Manifest]) -> dict[str, pl.DataFrame]:
    rows: dict[str, list[tuple]] = {"notes": [], "checks": []}
    for key, manifest in manifests.items():
        place = (key.cohort, key.cutoff, key.table)
        rows["notes"] += [(*place, note) for note in manifest.notes]
        rows["checks"] += [(*place, check.name, check.count, check.allowed, check.out_of) for check in manifest.checks]
    return {name: pl.DataFrame(found, _PLACE | schema_of(name), orient="row") for name, found in rows.items()}
