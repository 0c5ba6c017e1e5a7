"""What lies in an extract's folder, and what each file is taken for."""

import os
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path, PurePosixPath

from lifecourse.assets.errors import InputError, listed
from lifecourse.assets.files.duplicates import copies, is_row_of_table, refuse_lost_part, refuse_twins
from lifecourse.assets.files.headers import PROSE_ENDINGS, Found, MissingColumnError, headers_of, recognise
from lifecourse.assets.files.kinds import FileKind, ReadOptions
from lifecourse.assets.files.similar_columns import columns_setting, suggested_names
from lifecourse.assets.files.table_file import TableFile
from lifecourse.assets.files.text import Header

MAX_FILES = 50_000
UNKNOWN_COLUMNS = "its columns are not those of any file of this source"
NOT_NEEDED = "a table of this source that is not needed"
SPREADSHEET = "a spreadsheet; save it as CSV to have it read"
ARCHIVE = "an archive; unpack it to have it read"
OTHER_FORMAT = "data in a format that is not read, or a piece of a file"
EMPTY = "an empty file"
_WORTH_TELLING = {
    UNKNOWN_COLUMNS: "for their columns",
    SPREADSHEET: "as spreadsheets, to be saved as CSV",
    ARCHIVE: "as archives, to be unpacked",
    OTHER_FORMAT: "for their ending",
    EMPTY: "as they are empty",
}

Recogniser = Callable[[TableFile, Sequence[FileKind], ReadOptions], list[Found]]


@dataclass(frozen=True)
class Delivery:
    folder: Path
    found: tuple[Found, ...]
    ignored: dict[str, str]  # why, by file name
    suggestion: str = ""  # a sentence on the setting by which other files would be read

    def of(self, *kinds: FileKind) -> list[Found]:
        return [found for found in self.found if any(found.kind.name == kind.name for kind in kinds)]

    def need(self, kind: FileKind) -> list[Found]:
        if found := self.of(kind):
            return found
        columns = ", ".join(field.columns[0] for field in kind.fields if field.required)
        raise InputError(
            f"{self.folder}: there is no file of {kind.name}, with the columns {columns}. "
            "Add it, give its columns these names, or check the cohort's path and source. "
            "Cells must be parted by commas, tabs, semicolons or bars."
            f"{self.passed_over()}{self.suggestion}"
        )

    def passed_over(self) -> str:
        """A sentence on the files that might have been meant as tables."""
        parts = []
        for why, summary in _WORTH_TELLING.items():
            if names := [name for name, reason in self.ignored.items() if reason == why]:
                parts.append(f" Not read, {summary}: {listed(names, 5)}.")
        return "".join(parts)


