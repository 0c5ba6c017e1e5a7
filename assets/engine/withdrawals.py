"""Removing withdrawn people from everything stored. It runs before any build, and whether or not that succeeds."""

import shutil
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import duckdb

from lifecourse.assets.engine.checksums import sha256
from lifecourse.assets.engine.database import connect, rows_and_content_hash, scan_parquet
from lifecourse.assets.engine.federations import flag_federations
from lifecourse.assets.engine.freshness import is_intact
from lifecourse.assets.engine.history import snapshots
from lifecourse.assets.engine.manifest import Manifest, digest
from lifecourse.assets.engine.model_files import model_files, model_path
from lifecourse.assets.engine.permissions import write_private_files
from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.store import DATA_NAME, WITHDRAWN_MARK, Store, flush_to_disk, remove_folder
from lifecourse.assets.engine.withdrawn import (
    Withdrawn,
    cohorts_of_extract,
    first_format_list,
    first_format_path,
    hashes_of,
    is_recorded,
    listed_ids,
    make_key,
    read_key,
    read_record,
    withdrawn_from,
    work_prefix,
    write_record,
)
from lifecourse.assets.errors import InputError
from lifecourse.assets.study import Study
from lifecourse.sql import literal

_IS_WITHDRAWN = "is_withdrawn(person_id::VARCHAR)"
# These have no ids, but list each code that anybody has, in the words of the extract.
_LISTS_OF_CODES = ("record_codes", "code_names", "predictors")
_MARK_TEXT = "Someone that this model learned from has withdrawn. `lifecourse run` trains a model without them.\n"


def has_new_withdrawals(study: Study, cohort: str) -> bool:
    return not is_recorded(study, cohort, withdrawn_from(study, cohort))


def apply_withdrawals(study: Study, cohort: str) -> None:
    """Record everyone who is listed, and purge the newly listed. The tables that this changes become stale."""
    store = Store(study.output)
    if has_new_withdrawals(study, cohort):
        with store.lock("publish"), store.lock(f"{cohort}.withdrawals"):
            _remember_and_purge(study, cohort)
    # Every time, since a run that was training during the withdrawal can write its checkpoint again.
    prefix = work_prefix(store, cohort)
    for path in store.work.glob(f"{cohort}.*/*"):
        if path.is_file():
            path.unlink(missing_ok=True)
        elif not path.name.startswith(prefix):
            shutil.rmtree(path, ignore_errors=True)


def reinstate(study: Study, cohort: str, ids: list[str] | None) -> int:
    """Forget that these people withdrew, in every cohort of the extract. With None, everyone who is on no list."""
    store = Store(study.output)
    write_private_files()
    with store.lock("publish"):
        records = {name: read_record(store, name) for name in cohorts_of_extract(study, cohort)}
        remembered = frozenset(each for record in records.values() for each in record.hashes)
        if ids is None:  # needs no key, which may be lost
            forgotten = remembered - hashes_of(tuple(listed_ids(study, cohort)), read_key(study))
        else:
            withdrawn = withdrawn_from(study, cohort)
            forgotten = hashes_of(tuple(ids), withdrawn.key)
            if listed := forgotten & withdrawn.listed_hashes:
                raise InputError(
                    f"{study.file}: {len(listed):,} of these people are still on a list of withdrawals for the extract "
                    f"of {cohort}. Take them off it first. Nobody was reinstated."
                )
            if unknown := forgotten - remembered:
                raise InputError(
                    f"{len(unknown):,} of these {len(forgotten):,} ids have not withdrawn from {cohort}. "
                    "Check the file. Nobody was reinstated."
                )
        for name, record in records.items():
            kept = record.model_copy(update={"hashes": sorted(set(record.hashes) - forgotten)})
            store.write_text(store.withdrawals / f"{name}.json", kept.model_dump_json(indent=1))
            if ids is None:
                first_format_path(store, name).unlink(missing_ok=True)
    return len(forgotten)


def _remember_and_purge(study: Study, cohort: str) -> None:
    store = Store(study.output)
    make_key(study)
    withdrawn = withdrawn_from(study, cohort)
    # A cohort that was renamed, or taken out of the study, has no list of its own any more.
    stored = [cohort, *(name for name in store.stored_cohorts() if name not in study.cohorts)]
    if cohorts := [name for name in stored if not _is_applied(store, name, withdrawn)]:
        # First, so that they stay out even if this run is killed and the list is then replaced.
        write_record(study, cohort, withdrawn.hashes, is_applied=False)
        staging = store.staging / f"{cohort}.withdrawals"
        remove_folder(staging)
        staging.mkdir(parents=True)
        with closing(connect(staging / "spill", study.run.machine_threads, study.run.memory_gb)) as db:
            withdrawn.define_in(db)
            for name in cohorts:
                _purge(study, db, name, staging / DATA_NAME)
        remove_folder(staging)
        for checkpoints in [folder for name in cohorts for folder in store.work.glob(f"{name}.*")]:
            shutil.rmtree(checkpoints, ignore_errors=True)  # a run may be writing there
    write_record(study, cohort, withdrawn.hashes, is_applied=True)
    first_format_path(store, cohort).unlink(missing_ok=True)


def _is_applied(store: Store, cohort: str, withdrawn: Withdrawn) -> bool:
    if first_format_list(store, cohort)[0] == digest(withdrawn.listed):
        return True
    record = read_record(store, cohort)
    return record.is_applied and withdrawn.hashes <= set(record.hashes)


