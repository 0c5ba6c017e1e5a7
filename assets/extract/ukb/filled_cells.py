"""The quick way through a plain main table: only its filled cells, about one in thirty, are ever taken apart.

A CSV reader spends as long on an empty cell as on a full one. Here a few passes over the bytes find the full ones, and
a count of the separators before each gives its row and column. A file that is not plain is left to the general reader.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.text import MAX_LINE_BYTES

_BLOCK_BYTES = 8_000_000
_NEWLINE, _N, _A = b"\nNA"


class NotPlainError(Exception):
    """The file has quotes, rows of another length, or no last line end."""


def is_plain_text(found: Found, encoding: str) -> bool:
    file, header = found.file, found.header
    is_wrapped = file.member or file.compression or header.lines_to_body > 1
    return file.format == "text" and encoding == "utf-8" and not is_wrapped


def marked(number: int) -> str:
    """What goes before a cell that is strung to others."""
    return f"\x1e{number}\x1f"


def narrow_batches(
    found: Found, places: Sequence[int], strings: Mapping[str, Mapping[int, int]], threads: int = 1
) -> Iterator[pa.RecordBatch]:
    """Text columns cN for the cells at `places`, and one for each of `strings`: its filled cells, each marked."""
    width, separator = len(found.header.names), found.header.separator.encode()
    marks = {
        name: pa.array([marked(numbers[place]) if place in numbers else None for place in range(width)], pa.string())
        for name, numbers in strings.items()
    }
    is_strung = {name: mark.is_valid().to_numpy(zero_copy_only=False) for name, mark in marks.items()}
    slot_of = np.full(width, len(places))  # the last slot takes the cells that are not wanted
    slot_of[list(places)] = range(len(places))

    def narrowed(block: bytes) -> pa.RecordBatch:
        if separator != b"\t" and b'"' in block:
            raise NotPlainError
        n_rows, row, place, texts = _filled_cells(block, separator[0], width)
        cell_at = np.full((len(places) + 1, n_rows), -1, np.int32)
        cell_at[slot_of[place], row] = np.arange(len(row), dtype=np.int32) * 2
        columns = {
            f"c{wanted}": texts.take(pa.array(cells, mask=cells < 0))
            for wanted, cells in zip(places, cell_at, strict=False)
        }
        for name, mark in marks.items():
            cells = np.flatnonzero(is_strung[name][place])
            joined = pc.binary_join_element_wise(mark.take(place[cells]), texts.take(cells * 2), "")
            first_of_row = np.searchsorted(row[cells], np.arange(n_rows + 1)).astype(np.int32)
            columns[name] = pc.binary_join(pa.ListArray.from_arrays(first_of_row, joined), "")
        batch = pa.record_batch(columns)
        try:
            batch.validate(full=True)  # that the text is UTF-8
        except pa.ArrowInvalid:
            raise NotPlainError from None
        return batch

    with ThreadPoolExecutor(threads) as workers:
        under_way: deque[Future[pa.RecordBatch]] = deque()
        for block in _blocks(found):
            under_way.append(workers.submit(narrowed, block))
            if len(under_way) > threads:
                yield under_way.popleft().result()
        yield from (batch.result() for batch in under_way)


def _blocks(found: Found) -> Iterator[bytes]:
    """Whole lines below the header. Each block starts with the line end before it."""
    with found.file.path.open("rb") as file:
        if b"\r" in file.readline(MAX_LINE_BYTES).removesuffix(b"\r\n"):
            raise NotPlainError
        while lines := file.read(_BLOCK_BYTES):
            block = b"".join((b"\n", lines, file.readline(MAX_LINE_BYTES)))
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n")
            if not block.endswith(b"\n") or b"\r" in block:
                raise NotPlainError
            yield block


def _filled_cells(block: bytes, separator: int, width: int) -> tuple[int, NDArray, NDArray, pa.Array]:
    """The number of rows; the row and place of each cell that is not empty or NA; and texts, of which 2N is cell N."""
    data = np.frombuffer(block, np.uint8)
    # One bit a byte: a shift by one bit then looks at the next byte.
    line_end, edge, n, a = (_bits(data == byte) for byte in (_NEWLINE, separator, _N, _A))
    edge |= line_end
    before_na = edge & _next(n, 1) & _next(a, 2) & _next(edge, 3)
    before_empty = edge & _next(edge, 1)
    starts = _positions(edge & ~before_na & ~before_empty)[:-1]  # the last edge has no cell after it
    ends = _positions(edge & ~_previous(before_na, 3) & ~_previous(before_empty, 1))[1:]

    edges_before_word = np.cumsum(np.bitwise_count(edge), dtype=np.int32) - np.bitwise_count(edge)

    def edges_before(positions: NDArray) -> NDArray:
        below = (np.uint64(1) << (positions & 63).astype(np.uint64)) - np.uint64(1)
        return edges_before_word[positions >> 6] + np.bitwise_count(edge[positions >> 6] & below)

    line_ends = edges_before(_positions(line_end))
    if (np.diff(line_ends) != width).any():
        raise NotPlainError
    row, place = np.divmod(edges_before(starts), width)
    offsets = np.append(np.column_stack((starts + 1, ends)), len(block)).astype(np.int32)
    texts = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(block))
    return len(line_ends) - 1, row, place, texts


def _bits(flags: NDArray[np.bool_]) -> NDArray[np.uint64]:
    packed = np.packbits(flags, bitorder="little")
    return np.pad(packed, (0, -len(packed) % 8)).view("<u8")


def _next(bits: NDArray[np.uint64], by: int) -> NDArray[np.uint64]:
    moved = bits >> np.uint64(by)
    moved[:-1] |= bits[1:] << np.uint64(64 - by)
    return moved


def _previous(bits: NDArray[np.uint64], by: int) -> NDArray[np.uint64]:
    moved = bits << np.uint64(by)
    moved[1:] |= bits[:-1] >> np.uint64(64 - by)
    return moved


def _positions(bits: NDArray[np.uint64]) -> NDArray[np.intp]:
    words = np.flatnonzero(bits)
    within = np.flatnonzero(np.unpackbits(bits[words].view(np.uint8), bitorder="little").view(np.bool_))
    return words[within >> 6] << 6 | within & 63
