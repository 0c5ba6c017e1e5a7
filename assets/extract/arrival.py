"""Whether an extract has finished arriving."""

import time
from contextlib import suppress
from pathlib import Path

from lifecourse.assets.engine.checksums import signature
from lifecourse.assets.engine.manifest import digest
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.steps import delivery_of, side_files, source_of
from lifecourse.assets.files.delivery import extract_paths, is_ignored
from lifecourse.assets.files.truncation import ends_mid_row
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
        if name.lower().endswith(_UNFINISHED) and not is_ignored(settings.read_options, name):
            return f"{name} is still being copied."
    for found in delivery.found:
        if found.file.format == "text" and ends_mid_row(found, settings.encoding):
            return f"{found.file.name} ends in the middle of a row."
    return None


def _signatures(study: Study) -> dict[str, tuple[int, int, int]]:
    signatures = {}
    for cohort, settings in study.cohorts.items():
        paths: list[Path] = []
        skip = [study.output, study.file, *settings.other_folders]
        with suppress(InputError, OSError):  # the step that reads it will say what is wrong
            paths += [
                p for n, p in extract_paths(settings.path, skip).items() if not is_ignored(settings.read_options, n)
            ]
            paths += side_files(study, cohort).values()
        for path in (*paths, *settings.withdrawals):
            if path.suffix not in _LOGS:
                with suppress(OSError):
                    signatures[str(path)] = signature(path)
    return signatures
