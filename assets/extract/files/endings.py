"""Text files that were cut off where every row still has all its cells."""

import io
import re

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.files.headers import Found
from lifecourse.assets.extract.files.table_file import TableFile

_BLOCK_BYTES = 1 << 20
_END_BYTES = 400
_DATE_LIKE = re.compile(r"\d{8}|\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}.*")


def refuse_cut_off(found: Found, encoding: str) -> None:
    """A file cut within its last cell has all its cells, and 2020-01-1 is still a date."""
    start, end = _both_ends(found.file)
    mark = start[:2] if encoding == "utf-16" else b""
    if (mark + end).decode(encoding, "replace").rstrip(" \t\x1a").endswith(("\n", "\r")):
        return
    lines = re.split(r"\r\n?|\n", start.decode(encoding, "replace"))[found.header.line + found.header.height : -1]
    last_line = re.split(r"[\r\n]", (mark + end).decode(encoding, "replace"))[-1]
    separator = found.header.separator
    if separator not in last_line:  # the row is short of cells, and is refused for that
        return
    *above, last = (line.rpartition(separator)[2].strip(' "') for line in (*lines, last_line))
    if _is_cut(last, above):
        raise InputError(
            f"{found.file}: the last line has no line end and its last cell is shorter than those above, so the file "
            "seems cut off. Copy it again, or, if it is whole, add a line end."
        )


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


def _both_ends(file: TableFile) -> tuple[bytes, bytes]:
    """A packed file is read through, for DuckDB takes a cut .zst as whole and does not check the sum of a .gz."""
    with file.open() as stream:
        start = end = stream.read(100_000)
        if not file.compression and not file.member:
            stream.seek(max(0, stream.seek(0, io.SEEK_END) - _END_BYTES))
            return start, stream.read()
        while block := stream.read(_BLOCK_BYTES):
            end = end[-_END_BYTES:] + block
    return start, end[-_END_BYTES:]
