"""The UK Biobank fields that are simulated, with the titles and value labels of UK Biobank's Showcase."""

import re
from functools import cache

import polars as pl
import simple_icd_10

from lifecourse.simulator.who_codes import variants

Column = tuple[int, int, int]  # field, instance, array slot
Columns = dict[Column, pl.Series]

# fmt: off
CENTRES = {
    10003: "Stockport (pilot)", 11023: "Wrexham", 11022: "Swansea", 11012: "Barts", 11001: "Manchester",
    11002: "Oxford", 11005: "Edinburgh", 11003: "Cardiff", 11004: "Glasgow", 11006: "Stoke", 11017: "Middlesborough",
    11021: "Birmingham", 11020: "Croydon", 11008: "Bury", 11018: "Hounslow", 11007: "Reading", 11014: "Sheffield",
    11016: "Liverpool", 11013: "Nottingham", 11009: "Newcastle", 11011: "Bristol", 11010: "Leeds",
}
SCOTTISH_CENTRES, WELSH_CENTRES = (11004, 11005), (11003, 11022, 11023)

# Every target of each ICD-9 code in the General Equivalence Mappings lies in that one ICD-10 category.
ICD9_CANCERS = {
    "C18": ("1533", "sigmoid colon"), "C20": ("1541", "rectum"), "C25": ("1579", "pancreas, part unspecified"),
    "C34": ("1629", "bronchus and lung, unspecified"), "C50": ("1749", "female breast, unspecified"),
    "C54": ("1820", "corpus uteri, except isthmus"), "C56": ("1830", "ovary"), "C61": ("185", "prostate"),
    "C64": ("1890", "kidney, except pelvis"), "C67": ("1889", "bladder, part unspecified"),
}

_TITLES = {
    31: "Sex", 34: "Year of birth", 50: "Standing height", 52: "Month of birth",
    53: "Date of attending assessment centre", 54: "UK Biobank assessment centre",
    93: "Systolic blood pressure, manual reading", 190: "Reason lost to follow-up", 191: "Date lost to follow-up",
    709: "Number in household", 845: "Age completed full time education", 1239: "Current tobacco smoking",
    1249: "Past tobacco smoking", 1558: "Alcohol intake frequency.",
    2090: "Seen doctor (GP) for nerves, anxiety, tension or depression",
    2100: "Seen a psychiatrist for nerves, anxiety, tension or depression",
    2178: "Overall health rating", 2443: "Diabetes diagnosed by doctor",
    3456: "Number of cigarettes currently smoked daily (current cigarette smokers)",
    4080: "Systolic blood pressure, automated reading", 6138: "Qualifications",
    6150: "Vascular/heart problems diagnosed by doctor",
    6153: "Medication for cholesterol, blood pressure, diabetes, or take exogenous hormones",
    6177: "Medication for cholesterol, blood pressure or diabetes",
    20002: "Non-cancer illness code, self-reported", 20003: "Treatment/medication code",
    20107: "Illnesses of father", 20110: "Illnesses of mother", 20111: "Illnesses of siblings",
    20116: "Smoking status", 21000: "Ethnic background", 21001: "Body mass index (BMI)", 21002: "Weight",
    21003: "Age when attended assessment centre", 21022: "Age at recruitment",
    22189: "Townsend deprivation index at recruitment",
    26206: "Standard PRS for alzheimer's disease (AD)", 26218: "Standard PRS for bowel cancer (CRC)",
    26220: "Standard PRS for breast cancer (BC)", 26223: "Standard PRS for cardiovascular disease (CVD)",
    26227: "Standard PRS for coronary artery disease (CAD)", 26248: "Standard PRS for ischaemic stroke (ISS)",
    26267: "Standard PRS for prostate cancer (PC)", 26285: "Standard PRS for type 2 diabetes (T2D)",
    26410: "Index of Multiple Deprivation (England)", 26426: "Index of Multiple Deprivation (Wales)",
    26427: "Index of Multiple Deprivation (Scotland)",
    30020: "Haemoglobin concentration", 30040: "Mean corpuscular volume", 30500: "Microalbumin in urine",
    30510: "Creatinine (enzymatic) in urine", 30600: "Albumin", 30610: "Alkaline phosphatase",
    30620: "Alanine aminotransferase", 30690: "Cholesterol", 30700: "Creatinine", 30730: "Gamma glutamyltransferase",
    30740: "Glucose", 30750: "Glycated haemoglobin (HbA1c)", 30760: "HDL cholesterol", 30780: "LDL direct",
    30840: "Total bilirubin", 30860: "Total protein",
    40000: "Date of death", 40001: "Underlying (primary) cause of death: ICD10",
    40002: "Contributory (secondary) causes of death: ICD10", 40005: "Date of cancer diagnosis",
    40006: "Type of cancer: ICD10", 40010: "Description of cause of death", 40013: "Type of cancer: ICD9",
}

