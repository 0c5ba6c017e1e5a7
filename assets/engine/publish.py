"""Write, check, publish: the only way that a table or folder gets into the store."""

import json
import platform
import shutil
import sys
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.checksums import sha256
from lifecourse.assets.engine.database import rows_and_content_hash
from lifecourse.assets.engine.freshness import Freshness, is_intact, recipe_of, what_changed
from lifecourse.assets.engine.history import keep_before_replacing, record_study
from lifecourse.assets.engine.manifest import DRIFT, MANIFEST_NAME, Manifest, Recipe, digest
from lifecourse.assets.engine.outcome_file import write_outcomes
from lifecourse.assets.engine.permissions import write_private_files
from lifecourse.assets.engine.step import Folder, Key, Step
from lifecourse.assets.engine.store import (
    DATA_NAME,
    WITHDRAWN_MARK,
    Store,
    files_in,
    flat_name,
    flush_to_disk,
    remove_folder,
)
from lifecourse.assets.engine.warehouse import refresh_warehouse
from lifecourse.assets.engine.withdrawn import work_prefix
from lifecourse.assets.errors import InputError, without_values
from lifecourse.assets.study import Study
from lifecourse.expectations import gate
from lifecourse.expectations.suite import Suite


def bring_up_to_date(study: Study, step: Step, step_of: Mapping[Key, Step]) -> bool:
    """Build a step unless it is fresh, and return whether it was built. Errors are stripped of people's values.

    The caller refreshes the warehouse after its last step, since that takes longer than most small steps do.
    """
    store = Store(study.output)
    recipe = None
    write_private_files()
    try:
        with ExitStack() as locks:
            locks.enter_context(store.waiting_lock(flat_name(step.keys[0]), str(step)))
            prefix = work_prefix(store, step.cohort or "")
            freshness = Freshness(store, step_of)
            if freshness.is_fresh(step):
                return False
            if unready := freshness.unready_input(step):
                raise _not_ready(freshness, unready)
            recipe = recipe_of(store, step)
            if step.training_version:  # so that the tables so far can be queried during the hours that it may take
                refresh_warehouse(study)
            if step.heavy:
                locks.enter_context(store.waiting_lock(f"heavy-{digest(platform.node())[:12]}", "a model"))
            print(f"Building {step}", file=sys.stderr, flush=True)
            _build_and_publish(study, step, recipe, prefix)
            store.failure(step.keys[0]).unlink(missing_ok=True)
            return True
    except Exception as error:
        safe = without_values(error, str(step))
    with suppress(OSError):
        store.write_text(store.failure(step.keys[0]), json.dumps([recipe and digest(recipe), str(safe)]))
    # The steps that do not need this one may go on for hours, and the message comes only after them.
    print(f"Failed: {step.keys[0]}. `lifecourse status` and the end of the run say why.", file=sys.stderr, flush=True)
    # Raised outside the handler, so that the first error is not chained to it.
    raise safe


def build_for_one_use(study: Study, step: Step) -> dict[Key, Manifest]:
    """For tables that are read at once and thrown away. They have the same checks, but no versions or locks."""
    store = Store(study.output)
    staging = store.staging / flat_name(step.keys[0])
    with closing(Build(study, step, staging, store.work)) as build:
        build.failures = gate.plain_failures
        step.build(build)
        manifests = _check(build, Recipe(inputs={}, files={}, settings={}, code=""))
    for key, manifest in manifests.items():
        _move_into_place(store, key, staging / key.table, manifest)
    return manifests


def _not_ready(freshness: Freshness, unready: Key) -> InputError:
    """The error names the root cause, so all steps that wait for it give the same text and a run prints it once."""
    cause = freshness.first_cause(unready)
    is_replaced = freshness.of(cause).state == "stale" and freshness.has_other_files(cause)
    if is_replaced and cause.cutoff is None:
        cause = Key(cause.cohort, "people")  # for all the tables that are read from the extract
    verdict = freshness.of(cause)
    remedy = (
        "Files were replaced after they were read. Once they are at rest, `lifecourse run` builds from the new ones."
        if is_replaced
        else "Build that first; `lifecourse run` does so by itself."
    )
    return InputError(
        f"Later tables cannot be built from {cause}, which is {verdict.state}: {verdict.reason.rstrip('.')}. {remedy}"
    )


