"""Suites of the tables that only MIMIC-IV has."""

from dataclasses import replace

from lifecourse.expectations.extract import RAW_DIAGNOSES
from lifecourse.expectations.suite import PERSON_ID, Column, Rule, Suite, known_people

ADMISSION_ID = Column("admission_id", "VARCHAR", "hadm_id")
ONE_RELEASE = "All files must come from one release of MIMIC-IV, whole."

RAW_ADMISSIONS = Suite(
    "raw_admissions",
    "Hospital admissions, with their shifted times.",
    (
        PERSON_ID,
        ADMISSION_ID,
        Column("admit_time", "TIMESTAMP", "admittime"),
        Column("discharge_time", "TIMESTAMP", "dischtime"),
        Column("death_time", "TIMESTAMP", "deathtime", nullable=True),
        Column("emergency_in_time", "TIMESTAMP", "edregtime", nullable=True),
        Column("emergency_out_time", "TIMESTAMP", "edouttime", nullable=True),
    ),
    key=("admission_id",),
    if_empty="Check that the file of admissions is whole.",
    unusable={
        "no person or admission id": "Fill subject_id and hadm_id, or fetch the file again.",
        "no time of admission or discharge": "Fill admittime and dischtime, or fetch the file again.",
        "conflicting rows for one admission": ONE_RELEASE,
        "unknown person": ONE_RELEASE,
    },
)

MIMIC_RAW_DIAGNOSES = replace(
    RAW_DIAGNOSES,
    columns=(
        *RAW_DIAGNOSES.columns,
        replace(ADMISSION_ID, nullable=True),
        Column("icd_version", "BIGINT", "9 or 10", nullable=True),
        Column("seq_num", "BIGINT", "Billing priority within the admission", nullable=True),
    ),
)

VISITS = Suite(
    "visits",
    "Each person's admissions that have a diagnosis, in order, with the diagnoses as clinical groups.",
    (
        PERSON_ID,
        Column("visit", "INTEGER", "Number of the visit, from 1"),
        Column("age_years", "INTEGER", "Year of admission minus year of birth"),
        Column("year", "INTEGER", "Year of admission, as shifted in the source"),
        Column("groups", "VARCHAR[]", "CCS or CCSR groups by billing priority; a code with no group stands for itself"),
    ),
    key=("person_id", "visit"),
    rules=(
        known_people("people"),
        Rule("visits with no group", "len(groups) = 0 OR list_count(groups) < len(groups)"),
        Rule("visits before birth or the first", "age_years < 0 OR visit < 1"),
    ),
)
