"""The quick way through a plain main table: only its filled cells, about one in thirty, are ever taken apart.

A CSV reader spends as long on an empty cell as on a full one. Here a few passes over the bytes find the full ones, and
a count of the separators before each gives its row and column. A file that is not plain is left to the general reader.
"""

import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.text import MAX_LINE_BYTES

# A filled cell is an item of each list of one group: the number of its column, its content, and its source's.
_TEXT_LISTS = {"numbers": pa.int32(), "texts": pa.string(), "sources": pa.string()}
_TYPED_LISTS = {"date_numbers": pa.int32(), "dates": pa.date32(), "reports": pa.int8()}
ENTRY_LISTS = _TEXT_LISTS | _TYPED_LISTS

_BLOCK_BYTES = 15_000_000  # of 2,500 columns, about the 2,048 rows that DuckDB takes at a time
_CACHED_BYTES = 1 << 19
_NEWLINE, _N, _A = b"\nNA"


class NotPlainError(Exception):
    """The file has quotes, rows of another length, or no last line end."""


def is_plain_text(found: Found, encoding: str) -> bool:
    file, header = found.file, found.header
    is_wrapped = file.member or file.compression or header.lines_to_body > 1
    return file.format == "text" and encoding == "utf-8" and not is_wrapped


def narrow_batches(
    found: Found, places: Sequence[int], numbers: Mapping[int, int], sources: Mapping[int, int | None], threads: int = 1
) -> Iterator[pa.RecordBatch]:
    """Text columns cN for the cells at `places`, and `ENTRY_LISTS` for the filled cells at the places of `numbers`.

    `sources` has the places of first occurrences, each with that of its source. They are typed here where a
    whole block has plain dates and codes.
    """
    width, separator = len(found.header.names), found.header.separator.encode()
    slot_of, number_of = np.full((2, width), -1, np.int32)
    slot_of[list(places)] = range(len(places))
    number_of[list(numbers)] = list(numbers.values())
    is_first_occurrence = np.isin(np.arange(width), list(sources))
    is_other_entry = (number_of >= 0) & ~is_first_occurrence
    to_source = np.zeros(width, np.int32)
    to_source[list(sources)] = [0 if source is None else source - place for place, source in sources.items()]
    schema = narrow_schema(places)

    def narrowed(start: int, stop: int) -> pa.RecordBatch:
        block = _block(found, start, stop)
        if separator != b"\t" and b'"' in block:
            raise NotPlainError
        n_rows, cell, texts = _filled_cells(block, separator[0], width)
        row = cell // width
        place = cell - row * width
        at = np.full((len(places) + 1, n_rows), -1, np.int32)  # the last slot takes the cells that are not wanted
        at.ravel()[slot_of.take(place) * n_rows + row] = np.arange(len(cell), dtype=np.int32)
        answers = _taken(texts, at[:-1].ravel())
        columns = [answers.slice(slot * n_rows, n_rows) for slot in range(len(places))]

        def lists(is_wanted: NDArray[np.bool_], types: Mapping[str, pa.DataType]) -> list[pa.Array]:
            entry = np.flatnonzero(is_wanted.take(place))
            source_cell = cell[entry] + to_source.take(place[entry])
            source = np.searchsorted(cell, source_cell)
            source[(source == entry) | (cell.take(source, mode="clip") != source_cell)] = -1
            items = pa.array(number_of.take(place[entry])), _taken(texts, entry), _taken(texts, source)
            first_of_row = pa.array(np.searchsorted(row[entry], np.arange(n_rows + 1)), pa.int32())
            typed = (each.cast(kind) for each, kind in zip(items, types.values(), strict=True))
            return [pa.ListArray.from_arrays(first_of_row, each) for each in typed]

        try:
            columns += [*lists(is_other_entry, _TEXT_LISTS), *lists(is_first_occurrence, _TYPED_LISTS)]
        except pa.ArrowInvalid:
            columns += [*lists(number_of >= 0, _TEXT_LISTS), *lists(np.zeros(width, bool), _TYPED_LISTS)]
        return pa.record_batch(columns, schema)

    # glibc keeps free memory up to twice the largest piece yet freed. Asking anew for each block is a third slower.
    np.empty(2 * _BLOCK_BYTES, np.uint8)
    with ThreadPoolExecutor(threads) as workers:
        under_way: deque[Future[pa.RecordBatch]] = deque()
        for start, stop in pairwise(_line_starts(found)):
            under_way.append(workers.submit(narrowed, start, stop))
            if len(under_way) > threads:
                yield under_way.popleft().result()
        yield from (batch.result() for batch in under_way)


