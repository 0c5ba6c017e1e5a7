"""Checks of a MEDS export as it lies on disk: the schemas of the `meds` package, and what those cannot see."""

import glob
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from lifecourse.expectations.suite import Measure
from lifecourse.sql import literal

_OUT_OF_ORDER = """
    SELECT count(*) FILTER (subject_id = before.subject_id AND coalesce(time, '-infinity') < before.time),
        count(*) FILTER (subject_id IS DISTINCT FROM before.subject_id) - count(DISTINCT subject_id)
    FROM (SELECT *, lag({{subject_id: subject_id, time: time}}) OVER (ORDER BY file_row_number) AS before FROM {shard})
"""


def dataset_measures(db: DuckDBPyConnection, root: Path) -> list[Measure]:
    import meds

    shards = sorted((root / meds.data_subdirectory).rglob("*.parquet"))
    codes, splits = root / meds.code_metadata_filepath, root / meds.subject_splits_filepath
    invalid = _invalid(meds.DataSchema, shards) + _invalid(meds.CodeMetadataSchema, [codes])
    invalid += _invalid(meds.SubjectSplitSchema, [splits])
    invalid += not _passes(meds.DatasetMetadataSchema, json.loads((root / meds.dataset_metadata_filepath).read_bytes()))
    measures = [Measure("files that break their MEDS schema", invalid)]
    if invalid:
        return measures

    order = [db.execute(_OUT_OF_ORDER.format(shard=_scan([shard]))).fetchall()[0] for shard in shards]
    events, split = f"FROM {_scan(shards)}", f"FROM {_scan([splits])}"
    faults = {
        "subjects in several shards": f"SELECT 1 {events} GROUP BY subject_id HAVING min(filename) < max(filename)",
        "subjects listed twice in the splits": f"SELECT 1 {split} GROUP BY subject_id HAVING count(*) > 1",
        "subjects with no split": f"SELECT subject_id {events} EXCEPT SELECT subject_id {split}",
        "subjects with a split and no events": f"SELECT subject_id {split} EXCEPT SELECT subject_id {events}",
        "codes that codes.parquet lacks": f"SELECT code {events} EXCEPT SELECT code FROM {_scan([codes])}",
    }
    return [
        *measures,
        Measure("events out of order of time", sum(late for late, _ in order)),
        Measure("breaks in a subject's rows", sum(breaks for _, breaks in order)),
        *(Measure(name, _count(db, rows)) for name, rows in faults.items()),
    ]


def label_measures(db: DuckDBPyConnection, root: Path) -> list[Measure]:
    import meds

    tasks = sorted(root.rglob("*.parquet"))
    invalid = _invalid(meds.LabelSchema, tasks)
    measures = [Measure("files that break their MEDS schema", invalid)]
    if tasks and not invalid:
        twice = f"SELECT 1 FROM {_scan(tasks)} GROUP BY filename, subject_id, prediction_time HAVING count(*) > 1"
        measures.append(Measure("subjects labelled twice in one task", _count(db, twice)))
    return measures


def _invalid(schema: Any, paths: Iterable[Path]) -> int:
    return sum(not _passes(schema, pq.ParquetFile(path).read()) for path in paths)


def _passes(schema: Any, content: object) -> bool:
    from flexible_schema import SchemaValidationError, TableValidationError  # type: ignore[import-untyped]

    try:
        schema.validate(content)
    except (SchemaValidationError, TableValidationError):
        return False
    return True


def _scan(paths: Iterable[Path]) -> str:
    names = ", ".join(literal(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{names}], hive_partitioning = false, filename = true, file_row_number = true)"


def _count(db: DuckDBPyConnection, rows: str) -> int:
    return int(db.execute(f"SELECT count(*) FROM ({rows})").fetchall()[0][0])
