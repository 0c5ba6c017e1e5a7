import duckdb
import pytest

from lifecourse.expectations.mimic import MIMIC_RAW_DIAGNOSES, RAW_ADMISSIONS, VISITS

GOOD = {
    "BOOLEAN": "true",
    "VARCHAR": "'1'",
    "INTEGER": "1",
    "BIGINT": "1",
    "VARCHAR[]": "['98']",
    "DATE": "'2150-01-01'",
}


@pytest.mark.parametrize(
    ("suite", "planted", "fault"),
    [
        (RAW_ADMISSIONS, "INSERT INTO {0} FROM {0}", "repeats of the key (admission_id)"),
        (RAW_ADMISSIONS, "UPDATE {0} SET discharge_time = NULL", "missing discharge_time"),
        (MIMIC_RAW_DIAGNOSES, "DELETE FROM {0}", "tables left with no rows"),
        (MIMIC_RAW_DIAGNOSES, "ALTER TABLE {0} ALTER code TYPE INTEGER", "columns missing or of another type (code)"),
        (VISITS, "UPDATE {0} SET person_id = '2'", "people who are not in people"),
        (VISITS, "UPDATE {0} SET groups = ['98', NULL]", "visits with no group"),
        (VISITS, "UPDATE {0} SET age_years = -1", "visits before birth or the first"),
    ],
)
def test_each_suite_finds_a_planted_fault(suite, planted, fault):
    db = duckdb.connect()
    cells = ", ".join(f'{GOOD.get(c.type, GOOD["DATE"])}::{c.type} AS "{c.name}"' for c in suite.columns)
    db.execute(f"CREATE TABLE people AS SELECT '1' AS person_id; CREATE TABLE {suite.table} AS SELECT {cells}")
    assert not any(measure.count for measure in suite.profile(db))
    db.execute(planted.format(suite.table))
    assert [measure.name for measure in suite.profile(db) if measure.count] == [fault]
