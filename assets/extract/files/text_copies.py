"""Copies of text files that DuckDB cannot read as they are. Faults in their rows are told by line number."""

import csv
import io
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.files.headers import Found, text_lines

_BLOCK_BYTES = 1 << 20


def write_plain_copy(found: Found, encoding: str, copy: Path) -> None:
    """Unpacked, in UTF-8, and with one line for the header."""
    with (
        found.file.open() as stream,
        copy.open("w", encoding="utf-8", errors="surrogateescape", newline="") as plain,
    ):
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        for _ in range(found.header.line + found.header.height):
            text.readline()
        plain.write(found.header.separator.join("c" * len(found.header.names)) + "\n")
        shutil.copyfileobj(text, plain, _BLOCK_BYTES)


def write_tidy_copy(found: Found, encoding: str, quoted: bool, copy: Path) -> None:
    """Strict CSV in UTF-8, as wide as the header, with only the wanted columns filled."""
    names = found.header.names
    named = max(place for place, name in enumerate(names) if name or place in found.columns) + 1
    with copy.open("w", encoding="utf-8", newline="") as tidy:
        writer = csv.writer(tidy, lineterminator="\n")
        row = [""] * len(names)
        writer.writerow(["c"] * len(names))
        for line, cells in _rows(found, text_lines(found.file, encoding), quoted):
            if len(cells) < named or any(map(str.strip, cells[len(names) :])):
                cause = (
                    "If the file was cut off, copy it again"
                    if len(cells) < named
                    else "Quote cells that hold the separator"
                )
                raise InputError(
                    f"{found.file}: line {line:,} has {len(cells):,} cells, and the header has {named:,}. "
                    f"{cause}, or mend or remove that line."
                )
            for place in found.columns:
                row[place] = cells[place].strip()
            try:
                writer.writerow(row)
            except UnicodeEncodeError:
                raise found.file.wrong_encoding(line) from None


def _rows(found: Found, lines: Iterator[str], quoted: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header that are not blank, each with the number of its last line."""
    above = found.header.line + found.header.height
    ended = False

    def body() -> Iterator[str]:
        nonlocal ended
        yield from islice(lines, above, None)
        ended = True

    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(body(), delimiter=found.header.separator, skipinitialspace=True, quoting=quoting)
    line = above
    try:
        for cells in reader:
            if ended:  # the reader ran out of lines inside a quoted cell
                raise csv.Error
            line = above + reader.line_num
            if any(cell.strip(" \t\x1a\N{NO-BREAK SPACE}") for cell in cells):
                yield line, cells
    except csv.Error:
        raise InputError(
            f"{found.file}: a quote that opens on line {line + 1:,} never closes. "
            "If the file was cut off, copy it again; if not, remove or double that quote."
        ) from None
