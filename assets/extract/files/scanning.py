"""The wanted columns of one file as a DuckDB relation, with faults in its rows told by line number."""

import csv
import io
import shutil
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from lifecourse.assets.build import Build
from lifecourse.assets.errors import InputError, is_full_disk
from lifecourse.assets.extract.files.binary import arrow_batches
from lifecourse.assets.extract.files.endings import refuse_cut_off
from lifecourse.assets.extract.files.headers import MAX_LINE_BYTES, Found, text_lines
from lifecourse.assets.store.database import path_literal, scan_parquet
from lifecourse.sql import identifier, literal

T = TypeVar("T")

_BLOCK_BYTES = 1 << 20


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
    copy, file, header = build.scratch / "copy", found.file, found.header
    try:
        if file.format != "text":
            return _consume_binary(build, found, copy, consume)
        refuse_cut_off(found, build.cohort.encoding)
        # DuckDB counts the lines of a title in its own way where they hold quotes, and would lose rows.
        is_plain = not (file.member or header.line or header.height > 1) and build.cohort.encoding == "utf-8"
        path = file.path if is_plain and file.compression not in (".bz2", ".xz") else copy
        if path == copy:
            _write_plain_copy(found, build.cohort.encoding, copy)
        try:
            return consume(_text_scan(found, path, quoted))
        except (duckdb.InvalidInputException, duckdb.IOException, duckdb.ConversionException) as error:
            if is_full_disk(error):
                raise
            _write_tidy_copy(found, build.cohort.encoding, quoted, copy)
        return consume(_text_scan(replace(found, header=replace(header, separator=",")), copy, quoted=True))
    finally:
        copy.unlink(missing_ok=True)


def _write_plain_copy(found: Found, encoding: str, copy: Path) -> None:
    """Unpacked, in UTF-8, and with one line for the header."""
    with (
        found.file.open() as stream,
        copy.open("w", encoding="utf-8", errors="surrogateescape", newline="") as plain,
    ):
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        for _ in range(found.header.line + found.header.height):
            text.readline()
        plain.write(found.header.separator.join("c" * len(found.header.names)) + "\n")
        shutil.copyfileobj(text, plain, _BLOCK_BYTES)


def _consume_binary(build: Build, found: Found, copy: Path, consume: Callable[[Scan], T]) -> T:
    try:
        return consume(_binary_scan(build, found, copy))
    except (duckdb.Error, pa.ArrowException) as error:
        if not is_full_disk(error) and not isinstance(error, duckdb.OutOfMemoryException | MemoryError):
            # Raises if the file is at fault, and not the query.
            names = found.header.names
            deque(arrow_batches(found.file, [names[place] for place in found.columns], len(names)), maxlen=0)
        raise


def _text_scan(found: Found, path: Path, quoted: bool) -> Scan:
    compression = {".gz": "gzip", ".zst": "zstd"}.get(found.file.compression) if path == found.file.path else None
    quote = literal('"' if quoted else "")
    options = {
        "delim": literal(found.header.separator),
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
        labelled = [names[place] for place, f in found.columns.items() if f.labelled or f.type in ("id", "key")]
        batches = arrow_batches(file, list(names.values()), len(found.header.names), labelled)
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
    above = found.header.line + found.header.height
    ended = False

    def body() -> Iterator[str]:
        nonlocal ended
        yield from islice(lines, above, None)
        ended = True

    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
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
