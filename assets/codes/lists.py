"""Lists of codes as users write them: prefixes and ranges of ICD-10, `system:CODE`, or a file of those."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
from pydantic import BeforeValidator, ValidationInfo

from lifecourse.assets.codes.systems import SPOILT, is_read, is_spoilt, other_code, system_name
from lifecourse.assets.errors import InputError
from lifecourse.assets.files.small_tables import read_list
from lifecourse.models.tokens import ICD10, ONE_SEX_CODES, is_disease, system_of

MAX_FILE_BYTES = 20_000_000

# A third character is A or B in some American categories; an O or an I there is a slip for a digit.
_PREFIX = r"[A-Z](?:[0-9](?:[0-9AB][0-9A-Z]{0,4})?)?"
_RANGE = re.compile(rf"({_PREFIX})(?:-({_PREFIX}|[0-9]{{2}}))?")
_CODE_LIKE = re.compile(r"\b[A-Za-z][0-9]")
_CODE_HEADER = re.compile(r"(diagnosis|diag|dx)?codes?|icd(10(cm)?)?(codes?)?")
_SYSTEM_HEADER = re.compile(r"(coding|code)?system|vocabulary(id)?|terminology|icdversion")
# One letter before a colon is a drive.
_WITH_SYSTEM = re.compile(r"\s*([A-Za-z][\w -]+):(.*)", re.DOTALL)


@dataclass(frozen=True, order=True)
class CodeRange:
    """In ICD-10, every code from those that start with `low` to those that start with `high`.

    In another system both are one `system:CODE`, which ends in * if it stands for all that start so.
    """

    low: str
    high: str

    def __str__(self) -> str:
        return self.low if self.low == self.high else f"{self.low}-{self.high}"

    @property
    def system(self) -> str:
        return system_of(self.low) or ICD10

    @property
    def splits_categories(self) -> bool:
        return self.system == ICD10 and max(len(self.low), len(self.high)) > 3

    def touches(self, token: str) -> bool:
        """Whether any code of a disease is in the range."""
        if self.system != ICD10:
            return token.startswith(self.low[:-1]) if self.low.endswith("*") else token == self.low
        return self.low[:3] <= token and token[: len(self.high)] <= self.high[:3]


def diseases_touched(ranges: Sequence[CodeRange], tokens: Iterable[str]) -> list[str]:
    single = {span.low for span in ranges if span.system != ICD10 and not span.low.endswith("*")}
    wide = [span for span in ranges if span.low not in single]
    return [token for token in tokens if token in single or (is_disease(token) and any(s.touches(token) for s in wide))]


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


def _parse_code(text: str, system: str = ICD10) -> CodeRange | None:
    if marked := _WITH_SYSTEM.fullmatch(text):
        system, text = system_name(marked[1]), marked[2]
    if system == ICD10:
        return parse_range(text)
    code = other_code(system, text)
    own = code.partition(":")[2]
    if is_spoilt(code):
        raise ValueError(f"the code {own} {SPOILT}")
    if not own.strip("*") or (system == "snomed" and not own.isdigit()):
        return None
    # A Read code may be followed by that of its term.
    code += "*" * (is_read(system) and len(own) == 5 and not own.endswith("*"))
    return CodeRange(code, code)


def _code_columns(system: str, keys: list[str]) -> list[int]:
    if system == ICD10:
        return [place for place, key in enumerate(keys) if _CODE_HEADER.fullmatch(key)]
    own = [place for place, key in enumerate(keys) if re.fullmatch(rf"{system}(ct)?(concept)?(codes?|id)?", key)]
    return own or [place for place, key in enumerate(keys) if re.fullmatch(r"codes?|conceptid", key)]


def _from_file(path: Path, system: str) -> list[CodeRange]:
    ranges: list[CodeRange] = []
    for entry in read_list(path, MAX_FILE_BYTES, partial(_code_columns, system)):
        # Read's G30 is a heart attack, and ICD-10's is Alzheimer's disease.
        stated = next((cell for key, cell in entry.row.items() if cell and _SYSTEM_HEADER.fullmatch(key)), system)
        own = ICD10 if "10" in stated else system_name(stated)
        if own == "icd9" and system != own:
            raise ValueError(f"line {entry.line} of {path} is ICD-9, which is mapped; give its ICD-10 code")
        text = entry.text
        if not entry.row and own != ICD10:
            text = re.split(r'"?[,;|\t]', text, maxsplit=1)[0]
        elif not entry.row:
            if not _CODE_LIKE.search(text) and not parse_range(text) and not re.match(r"[a-z]\w+:\S", text):
                if not ranges and not text[0].isdigit():
                    continue  # a title
            # A description may follow the code. A second code might be the end of a range, or an exception.
            elif len(cells := re.split(r'"?[,;|\t]', text, maxsplit=1)) > 1 and not _CODE_LIKE.search(cells[1]):
                text = cells[0]
        try:
            # Only a prefix in small letters is a system here, and not the start of a title.
            parsed = _parse_code(text, own) if own != ICD10 or text[:1].islower() else parse_range(text)
        except ValueError as error:
            raise ValueError(f"line {entry.line} of {path}: {error}") from None
        if parsed:
            ranges.append(parsed)
        elif text:
            expected = "an ICD-10 code or range" if own == ICD10 else f"a code of {own}"
            raise ValueError(
                f"line {entry.line} of {path} is not {expected}; "
                'give one a line, or put them in a column headed "code". For another system, put its name before the '
                'path, as in "snomed:list.csv"'
            )
    if not ranges:
        raise ValueError(f"{path} holds no {'ICD-10' if system == ICD10 else system} code")
    return ranges


def _from_text(text: str) -> Iterator[CodeRange]:
    parts = list(filter(str.strip, re.split(r"[,;|\n]", text)))
    if ":" not in text:
        parts = [each for part in parts for each in re.split(r"(?<=\d)\s+(?=[A-Za-z]\d)", part)]
    elif not all(":" in part for part in parts):
        raise ValueError(f'"{text}": give each code its system, as in ["read:G30..", "read:G31..", "I21"]')
    for part in parts:
        if (parsed := _parse_code(part)) is None:
            raise ValueError(
                f'"{part}" is not an ICD-10 code (I21, I21.9), a range (I20-I25), a code with its system '
                "(snomed:22298006) or a .csv file"
            )
        yield parsed


def parse_list(value: Any, info: ValidationInfo) -> tuple[CodeRange, ...]:
    ranges: list[CodeRange] = []
    for item in value if isinstance(value, list | tuple) else [value]:
        text = str(item).strip()
        if not text.lower().endswith((".csv", ".tsv", ".txt", ".xlsx", ".xls")):
            ranges += _from_text(text)
            continue
        marked, folder = _WITH_SYSTEM.fullmatch(text), (info.context or {}).get("folder", Path.cwd())
        system, text = (system_name(marked[1]), marked[2].strip()) if marked else (ICD10, text)
        try:
            ranges += _from_file(folder / Path(text.replace("\\", "/")).expanduser(), system)
        except InputError as error:
            raise ValueError(str(error).rstrip(".")) from None
    if not ranges:
        raise ValueError("the list holds no code")
    return tuple(sorted(set(ranges)))


CodeList = Annotated[tuple[CodeRange, ...], BeforeValidator(parse_list)]


def ranges_table(lists: Mapping[str, Sequence[CodeRange]]) -> pa.Table:
    """Named lists as rows for the macro `in_code_range`."""
    rows = [{"name": name, **_ends(span)} for name, ranges in lists.items() for span in ranges]
    return pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(("name", "low", "high"), pa.string())))


def _ends(span: CodeRange) -> dict[str, str]:
    # A control character sorts before any other, so it keeps longer codes out of the range.
    is_single = span.system != ICD10 and not span.low.endswith("*")
    return {"low": span.low.removesuffix("*"), "high": span.high.removesuffix("*") + "\x01" * is_single}


def one_sex_ranges() -> pa.Table:
    """For the macro `in_code_range`. Each range's `name` is the sex."""
    return ranges_table({sex: [CodeRange(*span) for span in spans] for sex, spans in ONE_SEX_CODES.items()})
