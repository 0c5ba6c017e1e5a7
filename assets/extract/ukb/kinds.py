"""Main tables, under the column names of any export tool."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, lru_cache

from lifecourse.assets.extract.ukb.biomarkers import SHARED_TITLES
from lifecourse.assets.extract.ukb.codings import placeholder_date
from lifecourse.assets.extract.ukb.fields import (
    DEATH,
    FIELDS,
    FIRST_OCCURRENCES,
    LOSS,
    RECRUITMENT,
    VISITS,
    first_occurrence_codes,
    visits_of,
)
from lifecourse.assets.files.headers import MAX_COLUMNS, Found
from lifecourse.assets.files.kinds import Field, FileKind, Match
from lifecourse.assets.files.similar_columns import without_copy_marks

_ID_NAMES = ("eid", "f.eid", "Participant ID", "participant.eid", "n_eid")
PERSON_ID = Field("person_id", "id", _ID_NAMES)
_OTHER_TABLES = tuple(f"hesin_{name}" for name in ("critical", "delivery", "maternity", "psych"))

_LONGEST_NAME = 400
_BY_NUMBER = (
    # 53-0.0; ukbconv's f.53.0.0 and ts_53_0_0; R's X53.0.0; ukbtools' date_of_attending_f53_0_0
    re.compile(r"(?:\w+_f|[a-z]{1,2}_?)?(\d+)_(\d+)_(\d+)"),
    # p53_i0 and participant.p53_i0
    re.compile(r"(?:participant_?)?p(\d+)(?:_?i(\d+))?(?:_?a(\d+))?"),
)
# Titles are compared by their letters and digits, since R and spreadsheets change the rest.
_BY_TITLE = re.compile(r"(.*?)(?:instance(\d+))?(?:array(\d+))?")
_FIRST_OCCURRENCE_TITLE = re.compile(r"date([a-q]\d\d)firstreported|sourceofreportof([a-q]\d\d)")


@dataclass(frozen=True)
class MainColumn(Field):
    """A column of a main table. Its name says what the field is taken for."""

    field: int = 0
    instance: int = 0
    slot: int = 0


def _letters(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())


def _words(text: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", text.lower()))


@cache
def _fields_by_title() -> dict[str, int]:
    return {_letters(field.title): number for number, field in FIELDS.items() if number not in SHARED_TITLES}


@cache
def _fields_by_code() -> dict[str, int]:
    return {code.lower(): number for number, code in first_occurrence_codes().items()}


def column_named(name: str) -> MainColumn | None:
    """The field, instance and slot that a header stands for, also with the mark that a join adds: p53_i0_x."""
    column = _exactly_named(name)
    if column or not re.search(r"\d.*\d|\|", name):  # any file may have a weight_2
        return column
    return next(filter(None, map(_exactly_named, without_copy_marks(name))), None)


@lru_cache(MAX_COLUMNS)
def field_within(name: str) -> int | None:
    """The field of dates or codes whose name stands within a longer one, such as basket2_p40000_i0."""
    if column_named(name):
        return None
    numbers = re.findall(r"(?:^|_)(?:[pf]_?(\d+)(?=_|$)|(\d+)_\d+_\d+)", _words(name))
    fields = [int("".join(number)[:9]) for number in numbers]
    is_dated = [f in first_occurrence_codes() or (f in FIELDS and FIELDS[f].kind in ("date", "code")) for f in fields]
    return fields[is_dated.index(True)] if any(is_dated) else None


def _exactly_named(name: str) -> MainColumn | None:
    """A title must be that of a field which is read."""
    # Below a title, rows are tried as headers too, and 2010-01-02 is no field.
    if len(name) > _LONGEST_NAME or re.fullmatch(r"\d{4}-\d\d-\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}", name):
        return None
    spelt = _words(name)
    parts: Sequence[str | int | None]
    if match := _BY_NUMBER[0].fullmatch(spelt) or _BY_NUMBER[1].fullmatch(spelt):
        parts = match.groups()
    elif match := _FIRST_OCCURRENCE_TITLE.match(_letters(name)):
        date_field = _fields_by_code().get(match[1] or match[2])
        parts = (date_field and date_field + bool(match[2]), 0, 0)
    elif match := _BY_TITLE.fullmatch(_letters(name)):
        parts = (_fields_by_title().get(match[1]), match[2], match[3])
    else:
        return None
    field, instance, slot = (int(str(part or 0)[:9]) for part in parts)
    return MainColumn(_meaning(field), field=field, instance=instance, slot=slot) if field else None


def _meaning(field: int) -> str:
    if field in FIRST_OCCURRENCES and (code := first_occurrence_codes().get(field - field % 2)):
        return f"{'source' if field % 2 else 'date'} of {code}"
    return FIELDS[field].title.lower() if field in FIELDS else f"field {field}"


def _is_read(column: MainColumn) -> bool:
    if column.field in FIRST_OCCURRENCES:
        return column.field - column.field % 2 in first_occurrence_codes()
    field = FIELDS.get(column.field)
    if field is None:
        return False
    # In a register, an instance is a record; elsewhere it is a visit.
    if field.kind in ("number", "choices"):
        return column.instance in visits_of(column.field) and (field.kind == "choices" or column.slot < field.slots)
    return column.field != RECRUITMENT or column.instance in VISITS


class UkbTable(FileKind):
    def named_day(self, text: str) -> date | None:
        return placeholder_date(text)


class MainTable(UkbTable):
    def match(self, header: Sequence[str]) -> Match | None:
        named = {place: column_named(name) for place, name in enumerate(header)}
        columns: dict[int, Field] = {place: column for place, column in named.items() if column and _is_read(column)}
        names = [_letters(name) for name in header]
        if "instanceindex" in names:  # a record table, whose titles may be those of fields
            return None
        # Without an instance, this is the column of a death table.
        columns = {place: column for place, column in columns.items() if not names[place].endswith("dateofdeath")}
        # Any file may have a column "sex" or "weight", in any coding.
        if "participantid" not in names and all(header[place].isalpha() for place in columns):
            return None
        for name in map(_letters, _ID_NAMES):
            if name in names and columns:
                return Match({names.index(name): PERSON_ID, **columns})
        # A line of a data dictionary names one field, perhaps twice.
        return Match(columns, (PERSON_ID,)) if columns and len({*named.values()} - {None}) > 1 else None


def columns_of(found: Found) -> dict[int, MainColumn]:
    return {place: column for place, column in found.columns.items() if isinstance(column, MainColumn)}


def is_from_platform(found: Found) -> bool:
    """Whether its columns have the names or titles of the Research Analysis Platform."""
    return not any(_BY_NUMBER[0].fullmatch(_words(found.header.names[place])) for place in columns_of(found))


def dates_of_people(found: Found) -> Found:
    """The few columns of a main table that `check` samples, in the names that it knows."""
    names = {RECRUITMENT: "entry_date", LOSS: "exit_date", DEATH: "death_date"}
    columns: dict[int, Field] = {place: column for place, column in found.columns.items() if column is PERSON_ID}
    for place, column in columns_of(found).items():
        if column.field in names and not column.instance and not column.slot:
            columns[place] = Field(names[column.field], "date")
    header = replace(found.header, has_quotes=found.header.separator != "\t" or is_from_platform(found))
    return replace(found, header=header, columns=columns, similar=())


MAIN = MainTable("UK Biobank fields", (PERSON_ID, Field("31-0.0"), Field("34-0.0")), beside=_OTHER_TABLES)