def narrow_schema(places: Sequence[int]) -> pa.Schema:
    lists = {name: pa.list_(kind) for name, kind in ENTRY_LISTS.items()}
    return pa.schema({f"c{place}": pa.string() for place in places} | lists)


def _line_starts(found: Found) -> Iterator[int]:
    """Of the first line of each block, and then the end of the file."""
    with found.file.path.open("rb") as file:
        if b"\r" in file.readline(MAX_LINE_BYTES).removesuffix(b"\r\n"):
            raise NotPlainError
        size = found.file.path.stat().st_size
        while file.tell() < size:
            yield file.tell()
            file.seek(_BLOCK_BYTES, os.SEEK_CUR)
            file.readline(MAX_LINE_BYTES)
        yield size


def _block(found: Found, start: int, stop: int) -> bytes:
    """Whole lines, with the line end before them."""
    with found.file.path.open("rb") as file:
        file.seek(start - 1)
        block = file.read(stop - start + 1)
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n")
        if b"\r" in block:
            raise NotPlainError
    if not block.startswith(b"\n") or not block.endswith(b"\n"):
        raise NotPlainError
    return block


def _taken(texts: pa.Array, cells: NDArray) -> pa.Array:
    """The texts of these cells, and null for -1."""
    is_filled = pa.py_buffer(np.packbits(cells >= 0, bitorder="little"))
    doubled = pa.py_buffer(2 * cells.astype(np.int32, copy=False))
    taken = texts.take(pa.Array.from_buffers(pa.int32(), len(cells), [is_filled, doubled]))
    try:
        taken.validate(full=True)  # that the text is UTF-8
    except pa.ArrowInvalid:
        raise NotPlainError from None
    return taken


def _filled_cells(block: bytes, separator: int, width: int) -> tuple[int, NDArray[np.int32], pa.Array]:
    """The number of rows; row * width + place of each cell that is not empty or NA; and texts, where 2N is cell N."""
    # One bit a byte: a shift by one bit then looks at the next byte.
    line_end, edge, n, a = _bits(np.frombuffer(block, np.uint8), (_NEWLINE, separator, _N, _A))
    edge |= line_end
    starts_na = _previous(edge, 1) & n & _next(a, 1) & _next(edge, 2)
    is_text = ~(edge | starts_na | _previous(starts_na, 1))
    offsets = _positions(is_text ^ _previous(is_text, 1))  # where texts start and end in turn, and the block's end

    edges_in_word = np.bitwise_count(edge)
    edges_up_to_word = np.cumsum(edges_in_word, dtype=np.int32)

    def edges_before(positions: NDArray[np.int32]) -> NDArray[np.int32]:
        word = (positions >> 6).astype(np.intp)
        return edges_up_to_word.take(word) - np.bitwise_count(edge.take(word) >> (positions & 63).astype(np.uint64))

    line_ends = edges_before(_positions(line_end))
    if (np.diff(line_ends) != width).any():
        raise NotPlainError
    texts = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(block))
    return len(line_ends) - 1, edges_before(offsets[:-1:2]) - 1, texts


def _bits(data: NDArray[np.uint8], wanted: Sequence[int]) -> NDArray[np.uint64]:
    """For each wanted byte, a row of bits that say where it is. At least one bit is left over."""
    bits = np.zeros((len(wanted), len(data) // 64 + 1), "<u8")
    for start in range(0, len(data), _CACHED_BYTES):
        for row, byte in zip(bits.view(np.uint8), wanted, strict=True):
            packed = np.packbits(data[start : start + _CACHED_BYTES] == byte, bitorder="little")
            row[start // 8 :][: len(packed)] = packed
    return bits


def _next(bits: NDArray[np.uint64], by: int) -> NDArray[np.uint64]:
    moved = bits >> np.uint64(by)
    moved[:-1] |= bits[1:] << np.uint64(64 - by)
    return moved


def _previous(bits: NDArray[np.uint64], by: int) -> NDArray[np.uint64]:
    moved = bits << np.uint64(by)
    moved[1:] |= bits[:-1] >> np.uint64(64 - by)
    return moved


def _positions(bits: NDArray[np.uint64]) -> NDArray[np.int32]:
    octets = bits.view(np.uint8)
    filled = np.flatnonzero(octets != 0)
    within = np.flatnonzero(np.unpackbits(octets.take(filled), bitorder="little").view(np.bool_))
    return filled.astype(np.int32).take(within >> 3) << 3 | within.astype(np.int32) & 7
