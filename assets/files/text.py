"""The lines, header and rows of a text table. Faults are told by line number."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from lifecourse.assets.errors import InputError
from lifecourse.assets.files.table_file import TableFile

MAX_LINE_BYTES = 8_000_000
TITLE_LINES = 30
SEPARATORS = ",\t;|"
_ROWS_SEEN = 30
# The lines that `possible_headers` needs.
FIRST_LINES = TITLE_LINES + 1 + _ROWS_SEEN

# A spreadsheet takes the first kind for a formula, 5-9 for a date, 007 for 7, and 1e5 or a long id for a number that it
# rounds. Spaces at an end look like padding. After an apostrophe they all stay as they are.
NOT_PLAIN_TEXT = r"(?:[=+\-@＝＋－＠'\s]|\d+[-/:]\d|(?:0\d+|\d{12,}|\d+[eE]\d+)$|(?s:.*)\s$)"  # noqa: RUF001

csv.field_size_limit(MAX_LINE_BYTES)


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    line: int = 0  # how many lines lie above it
    separator: str = ""
    height: int = 1  # a quoted name may hold a line break
    has_row_names: bool = False  # as R's write.table puts before each row; an empty first name is added for them
    has_quotes: bool = True  # false where a quote is a character like any other

    @property
    def lines_to_body(self) -> int:
        return self.line + self.height

    @property
    def escape(self) -> str | None:
        r"""write.table spells a quote within a cell as \"."""
        return "\\" if self.has_quotes and (self.has_row_names or self.separator == " ") else None


def text_lines(file: TableFile, encoding: str) -> Iterator[str]:
    """Bytes that are not text come as lone surrogates: they do no harm in a title or a column that is not read."""
    with file.open() as stream:
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES), ""), 1):
            if len(line) >= MAX_LINE_BYTES:
                raise InputError(
                    f"{file}: line {number:,} is longer than the limit of {MAX_LINE_BYTES // 10**6} MB. "
                    "Export fewer columns a file, or list the file under the setting ignore."
                )
            yield line


def possible_headers(lines: Sequence[str]) -> Iterator[Header]:
    """Each way to read one of the first lines as a header, the likeliest first. The caller knows one by its names."""
    for number, line in enumerate(lines[: TITLE_LINES + 1]):
        # UTF-8's byte-order mark is no part of a name, as itself or as cp1252 spells it.
        first, below = line.removeprefix("ï»¿").lstrip("\ufeff"), lines[number + 1 : number + 1 + _ROWS_SEEN]
        text = first + "".join(below) * (first.count('"') % 2)
        separators = sorted(filter(text.count, SEPARATORS), key=first.count, reverse=True)
        if not number and (re.match(r'"\w', first) or not separators) and _is_spaced(first, below):
            separators.append(" ")
        # Above a single column, only the rows show the separator.
        for separator in separators or [max(SEPARATORS, key="".join(below[:1]).count)]:
            reader = csv.reader([first, *below], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                if names := tuple(cell.strip() for cell in next(reader, ())):
                    header = Header(names, number, separator, reader.line_num)
                    yield _with_row_names(header, below[header.height - 1 :])


def _is_spaced(first: str, below: Sequence[str]) -> bool:
    """Whether cells are separated by spaces, as by R's write.table: plain names, and rows as wide or one cell wider."""
    if not re.fullmatch(r'("[^"]*"( "[^"]*")*|[\w.]*\w( [\w.]*\w)+)\s*', first):
        return False
    names, *rows = _first_rows([first, *below], " ")
    widths = {len(row) for row in rows}
    return widths == {len(names) + 1} or (widths == {len(names)} and len(names) > 1)


def _with_row_names(header: Header, below: Sequence[str]) -> Header:
    """The cell too many could as well be an empty one after a last separator, or come from a separator in a cell."""
    rows = _first_rows(below, header.separator)
    if not rows or {len(row) for row in rows} != {len(header.names) + 1}:
        return header
    firsts = [row[0] for row in rows]
    is_quoted, is_numbered = below[0].startswith('"'), all(map(str.isdigit, firsts))
    # R quotes the numbers of rows, though no other number, and its header would be quoted too.
    is_counted = firsts == [str(number) for number in range(1, len(rows) + 1)]
    is_last_filled = any(row[-1].strip() for row in rows)
    if len(set(firsts)) == len(rows) and ((is_quoted or is_numbered) if is_last_filled else is_quoted and is_counted):
        return replace(header, names=("", *header.names), has_row_names=True)
    return header


def _first_rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        whole = (line.rstrip("\n") for line in lines if line.strip(" \t\n\x1a"))
        rows += csv.reader(whole, delimiter=separator, escapechar="\\", strict=True)
    return rows


def text_rows(file: object, lines: Iterable[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header that are not blank, each with the number of its first line."""
    has_ended = False

    def end() -> Iterator[str]:
        nonlocal has_ended
        has_ended = True
        yield from ()

    quoting: Any = csv.QUOTE_MINIMAL if header.has_quotes else csv.QUOTE_NONE
    reader = csv.reader(
        chain(islice(lines, header.lines_to_body, None), end()),
        delimiter=header.separator,
        skipinitialspace=header.separator != " ",
        quoting=quoting,
        escapechar=header.escape,
    )
    line = header.lines_to_body + 1
    try:
        for cells in reader:
            if has_ended:  # the reader ran out of lines inside a quoted cell
                raise csv.Error
            if "".join(cells).strip(" \t\x1a\N{NO-BREAK SPACE}"):
                yield line, cells
            line = header.lines_to_body + reader.line_num + 1
    except csv.Error:
        raise unclosed_quote(file, line) from None


def unclosed_quote(file: object, line: int) -> InputError:
    return InputError(
        f"{file}: a quote that opens on line {line:,} never closes. "
        "If the file was cut off, copy it again; if not, remove or double that quote."
    )


def find_header(lines: Sequence[str], is_wanted: Callable[[Sequence[str]], object]) -> Header | None:
    return next((header for header in possible_headers(lines) if is_wanted(header.names)), None)
