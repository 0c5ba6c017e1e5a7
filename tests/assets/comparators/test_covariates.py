"""Clinical scores and linear models for a cohort whose study says which record is which input."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from studies import build, events_study, manifest, random_population, table

from lifecourse.assets.errors import InputError
from lifecourse.assets.study import load_study
from lifecourse.models import scores

CUTOFF = date(2019, 6, 30)
COVARIATES = {
    "sbp": "sbp",
    "total_chol": ["loinc:2093-3", "tc"],
    "hdl": {"code": "HDL", "unit": "mg/dL"},
    "egfr": "egfr",
    "bmi": {"assume": 25},
    "smoker": "smokes",
    "bp_treated": ["atc:C07", "atc:C09"],
    "statin": {"code": "Atorvastatin", "days": 400},
}
RECORDS = [
    ("a", "measurement", None, "sbp", "2015-01-01", None, 170, None),
    ("a", "measurement", None, "sbp", "2019-06-30", None, 130, None),
    ("a", "measurement", None, "sbp", "2019-06-30", None, 140, "mmHg"),
    ("a", "measurement", None, "sbp", "2019-07-01", None, 99, None),
    ("b", "measurement", None, "sbp", "2009-01-01", None, 120, None),
    ("b", "measurement", None, "sbp", "2019-06-20", "2019-07-02", 175, None),
    ("a", "measurement", "loinc", "2093-3", "2018-01-01", None, 232.02, "mg/dl"),
    ("a", "measurement", None, "tc", "2017-01-01", None, 4, "mmol/L"),
    ("b", "measurement", None, "tc", "2017-01-01", None, 5, "mmol/L"),
    *((name, "measurement", None, "hdl", f"201{n}-01-01", None, 58.005, None) for name in "ab" for n in range(3)),
    ("b", "measurement", None, "hdl", "2018-01-01", None, 1.1, "mmol/L"),
    *((name, "measurement", None, "egfr", "2018-01-01", None, 80, None) for name in "ab"),
    *((name, "measurement", None, "smokes", "2010-01-01", None, 1, None) for name in "ab"),
    ("b", "measurement", None, "smokes", "2016-01-01", None, 0, None),
    ("a", "drug", "atc", "C09AA05", "2019-03-01", None, None, None),
    *(("b", "drug", "atc", "C07AB02", day, None, None, None) for day in ("2018-11-01", "2019-07-01")),
    ("b", "drug", None, "atorvastatin 20 mg tablets", "2018-11-01", None, None, None),
    ("b", "diagnosis", None, "E11", "2012-01-01", None, None, None),
]


def registry(folder, records=RECORDS, **changed):
    people = [{"person_id": name, "sex": "male", "birth_date": "1960-01-01"} for name in "ab"]
    events = [("person_id", "kind", "system", "code", "date", "known_date", "value", "unit"), *records]
    cohort = {"cutoffs": [CUTOFF], "covariates": COVARIATES | changed}
    return events_study(
        folder, people, events, cohort, comparators={"clinical_scores": ["framingham", "prevent", "qrisk3"]}
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    build(study := registry(tmp_path_factory.mktemp("covariates")), select=["predictions_prevent"])
    return study


def test_scores_rest_on_the_latest_values_known_at_the_cutoff(study):
    inputs = pl.DataFrame(
        {"sbp": [135, 120], "total_chol": [6, 5], "hdl": [1.5, 1.1], "smoker": [1, 0], "diabetes": [0, 1]}
    ).with_columns(sex=pl.lit("male"), age=59, bmi=25, egfr=80, bp_treated=pl.Series([1, 0]), statin=pl.Series([0, 1]))
    inputs = inputs.with_columns((pl.col("total_chol", "hdl") * 38.67).name.suffix("_mg_dl"))
    for name in ("framingham", "prevent"):
        found = table(study, f"predictions_{name}").sort("person_id")["score"]
        np.testing.assert_allclose(found, getattr(scores, name)(inputs), rtol=1e-9)
    assert table(study, "predictions_qrisk3").is_empty()
    assert "cigarettes_per_day" in manifest(study, f"c/predictions_qrisk3/cutoff={CUTOFF}")["notes"][0]


def test_someone_whose_drugs_are_not_seen_is_not_taken_to_take_none(tmp_path):
    marks = [(name, "measurement", None, "unlinked", "2010-01-01", None, 1, None) for name in "ab"]
    marks.append(("a", "measurement", None, "unlinked", "2015-01-01", None, 0, None))
    build(study := registry(tmp_path, RECORDS + marks), select=["predictions_prevent"])
    assert table(study, "predictions_framingham").drop_nulls("score")["person_id"].to_list() == ["a"]


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"hdl": "hdl"}, 'hdl: 6 of 7 values are not in "mmol/L" or "mg/dL"'),
        ({"hdl": {"code": "hdl", "unit": "mmol/L"}}, "hdl: most of its values do not fit the unit"),
        ({"sbp": "systolic"}, "sbp: the extract has no measurement with the code systolic"),
        ({"smoker": "egfr"}, "smoker: 2 of 2 values are not 0 or 1"),
    ],
    ids=range(4),
)
def test_a_covariate_that_would_be_misread_is_refused(study, changed, cause):
    with pytest.raises(InputError, match=cause):
        build(registry(study.parent, **changed), select=["covariate_codes"])


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"hld": "x"}, 'no covariate "hld"'),
        ({"hdl": {"code": "x", "unit": "%"}}, "mmol/L"),
        ({"bmi": {"assume": 0}}, "from 7"),
    ],
)
def test_a_setting_that_cannot_be_right_is_refused(tmp_path, changed, cause):
    with pytest.raises(InputError, match=cause):
        load_study(registry(tmp_path, **changed))


def test_the_linear_models_are_fitted_before_the_cutoff_and_read_the_latest_value(tmp_path):
    """Each year's CRP is high in those who die within five years. One that follows the cut-off says the opposite."""
    people, events = random_population(900)
    draw = np.random.default_rng(0)
    for person in people:
        death = person["death_date"] or date.max
        for day in (day for day in (date(2013, 1, 1), date(2018, 1, 1), date(2018, 1, 2)) if day < death):
            is_high = (death < day + timedelta(1826)) == (day.day == 1)
            crp = {"kind": "measurement", "code": "crp", "value": np.exp(draw.normal(3 * is_high)), "unit": "mg/L"}
            events.append({"person_id": person["person_id"], "date": day, **crp})
    study = events_study(
        tmp_path,
        people,
        events,
        {"cutoffs": [date(2018, 1, 1)], "covariates": {"crp": "crp"}},
        delphi={"steps": 1, "sizes": [{"layers": 1, "width": 16}]},
        evaluation={"horizon_years": [3], "ages": [30, 90]},
        comparators={"clinical_scores": []},
    )
    build(study, select=["predictions_linear_biomarkers"])
    rows = (
        table(study, "predictions_linear_biomarkers").filter(outcome="death").join(table(study, "people"), "person_id")
    )
    assert len(rows) == len(table(study, "windows"))
    assert roc_auc_score(rows["death_date"].is_not_null(), rows["score"]) > 0.9