def _build_and_publish(study: Study, step: Step, recipe: Recipe, prefix: str) -> None:
    store = Store(study.output)
    name = flat_name(step.keys[0])
    staging, work = store.staging / name, store.work / name / f"{prefix}-{digest(recipe)[:16]}"
    remove_folder(staging)
    for outdated in set(work.parent.glob("*")) - {work}:
        remove_folder(outdated)
    try:
        try:
            with closing(Build(study, step, staging, work)) as build:
                step.build(build)
                manifests = _check(build, recipe)
        except Exception:
            # A file that is replaced while it is read can cause any error at all.
            _refuse_if_changed(store, step, recipe)
            raise
        with store.lock("publish"):
            _refuse_if_changed(store, step, recipe)
            for key, manifest in manifests.items():
                if (old := store.manifest(key)) and old.content_hash != manifest.content_hash:
                    keep_before_replacing(study, key)
            for key, manifest in manifests.items():
                _move_into_place(store, key, staging / key.table, manifest)
                if manifest.is_model:
                    write_outcomes(study, key)
        remove_folder(work.parent)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if prefix != work_prefix(store, step.cohort or ""):
            shutil.rmtree(work.parent, ignore_errors=True)


def _refuse_if_changed(store: Store, step: Step, recipe: Recipe) -> None:
    try:
        change = what_changed(recipe, recipe_of(store, step))
    except (InputError, FileNotFoundError):
        change = "its files have changed"
    if change:
        raise InputError(f"{step}: {change} while this was being built. Run again once it is at rest.")


def _check(build: Build, recipe: Recipe) -> dict[Key, Manifest]:
    build.check(*build.accounts)
    manifests = {}
    for output in build.step.outputs:
        folder, account = build.folder(output.table), build.accounts[output.table]
        checksums = {name: sha256(path) for name, path in files_in(folder).items()}
        is_table = isinstance(output, Suite)
        rows, content = rows_and_content_hash(build.db, folder / DATA_NAME) if is_table else (None, digest(checksums))
        manifests[build.step.key(output.table)] = Manifest(
            rows=rows,
            checksums=checksums,
            content_hash=content,
            recipe=recipe,
            checks=[measure for measure in account.measures if not measure.name.startswith(DRIFT)],
            drift=[measure for measure in account.measures if measure.name.startswith(DRIFT)],
            flows=account.flows,
            notes=account.notes,
            cautions=account.cautions,
            summary=account.summary,
            study=record_study(build.study),
            holds_ids=isinstance(output, Folder) and output.holds_ids,
            is_model=isinstance(output, Folder) and output.is_model,
            is_preliminary=isinstance(output, Folder) and output.is_preliminary,
        )
    return manifests


def _move_into_place(store: Store, key: Key, staged: Path, manifest: Manifest) -> None:
    folder, old = store.folder(key), store.manifest(key)
    if old and old.content_hash == manifest.content_hash and is_intact(store, key, old):
        store.write_manifest(key, manifest.model_copy(update={"checksums": old.checksums}))
        return
    for path in files_in(staged).values():
        flush_to_disk(path)
    if manifest.rows is not None:
        folder.mkdir(parents=True, exist_ok=True)
        (staged / DATA_NAME).replace(folder / DATA_NAME)
        store.write_manifest(key, manifest)
        return
    if not manifest.holds_ids:
        _copy_users_files(folder, staged, {*manifest.checksums, *(old.checksums if old else ()), WITHDRAWN_MARK})
    # No system swaps two folders in one move. Between the two moves the folder is missing, never partial.
    store.write_text(staged / MANIFEST_NAME, manifest.model_dump_json(indent=1))
    folder.parent.mkdir(parents=True, exist_ok=True)
    if folder.exists():
        folder.replace(staged.with_name(f".old-{staged.name}"))
    staged.replace(folder)


def _copy_users_files(folder: Path, staged: Path, ours: set[str]) -> None:
    for name, path in files_in(folder).items():
        if name not in ours:
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, staged / name)
