"""One pass over each main table, to a narrow Parquet copy with a row for each of its rows.

Answers and measurements get a column each. The thousands of columns of dates and codes are nearly all empty, so a
row's filled cells go into lists instead, with a number for each one's column: far cheaper than an UNPIVOT.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.database import scan_parquet
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.ukb.fields import (
    FIELDS,
    FIRST_OCCURRENCES,
    allowed_or_nan,
    answer_name,
    first_occurrence_codes,
    is_number,
)
from lifecourse.assets.extract.ukb.filled_cells import (
    ENTRY_LISTS,
    NotPlainError,
    is_plain_text,
    narrow_batches,
    narrow_schema,
)
from lifecourse.assets.extract.ukb.free_text import refuse_broken_rows
from lifecourse.assets.extract.ukb.kinds import PERSON_ID, MainColumn, columns_of, is_from_platform
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.scan import Scan
from lifecourse.sql import literal

_EntryColumn = dict[str, object]
# Each holds a block of the file, outside the memory limit.
_MOST_THREADS = 4


@dataclass
class MainCopy:
    """Its columns are person_id, has_id, those of ENTRY_LISTS, and for an answer such as f31 text_f31 and number_f31.

    The text of a number is kept only where the number could not be read from it at once. A number that its
    field cannot have is NaN.
    """

    found: Found
    path: Path
    answers: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))  # places in the header
    entries: dict[int, int] = field(default_factory=dict)  # by place in the header, the number in entry_columns
    sources: dict[int, int | None] = field(default_factory=dict)  # by a first occurrence's place, its source's
    rows: str = ""  # a query of the copy, without its empty rows

    @property
    def places(self) -> list[int]:
        """Of the id, and then of the answers."""
        ids = [place for place, column in self.found.columns.items() if column is PERSON_ID]
        return ids + [place for places in self.answers.values() for place in places]


def read_main_tables(build: Build, files: Sequence[Found], skipped: set[int]) -> list[MainCopy]:
    """Make the view `main_rows`, of ids and lists of cells, and the table `entry_columns`."""
    copies: list[MainCopy] = []
    entry_columns: list[_EntryColumn] = []
    for number, found in enumerate(files):
        build.progress(f"reading {found.file.name}")
        copy = MainCopy(found, build.scratch / f"main-{number}.parquet")
        columns = {place: column for place, column in columns_of(found).items() if column.field not in skipped}
        copy.sources = _sources(columns)
        with_their_date = set(copy.sources.values())
        for place, column in columns.items():
            if name := _answer_name(column):
                copy.answers[name].append(place)
            elif place not in with_their_date:
                copy.entries[place] = len(entry_columns)
                entry_columns.append({"number": len(entry_columns), "file": number, **_described(column)})
        _scan(build, copy)
        copy.rows = _filled_rows(build, copy)
        copies.append(copy)
    lists = ", ".join(ENTRY_LISTS)
    parts = (f"SELECT person_id, {lists}, {n} AS file FROM ({copy.rows})" for n, copy in enumerate(copies))
    build.view("main_rows", " UNION ALL ".join(parts))
    names = ("number", "file", "field", "instance", "slot")
    schema = pa.schema([*((name, pa.int32()) for name in names), ("category", pa.string()), ("is_date", pa.bool_())])
    build.db.from_arrow(pa.Table.from_pylist(entry_columns, schema)).to_table("entry_columns")
    return copies


def _sources(columns: Mapping[int, MainColumn]) -> dict[int, int | None]:
    fields = {place: column.field for place, column in columns.items() if column.field in FIRST_OCCURRENCES}
    of_date = {number - 1: place for place, number in fields.items() if number % 2}
    return {place: of_date.get(number) for place, number in fields.items() if not number % 2}


def _answer_name(column: MainColumn) -> str | None:
    is_answer = column.field in FIELDS and FIELDS[column.field].kind in ("number", "choices")
    return answer_name(column.field, column.instance, column.slot) if is_answer else None


def _described(column: MainColumn) -> _EntryColumn:
    if column.field in FIRST_OCCURRENCES:
        category = None if column.field % 2 else first_occurrence_codes()[column.field]
        is_date = bool(category)
    else:
        category, is_date = None, FIELDS[column.field].kind == "date"
    where = {"field": column.field, "instance": column.instance, "slot": column.slot}
    return {**where, "category": category, "is_date": is_date}


def _scan(build: Build, copy: MainCopy) -> None:
    found = copy.found
    if is_plain_text(found, build.cohort.encoding) and _copy_plain(build, copy):
        return None
    if found.header.separator == "\t":
        # ukbconv quotes nothing, and between two stray quotes in its free text whole rows would vanish.
        try:
            return _scan_any(build, copy, quoted=False)
        except InputError:
            # The Research Analysis Platform does quote a cell that holds a tab or a line end.
            if not is_from_platform(found):
                raise
    return _scan_any(build, copy, quoted=True)


def _scan_any(build: Build, copy: MainCopy, *, quoted: bool) -> None:
    found = replace(copy.found, header=replace(copy.found.header, has_quotes=quoted), similar=())
    build.reader.scan(found, partial(_copy_any, build, copy))
    if copy.found.file.format == "text":
        n_read = build.value(f"SELECT count(*) FROM {scan_parquet(copy.path)}")
        refuse_broken_rows(found, build.cohort.encoding, n_read)


def _copy_plain(build: Build, copy: MainCopy) -> bool:
    """False if the file turns out not to be plain."""
    places, threads, stops = copy.places, min(build.threads, _MOST_THREADS), []

    def batches() -> Iterator[pa.RecordBatch]:
        # An error that passed through DuckDB would lose its type.
        try:
            yield from narrow_batches(copy.found, places, copy.entries, copy.sources, threads)
        except (NotPlainError, OSError) as error:
            stops.append(error)

    build.db.register("narrow_cells", pa.RecordBatchReader.from_batches(narrow_schema(places), batches()))
    _write_copy(build, copy, "narrow_cells")
    build.db.unregister("narrow_cells")
    return not stops


def _copy_any(build: Build, copy: MainCopy, file: Scan) -> None:
    """The filled cells of a row are strung together, with ASCII's separators between them, and then split again."""
    strung = ["''"]
    for place, number in copy.entries.items():
        source = "" if (other := copy.sources.get(place)) is None else f", '\x1f', c{other}::VARCHAR"
        strung.append(
            f"CASE WHEN c{place} IS NOT NULL THEN concat('\x1e{number}\x1f', {_text(place, file)}{source}) END"
        )
    cells = [
        *(f"c{place}::VARCHAR AS c{place}" for place in copy.places),
        f"[string_split(cell, '\x1f') FOR cell IN string_split(concat({', '.join(strung)}), '\x1e')[2:]] AS items",
    ]
    lists = (
        "[try_cast(item[1] AS INTEGER) FOR item IN items] AS numbers, "
        "[item[2] FOR item IN items] AS texts, [item[3] FOR item IN items] AS sources, "
        "[]::INTEGER[] AS date_numbers, []::DATE[] AS dates, []::TINYINT[] AS reports"
    )
    _write_copy(build, copy, f"(SELECT *, {lists} FROM (SELECT {', '.join(cells)} FROM {file.relation}))")


