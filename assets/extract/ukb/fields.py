"""The fields that are read, with the titles that UK Biobank's Showcase gives them."""

import math
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from lifecourse.assets.codes.maps import who_categories
from lifecourse.assets.extract.ukb import codings
from lifecourse.assets.extract.ukb.biomarkers import BIOMARKERS, PRESSURES
from lifecourse.assets.extract.ukb.codings import Coding
from lifecourse.expectations.ukb import POLYGENIC_SCORES

SEX, BIRTH_YEAR, BIRTH_MONTH, RECRUITMENT, CENTRE, LOSS = 31, 34, 52, 53, 54, 191
VISITS = range(4)
DEATH, DEATH_CAUSES = 40000, (40001, 40002)
CANCER_DATE, CANCER_ICD10, CANCER_ICD9 = 40005, 40006, 40013
HOSPITAL_CODES, HOSPITAL_DATES = 41270, 41280
HOSPITAL_ICD9, HOSPITAL_ICD9_DATES = 41271, 41281
# An even field is the date of a first occurrence, and the next its source.
FIRST_OCCURRENCES = range(130_000, 132_606)

# Categories that hold a place in the numbering of first occurrences, though ICD-10 of 2019 lacks them.
_FORMER_CATEGORIES = ("A90", "A91", "B59", "C42", "I84")


@dataclass(frozen=True)
class UkbField:
    """Numbers and choices get a column each, and dates and codes are read as entries."""

    title: str
    kind: Literal["number", "choices", "date", "code"] = "number"
    coding: Coding = field(default_factory=dict)
    # What a number may be besides its coding's codes. Choices with a span have more codes than are listed here.
    span: tuple[float, float] | None = None
    slots: int = 1


def _amount(title: str, coding: Coding = codings.REFUSALS, slots: int = 1) -> UkbField:
    return UkbField(title, coding=coding, span=(0, math.inf), slots=slots)


def _signed(title: str) -> UkbField:
    return UkbField(title, span=(-math.inf, math.inf))


def _answer(title: str, coding: Coding) -> UkbField:
    return UkbField(title, coding=coding)


def _choices(title: str, coding: Coding, is_whole: bool = True) -> UkbField:
    return UkbField(title, "choices", coding, None if is_whole else (0, math.inf))


