"""The layout of the output folder, its locks, and atomic writes."""

import os
import re
import shutil
import sys
import uuid
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from lifecourse.assets.engine.manifest import MANIFEST_NAME, Manifest, read_manifest
from lifecourse.assets.engine.step import Key

DATA_NAME = "data.parquet"
WITHDRAWN_MARK = "WITHDRAWN"
_MANIFESTS = "_manifests"


def flat_name(key: Key) -> str:
    return ".".join(filter(None, (key.cohort, key.table, key.cutoff)))


def files_in(folder: Path) -> dict[str, Path]:
    """The files of an output by their path within it, without its manifest."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / MANIFEST_NAME)
    return {path.relative_to(folder).as_posix(): path for path in paths}


def remove_folder(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


def flush_to_disk(path: Path) -> None:
    """Without this, a power cut can leave a renamed file with no content."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@dataclass(frozen=True)
class Store:
    root: Path

    @property
    def staging(self) -> Path:
        return self.root / ".staging"

    @property
    def state(self) -> Path:
        """Locks, caches and records of failures. Nothing in it names a person."""
        return self.root / ".state"

    @property
    def work(self) -> Path:
        """Checkpoints of steps that have not finished."""
        return self.root / ".work"

    @property
    def history(self) -> Path:
        return self.root / "_history"

    @property
    def withdrawals(self) -> Path:
        return self.root / "_withdrawals"

    def way_to(self, path: Path) -> str:
        """The path relative to the output folder, so that the two can move together."""
        return Path(os.path.relpath(path, self.root) if path.drive == self.root.drive else path).as_posix()

    def folder(self, key: Key) -> Path:
        return self.root / str(key)

    def data(self, key: Key) -> Path:
        return self.folder(key) / DATA_NAME

    def manifest_path(self, key: Key) -> Path:
        """A folder output has its manifest inside. A table's is apart, as Polars refuses a folder with other files."""
        inside = self.folder(key) / MANIFEST_NAME
        return inside if inside.exists() else self.table_manifest_path(key)

    def table_manifest_path(self, key: Key) -> Path:
        return self.root / _MANIFESTS / str(key) / MANIFEST_NAME

    def manifest(self, key: Key) -> Manifest | None:
        return read_manifest(self.manifest_path(key)) if self.folder(key).is_dir() else None

    def write_manifest(self, key: Key, manifest: Manifest) -> None:
        inside, text = self.folder(key) / MANIFEST_NAME, manifest.model_dump_json(indent=1)
        if manifest.rows is None:
            self.write_text(inside, text)
        else:
            self.write_text(self.table_manifest_path(key), text)
            inside.unlink(missing_ok=True)

    def failure(self, key: Key) -> Path:
        return self.state / "failures" / f"{flat_name(key)}.json"

    def stored_cohorts(self) -> list[str]:
        names = (path.parent.name for path in self.root.glob("[!._]*/people"))
        return sorted(name for name in names if self.manifest_path(Key(name, "people")).exists())

    def stored_keys(self, cohort: str) -> list[Key]:
        """Every table and folder of a cohort that is on disk, whatever the study says today."""
        keys = []
        for table in sorted(path for path in (self.root / cohort).glob("*") if path.is_dir()):
            cutoffs = sorted(path.name.removeprefix("cutoff=") for path in table.glob("cutoff=*"))
            keys += [Key(cohort, table.name, c) for c in cutoffs if re.fullmatch(r"none|\d{4}-\d\d-\d\d", c)]
            if not cutoffs and (self.manifest_path(Key(cohort, table.name)).exists() or (table / DATA_NAME).exists()):
                keys.append(Key(cohort, table.name))
        return keys

    def lock(self, name: str) -> BaseFileLock:
        """Held by a process, so a kill frees it."""
        (self.state / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.state / "locks" / f"{name}.lock")

    def waiting_lock(self, name: str, building: str) -> AbstractContextManager[object]:
        lock = self.lock(name)
        try:
            return lock.acquire(timeout=2)
        except Timeout:
            print(f"Waiting for another process that is building {building}", file=sys.stderr, flush=True)
            return lock.acquire()

    def write_text(self, path: Path, text: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.state.mkdir(parents=True, exist_ok=True)
        aside = self.state / f"{uuid.uuid4().hex}.tmp"
        try:
            aside.write_text(text, encoding="utf-8")
            flush_to_disk(aside)
            aside.replace(path)
        finally:
            aside.unlink(missing_ok=True)
