"""Tables and lists that users make or edit themselves, small enough to hold in memory."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lifecourse.assets.errors import InputError
from lifecourse.assets.files.kinds import column_key
from lifecourse.assets.files.table_file import TableFile
from lifecourse.assets.files.text import SEPARATORS, Header, find_header, text_rows, unclosed_quote


@dataclass(frozen=True)
class SmallTable:
    path: Path
    lines: list[str]
    header: Header | None  # None if no line is the wanted one

    def rows(self, header: Header) -> Iterator[tuple[int, list[str]]]:
        """The rows below a header that are not blank, each with the number of its first line."""
        for count, (line, cells) in enumerate(text_rows(self.path, self.lines, header), 1):
            if any(_holds_row(cell, header.separator, len(cells)) for cell in cells):
                raise unclosed_quote(self.path, line)
            # In a short list, the first cell might be the wanted one, and the last hold a separator.
            if header.has_row_names and count == 1 and cells[0] != "1":
                raise InputError(
                    f"{self.path}: its rows have one cell more than its header. Name every column; "
                    "in R, save it with row.names = FALSE."
                )
            yield line, cells

    def tidy_rows(self, header: Header) -> Iterator[tuple[int, list[str]]]:
        tidy = ((line, list(map(tidy_cell, cells))) for line, cells in self.rows(header))
        return ((line, cells) for line, cells in tidy if any(cells))


@dataclass(frozen=True)
class Entry:
    line: int
    text: str  # its cell; the whole line where there is no header above it
    row: dict[str, str]  # by column key; empty where there is no header above it


def read_small_table(path: Path, max_bytes: int, is_header: Callable[[Sequence[str]], object]) -> SmallTable:
    """Always as UTF-8, whatever the extract is in. Other bytes do no harm outside the wanted columns."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Mend its path, which starts at the study file.")
    with TableFile(path.name, path).open() as stream:
        content = stream.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise InputError(f"{path}: larger than such a list can be ({max_bytes // 10**6} MB). Check the path.")
    if b"\0" in content:
        raise InputError(f"{path}: a spreadsheet, UTF-16 or damaged, and not UTF-8 text. Save it as CSV in UTF-8.")
    lines = io.StringIO(content.decode("utf-8-sig", "surrogateescape"), newline=None).readlines()
    return SmallTable(path, lines, find_header(lines, is_header))


def read_list(path: Path, max_bytes: int, columns_of: Callable[[list[str]], list[int]]) -> Iterator[Entry]:
    """One item a line, or one column of a table. `columns_of` picks the wanted places from a header's keys."""
    table = read_small_table(path, max_bytes, lambda names: columns_of(list(map(column_key, names))))
    header = table.header
    for number, line in enumerate(table.lines[: header.line if header else None], 1):
        if (text := tidy_cell(line)) not in ("", "sep="):
            yield Entry(number, text, {})
    if not header:
        return
    keys = list(map(column_key, header.names))
    place, *others = columns_of(keys)
    if others:
        raise InputError(f"{path}: the columns {keys[place]} and {keys[others[0]]} both fit. Keep one.")
    for number, cells in table.tidy_rows(header):
        # In a file of one column, what follows a separator is a further entry, and must not be passed over.
        text = " ".join(filter(None, cells[place : None if sum(map(bool, keys)) == 1 else place + 1]))
        if column_key(text) != keys[place]:  # the header again, where two lists were joined
            yield Entry(number, text, dict(zip(keys, cells, strict=False)))


def tidy_cell(text: str) -> str:
    padding = " \t\n\"'\ufeff\u200b\u200e\u202a\u202c\x1a\N{NO-BREAK SPACE}" + SEPARATORS
    return text.strip(padding).removeprefix('="')


def _holds_row(cell: str, separator: str, width: int) -> bool:
    return width > 1 and "\n" in cell and any(line.count(separator) >= width - 1 for line in cell.split("\n")[1:])
