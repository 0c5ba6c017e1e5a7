"""What lies in an extract's folder, and what each file is taken for."""

import os
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from lifecourse.assets.errors import InputError, listed
from lifecourse.assets.extract.files.headers import PROSE_ENDINGS, Found, first_row, recognise
from lifecourse.assets.extract.files.kinds import FileKind
from lifecourse.assets.extract.files.parts import copies, is_row_of_table, refuse_lost_part, refuse_twins
from lifecourse.assets.extract.files.table_file import TableFile
from lifecourse.assets.extract.settings import Cohort
from lifecourse.assets.store.checksums import signature

MAX_FILES = 50_000
UNKNOWN_COLUMNS = "its columns are not those of any file of this source"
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

# Every step asks whether the extract has changed, so each header is read once in a process.
_recognised: dict[object, list[Found]] = {}


@dataclass(frozen=True)
class Delivery:
    folder: Path
    found: tuple[Found, ...]
    ignored: dict[str, str]  # why, by file name

    def of(self, *kinds: FileKind) -> list[Found]:
        return [found for found in self.found if any(found.kind is kind for kind in kinds)]

    def need(self, kind: FileKind) -> list[Found]:
        if found := self.of(kind):
            return found
        columns = ", ".join(field.columns[0] for field in kind.fields if field.required)
        raise InputError(
            f"{self.folder}: there is no file of {kind.name}, with the columns {columns}. "
            "Add it, give its columns these names, or check the cohort's path and source. "
            "Cells must be parted by commas, tabs, semicolons or bars."
            f"{self.passed_over()}"
        )

    def passed_over(self) -> str:
        """A sentence on the files that might have been meant as tables."""
        parts = []
        for why, summary in _WORTH_TELLING.items():
            if names := [name for name, reason in self.ignored.items() if reason == why]:
                parts.append(f" Not read, {summary}: {listed(names, 5)}.")
        return "".join(parts)


def survey(cohort: Cohort, kinds: Sequence[FileKind], skip: Collection[Path] = ()) -> Delivery:
    """Reads headers only."""
    found: list[Found] = []
    ignored, strangers = {}, []
    others = [pattern for kind in kinds for pattern in kind.beside]
    for file in _table_files(cohort, skip):
        if is_ignored(cohort, file.name):
            ignored[file.name] = "listed under the setting ignore"
        elif _matches(file.plain_name.with_suffix(""), others):
            ignored[file.name] = "a table of this source that is not needed"
        elif file.format is None:
            ignored[file.name] = _why_no_table(file)
        else:
            seen = (file, signature(file.path), tuple(map(id, kinds)), cohort.encoding)
            if seen not in _recognised:
                _recognised[seen] = recognise(file, kinds, cohort.encoding)
            found += _recognised[seen]
            if not _recognised[seen]:
                strangers.append(file)
    for file in strangers:
        row = first_row(file, cohort.encoding)
        refuse_lost_part(file, row, found)
        is_prose = file.plain_name.suffix in PROSE_ENDINGS and not is_row_of_table(row)
        ignored[file.name] = "text with no known header" if is_prose else UNKNOWN_COLUMNS
        # A failed export leaves such a file. One with no ending is a marker, such as _SUCCESS.
        if file.plain_name.suffix and not file.path.stat().st_size:
            ignored[file.name] = EMPTY
    refuse_twins(found)
    ignored |= copies(found)
    return Delivery(cohort.path, tuple(each for each in found if each.file.name not in ignored), ignored)


def is_ignored(cohort: Cohort, name: str) -> bool:
    patterns = [pattern.lower().replace("\\", "/").removeprefix("./").strip("/") for pattern in cohort.ignore]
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


def extract_paths(cohort: Cohort, skip: Collection[Path] = ()) -> dict[str, Path]:
    """Every file of an extract by its name, but for hidden ones and those in or under `skip`."""
    if cohort.path.is_file():
        return {cohort.path.name: cohort.path}
    if not cohort.path.is_dir():
        raise InputError(
            f"{cohort.path}: there is no such folder. Mend the cohort's path, which starts at the study file."
        )
    skipped = {*skip, *([cohort.path / "truth"] if cohort.is_simulated else [])}
    paths = {}
    for folder, subfolders, names in os.walk(cohort.path, followlinks=True, onerror=_raise):
        here = Path(folder)
        skipped.add(here.resolve())  # a link may lead back up
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if not _is_hidden(name) and (here / name).resolve() not in skipped and not _is_output(here / name)
        ]
        for path in (here / name for name in sorted(names) if not _is_hidden(name)):
            if path not in skipped and not (path.is_symlink() and path.resolve() in skipped):
                paths[path.relative_to(cohort.path).as_posix()] = path
        if len(paths) > MAX_FILES:
            raise InputError(f"{cohort.path}: more than {MAX_FILES:,} files. Give the folder of the extract itself.")
    return paths


def _table_files(cohort: Cohort, skip: Collection[Path]) -> Iterator[TableFile]:
    for name, path in extract_paths(cohort, skip).items():
        whole = TableFile(name, path)
        if path.suffix.lower() != ".zip" or is_ignored(cohort, name):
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
