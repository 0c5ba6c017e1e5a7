"""The MEDS codes of drugs, procedures and measurements, in the spellings of the common ETLs."""

import re
from functools import lru_cache
from typing import NamedTuple

from lifecourse.assets.codes.record_tokens import kind_of_system

_PREFIXES = {
    "drug": "DRUG|MEDICATIONS?|MED|PRESCRIPTION|RX|INFUSION_START",
    "procedure": "PROCEDURES?|PROC",
    "measurement": "MEASUREMENT|LABS?|LAB_RESULT|VITALS?",
}
_ENDING = re.compile(r"(?i)(^|//)(\w+_)?(END|STOP)(//|$)")
# What a chart of doses says where none was given.
_NOT_GIVEN = re.compile(r"(?i)\b(not|hold|held|refused|stopped|removed|assessed|reconciliation)\b")
_BODY_SIZE = re.compile(r"(?i)(BMI|weight|height)( \((.+)\))?")


class Record(NamedTuple):
    kind: str
    system: str | None
    code: str
    unit: str | None = None
    part: int = 1  # of a text such as 120/80
    needs_value: bool = False  # without one, the event is no record


@lru_cache(maxsize=1 << 18)
def records_of(code: str, parent: str | None) -> tuple[Record, ...]:
    """`parent` is the code's only one in codes.parquet. Any other event with a number is a measurement."""
    if _ENDING.search(code):
        return ()
    head, *rest = [part for part in code.strip().split("//") if part.upper() != "START"] or [""]
    kind = next((kind for kind, words in _PREFIXES.items() if re.fullmatch(words, head.upper())), None)
    if kind and rest:
        return _measurement(rest) if kind == "measurement" else _treatment(kind, head.upper(), rest)
    if known := _in_vocabulary([head, *rest]) or _in_vocabulary([parent or ""]):
        return (known,)
    if size := _BODY_SIZE.fullmatch(code):
        return (Record("measurement", None, size[1].lower(), size[3]),)
    if code.lower() == "blood pressure":
        return Record("measurement", None, "sbp", "mmHg"), Record("measurement", None, "dbp", "mmHg", part=2)
    return (Record("measurement", None, code, needs_value=True),)


def _in_vocabulary(parts: list[str]) -> Record | None:
    """LOINC/8480-6, ATC//C10AA05 or LOINC//2085-9//mmol/L."""
    system, code, unit, *_ = *parts[0].split("/", 1), *parts[1:], None, None
    kind = kind_of_system(system or "")
    if not kind or not code:
        return None
    return Record(kind, "name" if " " in code else system, code, _unit(unit) if kind == "measurement" else None)


def _measurement(parts: list[str]) -> tuple[Record, ...]:
    """LAB//50912//mg/dL, or with a system before the code."""
    if len(parts) > 2:
        return (Record("measurement", parts[0], "//".join(parts[1:-1]), _unit(parts[-1])),)
    return (_in_vocabulary(parts) or Record("measurement", None, parts[0], _unit(parts[1]) if parts[1:] else None),)


def _treatment(kind: str, prefix: str, parts: list[str]) -> tuple[Record, ...]:
    """PROCEDURE//ICD//10//02RF08Z, DRUG//atc//C10AA05, MEDICATION//Heparin, MEDICATION//Heparin//Administered."""
    if parts[0].upper() == "ICD" and len(parts) == 3:
        return (Record(kind, f"icd{parts[1]}", parts[2]),)
    if len(parts) > 1 and (not prefix.startswith("MED") or re.search(r"\d", parts[1])):
        return (Record(kind, parts[0], "//".join(parts[1:])),)
    if parts[0].upper() in ("", "UNK") or any(map(_NOT_GIVEN.search, parts[1:])):
        return ()
    return (_in_vocabulary(parts[:1]) or Record(kind, None if parts[0].isdigit() else "name", parts[0]),)


def _unit(text: str | None) -> str | None:
    return None if text == "UNK" else text
