"""`lifecourse simulate`."""

from pathlib import Path

from lifecourse.assets.errors import InputError
from lifecourse.simulator import simulate


def write_simulation(
    source: str, folder: Path, people: int, seed: int, layout: str | None = None, effects: bool = True
) -> None:
    try:
        simulate(source, folder, people, seed, layout, effects=effects)
    except ValueError as error:
        raise InputError(str(error)) from None
