"""What a source expects of its files."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

# `id` is a person's id and `key` any other; both stay text.
FieldType = Literal["id", "key", "text", "date", "timestamp", "number", "integer"]


def column_key(name: str) -> str:
    """`Person ID`, `person_id` and `PersonId` are one column."""
    return re.sub(r"[\s_.\"'\ufeff\u200b-]", "", name.lower())


@dataclass(frozen=True)
class Field:
    name: str
    type: FieldType = "text"
    aliases: tuple[str, ...] = ()  # the columns that may hold it, best first; by default its name
    required: bool = True
    digits: int | None = None  # restores leading zeros where the file stores it as a number
    labelled: bool = False  # where Stata stores it as numbers with value labels, the labels are meant; so for any id

    @property
    def columns(self) -> tuple[str, ...]:
        return self.aliases or (self.name,)


@dataclass(frozen=True)
class Match:
    columns: dict[int, Field]  # by place in the header
    missing: tuple[Field, ...] = ()  # required and absent: the file is of this kind, and cannot be read


@dataclass(frozen=True)
class FileKind:
    """A source whose columns cannot be listed overrides `match`."""

    name: str
    fields: tuple[Field, ...]
    unless: tuple[str, ...] = ()  # columns that mark a look-alike
    may_be_empty: bool = False
    beside: tuple[str, ...] = ()  # patterns for the source's other tables, which are never opened

    def match(self, header: Sequence[str]) -> Match | None:
        places: dict[str, int] = {}
        for place, name in enumerate(header):
            places.setdefault(column_key(name), place)
        if any(column_key(name) in places for name in self.unless):
            return None
        columns: dict[int, Field] = {}
        for field in self.fields:
            if found := [places[key] for key in map(column_key, field.columns) if key in places]:
                columns.setdefault(found[0], field)
        missing = tuple(field for field in self.fields if field.required and field not in columns.values())
        # Passing over a file that is one column short would lose its rows without a word.
        is_near = len(missing) == 1 and self.is_known_without(missing[0], columns.values())
        return Match(columns, missing) if not missing or is_near else None

    def is_known_without(self, missing: Field, present: Collection[Field]) -> bool:
        """Whether a file that lacks one required column can still be told to be of this kind."""
        return sum(field.required for field in self.fields) > 2 or missing.type == "id"