FIELDS: dict[int, UkbField] = {
    SEX: _answer("Sex", codings.SEX),
    BIRTH_YEAR: UkbField("Year of birth", span=(1850, 2100)),
    BIRTH_MONTH: _answer("Month of birth", codings.MONTH),
    RECRUITMENT: UkbField("Date of attending assessment centre", "date"),
    CENTRE: _answer("UK Biobank assessment centre", codings.CENTRE),
    LOSS: UkbField("Date lost to follow-up", "date"),
    DEATH: UkbField("Date of death", "date"),
    40001: UkbField("Underlying (primary) cause of death: ICD10", "code"),
    40002: UkbField("Contributory (secondary) causes of death: ICD10", "code"),
    CANCER_DATE: UkbField("Date of cancer diagnosis", "date"),
    CANCER_ICD10: UkbField("Type of cancer: ICD10", "code"),
    CANCER_ICD9: UkbField("Type of cancer: ICD9", "code"),
    HOSPITAL_CODES: UkbField("Diagnoses - ICD10", "code"),
    HOSPITAL_DATES: UkbField("Date of first in-patient diagnosis - ICD10", "date"),
    HOSPITAL_ICD9: UkbField("Diagnoses - ICD9", "code"),
    HOSPITAL_ICD9_DATES: UkbField("Date of first in-patient diagnosis - ICD9", "date"),
    189: _signed("Townsend deprivation index at recruitment"),
    709: _amount("Number in household"),
    845: _amount("Age completed full time education", codings.SCHOOL_LEAVING),
    1239: _answer("Current tobacco smoking", codings.CURRENT_SMOKING),
    1558: _answer("Alcohol intake frequency.", codings.DRINKING),
    2090: _answer("Seen doctor (GP) for nerves, anxiety, tension or depression", codings.YES_NO),
    2178: _answer("Overall health rating", codings.HEALTH),
    2443: _answer("Diabetes diagnosed by doctor", codings.YES_NO),
    3456: _amount("Number of cigarettes currently smoked daily (current cigarette smokers)", codings.CIGARETTES),
    6138: _choices("Qualifications", codings.QUALIFICATIONS),
    6150: _choices("Vascular/heart problems diagnosed by doctor", codings.VASCULAR),
    6153: _choices(
        "Medication for cholesterol, blood pressure, diabetes, or take exogenous hormones", codings.MEDICATION
    ),
    6177: _choices("Medication for cholesterol, blood pressure or diabetes", codings.MEDICATION),
    20002: _choices("Non-cancer illness code, self-reported", codings.ILLNESSES, is_whole=False),
    20003: _choices(
        "Treatment/medication code", codings.CORTICOSTEROIDS | codings.ATYPICAL_ANTIPSYCHOTICS, is_whole=False
    ),
    20107: _choices("Illnesses of father", codings.FAMILY),
    20110: _choices("Illnesses of mother", codings.FAMILY),
    20111: _choices("Illnesses of siblings", codings.FAMILY),
    20116: _answer("Smoking status", codings.SMOKING_STATUS),
    21000: _answer("Ethnic background", codings.ETHNICITY),
    22189: _signed("Townsend deprivation index at recruitment"),
    26410: _amount("Index of Multiple Deprivation (England)"),
    26426: _amount("Index of Multiple Deprivation (Wales)"),
    26427: _amount("Index of Multiple Deprivation (Scotland)"),
    **{number: _amount(title, slots=1 + (number in PRESSURES)) for number, (title, _) in BIOMARKERS.items()},
    **{number: _signed(f"Standard PRS for {trait} ({short})") for number, (short, trait) in POLYGENIC_SCORES.items()},
}


def visits_of(number: int) -> range:
    """The instances of a number or a choice that are read. 0 is recruitment."""
    return VISITS if number in BIOMARKERS else VISITS[:1]


def answer_name(number: int, visit: int = 0, slot: int = 0) -> str:
    return f"f{number}" + f"_{slot}" * (FIELDS[number].slots > 1) + f"_i{visit}" * (visit > 0)


# The columns of answers and measurements, whether or not an extract has them: f31, f4080_1, f30750_i1.
ANSWERS = {
    answer_name(number, visit, slot): number
    for number, field in FIELDS.items()
    if field.kind in ("number", "choices")
    for visit in visits_of(number)
    for slot in range(field.slots)
}


def is_number(answer: str) -> bool:
    return FIELDS[ANSWERS[answer]].kind == "number"


def allowed_or_nan(value: str, answer: str) -> str:
    """In SQL. A long IN would become a join, which runs even for a query that does not read the column."""
    field = FIELDS[ANSWERS[answer]]
    tests = [f"list_contains({list(field.coding)}::DOUBLE[], {value})"] if field.coding else []
    if field.span:
        low, high = (max(-1e12, min(1e12, bound)) for bound in field.span)
        is_whole = f" AND {value} = floor({value})" if math.isfinite(field.span[1]) else ""
        tests.insert(0, f"{value} BETWEEN {low} AND {high}{is_whole}")
    return f"CASE WHEN {' OR '.join(tests)} THEN {value} WHEN {value} IS NOT NULL THEN 'NaN'::DOUBLE END"


@cache
def first_occurrence_codes() -> dict[int, str]:
    """The ICD-10 category of each date field: A00 to Q99 in order. Neoplasms take up numbers but have no field."""
    categories = sorted(code for code in {*who_categories()["code"].to_pylist(), *_FORMER_CATEGORIES} if code < "R")
    numbered = zip(FIRST_OCCURRENCES[::2], categories, strict=True)
    return {number: code for number, code in numbered if not "C00" <= code <= "D48"}
