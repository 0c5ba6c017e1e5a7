"""Short names of chapters and tokens, for axes and legends."""

import re
from functools import cache

import polars as pl

from lifecourse.assets.codes.names import chapter_name, disease_name
from lifecourse.assets.codes.quantities import quantity_of
from lifecourse.models.tokens import RECORD_KINDS, kind_of, name_of

_CHAPTERS = {
    "I": "Infections",
    "II": "Neoplasms",
    "III": "Blood and immune",
    "IV": "Endocrine and metabolic",
    "V": "Mental",
    "VI": "Nervous system",
    "VII": "Eye",
    "VIII": "Ear",
    "IX": "Circulatory",
    "X": "Respiratory",
    "XI": "Digestive",
    "XII": "Skin",
    "XIII": "Musculoskeletal",
    "XIV": "Genitourinary",
    "XV": "Pregnancy and childbirth",
    "XVI": "Perinatal",
    "XVII": "Congenital",
    "XVIII": "Symptoms and signs",
    "XIX": "Injury and poisoning",
    "XX": "External causes",
    "XXI": "Contact with services",
    "XXII": "Special purposes",
}
CHAPTER_ORDER = (*(f"{number}. {name}" for number, name in _CHAPTERS.items()), "Other codes", "Death")
_OWN = {
    "E10-E14": "E10-E14 Diabetes",
    "D60-D64": "D60-D64 Anaemias",
    "K70-K77": "K70-K77 Diseases of the liver",
    "female": "Female",
    "male": "Male",
    **{
        f"{habit}_{level}": f"{name}, {words}"
        for habit, name in {"bmi": "BMI", "smoking": "Smoking", "alcohol": "Alcohol"}.items()
        for level, words in {"low": "low", "mid": "middle", "high": "high"}.items()
    },
}
_QUANTITIES = {
    **{name: name.upper() for name in ("bmi", "mcv", "alp", "alt", "ggt", "crp")},
    **{"sbp": "Systolic blood pressure", "dbp": "Diastolic blood pressure", "total_chol": "Total cholesterol"},
    **{"hdl": "HDL cholesterol", "ldl": "LDL cholesterol", "hba1c": "HbA1c", "egfr": "eGFR", "uacr": "Urine ACR"},
}
_WITHOUT_CODES = ("local", "name")  # systems whose codes are words


@cache
def full_name(token: str, given: str | None = None) -> str:
    """`given` is the name that the study or the source has for a code outside ICD-10."""
    if kind_of(token) in RECORD_KINDS:
        return _record_name(token, given)
    if outcome := name_of(token):
        part = "its deaths" if kind_of(token) == "cause" else "its cancers" if "[cancer" in token else "its diagnoses"
        return f"{full_name(outcome)}, {part} alone"
    return f"{given} ({token})" if given else _OWN.get(token) or disease_name(token)


def _record_name(token: str, given: str | None) -> str:
    kind, system, code = token.split(":", 2)
    with_unit = kind == "measurement" and re.fullmatch(r"(.*) \[(.*)\]", code, re.DOTALL)
    code, unit = with_unit.groups() if with_unit else (code, None)
    quantity = kind == "measurement" and quantity_of(system, code)
    name = given or (quantity and _QUANTITIES.get(quantity, quantity.replace("_", " ").capitalize()))
    if system not in _WITHOUT_CODES:
        code = f"{system.upper()} {code}"
        name = name and f"{name} ({code})"
    return ", ".join(filter(None, (name or code, unit)))


@cache
def short_chapter(code: str) -> str:
    name = chapter_name(code)
    number = name.partition(".")[0]
    return f"{number}. {_CHAPTERS[number]}" if number in _CHAPTERS else name


def chapter_label(column: str) -> pl.Expr:
    return pl.col(column).map_elements(short_chapter, pl.String).alias("chapter")


def in_order_of_chapters(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort(pl.col("chapter").cast(pl.Enum(CHAPTER_ORDER)), maintain_order=True)
