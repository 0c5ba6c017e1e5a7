"""Lists of ICD-10 codes as users write them: prefixes, ranges, or a file of either."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
from pydantic import BeforeValidator, ValidationInfo

from lifecourse.assets.errors import InputError
from lifecourse.assets.files.small_tables import read_list
from lifecourse.models.risk_sets import ONE_SEX_CODES

MAX_FILE_BYTES = 20_000_000

# A third character is A or B in some American categories; an O or an I there is a slip for a digit.
_PREFIX = r"[A-Z](?:[0-9](?:[0-9AB][0-9A-Z]{0,4})?)?"
_RANGE = re.compile(rf"({_PREFIX})(?:-({_PREFIX}|[0-9]{{2}}))?")
_CODE_LIKE = re.compile(r"\b[A-Za-z][0-9]")
_CODE_HEADER = re.compile(r"(diagnosis|diag|dx)?codes?|icd(10(cm)?)?(codes?)?")
_SYSTEM_HEADER = re.compile(r"(coding|code)system|vocabulary(id)?|terminology|icdversion")


@dataclass(frozen=True, order=True)
class CodeRange:
    """Every code from those that start with `low` to those that start with `high`."""

    low: str
    high: str

    def touches(self, category: str) -> bool:
        """Whether any code under a three-character category is in the range."""
        return self.low[:3] <= category and category[: len(self.high)] <= self.high[:3]


def parse_range(text: str) -> CodeRange | None:
    tidy = re.sub(
        r"\s*([-\u2010-\u2015\u2212]|\bTO\b)\s*(?=\w)", "-", unicodedata.normalize("NFKC", text).upper().strip()
    )
    # I21.-, I21.x, I2x, I21*, I21% and the filled I10X all mean whatever starts so.
    tidy = re.sub(r"(\.?-|(?<=\d)\.?X{1,2}|\s*[*%+\N{DAGGER}])(?=-|$)", "", tidy)
    match = _RANGE.fullmatch(re.sub(r"(?<=\w{3})\.(?!\.)", "", tidy))
    if not match:
        return None
    low, high = match[1], match[2] or match[1]
    if high.isdigit():  # I20-25; but I21.0-49 could end at I49 or at I21.49
        if len(low) != 3:
            return None
        high = low[0] + high
    return CodeRange(low, high) if low[: len(high)] <= high else None


def _code_columns(keys: list[str]) -> list[int]:
    return [place for place, key in enumerate(keys) if _CODE_HEADER.fullmatch(key)]


def _from_file(path: Path) -> list[CodeRange]:
    ranges: list[CodeRange] = []
    for entry in read_list(path, MAX_FILE_BYTES, _code_columns):
        # Read's G30 is a heart attack, and ICD-10's is Alzheimer's disease.
        if any(_SYSTEM_HEADER.fullmatch(key) and cell and "10" not in cell for key, cell in entry.row.items()):
            raise ValueError(f"line {entry.line} of {path} is of another coding system; keep only its ICD-10 rows")
        text = entry.text
        if not entry.row:
            if not _CODE_LIKE.search(text) and not parse_range(text):
                if not ranges and not text[0].isdigit():
                    continue  # a title
            # A description may follow the code. A second code might be the end of a range, or an exception.
            elif len(cells := re.split(r'"?[,;|\t]', text, maxsplit=1)) > 1 and not _CODE_LIKE.search(cells[1]):
                text = cells[0]
        if parsed := parse_range(text):
            ranges.append(parsed)
        elif text:
            raise ValueError(
                f"line {entry.line} of {path} is not an ICD-10 code or range; "
                'give one a line, or put them in a column headed "code"'
            )
    if not ranges:
        raise ValueError(f"{path} holds no ICD-10 code")
    return ranges


def _parse_list(value: Any, info: ValidationInfo) -> tuple[CodeRange, ...]:
    ranges = []
    for item in value if isinstance(value, list | tuple) else [value]:
        text = str(item).strip()
        if text.lower().endswith((".csv", ".tsv", ".txt", ".xlsx", ".xls")):
            folder = (info.context or {}).get("folder", Path.cwd())
            try:
                ranges += _from_file(folder / Path(text.replace("\\", "/")).expanduser())
            except InputError as error:
                raise ValueError(str(error).rstrip(".")) from None
            continue
        for part in filter(str.strip, re.split(r"[,;|\n]|(?<=\d)\s+(?=[A-Za-z]\d)", text)):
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


def one_sex_ranges() -> pa.Table:
    """For the macro `in_code_range`. Each range's `name` is the sex."""
    return ranges_table({sex: [CodeRange(*span) for span in spans] for sex, spans in ONE_SEX_CODES.items()})
