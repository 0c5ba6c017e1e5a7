"""From the store to `Results`. No row of a person gets past this module."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import polars as pl
from duckdb import DuckDBPyConnection

from lifecourse.assets.report.facts import cohort_facts
from lifecourse.assets.report.results import Results
from lifecourse.assets.steps import Key, Step
from lifecourse.assets.store.database import scan_parquet
from lifecourse.assets.store.layout import Store
from lifecourse.assets.store.manifest import Manifest
from lifecourse.assets.study import Study
from lifecourse.sql import query

STORED_TABLES = (
    *("attrition", "quality_profile", "cutoff_attrition", "training_curve"),
    *("auc", "auc_chapters", "auc_subgroups", "subgroup_tests", "auc_external", "auc_published"),
    *("incidence", "incidence_cross_entropy", "calibration_bands"),
    *("longitudinal", "calibration_deciles", "net_benefit", "paired_auc", "comparator_coverage", "recruitment_auc"),
)

_OF_POPULATION = ("sequences", "follow_up")
_NOTES = {"table": pl.String, "note": pl.String}
_CHECKS = {"table": pl.String, "check": pl.String, "count": pl.Int64, "allowed": pl.Int64, "out_of": pl.Int64}


def gather(
    study: Study, steps: Sequence[Step], db: DuckDBPyConnection, wanted: Callable[[Key], bool] = lambda key: True
) -> Results:
    """What these steps have published. The caller makes sure that it is fresh.

    Beside `STORED_TABLES` there are `population`, and `notes` and `checks`, whose exact counts must stay with the data.
    """
    store = Store(study.output)
    keys = (key for step in steps for key in step.keys if key.cohort)
    manifests = {key: manifest for key in keys if (manifest := store.manifest(key))}
    parts: dict[str, list[pl.DataFrame]] = defaultdict(list)

    def add(name: str, key: Key, rows: pl.DataFrame) -> None:
        place = (pl.lit(key.cohort, pl.String).alias("cohort"), pl.lit(key.cutoff, pl.String).alias("cutoff"))
        parts[name].append(rows.with_columns(place).select("cohort", "cutoff", *rows.columns))

    for key in manifests:
        if key.table in STORED_TABLES and wanted(key):
            add(key.table, key, db.sql(f"FROM {scan_parquet(store.data(key))} ORDER BY ALL").pl())
        elif key.table == "sequences":
            scans = {table: scan_parquet(store.data(Key(key.cohort, table, key.cutoff))) for table in _OF_POPULATION}
            add("population", key, db.sql(query("report/population").format(**scans)).pl())

    tables = {name: pl.concat(frames, how="diagonal_relaxed") for name, frames in parts.items()}
    cohorts = {
        name: cohort_facts(study, name, {key: m for key, m in manifests.items() if key.cohort == name}, STORED_TABLES)
        for name in study.cohorts
    }
    return Results(tables | _accounts(manifests), cohorts)


def _accounts(manifests: Mapping[Key, Manifest]) -> dict[str, pl.DataFrame]:
    notes, checks = [], []
    for key, manifest in manifests.items():
        place = (key.cohort, key.cutoff, key.table)
        notes += [(*place, note) for note in manifest.notes]
        checks += [(*place, check.name, check.count, check.allowed, check.out_of) for check in manifest.checks]
    columns = {"cohort": pl.String, "cutoff": pl.String}
    return {
        "notes": pl.DataFrame(notes, columns | _NOTES, orient="row"),
        "checks": pl.DataFrame(checks, columns | _CHECKS, orient="row"),
    }
