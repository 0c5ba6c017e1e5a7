"""Reading a user's map from one coding system to another, and a user's names of codes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lifecourse.assets.codes.systems import SPOILT, is_read, is_spoilt, lookup_key, other_code
from lifecourse.assets.errors import InputError
from lifecourse.assets.files.kinds import column_key
from lifecourse.assets.files.small_tables import read_small_table
from lifecourse.models.tokens import ICD10

MAX_FILE_BYTES = 300_000_000
LONGEST_NAME = 200

_MISSING = {"", "-", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "nodx"}
_ICD10_CODE = re.compile(r"[A-Z][0-9][0-9A-Z]{1,6}")
_FROM = "(from|source)(code)?|referencedcomponentid", "codes?|concept(id|code)"
_TO = "(to|target|maptarget|outcome)(code)?", "group"
_NAME = "name|description|term|label|title|string|conceptname|preferredterm"
_VERSION_HEADER = re.compile("flag|vocabularyid|icdversion")

Columns = tuple[str, str] | None


@dataclass(frozen=True)
class OwnMap:
    """Codes are as in `diagnoses`: tidy ICD-10, or `system:CODE`."""

    system: str
    targets: dict[str, tuple[str, ...]]
    names: dict[str, str]  # of targets
    n_unreadable: int  # rows whose code or target is not one of ICD-10, as it should be

    def targets_of(self, code: str) -> tuple[str, ...]:
        """An ICD code that the map lacks goes where its longest beginning does: I21.09 as I21.0, or else as I21."""
        key = _key(self.system, code.removeprefix(f"{self.system}:"))
        shortest = len(key) if self.system not in (ICD10, "icd9") else key.find(":") + 4
        beginnings = (key[:length] for length in range(len(key), shortest - 1, -1))
        return next((self.targets[each] for each in beginnings if each in self.targets), ())


def read_map(path: Path, system: str, to: str, columns: Columns = None) -> OwnMap:
    wanted = (_headers_of(system), *_FROM), (_headers_of(to), *_TO)
    example = f'columns = ["{system}_code", "{to}_code"]'
    targets: dict[str, set[str]] = defaultdict(set)
    names: dict[str, str] = {}
    unreadable, n_rows = [], 0
    for line, code, target, row in _pairs(path, wanted, columns, example):
        versions = (cell for key, cell in row.items() if _VERSION_HEADER.fullmatch(key) and re.search("9|10", cell))
        is_other_version = system in (ICD10, "icd9") and any(system[3:] not in cell for cell in versions)
        if row.get("active", "").lower() in ("0", "false") or is_other_version:
            continue
        n_rows += 1
        key = _key(system, code)
        found = (
            list(map(_icd10, re.split(r"[\s,;|+/]+", target.strip("+ ")))) if to == ICD10 else [other_code(to, target)]
        )
        if any(map(is_spoilt, (key, *found))):
            raise InputError(f"{path}: a code on line {line} {SPOILT}.")
        if not all(_ICD10_CODE.fullmatch(each) for each in [*found * (to == ICD10), *[key] * (system == ICD10)]):
            unreadable.append(line)
            continue
        targets[key].update(found)
        name = next((cell for key, cell in row.items() if re.fullmatch(f"({to}|target|outcome)({_NAME})", key)), "")
        if to != ICD10 and name.lower() not in _MISSING:
            names.setdefault(found[0], _tidy_name(path, line, name))
    if 5 * len(unreadable) > n_rows:
        raise InputError(
            f"{path}: {len(unreadable):,} of its {n_rows:,} rows, from line {unreadable[0]} on, have no ICD-10 code "
            f'where one should be. If the map leads to another system, name that, as in to = "phecode"; '
            f"or give its {example}."
        )
    if not targets:
        raise InputError(f"{path}: it maps no code of {system}. Check that the file is whole.")
    return OwnMap(system, {key: tuple(sorted(found)) for key, found in targets.items()}, names, len(unreadable))


def read_names(path: Path, system: str, columns: Columns = None) -> dict[str, str]:
    """By `lookup_key`. Of a code's several names, the first counts."""
    wanted = (_headers_of(system), *_FROM), (f"({system})?({_NAME})",)
    names: dict[str, str] = {}
    for line, code, name, _ in _pairs(path, wanted, columns, 'columns = ["code", "name"]'):
        key = lookup_key(other_code(system, code))
        if is_spoilt(key):
            raise InputError(f"{path}: the code on line {line} {SPOILT}.")
        names.setdefault(key, _tidy_name(path, line, name))
    if not names:
        raise InputError(f"{path}: it names no code. Check that the file is whole.")
    return names