# Of the fields that are measurements. Polygenic scores have none.
UNITS = {
    50: "cm", 4080: "mmHg", 21001: "kg/m2", 21002: "kg", 30020: "g/dL", 30040: "fL", 30500: "mg/L", 30510: "umol/L",
    30600: "g/L", 30610: "U/L", 30620: "U/L", 30690: "mmol/L", 30700: "umol/L", 30730: "U/L", 30740: "mmol/L",
    30750: "mmol/mol", 30760: "mmol/L", 30780: "mmol/L", 30840: "umol/L", 30860: "g/L",
    **{field: None for field, title in _TITLES.items() if title.startswith("Standard PRS")},
}

_REFUSALS = {-1: "Do not know", -3: "Prefer not to answer", -7: "None of the above"}
_YES_NO = {**_REFUSALS, 0: "No", 1: "Yes"}
_DRUGS = {
    **_REFUSALS, 1: "Cholesterol lowering medication", 2: "Blood pressure medication", 3: "Insulin",
    4: "Hormone replacement therapy",
}
_FAMILY = {
    1: "Heart disease", 9: "Diabetes", 10: "Alzheimer's disease/dementia", -11: "Do not know (group 1)",
    -13: "Prefer not to answer (group 1)", -17: "None of the above (group 1)",
}
_LABELS: dict[int, dict[int, str]] = {
    31: {0: "Female", 1: "Male"},
    54: CENTRES,
    190: {
        2: "NHS records indicate they are lost to follow-up", 3: "NHS records indicate they have left the UK",
        4: "UK Biobank sources report they have left the UK",
    },
    709: _REFUSALS,
    845: {**_REFUSALS, -2: "Never went to school"},
    1239: {**_REFUSALS, 0: "No", 1: "Yes, on most or all days", 2: "Only occasionally"},
    1249: {
        **_REFUSALS, 1: "Smoked on most or all days", 2: "Smoked occasionally", 3: "Just tried once or twice",
        4: "I have never smoked",
    },
    1558: {
        **_REFUSALS, 1: "Daily or almost daily", 2: "Three or four times a week", 3: "Once or twice a week",
        4: "One to three times a month", 5: "Special occasions only", 6: "Never",
    },
    2090: _YES_NO, 2100: _YES_NO, 2443: _YES_NO,
    2178: {**_REFUSALS, 1: "Excellent", 2: "Good", 3: "Fair", 4: "Poor"},
    3456: {**_REFUSALS, -10: "Less than one a day"},
    6138: {
        **_REFUSALS, 1: "College or University degree", 2: "A levels/AS levels or equivalent",
        3: "O levels/GCSEs or equivalent", 5: "NVQ or HND or HNC or equivalent",
    },
    6150: {**_REFUSALS, 1: "Heart attack", 2: "Angina", 3: "Stroke", 4: "High blood pressure"},
    6153: _DRUGS, 6177: _DRUGS,
    20002: {1065: "hypertension", 1111: "asthma", 1265: "migraine", 1518: "erectile dysfunction / impotence"},
    20003: {1140861958: "simvastatin", 1140874930: "prednisolone", 1140928916: "olanzapine"},
    20107: _FAMILY, 20110: _FAMILY, 20111: _FAMILY,
    20116: {**_REFUSALS, 0: "Never", 1: "Previous", 2: "Current"},
    21000: {
        **_REFUSALS, 1: "White", 5: "Chinese", 6: "Other ethnic group", 1001: "British", 1002: "Irish",
        1003: "Any other white background", 2001: "White and Black Caribbean", 2003: "White and Asian", 3001: "Indian",
        3002: "Pakistani", 3003: "Bangladeshi", 3004: "Any other Asian background", 4001: "Caribbean", 4002: "African",
    },
}
_SOURCES = {
    "30": "Primary care only", "31": "Primary care and other source(s)", "40": "Hospital admissions data only",
    "41": "Hospital admissions data and other source(s)", "50": "Self-report only",
    "51": "Self-report and other source(s)",
}
# fmt: on
_FUTURE = "Code has event date in the future and is presumed to be a place-holder or other system default"
_PLACEHOLDERS = {
    "1900-01-01": "Code has no event date",
    "1901-01-01": "Code has event date before participant's date of birth",
    "1902-02-02": "Code has event date matching participant's date of birth",
    "1903-03-03": "Code has event date after participant's date of birth and falls in the same calendar year as "
    "date of birth",
    "1909-09-09": _FUTURE,
    "2037-07-07": _FUTURE,
}
_RETIRED_CATEGORIES = {
    "A90": "Dengue fever [classical dengue]",
    "A91": "Dengue haemorrhagic fever",
    "B59": "Pneumocystosis",
    "C42": "",
    "I84": "Haemorrhoids",
}

