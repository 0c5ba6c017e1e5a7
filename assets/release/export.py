"""Writing OUT/release aside, and moving it into place."""

import json
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from lifecourse.assets.dictionary import DICTIONARY
from lifecourse.assets.errors import InputError
from lifecourse.assets.plan import Plan
from lifecourse.assets.release.allowed import WITHHELD
from lifecourse.assets.release.checklist import write_checklist, write_release_dictionary
from lifecourse.assets.release.csv_files import write_csv
from lifecourse.assets.release.disclosure_control import protected_results
from lifecourse.assets.release.facts import protected_description
from lifecourse.assets.release.load import DESCRIPTION, Description, read_release
from lifecourse.assets.release.overwrite_checks import check_old_release
from lifecourse.assets.release.rules import Rounding
from lifecourse.assets.release.supporting_counts import with_supporting_counts
from lifecourse.assets.report.load import gather
from lifecourse.assets.report.page import write_report
from lifecourse.assets.report.results import Results
from lifecourse.assets.steps import Key, Step
from lifecourse.assets.store.database import connect
from lifecourse.assets.store.layout import files_in, flush_to_disk, remove_folder

_MODELS = ("delphi", "behrt")  # how the names of the bundles that may leave begin
_WEIGHTS = ".safetensors"


def write_release(plan: Plan, with_models: bool) -> list[Key]:
    """Returns what has never been built, and so is not in it."""
    study, store = plan.study, plan.store
    rounding, staging, folder = Rounding(study.release.min_count), store.staging / "release", store.root / "release"
    if not store.stored_cohorts():
        raise InputError(f"{study.file}: nothing has been built in {store.root}. Run `lifecourse run` first.")
    # No run can replace a table, and nobody can be withdrawn, between the look at freshness and the swap.
    with store.waiting_lock("release", "a release"), store.lock("publish"):
        check_old_release(folder)
        remove_folder(staging)
        (aside := staging / "new").mkdir(parents=True)
        try:
            steps, unbuilt = _fresh_steps(plan)
            results = _gathered(plan, steps, staging / "spill")
            if with_models:
                _copy_models(plan, steps, aside, rounding)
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


def _gathered(plan: Plan, steps: Sequence[Step], spill: Path) -> Results:
    # Some withheld tables are large, so they are not even read.
    steps = [replace(step, outputs=tuple(o for o in step.outputs if o.table not in WITHHELD)) for step in steps]
    with closing(connect(spill, plan.study.run.machine_threads, plan.study.run.memory_gb)) as db:
        results = gather(plan.study, steps, db)
        built = {name: facts for name, facts in results.cohorts.items() if any(step.cohort == name for step in steps)}
        return Results(with_supporting_counts(results.tables, plan.study, db), built)


def _copy_models(plan: Plan, steps: Sequence[Step], folder: Path, rounding: Rounding) -> None:
    store = plan.store
    keys = (key for step in steps for key in step.keys if key.table.startswith(_MODELS))
    found = {key: manifest for key in keys if (manifest := store.manifest(key)) and manifest.is_model}
    models = {key: manifest for key, manifest in found.items() if any(n.endswith(_WEIGHTS) for n in manifest.checksums)}
    if not models:
        raise InputError(f"{plan.study.file}: this study has trained no model. Release it without --model.")
    for key, manifest in models.items():
        # Only what passed the gate, and no file that a user has put beside it.
        for name in manifest.checksums:
            source, copy = store.folder(key) / name, folder / "models" / str(key) / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source.suffix == ".json":
                description = protected_description(json.loads(source.read_bytes()), rounding)
                copy.write_bytes(json.dumps(description, indent=1).encode() + b"\n")
            elif source.suffix == _WEIGHTS:
                shutil.copyfile(source, copy)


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
