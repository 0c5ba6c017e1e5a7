"""Writing OUT/release in staging, and moving it into place."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from duckdb import DuckDBPyConnection

from lifecourse.assets.engine.database import connect
from lifecourse.assets.engine.dictionary import DICTIONARY
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.engine.store import files_in, flush_to_disk, remove_folder
from lifecourse.assets.errors import InputError
from lifecourse.assets.plan import Plan
from lifecourse.assets.report.load import gather
from lifecourse.assets.report.page import write_report
from lifecourse.assets.report.results import Results
from lifecourse.release.allowed import WITHHELD
from lifecourse.release.bundles import MODELS, write_bundles
from lifecourse.release.checklist import write_checklist, write_release_dictionary
from lifecourse.release.csv_files import write_csv
from lifecourse.release.disclosure_control import protected_results
from lifecourse.release.load import DESCRIPTION, Description, read_release
from lifecourse.release.overwrite_checks import check_old_release
from lifecourse.release.rules import Rounding
from lifecourse.release.supporting_counts import with_supporting_counts


def write_release(plan: Plan, with_models: bool) -> list[Key]:
    """Returns the tables left out because they were never built. Without `with_models`, earlier models are kept."""
    study, store = plan.study, plan.store
    rounding, staging, folder = Rounding(study.release.min_count), store.staging / "release", store.root / "release"
    if not store.stored_cohorts():
        raise InputError(f"{study.file}: nothing has been built in {store.root}. Run `lifecourse run` first.")
    # With these locks, no table changes and nobody is withdrawn between the freshness check and the swap.
    with store.waiting_lock("release", "a release"), store.lock("publish"):
        check_old_release(folder)
        remove_folder(staging)
        (aside := staging / "new").mkdir(parents=True)
        try:
            steps, unbuilt = _fresh_steps(plan)
            with closing(connect(staging / "spill", study.run.machine_threads, study.run.memory_gb)) as db:
                results = _gathered(plan, steps, db)
                if with_models:
                    write_bundles(plan, steps, db, rounding, aside)
                elif (folder / MODELS).is_dir():
                    shutil.copytree(folder / MODELS, aside / MODELS)
            write_tables(protected_results(results, rounding), rounding, aside)
            write_report(read_release(aside).results, aside)
            write_checklist(aside, rounding)
            _swap(aside, folder)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return unbuilt


def write_tables(results: Results, rounding: Rounding, folder: Path) -> None:
    for name, rows in results.tables.items():
        write_csv(rows, folder / f"{name}.csv")
    description = Description(
        lifecourse=version("lifecourse"),
        min_count=rounding.min_count,
        rows={name: len(rows) for name, rows in results.tables.items()},
        cohorts=dict(results.cohorts),
    )
    (folder / DESCRIPTION).write_bytes(description.model_dump_json(indent=1).encode() + b"\n")
    write_release_dictionary(list(results.tables), folder / DICTIONARY)


def _fresh_steps(plan: Plan) -> tuple[list[Step], list[Key]]:
    freshness, fresh, unbuilt = plan.freshness(), [], list[Key]()
    for step in plan.steps:
        if step.cohort is None:
            continue
        if freshness.is_fresh(step):
            fresh.append(step)
        elif all(freshness.of(key).state == "missing" and not plan.store.manifest(key) for key in step.keys):
            unbuilt += step.keys
        else:
            key = next(key for key in step.keys if freshness.of(key).state != "fresh")
            verdict = freshness.of(key)
            raise InputError(
                f"{plan.store.folder(key)} is {verdict.state}: {verdict.reason.rstrip('.')}. "
                "Nothing was released. Run `lifecourse run`, then release again."
            )
    return fresh, unbuilt


def _gathered(plan: Plan, steps: Sequence[Step], db: DuckDBPyConnection) -> Results:
    # Some withheld tables are large, so they are not even read.
    steps = [replace(step, outputs=tuple(o for o in step.outputs if o.table not in WITHHELD)) for step in steps]
    results = gather(plan.study, steps, db)
    built = {name: facts for name, facts in results.cohorts.items() if any(step.cohort == name for step in steps)}
    return Results(with_supporting_counts(results.tables, plan.study, db), built)


def _swap(aside: Path, folder: Path) -> None:
    for path in files_in(aside).values():
        flush_to_disk(path)
    old = aside.with_name("old")
    try:
        if folder.exists():
            folder.replace(old)
        aside.replace(folder)
    finally:
        if old.exists() and not folder.exists():
            old.replace(folder)