# UK Biobank's titles follow an older edition of ICD-10.
_OLDER_NAMES = {
    "A41": "Other septicaemia",
    "E10": "Insulin-dependent diabetes mellitus",
    "E11": "Non-insulin-dependent diabetes mellitus",
    "F00": "Dementia in Alzheimer's disease",
    "G20": "Parkinson's disease",
    "G30": "Alzheimer's disease",
    "H54": "Blindness and low vision",
    "K50": "Crohn's disease [regional enteritis]",
    "N18": "Chronic renal failure",
}

_MONTHS = "January February March April May June July August September October November December"

FIRST_OCCURRENCE_START = 130_000
MULTIPLE_CHOICE = frozenset({6138, 6150, 6153, 6177, 20002, 20003, 20107, 20110, 20111})
ARRAYED = frozenset({93, 4080, 40002})
DEATH_FIELDS = frozenset({40000, 40001, 40002, 40010})


def has_instances(field: int) -> bool:
    return (
        field not in (31, 34, 52, 190, 191, 21022) and not 22_000 <= field < 30_000 and field < FIRST_OCCURRENCE_START
    )


@cache
def first_occurrence_fields() -> dict[str, int]:
    """The date field of each category. Neoplasms take up numbers but have no field."""
    current = [code for code in simple_icd_10.get_all_codes(False) if re.fullmatch(r"[A-Q]\d\d", code)]
    numbered = enumerate(sorted({*current, *_RETIRED_CATEGORIES}))
    return {code: FIRST_OCCURRENCE_START + 2 * place for place, code in numbered if not "C00" <= code <= "D48"}


@cache
def titles() -> dict[int, str]:
    known = dict(_TITLES)
    for code, field in first_occurrence_fields().items():
        name = (_RETIRED_CATEGORIES.get(code) or _OLDER_NAMES.get(code) or simple_icd_10.get_description(code)).lower()
        known[field] = f"Date {code} first reported ({name})"
        known[field + 1] = f"Source of report of {code} ({name})"
    return known


@cache
def labels(field: int) -> dict[str, str]:
    """The text that an export with labels shows in place of each raw value."""
    if field >= FIRST_OCCURRENCE_START:
        return _SOURCES if field % 2 else _PLACEHOLDERS
    if field in (40001, 40002, 40006):
        return {code: f"{simple_icd_10.add_dot(code)} {simple_icd_10.get_description(code)}" for code in variants()}
    if field == 40013:
        return {code: f"{code} Malignant neoplasm of {site}" for code, site in ICD9_CANCERS.values()}
    if field == 52:
        return {str(month): name for month, name in enumerate(_MONTHS.split(), 1)}
    return {str(code): label for code, label in _LABELS.get(field, {}).items()}
