"""Lists of ICD-10 codes as users write them: prefixes, ranges, or a file of either."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
from pydantic import BeforeValidator, ValidationInfo

MAX_FILE_BYTES = 20_000_000

_PREFIX = r"[A-Z](?:[0-9][0-9A-Z]{0,6})?"
_RANGE = re.compile(rf"({_PREFIX})(?:-({_PREFIX}|[0-9]{{2}}))?")
_CODE_HEADERS = {"code", "codes", "icd", "icd10", "icdcode", "icd10code", "icd10codes"}


@dataclass(frozen=True, order=True)
class CodeRange:
    """Every code from those that start with `low` to those that start with `high`."""

    low: str
    high: str

    def touches(self, category: str) -> bool:
        """Whether any code under a three-character category is in the range."""
        return self.low[:3] <= category and category[: len(self.high)] <= self.high[:3]


def parse_range(text: str) -> CodeRange | None:
    tidy = re.sub(r"[\s.*%\N{DAGGER}]", "", re.sub(r"\.[X-]\s*$", "", text.upper())).replace("\N{EN DASH}", "-")
    match = _RANGE.fullmatch(tidy)
    if not match:
        return None
    low, high = match[1], match[2] or match[1]
    if high.isdigit():  # I20-25; but I21.0-49 could end at I49 or at I21.49
        if len(low) != 3:
            return None
        high = low[0] + high
    return CodeRange(low, high) if low[: len(high)] <= high else None


def _from_file(path: Path) -> list[CodeRange]:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is larger than a code list can be ({MAX_FILE_BYTES // 10**6} MB)")
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    if any("\0" in line for line in lines):
        raise ValueError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")

    cells, first_line = lines, 1  # with no header, each line is a code
    for number, separator in ((n, s) for n in range(min(len(lines), 30)) for s in ";\t|,"):
        names = [re.sub(r"[\s_\"-]", "", name.lower()) for name in lines[number].split(separator)]
        columns = [i for i, name in enumerate(names) if name in _CODE_HEADERS]
        if len(columns) > 1:
            raise ValueError(f"{path} has several columns of codes; keep one")
        if columns:
            rows = csv.reader(lines[number + 1 :], delimiter=separator, skipinitialspace=True)
            cells, first_line = ["".join(row[columns[0] : columns[0] + 1]) for row in rows], number + 2
            break

    ranges = []
    for number, cell in enumerate(cells, first_line):
        if text := cell.strip(' \t",;|\N{NO-BREAK SPACE}'):
            if (parsed := parse_range(text)) is None:
                raise ValueError(
                    f"line {number} of {path} is not an ICD-10 code or range; "
                    'give one a line, or put them in a column headed "code"'
                )
            ranges.append(parsed)
    return ranges


def _parse_list(value: Any, info: ValidationInfo) -> tuple[CodeRange, ...]:
    ranges = []
    for item in value if isinstance(value, list | tuple) else [value]:
        text = str(item).strip()
        if text.lower().endswith((".csv", ".tsv", ".txt")):
            ranges += _from_file((info.context or {}).get("folder", Path.cwd()) / text.replace("\\", "/"))
            continue
        for part in filter(str.strip, re.split("[,;]", text)):
            if (parsed := parse_range(part)) is None:
                raise ValueError(f'"{part}" is not an ICD-10 code (I21, I21.9), a range (I20-I25) or a .csv file')
            ranges.append(parsed)
    if not ranges:
        raise ValueError("the list holds no code")
    return tuple(sorted(set(ranges)))


CodeList = Annotated[tuple[CodeRange, ...], BeforeValidator(_parse_list)]


def ranges_table(lists: Mapping[str, Sequence[CodeRange]]) -> pa.Table:
    """Named lists as rows for the macro `in_code_range`."""
    rows = [{"name": name, "low": r.low, "high": r.high} for name, ranges in lists.items() for r in ranges]
    return pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(("name", "low", "high"), pa.string())))
