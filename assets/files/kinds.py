"""What a source expects of its files, and what the user has said about how to read them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

# `id` is a person's id and `key` any other; both stay text. `codes` is text in which a cell may list several.
# A `result` is a laboratory's: a number, a limit such as <5, or a word, which counts as missing.
FieldType = Literal["id", "key", "text", "codes", "level", "date", "timestamp", "number", "integer", "result"]

DateOrder = Literal["day-first", "month-first"]
# The program whose day 0 a number counts from.
DayOrigin = Literal["sas", "excel", "r"]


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
    renamed: tuple[str, ...] = ()  # the columns that the user has named for it, which go before all aliases
    levels: tuple[tuple[str, str], ...] = ()  # each spelling in small letters, with its level; "" stands for missing
    numbers: tuple[float, float] | None = None  # a level may instead be a number in this range
    remedy: str = ""  # for values that cannot be read
    # The day that stands for a month or a year. A birth is on the 1st of its month, or on 1 July.
    if_partial: Literal["middle", "last", "birth"] = "middle"
    is_verbatim: bool = False  # text that is not tidied on every row, since the source tidies what it uses of it
    bounds_follow_up: bool = False  # a person is dropped if this value cannot be read
    is_descriptive: bool = False  # nothing is misread if it is left out
    hint: str = ""  # a pattern that matches other common names for this column
    telltale: str = ""  # a pattern for values that show a similar column to hold this field

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.renamed, *(self.aliases or (self.name,)))

    @property
    def is_date(self) -> bool:
        return self.type in ("date", "timestamp")


@dataclass(frozen=True)
class Match:
    columns: dict[int, Field]  # by place in the header. A field of codes may have several
    missing: tuple[Field, ...] = ()  # required and absent: the file is of this kind, and cannot be read


@dataclass(frozen=True)
class FileKind:
    """A source whose columns cannot be listed overrides `match`."""

    name: str
    fields: tuple[Field, ...]
    unless: tuple[str, ...] = ()  # columns that mark a look-alike
    may_be_empty: bool = False
    beside: tuple[str, ...] = ()  # patterns for the source's other tables, which are never opened
    can_rename: bool = False  # by the setting columns
    may_come_by_year: bool = False
    years: tuple[int, int] | None = None  # in which its register ran
    # Where a delivery has many tables with ids and keys: the fields that only this one has, by their names.
    marks: tuple[str, ...] = ()
    other_columns: tuple[str, ...] = ()  # of the same table, which are named like a wanted one and mean something else
    usual_date_order: DateOrder | None = None

    def match(self, header: Sequence[str]) -> Match | None:
        places: dict[str, int] = {}
        for place, name in enumerate(header):
            places.setdefault(column_key(name), place)
        if any(column_key(name) in places for name in self.unless):
            return None
        columns: dict[int, Field] = {}
        for field in sorted(self.fields, key=lambda field: not field.renamed):
            for place in _places_of(field, places):
                columns.setdefault(place, field)
        missing = tuple(field for field in self.fields if field.required and field not in columns.values())
        # Passing over a file that is one column short would lose its rows without a word.
        is_near = len(missing) == 1 and self.is_known_without(missing[0], columns.values())
        return Match(columns, missing) if not missing or is_near else None

    def is_known_without(self, missing: Field, present: Collection[Field]) -> bool:
        """Whether a file that lacks one required column can still be recognised as of this kind."""
        if self.marks:
            return any(field.name in self.marks for field in present)
        return sum(field.required for field in self.fields) > 2 or missing.type == "id"

    def named_day(self, text: str) -> date | None:
        """The date that a sentence in a column of dates stands for."""
        return None


def _places_of(field: Field, places: dict[str, int]) -> list[int]:
    if field.type != "codes":
        return [places[key] for key in map(column_key, field.columns) if key in places][:1]
    for names in (field.renamed, *((name,) for name in field.aliases or (field.name,))):
        if found := [place for name in names for place in _columns_of_codes(column_key(name), places)]:
            return found
    return []


def _columns_of_codes(key: str, places: dict[str, int]) -> list[int]:
    """`code`, `code_2`, `code_3` and `secondary_code`. Alone, `code_3` or `code_9` is not one of a series."""
    stem = re.escape(re.sub(r"(?<=\D)0?1$", "", key))
    numbered = {other: int(match[1]) for other in places if (match := re.fullmatch(rf"{stem}\(?(\d\d?)\)?", other))}
    series = list(numbered) if {1, 2} & {*numbered.values()} else []
    if key not in places and 1 not in numbered.values():
        return []
    secondary = [other for other in places if re.fullmatch(rf"secondary{stem}s?\d*|{stem}secondary\d*", other)]
    return [places[other] for other in dict.fromkeys((key, *series, *secondary)) if other in places]


@dataclass(frozen=True)
class ReadOptions:
    """The first seven are the settings of the same names."""

    ignore: tuple[str, ...] = ()
    ignore_columns: tuple[str, ...] = ()
    encoding: str = "utf-8"
    date_order: DateOrder | None = None
    day_numbers: DayOrigin | None = None
    time_zone: str | None = None
    id_digits: int | None = None
    usual_day_numbers: DayOrigin | None = None  # the data holder's habit, which the files may show to be wrong
    has_calendar: bool = True  # false where dates are shifted, perhaps into the future
