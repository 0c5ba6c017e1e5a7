"""The people of the Olmsted County NAFLD study, over four in ten of whom are lost within five years."""

from datetime import date

import polars as pl
import pytest
from lifelines import KaplanMeierFitter
from sklearn.metrics import roc_auc_score
from studies import build, table, write_study

from lifecourse.assets.evaluation import scorers

CUTOFF, WINDOW_DAYS = date(2000, 1, 1), 1827
# The study kept no dates. Odd ids enter at the cut-off, and even ones 20 years before it.
ENTRY = f"if(id::INTEGER % 2 = 1, DATE '{CUTOFF}', DATE '1980-01-01')"
PEOPLE = f"""
SELECT
    id AS person_id,
    if(male = '1', 'male', 'female') AS sex,
    {ENTRY} AS records_start_date,
    records_start_date - floor((age::INTEGER + 0.5) * 365.25)::INTEGER AS birth_date,
    records_start_date + futime::INTEGER AS exit_date,
    CASE WHEN status = '1' THEN exit_date END AS death_date
FROM nafld1
"""
EVENTS = f"""
SELECT id AS person_id, code, {ENTRY} + days::INTEGER AS date
FROM nafld3
JOIN (
    VALUES ('htn', 'I10'), ('diabetes', 'E11'), ('heart failure', 'I50'), ('nafld', 'K76'), ('dyslipidemia', 'E78'),
        ('afib', 'I48')
) AS codes(event, code) USING (event)
"""


def nafld_study(folder, data, **sections):
    (folder / "people.sql").write_text(PEOPLE)
    (folder / "events.sql").write_text(EVENTS)
    people = pl.read_csv(data / "nafld/nafld1.csv.gz", infer_schema_length=None)
    people.select(person_id="id", score="bmi").drop_nulls().write_csv(folder / "bmi.csv")
    bmi = {"path": "bmi.csv", "scores": "rank", "outcome": "death", "prediction_time": CUTOFF}
    return write_study(
        folder,
        {"c": {"source": "sql", "path": data / "nafld", "cutoffs": [CUTOFF]}},
        evaluation={"ages": [18, 100], "horizon_years": [5], "longitudinal_gap_months": 0, "gap_months": [0]},
        comparators={"learned": [], "predictions": {"bmi": bmi}},
        **sections,
    )


def test_a_paired_test_is_weighted_as_lifelines_and_scikit_learn_weight_it(tmp_path, shared_data, monkeypatch):
    monkeypatch.setattr(scorers, "delphi_sources", lambda *_: [])
    study = nafld_study(tmp_path, shared_data)
    build(study, select=["paired_auc"])

    people = pl.read_csv(shared_data / "nafld/nafld1.csv.gz", infer_schema_length=None).drop_nulls("bmi")
    baseline = table(study, "predictions_age_sex").filter(outcome="death")
    people = people.join(baseline.select("score", id=pl.col("person_id").cast(int)), "id").filter(pl.col("futime") > 0)
    day = people["futime"].clip(0, WINDOW_DAYS).to_numpy()
    dies = ((people["status"] == 1) & (people["futime"] <= WINDOW_DAYS)).to_numpy()
    is_lost = ~dies & (day < WINDOW_DAYS)
    weight = ~is_lost / KaplanMeierFitter().fit(day - ~is_lost / 2, is_lost).predict(day - 0.75).to_numpy()
    assert is_lost.mean() > 0.35

    (row,) = table(study, "paired_auc").filter(model="bmi", population="all").to_dicts()
    aucs = [roc_auc_score(dies, people[score], sample_weight=weight) for score in ("bmi", "score")]
    assert [row["auc"], row["other_auc"]] == pytest.approx(aucs, abs=1e-9)
    assert row["auc"] != pytest.approx(roc_auc_score(dies, people["bmi"], sample_weight=~is_lost), abs=1e-6)
