"""One pass over a file, to a Parquet copy of its wanted columns in their types.

For the column at place N, vN is the value, or null where the quick reading fails. For dates, numbers and levels, oddN
then has the text. utcN says whether a time's zone is UTC, and is null if it names none. differsK is of similar
column K: null where it is empty or agrees with the wanted one, and else whether its value is of that column's type.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import duckdb

from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.kinds import Field, ReadOptions
from lifecourse.assets.files.scan import Scan
from lifecourse.assets.files.similar_columns import Similar
from lifecourse.sql import literal, scan_parquet

# Trying for a large dictionary on a column of ids takes a third of the time of writing.
QUICK_PARQUET = "FORMAT parquet, DICTIONARY_SIZE_LIMIT 1000, WRITE_BLOOM_FILTER false"
_DATE_LIKE = r".*(\d[-/. ]\w{1,9}[-/. ]\d\d|\d{4}[-/]\d|\d[-/]\d{4}|[a-z]{3}\W*\d{4}).*|-?\d{4,10}(\.0+)?"
_CODE_LIKE = r"\W*d?[a-z]\d\d[\w.-]{0,6}(\W.*)?"


def write_typed_copy(db: duckdb.DuckDBPyConnection, found: Found, options: ReadOptions, path: Path, file: Scan) -> int:
    """Count the rows that are not empty. Most text files have nothing but YYYY-MM-DD, which is tried first."""

    def copy(plain_days: Collection[int]) -> int:
        rows = _query(found, file, options, plain_days)
        return int(db.execute(f"COPY ({rows}) TO {literal(path)} ({QUICK_PARQUET})").fetchall()[0][0])

    if days := [p for p, field in found.columns.items() if field.type == "date" and file.types[p] == "VARCHAR"]:
        with suppress(duckdb.ConversionException):
            rows = copy(days)
            is_odd = " OR ".join(f"v{place} < '1800-01-01' OR v{place} > '9999-12-31'" for place in days)
            if not db.execute(f"FROM {scan_parquet(path)} WHERE {is_odd} LIMIT 1").fetchall():
                return rows
    return copy(())


def _query(found: Found, file: Scan, options: ReadOptions, plain_days: Collection[int]) -> str:
    is_day_first = (options.date_order or found.kind.usual_date_order) == "day-first"
    # Each in a query of its own, since a macro evaluates its argument wherever it is named.
    texts, values, columns, is_filled = [], [], [], []
    for place, field in found.columns.items():
        raw, kind, text = f"c{place}", file.types[place], f"t{place}"
        if place in plain_days:
            # Not left to the CSV reader, which would take 2020-01-1O for the first of January.
            cell, value, kept = f"{'day_first_date' if is_day_first else 'plain_date'}({raw})", text, f"v{place}"
        elif field.is_date and kind == "DATE":
            cell, value, kept = f"finite({raw})", text, f"v{place}"
        elif field.is_date and kind.startswith("TIMESTAMP"):
            cell, value = f"finite({raw})", f"{text}::TIMESTAMP"
            kept = f"v{place}, {file.is_utc.get(place, 'NULL')}::BOOLEAN AS utc{place}"
        elif field.type == "result" and (kind in ("FLOAT", "DOUBLE") or kind.startswith("DECIMAL")):
            # By way of text, a FLOAT's 5.1 does not become 5.0999999.
            cell, value, kept = f"finite({raw}{'::VARCHAR' * (kind == 'FLOAT')}::DOUBLE)", text, f"v{place}"
        else:
            cell, value, kept = as_text(raw, kind, field), _typed(text, field, options.id_digits), _kept(place, field)
        texts.append(f"{cell} AS {text}")
        values.append(f"{text}, {value} AS v{place}")
        columns.append(kept)
        is_filled.append(f"filled({cell}) IS NOT NULL" if field.is_verbatim else f"{cell} IS NOT NULL")
    for number, similar in enumerate(found.similar):
        texts.append(f"{as_text(f'c{similar.place}', file.types[similar.place], similar.field)} AS s{number}")
        values.append(f"s{number}")
        columns.append(f"{_differs(found, similar, f's{number}')} AS differs{number}")
    # A cell that starts with a digit is filled, which settles nearly every row.
    sure = [f"WHEN c{p} >= '0' AND c{p} < ':' THEN true" for p in found.columns if file.types[p] == "VARCHAR"]
    rows = f"FROM {file.relation} WHERE CASE {' '.join(sure)} WHEN {' OR '.join(is_filled)} THEN true ELSE false END"
    for layer in (texts, values, columns):
        rows = f"SELECT {', '.join(layer)} FROM ({rows})"
    return rows


def as_text(cell: str, kind: str, field: Field) -> str:
    if kind == "VARCHAR":
        return cell if field.is_verbatim else f"filled({cell})"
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
        case "text" | "codes":
            return text
        case "id" | "key":
            value = f"whole_id({text})"
            return f"padded({value}, {id_digits})" if field.type == "id" and id_digits else value
        case "level":
            spellings, levels = (f"[{', '.join(map(literal, texts))}]" for texts in zip(*field.levels, strict=True))
            return f"{levels}[list_position({spellings}, level_key({text}))]"
        case "number":
            return f"try_cast(replace({text}, ',', '.') AS DOUBLE)"
        case "result":
            return f"CASE WHEN {text}[-4] <> '.' THEN finite(try_cast({text} AS DOUBLE)) END"  # 1.200 may be 1200
        case "integer":
            return f"whole_number({text})"
        case "date" | "timestamp":
            return f"iso_moment({text})"


def _kept(place: int, field: Field) -> str:
    """Even a column of nulls is slow to write, so an id that has lost digits is kept as an empty text."""
    value, text = f"v{place}", f"t{place}"
    if field.type in ("text", "codes"):
        return value
    if field.type in ("id", "key"):
        return f"coalesce({value}, CASE WHEN {text} IS NOT NULL THEN '' END) AS {value}"
    valid = f"plausible({value})" if field.is_date else f"finite({value})" if field.type == "number" else value
    zone = f", is_in_utc({text}) AS utc{place}" if field.is_date else ""
    return f"{valid} AS {value}, CASE WHEN {valid} IS NULL THEN {text} END AS odd{place}{zone}"


def _differs(found: Found, similar: Similar, text: str) -> str:
    field, agrees = similar.field, [f"{text} IS NULL"]
    for wanted in (f"t{at}::VARCHAR" for at, each in found.columns.items() if each == field):
        agrees.append(f"level_key({text}) = level_key({wanted})")
        if field.is_date:
            agrees.append(f"try_cast({text} AS DATE) = try_cast({wanted} AS DATE)")
        if field.type == "codes":
            agrees.append(f"restates_code({text}, {wanted})")
    pattern = field.telltale or (_DATE_LIKE if field.is_date else _CODE_LIKE if field.type == "codes" else "")
    if field.type == "codes" and "9" in found.header.names[similar.place]:
        pattern += r"|[\d.]{3,6}"
    is_alike = "true" if similar.is_copy or not pattern else f"lower({text}) SIMILAR TO {literal(pattern)}"
    return f"CASE WHEN {' OR '.join(f'({test})' for test in agrees)} THEN NULL ELSE {is_alike} END"