def survey(
    folder: Path,
    kinds: Sequence[FileKind],
    options: ReadOptions,
    skip: Collection[Path] = (),
    recogniser: Recogniser = recognise,
) -> Delivery:
    """Reads headers only."""
    found: list[Found] = []
    ignored, strangers, incomplete = {}, [], {}
    others = [pattern for kind in kinds for pattern in kind.beside]
    for file in _table_files(folder, options, skip):
        if is_ignored(options, file.name):
            ignored[file.name] = "listed under the setting ignore"
        elif _matches(file.plain_name.with_suffix(""), others):
            ignored[file.name] = NOT_NEEDED
        elif file.format is None:
            ignored[file.name] = _why_no_table(file)
        else:
            try:
                stat = file.path.stat()
                version = (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
                known = _recognised(recogniser, file, tuple(kinds), options, version)
                found += known
                strangers += [] if known else [file]
            except MissingColumnError as error:
                incomplete[file] = error
    unread = [kind for kind in kinds if incomplete or not any(each.kind == kind for each in found)]
    suggestion = _suggestion([*incomplete, *strangers], unread, options)
    if incomplete:
        raise InputError(f"{next(iter(incomplete.values()))}{suggestion}")
    for file in strangers:
        row = next(headers_of(file, options.encoding), Header(())).names
        if not suggestion:
            refuse_lost_part(file, row, found)
        is_prose = file.plain_name.suffix in PROSE_ENDINGS and not is_row_of_table(row)
        ignored[file.name] = "text with no known header" if is_prose else UNKNOWN_COLUMNS
        # A failed export leaves such a file. One with no ending is a marker, such as _SUCCESS.
        if file.plain_name.suffix and not file.path.stat().st_size:
            ignored[file.name] = EMPTY
    refuse_twins(found)
    ignored |= copies(found)
    return Delivery(folder, tuple(each for each in found if each.file.name not in ignored), ignored, suggestion)


@lru_cache(maxsize=2 * MAX_FILES)
def _recognised(
    recogniser: Recogniser, file: TableFile, kinds: tuple[FileKind, ...], options: ReadOptions, version: object
) -> list[Found]:
    """Every step asks whether the extract has changed, so each header is read once in a process."""
    return recogniser(file, kinds, options)


def _suggestion(files: Sequence[TableFile], kinds: Sequence[FileKind], options: ReadOptions) -> str:
    fitting = {}
    renamable = [kind for kind in kinds if kind.can_rename]
    for file in files if renamable else ():
        headers = headers_of(file, options.encoding)
        if names := next(filter(None, (suggested_names(h.names, kind) for h in headers for kind in renamable)), None):
            fitting[file.name] = names
    if not fitting:
        return ""
    given = {field.name: field.renamed for kind in renamable for field in kind.fields if field.renamed}
    line = columns_setting([given, *fitting.values()])
    return (
        f" If this says rightly what the columns of {listed(list(fitting), 3)} hold, give the cohort the line:\n{line}"
    )


def is_ignored(options: ReadOptions, name: str) -> bool:
    patterns = [pattern.lower().replace("\\", "/").removeprefix("./").strip("/") for pattern in options.ignore]
    return _matches(PurePosixPath(name.lower()), patterns)


def _matches(path: PurePosixPath, patterns: Collection[str]) -> bool:
    """By the path, one of its folders, or its last part."""
    spellings = {str(path), *path.parts, *map(str, path.parents[:-1])}
    return any(text == pattern or fnmatch(text, pattern) for text in spellings for pattern in patterns)


def _why_no_table(file: TableFile) -> str:
    if file.plain_name.suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return SPREADSHEET
    if re.search(r"\.(zip|7z|rar|tar|tgz|gpg|pgp)(\.\d+)?$", file.plain_name.name):
        return ARCHIVE
    is_data = re.search(r"\.(\d+|rds|rdata|sav|xpt|feather|arrow|(csv|tsv|tab|parquet)\b.*)$", file.plain_name.name)
    return OTHER_FORMAT if is_data else "not a table in a known format"


def extract_paths(top: Path, skip: Collection[Path] = ()) -> dict[str, Path]:
    """Every file of an extract by its name, but for hidden ones and those in or under `skip`."""
    if top.is_file():
        return {top.name: top}
    if not top.is_dir():
        raise InputError(f"{top}: there is no such folder. Mend the cohort's path, which starts at the study file.")
    skipped = set(skip)
    paths = {}
    for folder, subfolders, names in os.walk(top, followlinks=True, onerror=_raise):
        here = Path(folder)
        skipped.add(here.resolve())  # a link may lead back up
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if not _is_hidden(name) and (here / name).resolve() not in skipped and not _is_output(here / name)
        ]
        for path in (here / name for name in sorted(names) if not _is_hidden(name)):
            if path not in skipped and not (path.is_symlink() and path.resolve() in skipped):
                paths[path.relative_to(top).as_posix()] = path
        if len(paths) > MAX_FILES:
            raise InputError(f"{top}: more than {MAX_FILES:,} files. Give the folder of the extract itself.")
    return paths


def _table_files(folder: Path, options: ReadOptions, skip: Collection[Path]) -> Iterator[TableFile]:
    for name, path in extract_paths(folder, skip).items():
        whole = TableFile(name, path)
        if path.suffix.lower() != ".zip" or is_ignored(options, name):
            yield whole
            continue
        with whole.open() as stream, zipfile.ZipFile(stream) as archive:
            members = sorted((member for member in archive.infolist() if not member.is_dir()), key=lambda m: m.filename)
        if any(member.flag_bits & 1 or member.compress_type not in (0, 8, 12, 14) for member in members):
            raise InputError(f"{path}: it has a password, or is packed in a way that cannot be read. Unpack it first.")
        for member in members:
            if not any(map(_is_hidden, member.filename.split("/"))):
                yield TableFile(f"{name}/{member.filename}", path, member.filename)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX"))


def _is_output(folder: Path) -> bool:
    """Another study's tables have the very columns that a source looks for."""
    return (folder / ".state" / "locks").is_dir()


def _raise(error: OSError) -> None:
    raise error
