"""Checks on a table that comes in several files: no file may be lost, and none may count twice."""

import filecmp
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from lifecourse.assets.errors import InputError
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.table_file import TableFile

_COPY_MARK = re.compile(r"^copy of |([ _-]+(copy|kopi))?( ?\(\d+\))?$")


def is_row_of_table(cells: Sequence[str]) -> bool:
    """Prose has commas too, but long phrases between them."""
    return len(cells) > 1 and all(len(cell.split()) <= 3 for cell in cells)


def refuse_lost_part(file: TableFile, first_row: Sequence[str], found: Sequence[Found]) -> None:
    """Refuse an unread file that seems to be part of a table: as wide, and named like it or starting with values."""
    has_values = any(re.fullmatch(r"\d{4,}|\d+[-/.]\d+[-/.]\d+\b.*", cell) for cell in first_row)
    for other in found:
        if len(other.header.names) == len(first_row) and (has_values or _series(other.file) == _series(file)):
            raise InputError(
                f"{file}: it seems to hold {other.kind.name}, like {other.file.name}, but has no header or other "
                "column names. Give it the same header, or list it under the setting ignore."
            )


def refuse_twins(found: Sequence[Found]) -> None:
    stems: dict[tuple[PurePosixPath, str], TableFile] = {}
    for each in found:
        twin = stems.setdefault((each.file.plain_name.with_suffix(""), each.kind.name), each.file)
        if twin != each.file:
            raise InputError(
                f"{each.file}: {twin.name} seems to be the same table in another format. "
                "Remove one, or list it under the setting ignore."
            )


def copies(found: Sequence[Found]) -> dict[str, str]:
    """Files such as `events (1).csv` that have the bytes of `events.csv`, each with that as the reason to skip it."""
    files = {each.file.plain_name: each.file for each in found if not each.file.member}
    reasons = {}
    for name, file in files.items():
        original = files.get(name.with_name(_COPY_MARK.sub("", name.stem) + name.suffix or "_"), file)
        if original != file and filecmp.cmp(original.path, file.path, shallow=False):
            reasons[file.name] = f"a copy of {original.name}"
    return reasons


def _series(file: TableFile) -> str:
    """What events.csv, events_2.csv and 2019/events.tsv have in common."""
    return re.sub(r"[\W\d_]|part", "", str(file.plain_name.with_suffix("")))
