"""Whether an extract has finished arriving."""

import csv
import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.files.delivery import extract_paths, is_ignored
from lifecourse.assets.extract.files.headers import MAX_LINE_BYTES, Found
from lifecourse.assets.extract.steps import delivery_of, side_files, source_of
from lifecourse.assets.store.checksums import signature
from lifecourse.assets.store.manifest import digest
from lifecourse.assets.study import Study

_LOGS = (".log", ".out", ".err")  # a job's own log may lie beside the extract, and is never at rest
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload")


def footprint(study: Study) -> str:
    """Changes whenever a file of an extract does."""
    return digest(_signatures(study))


def wait_until_at_rest(study: Study, seconds: float) -> None:
    before, has_told = _signatures(study), False
    youngest = max((max(times) / 1e9 for _, *times in before.values()), default=0)
    # Never longer than `seconds`, since a file server's clock may be ahead of ours.
    time.sleep(min(seconds, max(0, youngest + seconds - time.time())))
    while (now := _signatures(study)) != before:
        if not has_told:
            print("Waiting until the files of the extract have stopped changing", flush=True)
        before, has_told = now, True
        time.sleep(seconds)


def why_not_whole(study: Study, cohort: str) -> str | None:
    """Signs of a copy that has stalled. Raises InputError where a file is missing or cannot be unpacked."""
    settings, delivery = study.cohorts[cohort], delivery_of(study, cohort)
    source_of(study, cohort).review(settings, delivery)
    for name in delivery.ignored:
        if name.lower().endswith(_UNFINISHED) and not is_ignored(settings, name):
            return f"{name} is still being copied."
    cut = next((found for found in delivery.found if found.file.format == "text" and _ends_mid_row(found)), None)
    return f"{cut.file.name} ends in the middle of a row." if cut else None


def _signatures(study: Study) -> dict[str, tuple[int, int, int]]:
    signatures = {}
    for cohort, settings in study.cohorts.items():
        paths: list[Path] = []
        with suppress(InputError, OSError):  # the step that reads it will say what is wrong
            paths += [
                p for n, p in extract_paths(settings, [study.output, study.file]).items() if not is_ignored(settings, n)
            ]
            paths += side_files(study, cohort).values()
        for path in (*paths, *settings.withdrawals):
            if path.suffix not in _LOGS:
                with suppress(OSError):
                    signatures[str(path)] = signature(path)
    return signatures


def _ends_mid_row(found: Found) -> bool:
    """No line end, and a last row that has fewer cells or, in a column of one width, a shorter last cell."""
    with found.file.open() as stream:
        if not found.file.compression and not found.file.member:
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - MAX_LINE_BYTES))
        end = b""
        for block in iter(partial(stream.read, MAX_LINE_BYTES), b""):
            end = end[-MAX_LINE_BYTES:] + block
    text = end.replace(b"\0", b"").decode(errors="replace")
    if text.endswith(("\n", "\r")):
        return False
    *above, last = (
        next(csv.reader([line or " "], delimiter=found.header.separator)) for line in text.splitlines()[-21:]
    )
    widths = {len(row[-1]) for row in above}
    return len(last) < len(found.header.names) or (
        len(above) == 20 and len(widths) == 1 and len(last[-1]) < min(widths)
    )
