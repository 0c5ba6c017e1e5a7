"""Keeping users outside the owner's group out of the output folder."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from lifecourse.assets.engine.store import Store

_OTHERS = stat.S_IRWXO
_OURS = (
    *(".dagster", ".staging", ".state", ".work", "_history", "_manifests", "_withdrawals"),
    *("release", "report", "dictionary.csv", "warehouse.duckdb"),
)


def write_private_files() -> None:
    """Set the umask, which covers every library in this process and in those that it starts."""
    os.umask(os.umask(0o077) | _OTHERS)


def close_to_others(store: Store) -> None:
    write_private_files()
    mode = store.root.stat().st_mode if store.root.is_dir() else 0
    if not mode & _OTHERS:
        return
    # The output folder may be one that also holds the user's own things.
    for name in (*_OURS, *store.stored_cohorts()):
        for path in (store.root / name, *(store.root / name).rglob("*")):
            _close(path)
    # Last, so that the next command finishes the job after a kill. A sticky folder, such as /tmp, is everybody's.
    if not mode & stat.S_ISVTX:
        _close(store.root)


def _close(path: Path) -> None:
    with suppress(FileNotFoundError, PermissionError):  # only a file's owner can change its mode
        mode = path.lstat().st_mode
        if mode & _OTHERS and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) & ~_OTHERS)
