import duckdb
import pytest

from lifecourse.expectations.evaluation import AGE_SEX_RATES, AUC, AUC_BANDS, LONGITUDINAL, of_one_model
from lifecourse.sql import query

GOOD_ROWS = {
    "age_sex_rates": ("I10", "male", 60, 30, 1000.0, 0.2, 1, 0.03),
    "auc": ("delphi", 0, "I10", "both", 0, 120, 0.7, 0.65, 0.75, 100, 12, 0.01, "at_risk"),
    "auc_bands": ("delphi", 0, "I10", "male", 0, 50, 10, 200, 0.7, 0.001),
    "longitudinal": (
        "delphi",
        0,
        "all",
        1,
        "cvd",
        1000,
        30,
        10,
        28.5,
        *(0.95, 0.67, 1.41),
        0.7,
        0.6,
        0.8,
        0.1,
        *(0.7, 0.6, 0.8),
        0.1,
        0.03,
        0.03,
        0.02,
        *[1.0] * 6,
        None,
    ),
}


def faults(suite, row, change):
    db = duckdb.connect()
    db.execute(query("macros"))
    db.execute(f"CREATE TABLE {suite.table} ({', '.join(f'{c.name} {c.type}' for c in suite.columns)})")
    db.execute(f"INSERT INTO {suite.table} VALUES ({', '.join('?' * len(row))})", row)
    db.execute(change)
    return {measure.name for measure in suite.profile(db) if measure.count > measure.allowed}


@pytest.mark.parametrize("suite", [AGE_SEX_RATES, AUC, AUC_BANDS, LONGITUDINAL], ids=lambda suite: suite.table)
def test_a_good_row_passes_and_its_repeat_does_not(suite):
    row = GOOD_ROWS[suite.table]
    assert not faults(suite, row, "SELECT 1")
    (fault,) = faults(suite, row, f"INSERT INTO {suite.table} FROM {suite.table}")
    assert fault.startswith("repeats of the key")


@pytest.mark.parametrize(
    ("suite", "change", "fault"),
    [
        (AGE_SEX_RATES, "outcome = 'bmi_low'", "invalid codes"),
        (AGE_SEX_RATES, "rate_per_year = 0", "rates that are not positive and finite"),
        (AGE_SEX_RATES, "rate_per_year = 'nan'", "rates that are not positive and finite"),
        (AGE_SEX_RATES, "person_years = 0", "cases with nobody at risk"),
        (AGE_SEX_RATES, "n_cases = -1", "negative counts or times"),
        (AUC, "code = 'no_event'", "invalid codes"),
        (AUC, "sex = 'all'", "unknown sex"),
        (AUC, "auc = 0.8", "AUCs outside their interval, or outside 0 to 1"),
        (AUC, "auc = 'nan', ci_low = 'nan', ci_high = 'nan'", "AUCs outside their interval, or outside 0 to 1"),
        (AUC, "n_cases_scored = 121", "counts that do not add up"),
        (AUC_BANDS, "n_controls = 0", "bands with no case or no control"),
        (AUC_BANDS, "auc_variance = 'nan'", "AUCs or variances outside 0 to 1"),
        (LONGITUDINAL, "ci_high = 1.2", "AUCs outside their interval, or outside 0 to 1"),
        (LONGITUDINAL, "n_censored = 971", "counts that do not add up"),
        (LONGITUDINAL, "expected_cases = 'nan'", "expected cases below 0 or above the people"),
        (LONGITUDINAL, "average_precision = -0.1", "average precisions outside 0 to 1"),
        (LONGITUDINAL, "n_censored = 970", "AUCs with no case or no control"),
    ],
)
def test_a_planted_fault_is_found_also_in_one_models_table(suite, change, fault):
    for checked in (suite, of_one_model(suite, "delphi")):
        assert faults(checked, GOOD_ROWS[suite.table], f"UPDATE {checked.table} SET {change}") == {fault}
