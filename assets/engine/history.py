"""Earlier models and results. Each snapshot is laid out as an output folder, without the tables of people."""

import os
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from lifecourse.assets.engine.manifest import Manifest, digest
from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.store import Store, remove_folder
from lifecourse.assets.study import Study

_REPORT = Key(None, "report")
_NOT_RECORDED = "# The study file when these results were replaced. The one that made them was not recorded.\n"


def snapshots(store: Store) -> list[Store]:
    """Oldest first."""
    return [Store(path) for path in sorted(store.history.glob("[0-9]*")) if path.is_dir()]


def record_study(study: Study) -> str:
    """Store a copy of the study file, and return its name for a manifest.

    A snapshot needs the copy: by the time that results are replaced, the file itself has been edited.
    """
    store, name = Store(study.output), digest(study.text)[:16]
    if not _study_path(store, name).exists():
        store.write_text(_study_path(store, name), study.text)
    return name


def keep_before_replacing(study: Study, key: Key) -> None:
    """Take a snapshot of all results before a run replaces the first of them, so that it holds one consistent state."""
    store = Store(study.output)
    if not (replaced := _result(store, key)):
        return
    report, latest = store.manifest(_REPORT), next(reversed(snapshots(store)), None)
    if report and report.is_preliminary:  # of this run, which kept the report that it replaced
        report = latest.manifest(_REPORT) if latest else None
    has_report = bool(latest and _is_same(latest.manifest(_REPORT), report))
    if latest and has_report and _is_same(latest.manifest(key), replaced):
        return
    aside = Store(store.staging / "publish")  # named after the lock that the caller holds
    remove_folder(aside.root)
    for kept, manifest in _results(store):
        # A table that the stored report did not read was made by this run. A later snapshot keeps it.
        if report and not has_report and kept not in (key, _REPORT) and str(kept) not in report.recipe.inputs:
            continue
        shutil.copytree(store.folder(kept), aside.folder(kept), copy_function=_link)
        if manifest.rows is not None:
            aside.table_manifest_path(kept).parent.mkdir(parents=True)
            _link(store.manifest_path(kept), aside.table_manifest_path(kept))
    recorded = _study_path(store, (report if report and not has_report else replaced).study)
    text = recorded.read_text(encoding="utf-8") if recorded.is_file() else _NOT_RECORDED + study.text
    store.write_text(aside.root / "study.toml", text)
    store.history.mkdir(exist_ok=True)
    aside.root.replace(_new_folder(store))


def _results(store: Store) -> Iterator[tuple[Key, Manifest]]:
    for key in (_REPORT, *(key for cohort in store.stored_cohorts() for key in store.stored_keys(cohort))):
        if manifest := _result(store, key):
            yield key, manifest


def _result(store: Store, key: Key) -> Manifest | None:
    """The manifest of a model, of the report or of a table of aggregates."""
    manifest = store.manifest(key)
    if manifest is None or manifest.is_preliminary:
        return None
    if manifest.rows is None:
        return manifest if manifest.is_model or key == _REPORT else None
    try:
        return None if "person_id" in pq.read_schema(store.data(key)).names else manifest
    except (OSError, pa.ArrowException):  # deleted or damaged by hand
        return None


def _is_same(one: Manifest | None, other: Manifest | None) -> bool:
    return (one and one.content_hash) == (other and other.content_hash)


def _link(source: str | Path, target: str | Path) -> None:
    """Hard-link if possible. That is safe, since the store never changes a file in place."""
    try:
        os.link(source, target)
    except OSError:  # a file system without hard links, or another user's file
        shutil.copy2(source, target)


def _new_folder(store: Store) -> Path:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%SZ")
    folders = (store.history / (f"{now}-{number:03}" if number > 1 else now) for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _study_path(store: Store, name: str) -> Path:
    return store.state / "studies" / f"{name}.toml"
