"""Suites of the raw tables of an OMOP extract."""

from dataclasses import replace

from lifecourse.expectations.extract import RAW_DIAGNOSES, RAW_PEOPLE

OMOP_RAW_PEOPLE = replace(
    RAW_PEOPLE,
    unusable={"records but no observation period": "Check that the table observation_period is whole."},
)

OMOP_RAW_DIAGNOSES = replace(
    RAW_DIAGNOSES,
    unusable={
        "no concept and no source value": "Export condition_source_value, or have the conditions mapped.",
        "a code that may be ICD-9 or ICD-10": "Add the table concept, with the source concepts of the conditions.",
    },
)
