"""Finding a file's header, and so what kind of file it is. Only the start of the file is read."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.files.binary import binary_header
from lifecourse.assets.extract.files.kinds import Field, FileKind, column_key
from lifecourse.assets.extract.files.table_file import TableFile

MAX_COLUMNS = 50_000
MAX_LINE_BYTES = 8_000_000
TITLE_LINES = 30
SEPARATORS = ",\t;|"
PROSE_ENDINGS = (".txt", ".dat", "")  # a file with one of these need not be a table

_UTF16_LETTERS = re.compile(r"([ -~]\x00){3}")

csv.field_size_limit(MAX_LINE_BYTES)


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    line: int = 0  # how many lines lie above it
    separator: str = ""
    height: int = 1  # a quoted name may hold a line break


@dataclass(frozen=True)
class Found:
    """A file, and what it is taken for."""

    file: TableFile
    header: Header
    kind: FileKind
    columns: dict[int, Field]  # by place in the header

    def has(self, name: str) -> bool:
        return any(field.name == name for field in self.columns.values())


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


def recognise(file: TableFile, kinds: Sequence[FileKind], encoding: str) -> list[Found]:
    """Empty for a file of none of these kinds."""
    nearest = None
    for header in _possible_headers(file, encoding):
        if len(header.names) > MAX_COLUMNS:
            raise InputError(
                f"{file}: {len(header.names):,} columns, and the limit is {MAX_COLUMNS:,}. "
                "Export fewer columns a file, or list the file under the setting ignore."
            )
        matches = [(kind, match) for kind in kinds if (match := kind.match(header.names))]
        if found := [Found(file, header, kind, match.columns) for kind, match in matches if not match.missing]:
            _refuse_repeated_columns(found)
            return found
        nearest = nearest or max(matches, key=lambda pair: len(pair[1].columns), default=None)
    if nearest:
        kind, match = nearest
        raise InputError(
            f"{file}: it looks like a file of {kind.name}, but has no column {' or '.join(match.missing[0].columns)}. "
            "Add or rename that column, or list the file under the setting ignore."
        )
    return []


def first_row(file: TableFile, encoding: str) -> tuple[str, ...]:
    """Of a file that was not recognised: its header, or the cells that stand where that should be."""
    return next(_possible_headers(file, encoding), Header(())).names


def _possible_headers(file: TableFile, encoding: str) -> Iterator[Header]:
    if file.format != "text":
        yield Header(binary_header(file))
        return
    is_table = file.plain_name.suffix not in PROSE_ENDINGS
    is_empty = True
    for number, line in enumerate(islice(text_lines(file, encoding), TITLE_LINES + 1)):
        if "\0" in line:
            if _UTF16_LETTERS.search(line):
                raise file.wrong_encoding()
            if is_table:
                raise file.damaged()
            return
        # UTF-8's byte-order mark is no part of a name, as itself or as cp1252 spells it.
        lines = [line.removeprefix("ï»¿").lstrip("\ufeff")]
        is_empty = is_empty and not lines[0].strip(" \t\r\n\x1a")
        if line.count('"') % 2:
            lines += islice(text_lines(file, encoding), number + 1, number + TITLE_LINES)
        for separator in sorted(filter("".join(lines).count, SEPARATORS), key=line.count, reverse=True):
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                yield Header(tuple(cell.strip() for cell in next(reader)), number, separator, reader.line_num)
    if is_empty and is_table:
        raise InputError(f"{file}: the file is empty. Copy it again, or list it under the setting ignore.")


def _refuse_repeated_columns(found: list[Found]) -> None:
    names = found[0].header.names
    times = Counter(name.lower() for name in names)
    keys = Counter(map(column_key, names))
    for each in found:
        for place, field in each.columns.items():
            is_listed = field in each.kind.fields
            if (keys[column_key(names[place])] if is_listed else times[names[place].lower()]) > 1:
                raise InputError(f"{each.file}: the column {names[place]} is there twice. Keep one of them.")
