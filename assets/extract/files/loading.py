"""From recognised files to one typed view, with every value that cannot be read counted."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

from lifecourse.assets.build import Build
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.files.days import MOST_SPELLINGS, read_days, remedy_for
from lifecourse.assets.extract.files.headers import Found
from lifecourse.assets.extract.files.kinds import Field
from lifecourse.assets.extract.files.scanning import Scan, scan
from lifecourse.assets.store.database import scan_parquet
from lifecourse.expectations.suite import Measure
from lifecourse.sql import identifier, literal

_SQL_TYPES = {"date": "DATE", "timestamp": "TIMESTAMP", "number": "DOUBLE", "integer": "BIGINT"}
# Trying for a large dictionary on a column of ids takes a third of the time of writing.
_SCRATCH_FORMAT = "FORMAT parquet, DICTIONARY_SIZE_LIMIT 1000, WRITE_BLOOM_FILTER false"


def load(build: Build, view: str, files: Sequence[Found], fields: Sequence[Field], table: str) -> int:
    """Make a view of the files' rows, with a column for each field and `file`, its place in `files`. Count the rows.

    Values that cannot be read become null, and go to the gate of `table`. Empty rows are passed over.
    """
    nothing = ", ".join(f"NULL::{_SQL_TYPES.get(f.type, 'VARCHAR')} AS {identifier(f.name)}" for f in fields)
    parts, total = [f"SELECT {nothing}, 0 AS file WHERE false"], 0
    for number, found in enumerate(files):
        build.progress(f"reading {found.file.name}")
        build.accounts[table].origins.append(str(found.file))
        path = build.scratch / f"{view}-{number}.parquet"
        rows = scan(build, found, partial(_copy_typed, build, found, path))
        if not rows and not found.kind.may_be_empty and table not in build.step.settings.get("may_be_empty", ()):
            raise InputError(
                f"{found.file}: this file of {found.kind.name} has a header and no rows. "
                "Export it again, or list it under the setting ignore."
            )
        total += rows
        parts.append(f"SELECT *, {number} AS file FROM ({_settled(build, found, path, table)})")
    names = ", ".join(identifier(field.name) for field in fields)
    build.view(view, f"SELECT {names}, file FROM ({' UNION ALL BY NAME '.join(f'({part})' for part in parts)})")
    return total


def _copy_typed(build: Build, found: Found, path: Path, file: Scan) -> int:
    """Most text files have nothing but YYYY-MM-DD in their columns of dates, which is tried first."""
    if days := [place for place, field in found.columns.items() if field.type == "date" and file.width]:
        with suppress(duckdb.ConversionException):
            rows = _copy(build, found, path, file, days)
            is_odd = " OR ".join(f"v{place} < '1800-01-01' OR v{place} > '9999-12-31'" for place in days)
            if not build.value(f"SELECT count(*) FROM {scan_parquet(path)} WHERE {is_odd}"):
                return rows
    return _copy(build, found, path, file, [])


def _copy(build: Build, found: Found, path: Path, file: Scan, plain_days: Collection[int]) -> int:
    """Column vN is null where the quick reading of cell N fails. For dates and numbers, oddN then has the text."""
    texts, values, columns, is_filled = [], [], [], []
    for place, field in found.columns.items():
        raw, kind, text = f"c{place}", file.types[place], f"t{place}"
        if place in plain_days:
            # Not left to the CSV reader, which would take 2020-01-1O for the first of January.
            cell, value, kept = f"coalesce(try_cast({raw} AS DATE), filled({raw})::DATE)", text, f"v{place}"
        elif field.type in ("date", "timestamp") and kind.startswith(("DATE", "TIMESTAMP")):
            cell, value = f"CASE WHEN isfinite({raw}) THEN {raw} END", f"{text}::{_SQL_TYPES[field.type]}"
            kept = f"v{place}"
        else:
            cell, value = _as_text(raw, kind, field), _typed(text, field, build.cohort.id_digits)
            kept = _kept(place, field)
        # Each in a query of its own, since a macro works out its argument as often as it names it.
        texts.append(f"{cell} AS {text}")
        values.append(f"{text}, {value} AS v{place}")
        columns.append(kept)
        is_filled.append(f"{cell} IS NOT NULL")
    # A cell that starts with a digit is filled, which settles nearly every row.
    sure = [f"WHEN c{p} >= '0' AND c{p} < ':' THEN true" for p in found.columns if file.types[p] == "VARCHAR"]
    rows = f"FROM {file.relation()} WHERE CASE {' '.join(sure)} WHEN {' OR '.join(is_filled)} THEN true ELSE false END"
    for layer in (texts, values, columns):
        rows = f"SELECT {', '.join(layer)} FROM ({rows})"
    return int(build.value(f"COPY ({rows}) TO {literal(path)} ({_SCRATCH_FORMAT})"))


def _as_text(cell: str, kind: str, field: Field) -> str:
    if kind == "VARCHAR":
        return f"filled({cell})"
    if kind == "BLOB":
        return f"filled(decode({cell}))"
    text = f"{cell}::VARCHAR"
    if kind.startswith("DECIMAL"):
        text = f"regexp_replace({text}, '[.]0*$', '')"
    if kind in ("FLOAT", "DOUBLE"):
        # Past this size a float has lost digits. It is spelled so that an id made of it is refused.
        exact = 2**24 if kind == "FLOAT" else 2**53
        text = (
            f"CASE WHEN isnan({cell}) THEN NULL WHEN abs({cell}) > {exact} THEN format('{{:e}}', {cell}) "
            f"WHEN {cell} = floor({cell}) THEN {cell}::BIGINT::VARCHAR ELSE {text} END"
        )
    return f"padded({text}, {field.digits})" if field.digits else text


def _typed(text: str, field: Field, id_digits: int | None) -> str:
    match field.type:
        case "text":
            return text
        case "id" | "key":
            value = f"whole_id({text})"
            return f"padded({value}, {id_digits})" if field.type == "id" and id_digits else value
        case "number":
            return f"try_cast(replace({text}, ',', '.') AS DOUBLE)"
        case "integer":
            return f"whole_number({text})"
        case "date":
            return f"try_cast({text} AS DATE)"
        case "timestamp":
            return f"try_cast(without_zone({text}) AS TIMESTAMP)"


def _kept(place: int, field: Field) -> str:
    """Even a column of nulls is slow to write, so an id that has lost digits is kept as an empty text."""
    value, text = f"v{place}", f"t{place}"
    if field.type == "text":
        return value
    if field.type in ("id", "key"):
        return f"coalesce({value}, CASE WHEN {text} IS NOT NULL THEN '' END) AS {value}"
    valid = {"number": f"finite({value})", "integer": value}.get(field.type, f"plausible({value})")
    return f"{valid} AS {value}, CASE WHEN {valid} IS NULL THEN {text} END AS odd{place}"


def _settled(build: Build, found: Found, path: Path, table: str) -> str:
    """A query of the typed copy, with dates in other spellings read, and the rest of the odd values counted."""
    source = scan_parquet(path)
    copied = build.db.sql(f"FROM {source}").columns
    typed = [place for place in found.columns if f"odd{place}" in copied]
    counts = ", ".join([*(f"count(v{place}), count(odd{place})" for place in typed), "count(*)"])
    numbers = iter(build.db.execute(f"SELECT {counts} FROM {source}").fetchall()[0])
    tally = dict.fromkeys(found.columns, (0, 0)) | {place: (next(numbers), next(numbers)) for place in typed}
    spellings = {
        place: _spellings(build, source, place)
        for place, field in found.columns.items()
        if field.type in ("date", "timestamp") and tally[place][1]
    }
    days = read_days({text for texts in spellings.values() for text in texts}, build.cohort, str(found.file))
    known = identifier(f"days of {path.stem}")
    if days:
        pairs = {"text": pa.array(days, pa.string()), "day": pa.array(days.values(), pa.date32())}
        build.db.from_arrow(pa.table(pairs)).to_table(known)

    columns, joins = [], []
    for place, field in found.columns.items():
        (quick, odd), name, value = tally[place], found.header.names[place], f"v{place}"
        unread, remedy = odd, "Write plain numbers, with no units or thousands separators."
        if field.type in ("id", "key") and build.value(f"SELECT count(*) FROM {source} WHERE {value} = ''"):
            raise InputError(
                f"{found.file}: the column {name} holds numbers that have lost digits, such as a spreadsheet writes "
                "as 1.2E+11. Export the file again with that column as text."
            )
        if place in spellings:
            unread -= sum(count for text, count in spellings[place].items() if days[text])
            remedy = remedy_for([text for text in spellings[place] if not days[text]], build.cohort)
            joins.append(f"LEFT JOIN {known} AS d{place} ON d{place}.text = day_text(odd{place})")
            time = f" + time_of(odd{place})" if field.type == "timestamp" else ""
            value = f"coalesce({value}, d{place}.day{time})"
        if unread:
            count_unread(build, table, found, name, unread, quick + odd, remedy)
        columns.append(f"{value} AS {identifier(field.name)}")
    return f"SELECT {', '.join(columns)} FROM {source} {' '.join(joins)}"


def _spellings(build: Build, source: str, place: int) -> Counter[str]:
    odd = f"SELECT day_text(odd{place}), count(*) FROM {source} WHERE odd{place} IS NOT NULL GROUP BY ALL"
    return Counter(dict(build.db.execute(f"{odd} LIMIT {MOST_SPELLINGS}").fetchall()))


def count_unread(build: Build, table: str, found: Found, what: str, unread: int, out_of: int, remedy: str) -> None:
    """Put a file's unreadable values of one column before the gate of a table, and into its notes."""
    allowed = build.study.quality.allowed_unusable(out_of)
    build.expect(table, Measure(f"unreadable values of {what} in {found.file.name}", unread, allowed, out_of, remedy))
    build.note(table, f"{found.file.name}: {unread:,} values of {what} cannot be read, and count as missing.")
