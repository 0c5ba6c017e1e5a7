"""What kind of file a header shows. Only the start of the file is read."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import islice

from lifecourse.assets.errors import InputError
from lifecourse.assets.files.binary import binary_header
from lifecourse.assets.files.kinds import Field, FileKind, ReadOptions, column_key
from lifecourse.assets.files.similar_columns import Similar, similar_columns
from lifecourse.assets.files.table_file import TableFile
from lifecourse.assets.files.text import FIRST_LINES, TITLE_LINES, Header, possible_headers, text_lines

MAX_COLUMNS = 50_000
PROSE_ENDINGS = (".txt", ".dat", "")  # a file with one of these need not be a table

_UTF16_LETTERS = re.compile(r"([ -~]\x00){3}")


class MissingColumnError(InputError):
    """A file is one column short of a known kind."""


@dataclass(frozen=True)
class Found:
    """A file, and what it is taken for."""

    file: TableFile
    header: Header
    kind: FileKind
    columns: dict[int, Field]  # by place in the header
    similar: tuple[Similar, ...] = ()

    def has(self, name: str) -> bool:
        return any(field.name == name for field in self.columns.values())

    @property
    def places(self) -> list[int]:
        """Of all the columns that are looked at."""
        return list(dict.fromkeys([*self.columns, *(similar.place for similar in self.similar)]))


def recognise(file: TableFile, kinds: Sequence[FileKind], options: ReadOptions) -> list[Found]:
    """Empty for a file of none of these kinds."""
    nearest = None
    for header in headers_of(file, options.encoding):
        if len(header.names) > MAX_COLUMNS:
            raise InputError(
                f"{file}: {len(header.names):,} columns, and the limit is {MAX_COLUMNS:,}. "
                "Export fewer columns a file, or list the file under the setting ignore."
            )
        names = ["" if is_ignored_column(options, name) else name for name in header.names]
        matches = [(kind, match) for kind in kinds if (match := kind.match(names))]
        if whole := [(kind, match.columns) for kind, match in matches if not match.missing]:
            taken = {place for _, columns in whole for place in columns}
            found = [Found(file, header, kind, own, similar_columns(names, kind, own, taken)) for kind, own in whole]
            _refuse_repeated_columns(found, names)
            return found
        nearest = nearest or max(matches, key=lambda pair: len(pair[1].columns), default=None)
    if nearest:
        kind, match = nearest
        raise MissingColumnError(
            f"{file}: it looks like a file of {kind.name}, but has no column {' or '.join(match.missing[0].columns)}. "
            "Add or rename that column, or list the file under the setting ignore."
        )
    return []


def headers_of(file: TableFile, encoding: str, least_columns: int = 2) -> Iterator[Header]:
    """Those that are possible."""
    if file.format != "text":
        yield Header(binary_header(file))
        return
    is_table = file.plain_name.suffix not in PROSE_ENDINGS
    lines, fault = [], None
    try:
        for line in islice(text_lines(file, encoding), FIRST_LINES):
            if "\0" in line:
                is_utf16 = _UTF16_LETTERS.search(line)
                fault = file.wrong_encoding() if is_utf16 else file.damaged() if is_table else None
                break
            lines.append(line)
    except InputError as error:
        fault = error
    # A fault below the header is told when the rows are read.
    yield from (each for each in possible_headers(lines) if len(each.names) >= least_columns + each.has_row_names)
    if fault and len(lines) <= TITLE_LINES:
        raise fault
    if is_table and not "".join(lines).strip(" \t\r\n\x1a\ufeff"):
        raise InputError(f"{file}: the file is empty. Copy it again, or list it under the setting ignore.")


def is_ignored_column(options: ReadOptions, name: str) -> bool:
    return any(
        column_key(name) == column_key(pattern) or fnmatch(name.lower(), pattern.lower())
        for pattern in options.ignore_columns
    )


def _refuse_repeated_columns(found: list[Found], names: Sequence[str]) -> None:
    times = Counter(name.lower() for name in names)
    keys = Counter(map(column_key, names))
    for each in found:
        for place, wanted in each.columns.items():
            is_listed = wanted in each.kind.fields
            if (keys[column_key(names[place])] if is_listed else times[names[place].lower()]) > 1:
                raise InputError(f"{each.file}: the column {names[place]} is there twice. Keep one of them.")
