"""Rows of a main table that its free text has broken in ways that a CSV reader lets pass."""

import re
from itertools import islice

from lifecourse.assets.errors import InputError
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.text import SEPARATORS, text_lines

_ROW_START = re.compile(rf'"?\d{{7}}"?[{SEPARATORS}]')


def refuse_broken_rows(found: Found, encoding: str, n_read: int) -> None:
    """Both faults give a person the diseases of another row or column.

    Two stray quotes make one cell of all the rows between them. A stray separator moves the rest of its row along,
    and the cell that falls off the end is nearly always empty, which readers allow.
    """
    header, width = found.header, len(found.header.names)
    above = header.lines_to_body
    n_starts, first_line_of = 0, dict[int, int]()
    for number, line in enumerate(islice(text_lines(found.file, encoding), above, None), above + 1):
        n_starts += bool(_ROW_START.match(line))
        has_quote = '"' in line
        if (header.has_quotes and has_quote) or not line.strip(f"{header.separator} \r\n"):
            continue
        if (cells := line.count(header.separator) + 1) >= width:
            first_line_of.setdefault(cells, number)
        if cells > width and has_quote:  # no mere separator at the end of every row
            first_line_of.setdefault(width, 0)
    if len(first_line_of) > 1:
        cells = max(first_line_of)
        raise InputError(
            f"{found.file}: line {first_line_of[cells]:,} has {cells:,} cells, and the header has {width:,}. "
            "Remove the separator from the cell that holds it, or export the file without its fields of free text."
        )
    if n_starts > n_read:
        raise InputError(
            f"{found.file}: {n_starts - n_read:,} of its rows lie inside a quoted cell, between stray quotes in free "
            "text. Use the file as it was exported, or export it without its fields of free text."
        )
