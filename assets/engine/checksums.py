"""Checksums of files, remembered until a file's size or times change."""

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path

from lifecourse.assets.engine.manifest import digest
from lifecourse.assets.engine.store import Store

# A file rewritten within one tick of a coarse clock keeps its times, so a new file's checksum is not cached.
_SETTLED_NS = 2_000_000_000
# Smaller files are quicker to read again than to look up.
_WORTH_REMEMBERING_BYTES = 4_000_000


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def signature(path: Path) -> tuple[int, int, int]:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def checksum(store: Store, path: Path) -> str:
    seen = list(signature(path))
    if seen[0] < _WORTH_REMEMBERING_BYTES:
        return sha256(path)
    record = store.state / "checksums" / f"{digest(str(path))}.json"
    with suppress(OSError, ValueError):
        remembered_signature, remembered = json.loads(record.read_bytes())
        if remembered_signature == seen:
            return str(remembered)
    is_settled = time.time_ns() - max(seen[1:]) > _SETTLED_NS
    result = sha256(path)
    if is_settled:
        with suppress(OSError):  # `status` must work on a read-only or full disk
            store.write_text(record, json.dumps([seen, result]))
    return result
