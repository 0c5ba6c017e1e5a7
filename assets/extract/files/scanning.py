"""The wanted columns of one file as a DuckDB relation."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TypeVar

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from lifecourse.assets.build import Build
from lifecourse.assets.errors import is_full_disk
from lifecourse.assets.extract.files.binary import arrow_batches
from lifecourse.assets.extract.files.endings import refuse_cut_off
from lifecourse.assets.extract.files.headers import MAX_LINE_BYTES, Found
from lifecourse.assets.extract.files.text_copies import write_plain_copy, write_tidy_copy
from lifecourse.assets.store.database import path_literal, scan_parquet
from lifecourse.sql import identifier, literal

T = TypeVar("T")


@dataclass(frozen=True)
class Scan:
    """The column at place N of the header is named cN."""

    source: str
    types: Mapping[int, str]  # as DuckDB prints them; VARCHAR throughout a text file
    width: int = 0  # of a text file, and the options of its read_csv
    options: Mapping[str, object] = field(default_factory=dict)

    def relation(self) -> str:
        if not self.width:
            return self.source
        columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(self.width))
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
            write_plain_copy(found, build.cohort.encoding, copy)
        try:
            return consume(_text_scan(found, path, quoted))
        except (duckdb.InvalidInputException, duckdb.IOException, duckdb.ConversionException) as error:
            if is_full_disk(error):
                raise
            write_tidy_copy(found, build.cohort.encoding, quoted, copy)
        return consume(_text_scan(replace(found, header=replace(header, separator=",")), copy, quoted=True))
    finally:
        copy.unlink(missing_ok=True)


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