def _purge(study: Study, db: duckdb.DuckDBPyConnection, cohort: str, aside: Path) -> None:
    store = Store(study.output)
    # A released model can be older than any stored table, so its training people are unknown.
    remove_folder(store.root / "release" / "models" / cohort)
    keys = store.stored_keys(cohort)
    tables = [key for key in keys if store.data(key).exists()]
    affected = [key for key in tables if _holds_withdrawn(store, db, key)]
    today = {str(key): found.content_hash for key in tables if (found := store.manifest(key))}

    def may_hold_withdrawn(inputs: Mapping[str, str] | None, cutoff: str | None = None) -> bool:
        """Assume so for anything made from earlier tables, since today's do not show who was in those."""
        own = {name: content for name, content in (inputs or {}).items() if name.startswith(f"{cohort}/")}
        is_outlived = inputs is None or any(today.get(name) != content for name, content in own.items())
        return is_outlived or any(cutoff in (None, table.cutoff) for table in affected)

    # Folders before tables: after a kill, only the unpurged tables show that the folders need purging.
    flag_federations(study, cohort, may_hold_withdrawn)
    for place in (*snapshots(store), store):
        for key in place.stored_keys(cohort):
            if place.data(key).exists():
                if key.table in _LISTS_OF_CODES and (place is not store or may_hold_withdrawn({}, key.cutoff)):
                    place.manifest_path(key).unlink(missing_ok=True)
                    remove_folder(place.folder(key))
                continue
            manifest = place.manifest(key)
            if manifest is None:
                remove_folder(place.folder(key))
            elif may_hold_withdrawn(manifest.recipe.inputs, key.cutoff):
                _withdraw(store, place, key, manifest)
    _withdraw_descendants(store, f"{cohort}/")
    for key in affected:
        _purge_table(store, db, key, aside)


def follow_lenders_mark(study: Study, cohort: str) -> None:
    """Withdraw all that a cohort has made from a model outside the store, once that has been marked there."""
    store, model = Store(study.output), study.cohorts[cohort].model
    if not model or not (path := model_path(study.file, model)).exists():
        return
    files = model_files(path)
    if not any(file.name == WITHDRAWN_MARK for file in files.values()):
        return
    with store.lock("publish"):
        made = [
            (place, key, manifest)
            for place in (*snapshots(store), store)
            for key in place.stored_keys(cohort)
            if (manifest := place.manifest(key)) and manifest.rows is None and files.keys() & manifest.recipe.files
        ]
        for place, key, manifest in made:
            _withdraw(store, place, key, manifest)
        for name in sorted({str(key) for _, key, _ in made}):
            _withdraw_descendants(store, name)
        if made:
            remove_folder(store.root / "release" / "models" / cohort)


def _withdraw(store: Store, place: Store, key: Key, manifest: Manifest) -> None:
    """Mark a model, and remove a folder of people."""
    if manifest.is_model:
        store.write_text(place.folder(key) / WITHDRAWN_MARK, _MARK_TEXT)
        marked = manifest.model_copy(update={"withdrawn_from": True})
        store.write_text(place.manifest_path(key), marked.model_dump_json(indent=1))
    elif manifest.holds_ids:
        remove_folder(place.folder(key))


def _withdraw_descendants(store: Store, origin: str, passed: tuple[str, ...] = ()) -> None:
    """What was made from a model has learned from its people too, and stands only while that model does.

    That is an adapted model, a synthetic cohort, and whatever was made from those. `origin` starts the models' keys.
    """
    stored = {
        (place, key): manifest
        for place in (*snapshots(store), store)
        for cohort in store.stored_cohorts()
        for key in place.stored_keys(cohort)
        if not place.data(key).exists() and (manifest := place.manifest(key))
    }
    standing = {
        (str(key), m.content_hash) for (place, key), m in stored.items() if place is store and not m.withdrawn_from
    }
    descendants = set[str]()
    for (place, key), manifest in stored.items():
        used = {item for item in manifest.recipe.inputs.items() if item[0].startswith(origin)}
        if not used or str(key).startswith(origin) or not (manifest.is_model or manifest.holds_ids):
            continue
        descendants.add(str(key))
        if not used <= standing:
            _withdraw(store, place, key, manifest)
        if manifest.is_model:
            remove_folder(store.root / "release" / "models" / (key.cohort or ""))
        for checkpoints in store.work.glob(f"{key.cohort}.*"):
            shutil.rmtree(checkpoints, ignore_errors=True)
    for name in sorted(descendants.difference(passed)):
        _withdraw_descendants(store, name, (*passed, origin))


def _holds_withdrawn(store: Store, db: duckdb.DuckDBPyConnection, key: Key) -> bool:
    table = scan_parquet(store.data(key))
    try:
        if "person_id" not in db.sql(f"FROM {table}").columns:
            return False
        return bool(db.execute(f"SELECT 1 FROM {table} WHERE {_IS_WITHDRAWN} LIMIT 1").fetchall())
    except duckdb.Error:
        return True


def _purge_table(store: Store, db: duckdb.DuckDBPyConnection, key: Key, aside: Path) -> None:
    manifest = store.manifest(key)
    was_intact = manifest is not None and is_intact(store, key, manifest)
    try:
        db.execute(f"COPY (FROM {scan_parquet(store.data(key))} WHERE NOT {_IS_WITHDRAWN}) TO {literal(aside)}")
    except duckdb.Error:
        # A damaged table, or no room for its copy. The withdrawal outranks keeping it.
        aside.unlink(missing_ok=True)
        store.data(key).unlink(missing_ok=True)
        return
    flush_to_disk(aside)
    aside.replace(store.data(key))
    if manifest and was_intact:
        rows, content_hash = rows_and_content_hash(db, store.data(key))
        changes = {"rows": rows, "content_hash": content_hash, "checksums": {DATA_NAME: sha256(store.data(key))}}
        store.write_manifest(key, manifest.model_copy(update={**changes, "withdrawn_from": True}))
