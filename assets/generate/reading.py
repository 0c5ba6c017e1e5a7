"""The real people that generated ones are held against."""

from typing import TYPE_CHECKING

from lifecourse.assets.model.sources import person_draw
from lifecourse.assets.split.histories import read_histories
from lifecourse.models.histories import Histories

if TYPE_CHECKING:
    from lifecourse.assets.build import Build


def count_people(build: "Build", where: str) -> int:
    return int(build.value(f"SELECT count(*) FROM follow_up WHERE {where}"))


def some_people(build: "Build", where: str, most: int) -> Histories | None:
    """Past `most` people, a random part of them, chosen by their ids."""
    drawn = f"SELECT person_id FROM follow_up WHERE {where} ORDER BY {person_draw('generate')}, person_id LIMIT {most}"
    return read_histories(build.db, f"person_id IN ({drawn})")
