"""The extract's files as views: which files a name in a query stands for, and what their columns are called."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from lifecourse.assets.errors import InputError, listed
from lifecourse.assets.extract.sql.queries import Query
from lifecourse.assets.files.headers import PROSE_ENDINGS, Found, headers_of, is_ignored_column
from lifecourse.assets.files.kinds import Field, FileKind, ReadOptions
from lifecourse.assets.files.table_file import TableFile
from lifecourse.assets.files.text import Header

Views = dict[str, list[Found]]

_PART_NUMBER = re.compile(r"([\W_]*(part)?[\W_]*\d+)+$")
_NUMBER_OR_DATE = re.compile(r"-?\d+([-/.,:T ]\d+)*")
_LIKE_AN_ID = re.compile(r"[a-z]{0,2}[-_]?\d{3,}[a-z]?|[a-z_-]*\d{5,}|[0-9a-f-]{16,}", re.IGNORECASE)


def as_table(file: TableFile, kinds: Sequence[FileKind], options: ReadOptions) -> list[Found]:
    """Any file with a header, with all its columns as text."""
    header = _header(list(headers_of(file, options.encoding, least_columns=1)))
    names = [name for name in header.names if name] if header else []
    if not header or not names or (file.format == "text" and not _are_names(names, file)):
        return []
    columns = {
        place: Field(name.lower(), labelled=True)
        for place, name in enumerate(header.names)
        if name and not is_ignored_column(options, name)
    }
    return [Found(file, header, FileKind("a table", ()), columns)] if columns else []


def view_name(file: TableFile) -> str:
    return file.plain_name.stem


def views_of(queries: Sequence[Query], tables: Sequence[Found]) -> Views:
    """The files behind each name that the queries read from."""
    views: Views = {}
    for query in queries:
        for name in query.tables:
            views[name] = _files_named(name, tables)
            if not views[name]:
                known = sorted({view_name(found.file) for found in tables})
                nearest = "".join(f" Did you mean {each}?" for each in get_close_matches(name, known, n=1))
                raise query.refusal(
                    f"the extract has no table {name}.{nearest} Its views are: {listed(known, 20) or 'none'}."
                )
            _refuse_unlike_parts(name, views[name], query.columns)
    _refuse_unread_parts(views, tables)
    return views


def columns_of(parts: Sequence[Found]) -> list[str]:
    return list(dict.fromkeys(field.name for found in parts for field in found.columns.values()))


def _header(headers: Sequence[Header]) -> Header | None:
    """The first line that is as full as the rows below, and so is no title."""
    if len(headers) < 2 or headers[0].separator == " ":
        return next(iter(headers), None)
    shapes = Counter((header.separator, len(header.names)) for header in headers)
    separator, width = max(shapes, key=lambda shape: (shapes[shape], shape[1]))
    rows = [header for header in headers if header.separator == separator]
    # One column may be an index with no name.
    least = max(max(_n_filled(row) for row in rows if len(row.names) == width) - 1, min(2, width))
    return next((row for row in rows if _n_filled(row) >= least), None)


def _n_filled(header: Header) -> int:
    return sum(map(bool, header.names))


def _are_names(cells: Sequence[str], file: TableFile) -> bool:
    """Not a line of prose, nor a first row of values, which `check` would print."""
    if file.plain_name.suffix in PROSE_ENDINGS and len(cells) == 1 and " " in cells[0]:
        return False
    if _LIKE_AN_ID.fullmatch(cells[0]):
        return False
    return not (re.search(r"\d", cells[0]) and any(map(_NUMBER_OR_DATE.fullmatch, cells)))


def _files_named(name: str, tables: Sequence[Found]) -> list[Found]:
    """By their own name or path; failing that, by their folder, or by their name without the number of the part."""

    def paths(file: TableFile) -> Iterator[str]:
        yield from (file.name.lower(), str(file.plain_name), str(file.plain_name.with_suffix("")))

    def folders(file: TableFile) -> Iterator[str]:
        for folder in file.plain_name.parents[:-1]:
            yield from (
                str(folder),
                folder.name,
                folder.name.removesuffix(".zip"),
                folder.name.removesuffix(".parquet"),
            )

    ways: tuple[Callable[[TableFile], Collection[str]], ...] = (
        lambda file: [view_name(file), file.plain_name.name, *(path for path in paths(file) if "/" in name)],
        lambda file: [*paths(file), *folders(file)],
        lambda file: [_series(file)],
    )
    for spellings in ways:
        if parts := [f for f in tables if any(text == name or fnmatchcase(text, name) for text in spellings(f.file))]:
            return parts
    return []


def _series(file: TableFile) -> str:
    return _PART_NUMBER.sub("", view_name(file))


def _refuse_unlike_parts(name: str, parts: Sequence[Found], wanted: Collection[str]) -> None:
    """Registers add columns over the years, but one that a query names must not be empty for a whole part."""
    needed = [column for column in columns_of(parts) if column in wanted]
    for found in parts:
        own = Counter(field.name for field in found.columns.values())
        if twice := [column for column, count in own.items() if count > 1]:
            raise InputError(f"{found.file}: the column {twice[0]} is there twice. Keep one of them.")
        if absent := [column for column in needed if column not in own]:
            raise InputError(
                f"{found.file}: it has no column {absent[0]}, unlike other files of the view {name}. Read these files "
                "under names of their own, with UNION ALL BY NAME, or list this one under the setting ignore."
            )


def _refuse_unread_parts(views: Views, tables: Sequence[Found]) -> None:
    def family(found: Found) -> tuple[str, frozenset[str]]:
        return re.sub(r"\d", "", _series(found.file)), frozenset(columns_of([found]))

    read = {found.file for parts in views.values() for found in parts}
    families = {family(found): name for name, parts in views.items() for found in parts}
    for found in tables:
        if found.file not in read and (name := families.get(family(found))):
            pattern = re.sub(r"\d+", "*", _series(found.file)) + "*"
            raise InputError(
                f"{found.file}: it seems to be another part of {name}, and no query reads it. "
                f'Read all parts, as in FROM "{pattern}", or list it under the setting ignore.'
            )
