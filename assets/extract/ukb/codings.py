"""UK Biobank's data codings: each raw code with the label that an export with labels shows in its place."""

from datetime import date

Coding = dict[int, str]

REFUSALS: Coding = {-1: "Do not know", -3: "Prefer not to answer"}
_NONE: Coding = {**REFUSALS, -7: "None of the above"}
_MONTHS = "January February March April May June July August September October November December"

# fmt: off
SEX: Coding = {0: "Female", 1: "Male"}
MONTH: Coding = dict(enumerate(_MONTHS.split(), 1))
CENTRE: Coding = {
    10003: "Stockport (pilot)", 11001: "Manchester", 11002: "Oxford", 11003: "Cardiff", 11004: "Glasgow",
    11005: "Edinburgh", 11006: "Stoke", 11007: "Reading", 11008: "Bury", 11009: "Newcastle", 11010: "Leeds",
    11011: "Bristol", 11012: "Barts", 11013: "Nottingham", 11014: "Sheffield", 11016: "Liverpool",
    11017: "Middlesborough", 11018: "Hounslow", 11020: "Croydon", 11021: "Birmingham", 11022: "Swansea",
    11023: "Wrexham", 11024: "Cheadle (revisit)", 11025: "Cheadle (imaging)", 11026: "Reading (imaging)",
    11027: "Newcastle (imaging)",
}
YES_NO: Coding = {**REFUSALS, 0: "No", 1: "Yes"}
SCHOOL_LEAVING: Coding = {**REFUSALS, -2: "Never went to school"}
CIGARETTES: Coding = {**REFUSALS, -10: "Less than one a day"}
CURRENT_SMOKING: Coding = {**REFUSALS, 0: "No", 1: "Yes, on most or all days", 2: "Only occasionally"}
SMOKING_STATUS: Coding = {**REFUSALS, 0: "Never", 1: "Previous", 2: "Current"}
DRINKING: Coding = {
    **REFUSALS, 1: "Daily or almost daily", 2: "Three or four times a week", 3: "Once or twice a week",
    4: "One to three times a month", 5: "Special occasions only", 6: "Never",
}
HEALTH: Coding = {**REFUSALS, 1: "Excellent", 2: "Good", 3: "Fair", 4: "Poor"}
ETHNICITY: Coding = {
    **REFUSALS, 1: "White", 2: "Mixed", 3: "Asian or Asian British", 4: "Black or Black British", 5: "Chinese",
    6: "Other ethnic group", 1001: "British", 1002: "Irish", 1003: "Any other white background",
    2001: "White and Black Caribbean", 2002: "White and Black African", 2003: "White and Asian",
    2004: "Any other mixed background", 3001: "Indian", 3002: "Pakistani", 3003: "Bangladeshi",
    3004: "Any other Asian background", 4001: "Caribbean", 4002: "African", 4003: "Any other Black background",
}
QUALIFICATIONS: Coding = {
    **_NONE, 1: "College or University degree", 2: "A levels/AS levels or equivalent",
    3: "O levels/GCSEs or equivalent", 4: "CSEs or equivalent", 5: "NVQ or HND or HNC or equivalent",
    6: "Other professional qualifications eg: nursing, teaching",
}
VASCULAR: Coding = {**_NONE, 1: "Heart attack", 2: "Angina", 3: "Stroke", 4: "High blood pressure"}
MEDICATION: Coding = {
    **_NONE, 1: "Cholesterol lowering medication", 2: "Blood pressure medication", 3: "Insulin",
    4: "Hormone replacement therapy", 5: "Oral contraceptive pill or minipill",
}
FAMILY: Coding = {
    -27: "None of the above (group 2)", -23: "Prefer not to answer (group 2)", -21: "Do not know (group 2)",
    -17: "None of the above (group 1)", -13: "Prefer not to answer (group 1)", -11: "Do not know (group 1)",
    1: "Heart disease", 2: "Stroke", 3: "Lung cancer", 4: "Bowel cancer", 5: "Breast cancer",
    6: "Chronic bronchitis/emphysema", 8: "High blood pressure", 9: "Diabetes", 10: "Alzheimer's disease/dementia",
    11: "Parkinson's disease", 12: "Severe depression", 13: "Prostate cancer",
}

# Of the thousands of illnesses and medicines that can be reported, those that QRISK3 asks about.
ILLNESSES: Coding = {1518: "erectile dysfunction / impotence"}
CORTICOSTEROIDS: Coding = {
    1140868364: "prednisone", 1140868426: "triamcinolone", 1140874790: "betamethasone", 1140874816: "dexamethasone",
    1140874896: "hydrocortisone", 1140874930: "prednisolone", 1140874976: "methylprednisolone",
    1141145782: "deflazacort", 1141157402: "prednisolone product",
}
ATYPICAL_ANTIPSYCHOTICS: Coding = {
    1140867420: "clozapine", 1140867444: "risperidone", 1140927956: "sertindole", 1140928916: "olanzapine",
    1141152848: "quetiapine", 1141153490: "amisulpride", 1141169714: "zotepine", 1141195974: "aripiprazole",
}

REPORT_SOURCE: Coding = {
    20: "Death register only", 21: "Death register and other source(s)",
    30: "Primary care only", 31: "Primary care and other source(s)",
    40: "Hospital admissions data only", 41: "Hospital admissions data and other source(s)",
    50: "Self-report only", 51: "Self-report and other source(s)",
}
# fmt: on

# Words that tell apart the sentences which stand for the placeholder dates. The first that fits wins.
_PLACEHOLDERS = {
    "no event date": date(1900, 1, 1),
    "event date before": date(1901, 1, 1),
    "event date matching": date(1902, 2, 2),
    "event date after": date(1903, 3, 3),
    "event date in the future": date(2037, 7, 7),
}


def placeholder_date(text: str) -> date | None:
    return next((day for words, day in _PLACEHOLDERS.items() if words in text.lower()), None)
