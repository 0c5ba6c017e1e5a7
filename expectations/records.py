"""Suites of drugs, procedures and measurements."""

from dataclasses import replace

from lifecourse.expectations.suite import PERSON_ID, Column, Rule, Suite, known_people

_KIND = Column("kind", "VARCHAR", "drug, procedure or measurement", values=("drug", "procedure", "measurement"))
_SYSTEM = Column("system", "VARCHAR", "The coding system, in small letters; local where the extract names none")
_CODE = Column("code", "VARCHAR", "The full code, or the name")
_DATES = (
    Column("date", "DATE", "When it was prescribed, done or measured"),
    Column("known_date", "DATE", "When it was known at the latest"),
)
_UNIT = Column("unit", "VARCHAR", "The unit, as the extract gives it", nullable=True)
_VALUE = Column("value", "DOUBLE", "The result, in that unit")
_TOKEN = Column("token", "VARCHAR", "KIND:SYSTEM:CODE, at the level that models read, then [unit] if there is one")
_CONVERSION = (
    Column("value_factor", "DOUBLE", "What is read is value * value_factor + value_offset"),
    Column("value_offset", "DOUBLE", "See value_factor"),
)

RAW_RECORDS = Suite(
    "raw_records",
    "Drugs, procedures and measurements as delivered, before they are held against the people.",
    (
        replace(PERSON_ID, nullable=True),
        _KIND,
        Column("system", "VARCHAR", "The coding system as delivered", nullable=True),
        Column("code", "VARCHAR", "The code as delivered", nullable=True),
        *(replace(column, nullable=True) for column in (*_DATES, _VALUE, _UNIT)),
    ),
)

EVENTS_RAW_RECORDS = replace(
    RAW_RECORDS,
    unusable={
        "an unknown kind": "Give each row a column kind that says diagnosis, drug, procedure or measurement.",
        "a value that cannot be read": "Write plain numbers with one decimal mark, and the unit in the column unit.",
    },
)

DRUGS = Suite(
    "drugs",
    "Every usable prescription, dispensing or dose of the cohort's people.",
    (PERSON_ID, _SYSTEM, _CODE, *_DATES),
    rules=(known_people("people"), Rule("records known before their date", "known_date < date")),
    unusable={
        "no person id": "Fill the id column, or ask the data holder for the file again.",
        "unknown person": "The records and the people must come from one delivery, with ids written alike.",
        "no code": "Check that the code column is filled.",
        "no date": "Check that the date column is filled.",
        "date before birth": "Check the dates of record and birth, and the settings date_order and day_numbers.",
        "date in the future": "Check the dates, and the setting day_numbers.",
    },
)

PROCEDURES = replace(DRUGS, table="procedures", description="Every usable procedure of the cohort's people.")

MEASUREMENTS = replace(
    DRUGS,
    table="measurements",
    description="Every usable result of the cohort's people that is a number, as the extract gives it.",
    columns=(*DRUGS.columns, _VALUE, _UNIT),
    rules=(*DRUGS.rules, Rule("values that are not finite", "NOT isfinite(value)")),
)

RECORD_CODES = Suite(
    "record_codes",
    "Each code and unit in drugs, procedures and measurements, and what a model reads of it.",
    (
        _KIND,
        _SYSTEM,
        _CODE,
        _UNIT,
        _TOKEN,
        *_CONVERSION,
        Column("n_rows", "BIGINT", "Rows kept"),
        Column("n_impossible", "BIGINT", "Rows dropped for an impossible value, or a mark for a missing one"),
    ),
    key=("kind", "system", "code", "unit"),
)

COVARIATE_CODES = Suite(
    "covariate_codes",
    "The codes and units of the extract that give each covariate which the study names.",
    (
        Column("covariate", "VARCHAR", "Its name in the cohort's setting covariates"),
        _KIND,
        _SYSTEM,
        _CODE,
        _UNIT,
        *_CONVERSION,
        Column("low", "DOUBLE", "The least value that is read"),
        Column("high", "DOUBLE", "The greatest"),
        Column("days", "INTEGER", "For how long a drug counts as taken"),
        Column("n_rows", "BIGINT", "Rows in the extract"),
    ),
    key=("covariate", "kind", "system", "code", "unit"),
)

INPUT_RECORDS = Suite(
    "input_records",
    "The drugs, procedures and measurements that were known at the cut-off, as models read them.",
    (
        PERSON_ID,
        _TOKEN,
        Column("known_age_days", "INTEGER", "It is input to a model from this age"),
        Column("value", "FLOAT", "For a measurement, the mean of the day, in the token's unit", nullable=True),
    ),
    key=("person_id", "token", "known_age_days"),
    rules=(
        known_people("follow_up"),
        Rule("records before birth", "known_age_days < 0"),
        Rule("values that do not fit their kind", "coalesce(isfinite(value), false) <> (token ^@ 'measurement:')"),
        Rule(
            "records after exit or the cut-off",
            "known_age_days > "
            "(SELECT max(exit_age_days) FROM follow_up WHERE follow_up.person_id = input_records.person_id)",
        ),
    ),
)
