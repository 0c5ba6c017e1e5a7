"""Text files that were cut off, as their last line shows."""

import codecs
import csv
import io
import re

from lifecourse.assets.errors import InputError
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.table_file import TableFile
from lifecourse.assets.files.text import MAX_LINE_BYTES

_BLOCK_BYTES = 1 << 20
_START_BYTES, _END_BYTES = 100_000, 400
_ROWS_COMPARED = 20
_LINE_END = re.compile(r"\r\n?|\n")
_DATE_LIKE = re.compile(r"\d{8}|\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}.*")


def refuse_cut_off(found: Found, encoding: str) -> None:
    """A file cut within its last cell has all its cells, and 2020-01-1 is still a date."""
    start, end = _both_ends(found.file, encoding, _END_BYTES)
    last_line, separator = _LINE_END.split(end)[-1], found.header.separator
    # A row that is short of cells is refused for that.
    if _has_line_end(end) or separator not in last_line:
        return
    lines = _LINE_END.split(start)[found.header.lines_to_body : -1]
    *above, last = (line.rpartition(separator)[2].strip(' "') for line in (*lines, last_line))
    if _is_cut(last, above):
        raise InputError(
            f"{found.file}: the last line has no line end and its last cell is shorter than those above, so the file "
            "seems cut off. Copy it again, or, if it is whole, add a line end."
        )


def ends_mid_row(found: Found, encoding: str) -> bool:
    """No line end, and a last row that has fewer cells or, in a column of one width, a shorter last cell."""
    _, end = _both_ends(found.file, encoding, MAX_LINE_BYTES)
    if _has_line_end(end):
        return False
    lines = _LINE_END.split(end)[-_ROWS_COMPARED - 1 :]
    *above, last = (next(csv.reader([line or " "], delimiter=found.header.separator)) for line in lines)
    widths = {len(row[-1]) for row in above}
    is_one_width = len(above) == _ROWS_COMPARED and len(widths) == 1
    return len(last) < len(found.header.names) or (is_one_width and len(last[-1]) < min(widths))


def _has_line_end(text: str) -> bool:
    return text.rstrip(" \t\x1a").endswith(("\n", "\r"))


def _is_cut(last: str, above: list[str]) -> bool:
    filled = [cell for cell in above if len(cell) > 4]
    if filled and all(map(_DATE_LIKE.fullmatch, filled)) and len(set(map(len, filled))) == 1:
        return len(last) < len(filled[0]) and (last[:1].isdigit() or (not last and 10 <= len(filled) == len(above)))
    if len(above) < 10 or last in above:
        return False
    # A sex, an ICD version, or ids of one length
    is_regular = len(set(above)) <= 3 or (len(set(map(len, above))) == 1 and all(map(str.isdigit, above)))
    is_start = any(cell.startswith(last) for cell in above) or (last.isdigit() and len(last) < len(above[0]))
    return (is_regular and is_start) or len(last) < min(3, *map(len, above))


def _both_ends(file: TableFile, encoding: str, end_bytes: int) -> tuple[str, str]:
    """A packed file is read through, for DuckDB takes a cut .zst as whole and does not check the sum of a .gz."""
    with file.open() as stream:
        start = end = stream.read(_START_BYTES)
        if file.compression or file.member:
            while block := stream.read(_BLOCK_BYTES):
                end = end[-end_bytes:] + block
        else:
            stream.seek(max(0, stream.seek(0, io.SEEK_END) - end_bytes))
            end = stream.read()
    # One decoder for both, since only the start of UTF-16 tells its byte order.
    decode = codecs.getincrementaldecoder(encoding)("replace").decode
    return decode(start), decode(end[-end_bytes:], final=True)
