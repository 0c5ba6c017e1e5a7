"""The wanted columns of one file as a DuckDB relation. The column at place N of the header is named cN.

DuckDB reads tidy text and Parquet by itself. All else reaches it as a stream of Arrow batches.
"""

import io
import re
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from lifecourse.assets.errors import InputError, is_full_disk
from lifecourse.assets.files.binary import arrow_batches
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.sample import SAMPLE_ROWS, can_spread, spread_batches, spread_lines
from lifecourse.assets.files.text import MAX_LINE_BYTES, text_lines, text_rows
from lifecourse.assets.files.truncation import refuse_cut_off
from lifecourse.sql import identifier, literal, path_literal, scan_parquet

T = TypeVar("T")

_BLOCK_BYTES = 1 << 20
_CELLS_A_BATCH, _LEAST_ROWS = 50_000, 200
_UTC = re.compile(r"(Etc/)?(UTC|GMT)|Z|[-+]00:?00")


@dataclass(frozen=True)
class Scan:
    relation: str
    types: Mapping[int, str]  # as DuckDB prints them; VARCHAR throughout a text file
    # Of the columns of times that have a zone. They are given as the clock of that zone showed them.
    is_utc: Mapping[int, bool] = field(default_factory=dict)


class _Stream:
    """Batches that DuckDB may scan any number of times. An error is kept, since it would lose its type in DuckDB."""

    def __init__(self, schema: pa.Schema, tables: Callable[[], Iterable[pa.Table]]) -> None:
        self.schema, self._tables = schema, tables
        self.error: Exception | None = None

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self.schema, self._batches()).__arrow_c_stream__()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            for table in self._tables():
                yield from table.rename_columns(self.schema.names).cast(self.schema).to_batches()
        except Exception as error:
            self.error = error


