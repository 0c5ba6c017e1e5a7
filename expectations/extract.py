"""Suites of the tables that every source ends in."""

from dataclasses import replace

from lifecourse.expectations.suite import PERSON_ID, Column, Rule, Suite, known_people

LEVELS = ("low", "mid", "high")
REGISTERS = ("hospital", "cancer", "death")

CODE = Column("code", "VARCHAR", "A three-character ICD-10 code, or system:CODE")
AGE_DAYS = Column("age_days", "INTEGER", "Days since birth")

PEOPLE = Suite(
    "people",
    "One row per person in the cohort, with the dates between which they are followed.",
    (
        PERSON_ID,
        Column("sex", "VARCHAR", "female or male", values=("female", "male")),
        Column("birth_date", "DATE", "Date of birth, as exact as the source gives it"),
        Column("records_start_date", "DATE", "Diagnoses are seen from this day"),
        Column("entry_date", "DATE", "The person had to be alive on this day to be in the cohort"),
        Column("exit_date", "DATE", "Death, final emigration, loss to follow-up or the end of the data"),
        Column("struck_off_date", "DATE", "The exit as given, where a death soon after it counts", nullable=True),
        Column("death_date", "DATE", "Date of death; later than exit_date if it was not seen", nullable=True),
        Column("hospital_end_date", "DATE", "End of the hospital register, where it has its own", nullable=True),
        Column("cancer_end_date", "DATE", "End of the cancer register, where it has its own", nullable=True),
        Column("death_end_date", "DATE", "End of the death register, where it has its own", nullable=True),
        Column("absences", "STRUCT(leave_date DATE, return_date DATE)[]", "Unseen time before exit", nullable=True),
        Column("centre", "VARCHAR", "Assessment centre, care unit or site", nullable=True),
        Column("bmi", "VARCHAR", "Body mass index level", nullable=True, values=LEVELS),
        Column("smoking", "VARCHAR", "Smoking level", nullable=True, values=LEVELS),
        Column("alcohol", "VARCHAR", "Alcohol level", nullable=True, values=LEVELS),
        Column("lifestyle_date", "DATE", "When the three levels were recorded", nullable=True),
        Column("given_split", "VARCHAR", "The extract's own split", nullable=True, values=("train", "validation")),
    ),
    key=("person_id",),
    rules=(
        Rule("records that start before birth", "records_start_date < birth_date"),
        Rule("entry before birth", "entry_date < birth_date"),
        Rule("exit before entry or the start of records", "exit_date < greatest(entry_date, records_start_date)"),
        Rule("exit after death", "exit_date > death_date"),
    ),
    if_empty="Nobody is left. Check follow_up_end, the eligibility rules and the withdrawals.",
    unusable={
        "no person id": "Fill the id column, or ask the data holder for the file again.",
        "no sex": "Check the sex column: it must be filled, in the source's own coding.",
        "no birth date": "Check that the birth date is filled.",
        "conflicting rows for one id": "Give each person one row, or rows that agree.",
        "death or entry before birth": "Check the date columns, and the setting date_order.",
        "death or exit before entry": "Check the date columns, and the setting date_order.",
        "no end of follow-up": "Fill the exit dates, or give the setting follow_up_end.",
    },
)

RAW_PEOPLE = Suite(
    "raw_people",
    "People as the source gives them, in the columns of people, before the rules that all sources share.",
    tuple(replace(column, nullable=True) for column in PEOPLE.columns if column.name != "struck_off_date"),
    if_empty="Check that the extract's file of people is whole.",
)

DIAGNOSES = Suite(
    "diagnoses",
    "Every usable diagnosis of the cohort's people, with its full code.",
    (
        PERSON_ID,
        Column("code", "VARCHAR", "ICD-10 in capitals and without the dot, or system:CODE"),
        Column("source", "VARCHAR", "The register that recorded it"),
        Column("date", "DATE", "Date of the diagnosis, or the start of its contact"),
        Column("known_date", "DATE", "When it was known at the latest: the end of its contact"),
        Column("is_main", "BOOLEAN", "The contact's main diagnosis, or the underlying cause of death", nullable=True),
        Column("mapped_from", "VARCHAR", "The code that one of the cohort's code_maps took to this one", nullable=True),
    ),
    rules=(
        known_people("people"),
        Rule("invalid codes", "NOT is_code(code)", per_value_of="code"),
        Rule("diagnoses known before their date", "known_date < date"),
    ),
    if_empty="No diagnosis is left. Check the diagnosis files, follow_up_end and the setting icd9.",
    unusable={
        "no person id": "Fill the id column, or ask the data holder for the file again.",
        "unknown person": "The diagnoses and the people must come from one delivery, with ids written alike.",
        "invalid code": "Codes must be ICD-10, such as I21 or I21.9, or have a system. Check the code column.",
        "no date": "Check that the date column is filled.",
        "date before birth": "Check the dates of diagnosis and birth, and the settings date_order and day_numbers.",
        "date in the future": "Check the dates of diagnosis, and the setting day_numbers.",
    },
)

