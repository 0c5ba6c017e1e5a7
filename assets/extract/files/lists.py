"""Short lists that users make themselves, of ids or of codes: one a line, or one column of a table."""

import csv
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.files.headers import SEPARATORS, TITLE_LINES
from lifecourse.assets.extract.files.kinds import column_key
from lifecourse.assets.extract.files.table_file import TableFile


@dataclass(frozen=True)
class Entry:
    line: int
    text: str  # its cell; the whole line where there is no header above it
    row: dict[str, str]  # by column key; empty where there is no header above it


def read_list(path: Path, max_bytes: int, columns_of: Callable[[list[str]], list[int]]) -> Iterator[Entry]:
    """The lines that are not blank. `columns_of` picks the wanted places from the keys of a possible header."""
    lines = list_lines(path, max_bytes)
    top, separator, keys, place = _header(path, lines, columns_of)
    for number, line in enumerate(lines[:top], 1):
        if (text := tidy_cell(line)) not in ("", "sep="):
            yield Entry(number, text, {})
    body, start = lines[top + 1 :], top + 2
    for number, cells in list_rows(path, body, separator, start):
        # In a file of one column, what follows a separator is a further entry, and must not be passed over.
        text = " ".join(filter(None, cells)) if sum(map(bool, keys)) == 1 else "".join(cells[place : place + 1])
        if column_key(text) != keys[place]:  # the header again, where two lists were joined
            yield Entry(number, text, dict(zip(keys, cells, strict=False)))


def list_lines(path: Path, max_bytes: int) -> list[str]:
    """Always as UTF-8, whatever the extract is in. Other bytes do no harm outside the wanted column."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Mend its path, which starts at the study file.")
    with TableFile(path.name, path).open() as stream:
        content = stream.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise InputError(f"{path}: larger than such a list can be ({max_bytes // 10**6} MB). Check the path.")
    if b"\0" in content:
        raise InputError(f"{path}: a spreadsheet, UTF-16 or damaged, and not UTF-8 text. Save it as CSV in UTF-8.")
    return io.StringIO(content.decode("utf-8-sig", "surrogateescape"), newline=None).readlines()


def list_rows(path: Path, lines: list[str], separator: str, start: int = 1) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the number of its first line."""
    # A quote that never closes takes this line in, and so shows.
    reader = csv.reader([*lines, "\0"], delimiter=separator, skipinitialspace=True)
    number = start
    for cells in reader:
        if cells == ["\0"]:
            return
        if any("\0" in cell or _holds_row(cell, separator, len(cells)) for cell in cells):
            break
        if any(tidy := list(map(tidy_cell, cells))):
            yield number, tidy
        number = start + reader.line_num
    raise InputError(f"{path}: a quote that opens on line {number:,} does not close there. Remove or double it.")


def tidy_cell(text: str) -> str:
    padding = " \t\n\"'\ufeff\u200b\u200e\u202a\u202c\x1a\N{NO-BREAK SPACE}" + SEPARATORS
    return text.strip(padding).removeprefix('="')


def _holds_row(cell: str, separator: str, width: int) -> bool:
    return width > 1 and any(line.count(separator) >= width - 1 for line in cell.split("\n")[1:])


def _header(
    path: Path, lines: list[str], columns_of: Callable[[list[str]], list[int]]
) -> tuple[int, str, list[str], int]:
    for top, line in enumerate(lines[: TITLE_LINES + 1]):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            keys = list(map(column_key, next(csv.reader([line], delimiter=separator, skipinitialspace=True))))
            places = columns_of(keys)
            if len(places) > 1:
                raise InputError(f"{path}: the columns {keys[places[0]]} and {keys[places[1]]} both fit. Keep one.")
            if places:
                return top, separator, keys, places[0]
    return len(lines), ",", [], 0