def _pairs(
    path: Path, wanted: Sequence[Sequence[str]], columns: Columns, example: str
) -> Iterator[tuple[int, str, str, dict[str, str]]]:
    """Each row with both cells filled: its line, those two, and all its cells by their columns' keys."""
    if columns:
        wanted = [[re.escape(column_key(name))] for name in columns]
    table = read_small_table(path, MAX_FILE_BYTES, lambda names: _places(names, wanted, guesses=not columns))
    if not table.header:
        cause = f"has the columns {' and '.join(columns)}" if columns else "says which column is which"
        raise InputError(
            f"{path}: none of its first lines {cause}. Give it a header, or name two of it, as in {example}."
        )
    keys = list(map(column_key, table.header.names))
    first, second = _places(table.header.names, wanted, guesses=not columns) or (0, 0)
    for line, cells in table.tidy_rows(table.header):
        if len(cells) <= max(first, second) or any(cells[len(keys) :]):
            raise InputError(
                f"{path}: line {line} has {len(cells)} cells, and the header {len(keys)}. Put quotes round a cell that "
                "holds the separator, and check that the file is whole."
            )
        pair = cells[first], cells[second]
        if _MISSING.isdisjoint(map(str.lower, pair)) and column_key(pair[0]) != keys[first]:
            yield line, *pair, dict(zip(keys, cells, strict=False))


def _places(names: Sequence[str], wanted: Sequence[Sequence[str]], guesses: bool) -> tuple[int, int] | None:
    """For each of two columns, the only one that fits the first pattern that any does."""
    keys = list(map(column_key, names))
    fits = [
        next(filter(None, ([i for i, key in enumerate(keys) if re.fullmatch(each, key)] for each in patterns)), [])
        for patterns in wanted
    ]
    named = [place for place, key in enumerate(keys) if key]
    if guesses and len(named) == 2 and sorted(map(len, fits)) == [0, 1]:
        fits = [found or [place for place in named if [place] not in fits] for found in fits]
    return (fits[0][0], fits[1][0]) if list(map(len, fits)) == [1, 1] and fits[0] != fits[1] else None


def _headers_of(system: str) -> str:
    stem = {ICD10: "icd(10)?(cm|who)?", "icd9": "icd9?(cm)?", "snomed": "(snomed(ct)?|sct)(concept)?"}.get(system)
    return f"({stem or ('read(v?2)?|' * is_read(system) + column_key(system))})(codes?|id)?"


def _key(system: str, code: str) -> str:
    if system in (ICD10, "icd9"):
        return _icd10(code) if system == ICD10 else f"icd9:{code.upper().replace('.', '')}"
    return lookup_key(other_code(system, code))


def _icd10(text: str) -> str:
    """British maps fill a code of three characters with X."""
    return re.sub(r"(?<=^\w{3})X$", "", text.upper().replace(".", "").rstrip("-*+\N{DAGGER} "))


def _tidy_name(path: Path, line: int, name: str) -> str:
    if re.search("[\udc80-\udcff]", name):
        raise InputError(f"{path}: line {line} is not UTF-8 text. Save the file as CSV in UTF-8.")
    return " ".join(name.split())[:LONGEST_NAME]