UNUSABLE_ICD9 = {
    "unknown ICD version": "The version must be 9 or 10.",
    "unknown ICD-9 code": "Export the codes whole and as text, and check their version.",
}

RAW_DIAGNOSES = Suite(
    "raw_diagnoses",
    "Diagnoses with their codes as delivered, before they are mapped and held against the people.",
    (
        replace(PERSON_ID, nullable=True),
        Column("code", "VARCHAR", "The code as delivered", nullable=True),
        *(replace(column, nullable=column.name != "source") for column in DIAGNOSES.columns[2:-1]),
    ),
    if_empty="Check that the extract's diagnosis files are whole.",
)

EVENTS_RAW_DIAGNOSES = replace(
    RAW_DIAGNOSES,
    unusable={
        "a coding system with no name": (
            "The column system or icd_version must name one, such as ICD-10, ICD-9 or SNOMED. List the column "
            "under ignore_columns if it means something else."
        ),
        "a code that may be ICD-9 or ICD-10": "Give every row its version, 9 or 10, in a column icd_version.",
    },
)

FIRST_OCCURRENCES = Suite(
    "first_occurrences",
    "The earliest date of each disease for each person.",
    (PERSON_ID, CODE, Column("date", "DATE", "Earliest date of the code"), AGE_DAYS),
    key=("person_id", "code"),
    rules=(
        known_people("people"),
        Rule("invalid codes", "NOT is_disease(code)", per_value_of="code"),
        Rule("dates before birth", "age_days < 0"),
    ),
)

CODE_NAMES = Suite(
    "code_names",
    "The names of the cohort's codes outside ICD-10, from the study's files or the source.",
    (
        Column("code", "VARCHAR", "system:CODE, or the token of a drug, procedure or measurement"),
        Column("name", "VARCHAR", "Its name"),
    ),
    key=("code",),
)

COVERAGE = Suite(
    "coverage",
    "The rate at which each register records, by month. Of one person in n, in an extract of over 8 million diagnoses.",
    (
        Column("register", "VARCHAR", "cancer for C00 to D48, hospital for other codes, or death", values=REGISTERS),
        Column("source", "VARCHAR", "One of the 8 largest, others, or all, which is all but the causes of death"),
        Column("nation", "VARCHAR", "In UK Biobank, the nation of the assessment centre", nullable=True),
        Column("month", "VARCHAR", "YYYY-MM"),
        Column("n_records", "BIGINT", "Diagnoses or deaths of people who were followed"),
        Column("person_years", "DOUBLE", "Time followed by this register, from entry"),
        Column("expected_records", "DOUBLE", "At this source's usual rates for the ages of those people"),
        Column("relative_rate", "DOUBLE", "n_records / expected_records", nullable=True),
    ),
    key=("register", "source", "nation", "month"),
    rules=(Rule("negative amounts", "least(n_records, person_years, expected_records) < 0"),),
)

ATTRITION = Suite(
    "attrition",
    "Every row and person dropped during extraction, with the reason.",
    (
        Column("step", "VARCHAR", "The table being built, or the file being read"),
        Column("unit", "VARCHAR", "What is counted: people or rows"),
        Column("reason", "VARCHAR", "Why they were dropped"),
        Column("count", "BIGINT", "How many were dropped for this reason"),
        Column("step_number", "BIGINT", "The order of the steps"),
        Column("n_in", "BIGINT", "How many came into the step"),
        Column("n_out", "BIGINT", "How many the step kept"),
    ),
    key=("step", "unit", "reason"),
    rules=(
        Rule(
            "steps whose counts do not add up",
            "n_in - n_out <> "
            "(SELECT sum(other.count) FROM attrition other WHERE other.step_number = attrition.step_number)",
        ),
    ),
)

CENTRES = Suite(
    "centres",
    "The centre of each person who has one.",
    (PERSON_ID, Column("centre", "VARCHAR", "Assessment centre, care unit or site")),
    key=("person_id",),
    rules=(known_people("people"),),
)

QUALITY_PROFILE = Suite(
    "quality_profile",
    "Records by year and source, and how much of the extract was dropped, missing or odd.",
    (
        Column("section", "VARCHAR", "The kind of measure", values=("rows", "dropped", "missing", "kept")),
        Column("step", "VARCHAR", "The table that it concerns"),
        Column("measure", "VARCHAR", "What is counted"),
        Column("source", "VARCHAR", "For the section rows: the register, or the coding system", nullable=True),
        Column("year", "INTEGER", "The year of the record, for the section rows", nullable=True),
        Column("count", "BIGINT", "How many"),
        Column("out_of", "BIGINT", "Among how many"),
        Column("share", "DOUBLE", "count / out_of", nullable=True),
    ),
    rules=(Rule("counts above their total", "count NOT BETWEEN 0 AND out_of"),),
)
