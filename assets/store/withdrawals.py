"""Taking people who have withdrawn out of everything stored, before and apart from any rebuilding."""

import json
import sys
from contextlib import closing, suppress
from pathlib import Path

import duckdb

from lifecourse.assets.extract.withdrawal_list import create_withdrawn, read_withdrawals
from lifecourse.assets.steps import Key
from lifecourse.assets.store.checksums import sha256
from lifecourse.assets.store.database import connect, rows_and_content_hash, scan_parquet
from lifecourse.assets.store.freshness import is_intact
from lifecourse.assets.store.layout import DATA_NAME, WITHDRAWN_MARK, Store, flush_to_disk, remove_folder
from lifecourse.assets.store.manifest import Manifest, digest
from lifecourse.assets.study import Study
from lifecourse.sql import literal

_IS_WITHDRAWN = "coalesce(bare_id(person_id::VARCHAR) IN (FROM withdrawn), false)"


def has_new_withdrawals(study: Study, cohort: str) -> bool:
    return digest(read_withdrawals(study.cohorts[cohort])) != _last_applied(Store(study.output), cohort)[0]


def apply_withdrawals(study: Study, cohort: str) -> None:
    """Does nothing if the list is the one that was last applied. What it changes is left stale."""
    store, ids = Store(study.output), read_withdrawals(study.cohorts[cohort])
    applied, count = _last_applied(store, cohort)
    if applied == digest(ids):
        return
    if len(ids) < count:
        print(
            f"Warning: the withdrawals of {cohort} name {len(ids):,} people, and named {count:,} before. "
            "Anyone left off comes back into the cohort. The setting withdrawals takes several files.",
            file=sys.stderr,
        )
    for other, settings in study.cohorts.items():
        if settings.path == study.cohorts[cohort].path and settings.withdrawals != study.cohorts[cohort].withdrawals:
            print(f"Warning: {other} reads the extract of {cohort}, but not its withdrawals.", file=sys.stderr)
    # A cohort that was renamed, or taken out of the study, has no list of its own any more.
    cohorts = [cohort, *(name for name in store.stored_cohorts() if name not in study.cohorts)]
    with store.lock("publish"), store.lock(f"{cohort}.withdrawals"):
        staging = store.staging / f"{cohort}.withdrawals"
        remove_folder(staging)
        staging.mkdir(parents=True)
        with closing(connect(staging / "spill", study.run.machine_threads, study.run.memory_gb)) as db:
            create_withdrawn(db, ids)
            for name in cohorts:
                _purge(store, db, name, staging / DATA_NAME)
        remove_folder(staging)
        for checkpoints in [folder for name in cohorts for folder in store.work.glob(f"{name}.*")]:
            remove_folder(checkpoints)
        store.write_text(store.state / "withdrawals" / cohort, json.dumps([digest(ids), len(ids)]))


def _last_applied(store: Store, cohort: str) -> tuple[str, int]:
    """The hash and the length of the list."""
    with suppress(OSError, ValueError):
        applied, count = json.loads((store.state / "withdrawals" / cohort).read_bytes())
        return applied, count
    return digest([]), 0


def _purge(store: Store, db: duckdb.DuckDBPyConnection, cohort: str, aside: Path) -> None:
    # A released model can be older than any stored table, so nothing tells who is in it.
    remove_folder(store.root / "release" / "models" / cohort)
    keys = store.stored_keys(cohort)
    tables = [key for key in keys if store.data(key).exists()]
    affected = [key for key in tables if _holds_withdrawn(store, db, key)]
    # Folders go first: after a kill, it is the tables that show whether they must.
    for key in set(keys) - set(tables):
        manifest = store.manifest(key)
        if manifest is None:
            remove_folder(store.folder(key))
        elif any(key.cutoff in (None, table.cutoff) for table in affected) or _outlived_inputs(store, keys, manifest):
            if manifest.is_model:
                text = "Someone in this model's cohort has withdrawn. `lifecourse run` trains it again.\n"
                store.write_text(store.folder(key) / WITHDRAWN_MARK, text)
                store.write_manifest(key, manifest.model_copy(update={"withdrawn_from": True}))
            elif manifest.holds_ids:
                remove_folder(store.folder(key))
    for key in affected:
        _purge_table(store, db, key, aside)


def _outlived_inputs(store: Store, keys: list[Key], manifest: Manifest) -> bool:
    """Then today's tables cannot tell who is in it."""
    stored = {
        str(key): found.content_hash for key in keys if store.data(key).exists() and (found := store.manifest(key))
    }
    return any(stored.get(name) != content for name, content in manifest.recipe.inputs.items())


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
        store.data(key).unlink()
        return
    flush_to_disk(aside)
    aside.replace(store.data(key))
    if manifest and was_intact:
        rows, content_hash = rows_and_content_hash(db, store.data(key))
        changes = {"rows": rows, "content_hash": content_hash, "checksums": {DATA_NAME: sha256(store.data(key))}}
        store.write_manifest(key, manifest.model_copy(update={**changes, "withdrawn_from": True}))