@dataclass(frozen=True)
class Scanner:
    """Each method lets `consume` query the file, perhaps twice, and returns its result."""

    db: duckdb.DuckDBPyConnection
    scratch: Path
    encoding: str

    def whole(self, found: Found, consume: Callable[[Scan], T]) -> T:
        file = found.file
        if file.format == "parquet" and not file.member and not file.compression:
            return self._parquet(found, consume)
        if file.format != "text":
            return self._binary(found, consume, lambda: _binary_batches(found))
        refuse_cut_off(found, self.encoding)
        unpacked = self.scratch / "unpacked"
        try:
            return consume(self._csv(found, unpacked))
        except (duckdb.InvalidInputException, duckdb.IOException, duckdb.ConversionException) as error:
            if is_full_disk(error):
                raise
        finally:
            unpacked.unlink(missing_ok=True)
        # DuckDB takes no mixed line ends, blank rows or quotes after blanks, and its messages quote the row.
        return self._text(found, consume, lambda: self._rows(found))

    def sample(self, found: Found, consume: Callable[[Scan], T]) -> T:
        """Rows from all over the file where it can be entered anywhere, and else from its start."""
        is_spread = can_spread(found.file, self.encoding)
        if found.file.format != "text":
            names = [found.header.names[place] for place in found.places]
            if is_spread:
                return self._binary(found, consume, lambda: spread_batches(found.file, names))
            return self._binary(found, consume, lambda: islice(_binary_batches(found, SAMPLE_ROWS), 1))
        if is_spread:
            return self._text(found, consume, lambda: self._spread_rows(found))
        return self._text(found, consume, lambda: islice(self._rows(found), SAMPLE_ROWS))

    def _csv(self, found: Found, unpacked: Path) -> Scan:
        file, header = found.file, found.header
        path, compression = file.path, {".gz": "gzip", ".zst": "zstd", "": "none"}.get(file.compression)
        # DuckDB counts the lines of a title in its own way, and can then lose every row without a word.
        if file.member or not compression or self.encoding != "utf-8" or header.lines_to_body > 1:
            path, compression = unpacked, "none"
            self._unpack(found, unpacked)
        quote = '"' if header.has_quotes else ""
        options = {
            "columns": "{" + ", ".join(f"c{place}: 'VARCHAR'" for place in range(len(header.names))) + "}",
            "delim": literal(header.separator),
            "header": True,
            "quote": literal(quote),
            "escape": literal(quote and (header.escape or quote)),
            "nullstr": "['', 'NA']",
            "compression": literal(compression),
            "max_line_size": MAX_LINE_BYTES,
            "buffer_size": 2 * MAX_LINE_BYTES,
            "auto_detect": False,
            "hive_partitioning": False,
        }
        listed = ", ".join(f"{name} = {value}" for name, value in options.items())
        return Scan(f"read_csv({path_literal(path)}, {listed})", dict.fromkeys(found.places, "VARCHAR"))

    def _unpack(self, found: Found, path: Path) -> None:
        """As UTF-8 with no title. Passing the rows through Python instead takes ten times as long."""
        with (
            found.file.open() as stream,
            path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as plain,
        ):
            text = io.TextIOWrapper(stream, self.encoding, errors="surrogateescape")
            for _ in range(found.header.lines_to_body):
                text.readline()
            plain.write(found.header.separator.join("c" * len(found.header.names)) + "\n")
            shutil.copyfileobj(text, plain, _BLOCK_BYTES)

    def _rows(self, found: Found) -> Iterator[tuple[int, list[str]]]:
        names = found.header.names
        named = max(place for place, name in enumerate(names) if name) + 1
        for line, cells in text_rows(found.file, text_lines(found.file, self.encoding), found.header):
            if len(cells) < named or any(map(str.strip, cells[len(names) :])):
                is_short = len(cells) < named
                cause = "If the file was cut off, copy it again" if is_short else "Quote cells that hold the separator"
                raise InputError(
                    f"{found.file}: line {line:,} has {len(cells):,} cells, and the header has {named:,}. "
                    f"{cause}, or mend or remove that line."
                )
            yield line, cells

    def _spread_rows(self, found: Found) -> Iterator[tuple[int, list[str]]]:
        """A line that is no whole row may lie within a quoted cell, and is passed over."""
        header = found.header
        headless = replace(header, line=0, height=0)
        lines = (line for line in spread_lines(found.file, header.lines_to_body) if not line.count('"') % 2)
        for line in lines:
            try:
                rows = list(text_rows(found.file, [line], headless))
            except InputError:
                continue
            yield from ((0, cells) for _, cells in rows if 0 <= len(cells) - len(header.names) <= (not cells[-1]))

    def _text(
        self, found: Found, consume: Callable[[Scan], T], rows: Callable[[], Iterator[tuple[int, list[str]]]]
    ) -> T:
        places = found.places

        def tables() -> Iterator[pa.Table]:
            numbered = rows()
            while batch := list(islice(numbered, max(_LEAST_ROWS, _CELLS_A_BATCH // len(found.header.names)))):
                try:
                    columns = [_column([cells[place].strip() for _, cells in batch]) for place in places]
                except UnicodeError:
                    lines = (n for n, cells in batch if re.search("[\udc80-\udcff]", "".join(cells[p] for p in places)))
                    raise found.file.wrong_encoding(next(lines, None)) from None
                yield pa.table(columns, names=list(map(str, places)))

        return self._streamed(found, consume, _Stream(pa.schema({f"c{p}": pa.string() for p in places}), tables))

    def _binary(self, found: Found, consume: Callable[[Scan], T], tables: Callable[[], Iterable[pa.Table]]) -> T:
        # A column of text that is empty throughout the first batch has no type yet.
        types = next(_binary_batches(found, 100)).schema.types
        schema = {f"c{p}": pa.string() if pa.types.is_null(t) else t for p, t in zip(found.places, types, strict=True)}
        return self._streamed(found, consume, _Stream(pa.schema(schema), tables))

    def _streamed(self, found: Found, consume: Callable[[Scan], T], stream: _Stream) -> T:
        self.db.register("streamed_file", stream)
        try:
            return consume(self._typed("streamed_file", dict(zip(found.places, stream.schema, strict=True))))
        finally:
            self.db.unregister("streamed_file")
            if stream.error:
                raise stream.error from None

    def _parquet(self, found: Found, consume: Callable[[Scan], T]) -> T:
        schema = pq.read_schema(found.file.path)
        try:
            return consume(self._typed(scan_parquet(found.file.path), {p: schema.field(p) for p in found.places}))
        except duckdb.Error as error:
            if not is_full_disk(error) and not isinstance(error, duckdb.OutOfMemoryException):
                deque(_binary_batches(found), maxlen=0)  # raises if the file is at fault, and not the query
            raise

    def _typed(self, source: str, columns: Mapping[int, pa.Field]) -> Scan:
        zones = {place: zone for place, column in columns.items() if (zone := getattr(column.type, "tz", None))}
        cells = (f"{_on_clock(identifier(c.name), zones.get(place))} AS c{place}" for place, c in columns.items())
        relation = f"(SELECT {', '.join(cells)} FROM {source})"
        types = dict(zip(columns, map(str, self.db.sql(f"FROM {relation}").types), strict=True))
        return Scan(relation, types, {place: bool(_UTC.fullmatch(zone)) for place, zone in zones.items()})


def _column(cells: list[str]) -> pa.Array:
    """With the nulls that DuckDB's own reader gives."""
    return pa.array([None if cell in ("", "NA") else cell for cell in cells], pa.string())


def _binary_batches(found: Found, rows: int | None = None) -> Iterator[pa.Table]:
    names = found.header.names
    labelled = [names[p] for p, wanted in found.columns.items() if wanted.labelled or wanted.type in ("id", "key")]
    labelled += [names[similar.place] for similar in found.similar if not similar.field.is_date]
    return arrow_batches(found.file, [names[place] for place in found.places], len(names), labelled, rows)


def _on_clock(column: str, zone: str | None) -> str:
    if not zone:
        return column
    if offset := re.fullmatch(r"([-+])(\d\d):?(\d\d)", zone):
        return f"timezone('UTC', {column}) {offset[1]} to_minutes({int(offset[2]) * 60 + int(offset[3])})"
    return f"timezone({literal('UTC' if _UTC.fullmatch(zone) else zone)}, {column})"
