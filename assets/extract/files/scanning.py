"""The wanted columns of one file as a DuckDB relation, with faults in its rows told by line number."""

import csv
import io
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from lifecourse.assets.build import Build
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.files.binary import arrow_batches
from lifecourse.assets.extract.files.headers import MAX_LINE_BYTES, Found, text_lines
from lifecourse.assets.store.database import path_literal, scan_parquet
from lifecourse.sql import identifier, literal

T = TypeVar("T")

_DATE_LIKE = re.compile(r"\d{8}|\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}.*")


@dataclass(frozen=True)
class Scan:
    """The column at place N of the header is named cN."""

    source: str
    types: Mapping[int, str]  # as DuckDB prints them; VARCHAR throughout a text file
    width: int = 0  # of a text file, and the options of its read_csv
    options: Mapping[str, object] = field(default_factory=dict)

    def relation(self, declared: Mapping[int, str] | None = None) -> str:
        """Types declared for columns of a text file are quicker than casts, and raise ConversionException."""
        if not self.width:
            return self.source
        columns = ", ".join(f"c{place}: '{(declared or {}).get(place, 'VARCHAR')}'" for place in range(self.width))
        options = ", ".join(f"{name} = {value}" for name, value in self.options.items())
        return f"read_csv({self.source}, columns = {{{columns}}}, {options})"


def scan(build: Build, found: Found, consume: Callable[[Scan], T], *, quoted: bool = True) -> T:
    """Let `consume` query the file. If DuckDB's strict reader fails on it, it is called again, on a tidy copy."""
    copy = build.scratch / "copy"
    try:
        if found.file.format != "text":
            return consume(_binary_scan(build, found, copy))
        if found.file.member or found.file.compression in (".bz2", ".xz") or build.cohort.encoding != "utf-8":
            with found.file.open() as stream, copy.open("w", encoding="utf-8", newline="") as unpacked:
                shutil.copyfileobj(io.TextIOWrapper(stream, build.cohort.encoding, errors="replace"), unpacked)
            path = copy
        else:
            path = found.file.path
        if path == copy or not found.file.compression:
            _refuse_cut_last_cell(found, path)
        try:
            return consume(_text_scan(found, path, quoted))
        except (duckdb.InvalidInputException, duckdb.IOException, duckdb.ConversionException):
            _write_tidy_copy(found, build.cohort.encoding, quoted, copy)
        tidy = replace(found, header=replace(found.header, line=0, separator=","))
        return consume(_text_scan(tidy, copy, quoted=True))
    finally:
        copy.unlink(missing_ok=True)


def _text_scan(found: Found, path: Path, quoted: bool) -> Scan:
    compression = {".gz": "gzip", ".zst": "zstd"}.get(found.file.compression) if path == found.file.path else None
    quote = literal('"' if quoted else "")
    options = {
        "delim": literal(found.header.separator),
        "skip": found.header.line,
        "header": True,
        "quote": quote,
        "escape": quote,
        "nullstr": "['', 'NA']",
        "compression": literal(compression or "none"),
        "max_line_size": MAX_LINE_BYTES,
        "buffer_size": 2 * MAX_LINE_BYTES,
        "auto_detect": False,
        "hive_partitioning": False,
    }
    return Scan(path_literal(path), dict.fromkeys(found.columns, "VARCHAR"), len(found.header.names), options)


def _binary_scan(build: Build, found: Found, copy: Path) -> Scan:
    names = {place: found.header.names[place] for place in found.columns}
    file, path = found.file, found.file.path
    is_plain = file.format == "parquet" and not file.member and not file.compression
    if not is_plain or any(getattr(column.type, "tz", None) for column in pq.read_schema(path)):
        batches = arrow_batches(file, list(names.values()), len(found.header.names))
        first = next(batches)
        # A column of text that is empty throughout the first batch has no type yet.
        schema = pa.schema([c.with_type(pa.string()) if pa.types.is_null(c.type) else c for c in first.schema])
        with pq.ParquetWriter(copy, schema) as writer:
            for batch in chain([first], batches):
                writer.write_table(batch.cast(schema))
        path = copy
    columns = ", ".join(f"{identifier(name)} AS c{place}" for place, name in names.items())
    source = f"(SELECT {columns} FROM {scan_parquet(path)})"
    return Scan(source, dict(zip(names, map(str, build.db.sql(f"FROM {source}").types), strict=True)))


def _rows(found: Found, lines: Iterator[str], quoted: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header that are not blank, each with the number of its last line."""
    above = found.header.line + 1
    ended = False

    def body() -> Iterator[str]:
        nonlocal ended
        yield from islice(lines, above, None)
        ended = True

    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(body(), delimiter=found.header.separator, skipinitialspace=True, quoting=quoting)
    line = above
    try:
        for cells in reader:
            if ended:  # the reader ran out of lines inside a quoted cell
                raise csv.Error
            line = above + reader.line_num
            if any(cell.strip(" \t\x1a\N{NO-BREAK SPACE}") for cell in cells):
                yield line, cells
    except csv.Error:
        raise InputError(
            f"{found.file}: a quote that opens on line {line + 1:,} never closes. "
            "If the file was cut off, copy it again; if not, remove or double that quote."
        ) from None


def _write_tidy_copy(found: Found, encoding: str, quoted: bool, copy: Path) -> None:
    names = found.header.names
    named = max(place for place, name in enumerate(names) if name or place in found.columns) + 1
    with copy.open("w", encoding="utf-8", newline="") as tidy:
        writer = csv.writer(tidy, lineterminator="\n")
        row = [""] * len(names)
        writer.writerow(["c"] * len(names))
        for line, cells in _rows(found, text_lines(found.file, encoding), quoted):
            if len(cells) < named or any(map(str.strip, cells[len(names) :])):
                cause = (
                    "If the file was cut off, copy it again"
                    if len(cells) < named
                    else "Quote cells that hold the separator"
                )
                raise InputError(
                    f"{found.file}: line {line:,} has {len(cells):,} cells, and the header has {named:,}. "
                    f"{cause}, or mend or remove that line."
                )
            for place in found.columns:
                row[place] = cells[place].strip()
            try:
                writer.writerow(row)
            except UnicodeEncodeError:
                raise found.file.wrong_encoding(line) from None


def _refuse_cut_last_cell(found: Found, path: Path) -> None:
    """A file cut within its last cell has all its cells, and 2020-01-1 is still a date."""
    with path.open("rb") as file:
        start = file.read(100_000).decode(errors="replace").splitlines()[found.header.line + 1 : -1]
        file.seek(max(0, path.stat().st_size - 200))
        end = file.read().decode(errors="replace")
    if end.rstrip(" \t").endswith(("\n", "\r")):
        return
    *above, last = (line.rpartition(found.header.separator)[2].strip(' "') for line in (*start, end))
    filled = [cell for cell in above if len(cell) > 4]
    if filled and all(map(_DATE_LIKE.fullmatch, filled)) and len(set(map(len, filled))) == 1:
        is_cut = len(last) < len(filled[0]) and (last[:1].isdigit() or (not last and 10 <= len(filled) == len(above)))
    else:
        is_cut = len(above) >= 10 and len(last) < min(3, *map(len, above)) and found.header.separator in end
    if is_cut:
        raise InputError(
            f"{found.file}: the last line has no line end and its last cell is shorter than those above, so the file "
            "seems cut off. Copy it again, or, if it is whole, add a line end."
        )
