"""Each suite of UK Biobank passes a sound table and refuses a planted fault."""

import duckdb
import pytest

from lifecourse.expectations import gate
from lifecourse.expectations.ukb import COVARIATES, RAW_COVARIATES, RAW_DEATHS, UKB_RAW_DIAGNOSES, UKB_RAW_PEOPLE

SOUND = {"person_id": "'1'", "death_date": "'2020-01-01'", "source": "'cancer'", "icd_version": "10"}


@pytest.mark.parametrize(
    ("suite", "fault", "measure"),
    [
        (UKB_RAW_PEOPLE, "INSERT INTO {0} FROM {0}", "repeats of the key"),
        (RAW_DEATHS, "INSERT INTO {0} FROM {0}", "repeats of the key"),
        (RAW_DEATHS, "UPDATE {0} SET death_date = NULL", "missing death_date"),
        (UKB_RAW_DIAGNOSES, "UPDATE {0} SET date = '2037-07-07'", "placeholder dates"),
        (UKB_RAW_DIAGNOSES, "UPDATE {0} SET source = '40'", "unknown source"),
        (RAW_COVARIATES, "UPDATE {0} SET cigarettes_per_day = -3", "answers taken for amounts"),
        (COVARIATES, "UPDATE {0} SET smoking = 'Prefer not to answer'", "unknown smoking"),
        (COVARIATES, "UPDATE {0} SET person_id = '2'", "people who are not in people"),
    ],
)
def test_a_planted_fault_is_refused(suite, fault, measure):
    db = duckdb.connect()
    db.execute("CREATE TABLE people AS SELECT '1' AS person_id")
    columns = ", ".join(f"{SOUND.get(column.name, 'NULL')}::{column.type} AS {column.name}" for column in suite.columns)
    db.execute(f"CREATE TABLE {suite.table} AS SELECT {columns}")
    assert not gate.failures({suite.table: suite.profile(db)})
    db.execute(fault.format(suite.table))
    (failed,) = gate.failures({suite.table: suite.profile(db)})[suite.table]
    assert failed.name.startswith(measure)
