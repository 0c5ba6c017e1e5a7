"""Some rows from all over a large file. Its start alone would mislead where it is sorted by date."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from lifecourse.assets.files.table_file import TableFile
from lifecourse.assets.files.text import MAX_LINE_BYTES

T = TypeVar("T")

SAMPLE_ROWS = 5_000
WHOLE_BYTES = 2_000_000  # a smaller file is read whole
_SPOTS = 100
_ROW_GROUPS = 10
_LAST_BYTES = 50_000


def evenly_spaced(items: Sequence[T], count: int) -> list[T]:
    """With the first and the last."""
    if len(items) <= count:
        return list(items)
    return [items[number * (len(items) - 1) // (count - 1)] for number in range(count)]


def can_spread(file: TableFile, encoding: str) -> bool:
    is_plain_text = file.format == "text" and encoding == "utf-8"
    return (is_plain_text or file.format == "parquet") and not file.member and not file.compression


def spread_lines(file: TableFile, lines_to_skip: int) -> Iterator[str]:
    with file.open() as stream:
        for _ in range(lines_to_skip):
            stream.readline(MAX_LINE_BYTES)
        start, size = stream.tell(), file.path.stat().st_size
        for spot in range(_SPOTS + 1):
            offset = start + spot * max(0, size - start - _LAST_BYTES) // _SPOTS
            if offset > stream.tell():
                stream.seek(offset)
                stream.readline(MAX_LINE_BYTES)
            lines = iter(lambda: stream.readline(MAX_LINE_BYTES), b"")
            for line in islice(lines, SAMPLE_ROWS // _SPOTS if spot < _SPOTS else None):
                yield line.decode("utf-8", "surrogateescape").rstrip("\r\n")


def spread_batches(file: TableFile, names: Sequence[str]) -> Iterator[pa.Table]:
    with file.open() as stream:
        parquet = pq.ParquetFile(stream)
        groups = evenly_spaced(range(parquet.num_row_groups), _ROW_GROUPS)
        for group in groups:
            table = parquet.read_row_group(group, columns=names).select(names)
            yield table.take(pa.array(evenly_spaced(range(len(table)), SAMPLE_ROWS // len(groups)), pa.int64()))