def _text(place: int, file: Scan) -> str:
    return f"c{place}::VARCHAR" + (" || 'Z'" if file.is_utc.get(place) else "")


def _write_copy(build: Build, copy: MainCopy, cells: str) -> None:
    read = ["*", f"filled(c{copy.places[0]}) AS id"]
    columns = [
        f"padded(whole_id(id), {build.cohort.id_digits or 0}) AS person_id",
        "id IS NOT NULL AS has_id",
        *ENTRY_LISTS,
    ]
    for name, places in copy.answers.items():
        if is_number(name):
            read.append(f"try_cast(c{places[0]} AS DOUBLE) AS read_{name}")
            columns.append(f"{allowed_or_nan(f'read_{name}', name)} AS number_{name}")
            columns.append(f"if(read_{name} IS NULL OR isnan(read_{name}), c{places[0]}, NULL) AS text_{name}")
        else:
            columns.append(f"concat_ws('|', {', '.join(f'c{place}' for place in places)}) AS text_{name}")
    rows = f"SELECT {', '.join(columns)} FROM (SELECT {', '.join(read)} FROM {cells})"
    # The copy is read a few times and then removed, so speed counts for more than size.
    options = "FORMAT parquet, ROW_GROUP_SIZE 16384, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0"
    build.db.execute(f"COPY ({rows}) TO {literal(copy.path)} ({options})")


def _filled_rows(build: Build, copy: MainCopy) -> str:
    source, file = scan_parquet(copy.path), copy.found.file
    is_whole = r"NOT regexp_full_match(person_id, '\d{1,3}(\D\d{3})+')"
    counts = (
        f"SELECT count(*) FILTER ({is_whole}), count(*) FILTER (has_id), count(*) FILTER (NOT has_id) FROM {source}"
    )
    with_id, with_text, without = build.db.execute(counts).fetchall()[0]
    if with_text > with_id:
        raise InputError(
            f"{file}: its ids have lost digits or gained separators, as a spreadsheet writes numbers. "
            "Export the file again with that column as text."
        )
    if not with_id:
        raise InputError(
            f"{file}: it has a header and no rows{' with an id' if without else ''}. "
            "Export it again, or list it under the setting ignore."
        )
    numbers = [f"isfinite(number_{name})" for name in copy.answers if is_number(name)]
    is_filled = " OR ".join(["has_id", "len(dates) > 0", r"regexp_matches(array_to_string(texts, ''), '\d')", *numbers])
    return f"FROM {source} WHERE {is_filled}" if without else f"FROM {source}"
