"""`lifecourse coordinator`."""

from functools import partial
from pathlib import Path

from lifecourse.sites.flower import need_flower


def run_coordinator(path: Path) -> None:
    need_flower()
    from lifecourse.sites.settings import load_coordinator

    settings = load_coordinator(path)
    from lifecourse.sites.coordinator import coordinate

    coordinate(settings, partial(print, flush=True))
