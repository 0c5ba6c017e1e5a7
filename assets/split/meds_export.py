"""A cohort as a MEDS data set, and its longitudinal test as MEDS tasks."""

import json
import re
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from lifecourse.assets.codes.record_tokens import RECORD_TABLES
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.database import count_fates
from lifecourse.assets.engine.step import Folder, Key, Step
from lifecourse.assets.errors import InputError
from lifecourse.assets.split.outcomes import named_outcomes, sex_of_outcome
from lifecourse.assets.split.splits import assign_splits, split_settings
from lifecourse.assets.split.windows import BOTH_SPLITS, labels_query, window_inputs, window_settings, windows_query
from lifecourse.assets.study import Study
from lifecourse.expectations.meds import dataset_measures, label_measures
from lifecourse.expectations.suite import Measure
from lifecourse.sql import literal, path_literal, query

DATASET = Folder("meds", "The cohort's people, records and splits as a MEDS data set.", holds_ids=True)
TASKS = Folder("meds_labels", "A MEDS task for death and each named outcome, at each horizon.", holds_ids=True)

FORMAT_VERSION = "1"
_EVENTS_A_SHARD = 1_000_000


def export_steps(study: Study, cohort: str) -> list[Step]:
    if not study.cohorts[cohort].export_meds:
        return []
    inputs = tuple(Key(cohort, table) for table in ("people", "diagnoses", "code_names", *RECORD_TABLES.values()))
    return [Step(cohort, None, "extract", (DATASET,), _write_dataset, inputs, split_settings(study, cohort))]


def export_cutoff_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    if not study.cohorts[cohort].export_meds:
        return []
    settings = {**window_settings(study, cohort), "outcomes": named_outcomes(study)}
    return [Step(cohort, cutoff, "split", (TASKS,), _write_tasks, window_inputs(cohort, cutoff), settings)]


def _number_subjects(build: Build, table: str, subjects_a_shard: int) -> None:
    build.set(subjects_a_shard=subjects_a_shard)
    build.db.execute(f"CREATE TABLE subjects AS {query('split/meds_export/subjects')}")
    clashes = build.value("SELECT count(*) - count(DISTINCT subject_id) FROM subjects")
    build.expect(table, Measure("people who share a subject_id", clashes))


def _write_dataset(build: Build) -> None:
    import meds

    root, n_people = build.folder("meds"), build.rows("people")
    n_rows = sum(map(build.rows, ("diagnoses", *RECORD_TABLES.values())))
    _number_subjects(build, "meds", max(1, _EVENTS_A_SHARD // (10 + n_rows // n_people)))
    parts = build.scratch / "events"
    build.db.execute(
        f"COPY ({query('split/meds_export/events')}) TO {literal(parts)} (FORMAT parquet, PARTITION_BY (shard))"
    )
    n_written, codes = 0, set()
    for shard in range(build.value("SELECT max(shard) + 1 FROM subjects")):
        events = f"read_parquet({path_literal(parts)} || '/shard={shard}/*.parquet', hive_partitioning = false)"
        in_order = f"FROM {events} ORDER BY subject_id, time NULLS FIRST, code <> 'MEDS_BIRTH', code, COLUMNS(*)"
        _write(build, meds.DataSchema, in_order, root / meds.data_subdirectory / f"{shard}.parquet")
        for code, count in build.db.execute(
            f"SELECT code, count(coalesce(diagnosis_time, record_time)) FROM {events} GROUP BY code"
        ).fetchall():
            codes.add(code)
            n_written += count
    build.count("meds", "MEDS records", "rows", n_rows, n_written, {})
    build.set(codes=sorted(codes))
    _write(build, meds.CodeMetadataSchema, query("split/meds_export/codes"), root / meds.code_metadata_filepath)

    # The same split as at every cut-off, but of everybody.
    assign_splits(build, date.max)
    _write(build, meds.SubjectSplitSchema, query("split/meds_export/splits"), root / meds.subject_splits_filepath)

    about = {
        "dataset_name": build.step.cohort,
        "etl_name": "lifecourse",
        "etl_version": FORMAT_VERSION,
        "meds_version": meds.__version__,
        "other_extension_columns": [
            "diagnosis_time",
            "diagnosis_source",
            "diagnosis_is_main",
            "record_time",
            "unit",
            "exact_value",
        ],
    }
    (root / meds.dataset_metadata_filepath).write_bytes(json.dumps(about, indent=1).encode() + b"\n")
    build.expect("meds", *dataset_measures(build.db, root))


def _write_tasks(build: Build) -> None:
    import meds

    root, outcomes = build.folder("meds_labels"), named_outcomes(build.study)
    _number_subjects(build, "meds_labels", 1)
    # With index dates the stored windows lack the training people, from whom another model must learn.
    build.db.execute(f"CREATE TABLE windows AS {windows_query(build, BOTH_SPLITS)}")
    build.db.execute(f"CREATE TABLE labels AS {labels_query(build)}")
    registers = {"death": ["death"], **{name: list(outcome.registers) for name, outcome in outcomes.items()}}
    tasks: dict[str, dict[str, object]] = {}
    horizons = build.db.execute("SELECT horizon_years, count(*), max(gap_days) FROM windows GROUP BY 1 ORDER BY 1")
    for years, n_people, gap_days in horizons.fetchall():
        for outcome, needed in registers.items():
            task = re.sub(r"\W+", "_", f"{outcome.lower()[:60]}_{years}y")
            if task in tasks:
                raise InputError(f"{build.study.file}: two outcomes would both be the MEDS task {task}. Rename one.")
            build.set(outcome=outcome, horizon_years=years, registers=needed)
            build.set(only_sex=sex_of_outcome(build.study, outcome))
            build.view("task", query("split/meds_export/labels"))
            kept = "SELECT * EXCLUDE (drop_reason) FROM task WHERE drop_reason IS NULL ORDER BY subject_id"
            n_labels = _write(build, meds.LabelSchema, kept, root / task / "0.parquet")
            _, left_out = count_fates(build.db, "task")
            build.count("meds_labels", f"MEDS task {task}", "people", n_people, n_labels, left_out)
            tasks[task] = {"outcome": outcome, "gap_days": gap_days, "horizon_years": years, "left_out": left_out}
    if not tasks:
        build.note("meds_labels", "There are no MEDS tasks, because there is no longitudinal test.")
    about = {"format_version": FORMAT_VERSION, "tasks": tasks}
    (root / "tasks.json").write_bytes(json.dumps(about, indent=1).encode() + b"\n")
    build.expect("meds_labels", *label_measures(build.db, root))


def _write(build: Build, schema: Any, rows: str, path: Path) -> int:
    """In one piece, so that the file's bytes do not depend on the number of threads."""
    table = schema.align(build.db.sql(rows).to_arrow_table()).combine_chunks()
    path.parent.mkdir(exist_ok=True)
    pq.write_table(table, path, compression="zstd")
    return int(table.num_rows)
