"""The coding systems of drugs, procedures and measurements, and the token that a model reads for each code."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

RECORD_TABLES = {"drug": "drugs", "procedure": "procedures", "measurement": "measurements"}
NO_SYSTEM = "local"


class _System(NamedTuple):
    spellings: str  # a pattern, for the name in small letters and digits
    kind: str | None  # of all its codes
    level: str = ".*"  # a pattern for the start of a code that names its group
    is_plain: bool = True  # letter case, dots and blanks mean nothing


_SYSTEMS = {
    "atc": _System("(who)?atc[1-5]?", "drug", r"[A-Z]\d\d[A-Z]{2}"),  # the chemical subgroup: C10AA, statins
    "bnf": _System("bnf", "drug", ".{6}"),  # the paragraph: 021200, lipid-regulating drugs
    "ndc": _System("ndc(11)?", "drug", r"\d{9}(?=\d\d$)|\d+-\d+(?=-)"),  # the product, in any package
    "rxnorm": _System("rxnorm(extension)?", "drug", is_plain=False),
    "dmd": _System("dmd", "drug"),
    "opcs4": _System(r"opcs(4\d*)?", "procedure", ".{3}"),
    "opcs3": _System("opcs3", "procedure", ".{3}"),
    "icd10pcs": _System("icd10pcs", "procedure", ".{3}"),  # section, body system and root operation
    "icd9proc": _System("icd9(cm)?(proc|pcs)", "procedure", ".{3}"),
    "ncsp": _System("ncsp|nomesco", "procedure", ".{3}"),
    "kva": _System("kv[aå]", "procedure", ".{3}"),
    "sks": _System("sks", None, ".{4}"),  # a letter, and then as NCSP: KFNG
    "cpt4": _System("cpt4?", "procedure"),
    "hcpcs": _System("hcpcs", "procedure"),
    "read2": _System("read(v?2)?", None, ".{3}", is_plain=False),  # bxd, simvastatin in any strength
    "ctv3": _System(
        "ctv3|readv?3", None, "(?![XY]).{3}", is_plain=False
    ),  # codes in X and Y say nothing of their place
    "loinc": _System("loinc", "measurement"),
    "npu": _System("npu", "measurement"),
}
_ICD_PROCEDURES = {"icd10pcs": "(icd)?10(cm)?", "icd9proc": "(icd)?9(cm)?"}
_ATC_CODE = re.compile(r"[A-Z]\d\d[A-Z]{2}(\d\d)?")
_NAME = re.compile(r"[^\W\d][^.]*")


def _key(system: str) -> str:
    return re.sub(r"[\W_]", "", system.lower())


def kind_of_system(system: str) -> str | None:
    """Of a system that has only one kind of record, and no diagnoses."""
    return next((each.kind for each in _SYSTEMS.values() if re.fullmatch(each.spellings, _key(system))), None)


def tidy_system(kind: str, system: str | None, code: str) -> str:
    key = _key(system or "")
    if not key:
        return "atc" if kind == "drug" and _ATC_CODE.fullmatch(code.strip().upper()) else NO_SYSTEM
    spellings = {name: each.spellings for name, each in _SYSTEMS.items()}.items()
    for name, pattern in (*spellings, *(_ICD_PROCEDURES.items() if kind == "procedure" else ())):
        if re.fullmatch(pattern, key):
            return name
    return re.sub(r"[\s:/]+", "_", (system or "").strip().lower())


def tidy_record_code(system: str, code: str) -> str:
    code = re.sub(r"[\x00-\x1f\x7f]", " ", code)
    if system in _SYSTEMS and _SYSTEMS[system].is_plain:
        return re.sub(r"[\s.]", "", code.upper())
    return " ".join(unicodedata.normalize("NFC", code).split())


def record_token(kind: str, system: str, code: str, unit: str | None = None) -> str:
    """Of a tidy code. A measurement keeps its whole code, since its neighbours measure other things."""
    if system in _SYSTEMS and kind != "measurement" and (group := re.match(_SYSTEMS[system].level, code)):
        code = group[0]
    if system in (NO_SYSTEM, "name") and (_NAME.fullmatch(code) or " " in code):
        code = code.lower()
    return f"{kind}:{system}:{code}" + (f" [{unit}]" if unit else "")


def is_named_by(text: str, kind: str, system: str, code: str) -> bool:
    """Whether CODE or SYSTEM:CODE names a tidy code. A drug is also named by its group or its first words."""
    wanted = _wanted_code(text, kind, system)
    if system in (NO_SYSTEM, "name"):
        return code.lower() == wanted.lower() or (kind == "drug" and code.lower().startswith(f"{wanted.lower()} "))
    is_nested = kind == "drug" and system in _SYSTEMS and _SYSTEMS[system].level != ".*"
    return code == wanted or (is_nested and len(wanted) > 1 and code.startswith(wanted.rstrip(".") or wanted))


@cache
def _wanted_code(text: str, kind: str, system: str) -> str:
    given_system, _, code = text.partition(":")
    return tidy_record_code(system, code if code and tidy_system(kind, given_system, code) == system else text)
