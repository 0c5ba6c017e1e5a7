"""One pass over each main table, to a narrow Parquet copy with a row for each of its rows.

Answers and measurements become typed columns. The thousands of columns of dates and codes are nearly all empty, so a
row's filled cells are strung together instead, each behind its column's number, which costs far less than an UNPIVOT.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from lifecourse.assets.build import Build
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.files.headers import Found
from lifecourse.assets.extract.files.scanning import Scan, scan
from lifecourse.assets.extract.ukb.codings import Coding
from lifecourse.assets.extract.ukb.fields import FIELDS, FIRST_OCCURRENCES, UkbField, first_occurrence_codes
from lifecourse.assets.extract.ukb.kinds import PERSON_ID, Column, columns_of
from lifecourse.assets.store.database import scan_parquet
from lifecourse.sql import literal

# Every typed column, whether or not the extract has it: f31, f4080_1.
ANSWERS = {
    f"f{number}_{slot}" if field.slots > 1 else f"f{number}": number
    for number, field in FIELDS.items()
    if field.kind in ("number", "choices")
    for slot in range(field.slots)
}
# A number that cannot be read is NaN, and such a choice is this.
UNREADABLE_CHOICE = -99


def read_main_tables(build: Build, files: Sequence[Found], skipped: set[int]) -> list[dict[str, int]]:
    """Make the view `main_rows` and the table `entry_columns`. Give the typed columns of each file, with a place."""
    parts, typed, entry_columns = [], [], []
    for number, found in enumerate(files):
        build.progress(f"reading {found.file.name}")
        columns = {place: column for place, column in columns_of(found).items() if column.field not in skipped}
        answers: dict[str, list[int]] = defaultdict(list)
        entries: dict[str, dict[int, int]] = {"entries": {}, "reports": {}}
        for place, column in columns.items():
            if name := _answer_name(column):
                answers[name].append(place)
            elif column.field in FIRST_OCCURRENCES and column.field % 2:
                entries["reports"][place] = column.field - 1
            else:
                entries["entries"][place] = len(entry_columns)
                entry_columns.append(_entry_column(len(entry_columns), number, found.header.names[place], column))
        path = build.scratch / f"main-{number}.parquet"
        _scan(build, found, partial(_copy, build, found, answers, entries, path))
        parts.append(f"SELECT *, {number} AS file FROM ({_filled_rows(build, found, path, answers)})")
        typed.append({name: places[0] for name, places in answers.items()})
    build.view("main_rows", " UNION ALL BY NAME ".join(parts))
    build.db.from_arrow(pa.Table.from_pylist(entry_columns)).to_table("entry_columns")
    return typed


def label_code(text: str, coding: Coding) -> str:
    """SQL for the code that a label stands for."""
    cases = " ".join(f"WHEN {literal(label.lower())} THEN {code}" for code, label in coding.items())
    return f"CASE plain_label({text}) {cases} END" if coding else "NULL"


def _answer_name(column: Column) -> str | None:
    return next((name for name in (f"f{column.field}", f"f{column.field}_{column.slot}") if name in ANSWERS), None)


def _entry_column(number: int, file: int, header: str, column: Column) -> dict[str, object]:
    category = first_occurrence_codes()[column.field] if column.field in FIRST_OCCURRENCES else ""
    where = {"field": column.field, "instance": column.instance, "slot": column.slot}
    is_date = bool(category) or FIELDS[column.field].kind == "date"
    return {"number": number, "file": file, "header": header, **where, "category": category, "is_date": is_date}


def _scan(build: Build, found: Found, copy: partial[int]) -> int:
    if found.header.separator != "\t":
        return scan(build, found, copy)
    # ukbconv quotes nothing, and between two stray quotes in its free text whole rows would vanish.
    try:
        return scan(build, found, copy, quoted=False)
    except InputError:
        if not all(name.lower().startswith("p") or " " in name for name in found.header.names[1:] if name != "Sex"):
            raise
    # The Research Analysis Platform does quote cells that hold a tab or a line end.
    return scan(build, found, copy)


def _copy(
    build: Build,
    found: Found,
    answers: Mapping[str, list[int]],
    entries: Mapping[str, Mapping[int, int]],
    path: Path,
    file: Scan,
) -> int:
    def text(place: int) -> str:
        return f"c{place}" if file.types[place] == "VARCHAR" else f"c{place}::VARCHAR"

    id_place = next(place for place, field in found.columns.items() if field is PERSON_ID)
    cells = [f"cell_text({text(id_place)}) AS id_text"]
    columns = [
        f"padded(whole_id(id_text), {build.cohort.id_digits or 0}) AS person_id",
        "id_text IS NOT NULL AS has_id",
    ]
    for name, places in answers.items():
        field = FIELDS[ANSWERS[name]]
        if field.kind == "choices":
            cells.append(f"concat_ws('|', {', '.join(map(text, places))}) AS t_{name}")
            columns.append(f"{_choices(f't_{name}', field)} AS {name}")
        else:
            cells += [f"{text(places[0])} AS t_{name}", f"try_cast({text(places[0])} AS DOUBLE) AS n_{name}"]
            columns.append(f"{_number(f't_{name}', f'n_{name}', field, found.header.separator)} AS {name}")
    for name, numbers in entries.items():
        filled = ["''", *(f"'\x1e{number}\x1f' || {text(place)}" for place, number in numbers.items())]
        cells.append(f"concat({', '.join(filled)}) AS {name}")
    rows = f"SELECT {', '.join([*columns, *entries])} FROM (SELECT {', '.join(cells)} FROM {file.relation()})"
    options = "FORMAT parquet, ROW_GROUP_SIZE 32768"
    return int(build.value(f"COPY ({rows}) TO {literal(path)} ({options})"))


def _filled_rows(build: Build, found: Found, path: Path, answers: Iterable[str]) -> str:
    """A query of the copy without its empty rows."""
    source = scan_parquet(path)
    numbers = [f"{name} IS NOT NULL" for name in answers if FIELDS[ANSWERS[name]].kind == "number"]
    is_filled = " OR ".join([r"regexp_matches(entries, '\x1f[^\x1e]*\d')", *numbers])
    counts = "count(person_id), count(*) FILTER (has_id), count(*) FILTER (NOT has_id)"
    with_id, with_text, without = build.db.execute(f"SELECT {counts} FROM {source}").fetchall()[0]
    if with_text > with_id:
        raise InputError(
            f"{found.file}: its ids have lost digits, as when a spreadsheet writes 1.2E+06. "
            "Export the file again with that column as text."
        )
    if not with_id:
        raise InputError(
            f"{found.file}: it has a header and no rows{' with an id' if without else ''}. "
            "Export it again, or list it under the setting ignore."
        )
    return f"FROM {source} WHERE has_id OR {is_filled}" if without else f"FROM {source}"


def _number(text: str, quick: str, field: UkbField, separator: str) -> str:
    # Beside commas as separators, 6,500 is more likely thousands than a fraction.
    slow = f"coalesce(written_number(cell_text({text}), {separator == ','}), {label_code(text, field.coding)})"
    return (
        f"CASE WHEN {text} IS NULL OR {_is_allowed(quick, field)} THEN {quick} WHEN cell_text({text}) IS NOT NULL "
        f"THEN coalesce([n FOR n IN [{slow}] IF {_is_allowed('n', field)}][1], 'NaN'::DOUBLE) END"
    )


def _choices(text: str, field: UkbField) -> str:
    code = f"coalesce(try_cast(item AS DOUBLE), {label_code('item', field.coding)})"
    codes = f"[{code} FOR item IN cell_items({text}) IF item IS NOT NULL]"
    if field.span:
        return f"[n::INTEGER FOR n IN {codes} IF {_is_listed('n', field.coding)}]"
    return f"[if({_is_listed('n', field.coding)}, n, {UNREADABLE_CHOICE})::INTEGER FOR n IN {codes}]"


def _is_allowed(number: str, field: UkbField) -> str:
    if not field.span:
        return _is_listed(number, field.coding)
    low, high = (max(-1e12, min(1e12, bound)) for bound in field.span)
    is_whole = f" AND {number} = floor({number})" if math.isfinite(field.span[1]) else ""
    return f"({number} BETWEEN {low} AND {high}{is_whole} OR {_is_listed(number, field.coding)})"


def _is_listed(number: str, codes: Iterable[int]) -> str:
    return f"list_contains([{', '.join(map(str, codes))}]::DOUBLE[], {number})"
