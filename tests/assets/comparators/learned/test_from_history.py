import random
import warnings
from datetime import date, timedelta

import polars as pl
import pytest
from lifelines.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from studies import build, events_study, manifest, random_population, table

from lifecourse.assets.comparators.examples import landmark_examples
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.step import Key
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study

CUTOFF = date(2018, 12, 31)
COHORT = {"cutoffs": [CUTOFF]}
TABLES = ["predictions_boosting", "predictions_encoder", "predictions_cox"]


def planted(n_people=2500):
    """Infarction comes at 15% a year after K21, and at 0.5% a year otherwise. The other codes are noise."""
    draw, people, events = random.Random(0), [], []
    for number in range(n_people):
        person = str(7_100_000 + number)
        birth = date(1942, 1, 1) + timedelta(draw.randrange(5000))
        people.append({"person_id": person, "sex": draw.choice(["female", "male"]), "birth_date": birth})
        codes = [code for code in ("K21", "J45", "M17", "H25") if draw.random() < 0.3]
        events += [
            {"person_id": person, "code": c, "date": date(1990, 1, 1) + timedelta(draw.randrange(5000))} for c in codes
        ]
        onset = date(2011, 1, 1) + timedelta(round(365 * draw.expovariate(0.15 if "K21" in codes else 0.005)))
        if onset <= date(2022, 12, 31):
            events.append({"person_id": person, "code": "I219", "date": onset})
    return people, events


def fitted(folder, people, events):
    planted_years = {"min_recording_share": 0}
    study = events_study(
        folder,
        people,
        events,
        {**COHORT, "assume_no": ["unseen_deaths"]},
        quality=planted_years,
        evaluation={"horizon_years": [1, 3]},
        delphi={"steps": 50},
    )
    build(study, select=TABLES)
    return study


def scores(study, name):
    return table(study, name).sort("person_id", "horizon_years", "outcome")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("planted"), *planted())


@pytest.mark.parametrize("name", TABLES)
def test_a_planted_effect_is_learned(study, name):
    exposed = table(study, "sequences").filter(token="K21")["person_id"].to_list()
    rows = (
        scores(study, name)
        .join(table(study, "labels"), on=["person_id", "horizon_years", "outcome"], how="left")
        .filter(pl.col("label").ne_missing("prevalent"), horizon_years=3, outcome="cvd")
    )
    is_case = rows["label"].is_not_null()
    best = roc_auc_score(is_case, rows["person_id"].is_in(exposed))
    assert best > 0.8
    assert roc_auc_score(is_case, rows["score"]) > best - 0.04
    assert rows["score"].sum() / is_case.sum() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("name", TABLES)
def test_every_window_is_scored_and_outcomes_without_cases_are_named(study, name):
    assert scores(study, name)["score"].count() == len(table(study, "windows"))
    notes = " ".join(manifest(study, f"c/{name}/cutoff={CUTOFF}")["notes"])
    assert "skipped for dementia, death" in notes
    assert ("held to 50" in notes) == (name != "predictions_cox")


def test_nothing_after_the_cutoff_changes_a_score(study, tmp_path):
    people, events = planted()
    events = [event for event in events if event["date"] <= CUTOFF]
    events += [{"person_id": p["person_id"], "code": "I639", "date": CUTOFF + timedelta(1)} for p in people[::3]]
    for person in people[::4]:
        person["death_date"] = CUTOFF + timedelta(2)
    other = fitted(tmp_path, people, events)
    for name in TABLES:
        assert scores(other, name).equals(scores(study, name))


def test_validation_outcomes_change_nobody_elses_score(study, tmp_path):
    validation = table(study, "splits").filter(split="validation")["person_id"].to_list()
    people, events = planted()
    events += [{"person_id": p, "code": code, "date": date(2016, 3, 1)} for p in validation for code in ("I639", "F03")]
    other = fitted(tmp_path, people, events)
    for name in TABLES:
        before, after = (scores(s, name).filter(~pl.col("person_id").is_in(validation)) for s in (study, other))
        assert after.drop("score").equals(before.drop("score"))
        # Batches are padded to another length, which rounds differently.
        assert after["score"].to_numpy() == pytest.approx(before["score"].to_numpy(), abs=1e-5)


@pytest.mark.parametrize(("cohort", "reason"), [(COHORT, "under 20 cases"), ({}, "nobody is followed")])
def test_a_tiny_cohort_without_covariates_is_skipped_with_the_reasons(tmp_path, cohort, reason):
    study = events_study(tmp_path, *random_population(30), cohort)
    reasons = {**dict.fromkeys(TABLES, reason), "predictions_linear_all": "covariates", "recruitment_auc": "covariates"}
    assert "delphi" not in build(study, select=list(reasons))
    for name, expected in reasons.items():
        assert table(study, name).is_empty()
        assert expected in manifest(study, f"c/{name}/cutoff={CUTOFF if cohort else 'none'}")["notes"][0]


def test_they_can_be_switched_off(tmp_path):
    study = events_study(tmp_path, *random_population(5), COHORT, comparators={"learned": ["boosting"]})
    tables = {key.table for key in Plan(load_study(study)).step_of}
    assert "predictions_boosting" in tables
    assert not tables & {"predictions_encoder", "predictions_linear_all", "recruitment_auc"}


def test_who_is_a_case_and_who_a_control(tmp_path):
    case, control, neither = 1, 0, -1
    # The one window is (2016-12-31, 2018-12-31]. Each has: more of their row, a diagnosis, labels for I21.0 and death.
    lives = {
        "healthy": ({}, None, [control, control]),
        "ill_on_the_landmark": ({}, ("I210", date(2016, 12, 31)), [neither, control]),
        "ill_on_the_first_day": ({}, ("I210", date(2017, 1, 1)), [case, control]),
        "ill_on_the_last_day": ({}, ("I210", CUTOFF), [case, control]),
        "ill_later": ({}, ("I210", date(2019, 1, 1)), [control, control]),
        "another_full_code": ({}, ("I219", date(2017, 6, 1)), [control, control]),
        "dies": ({"death_date": date(2018, 1, 1)}, None, [control, case]),
        "leaves": ({"exit_date": date(2018, 1, 1)}, None, [neither, neither]),
        "ill_and_leaves": ({"exit_date": date(2018, 1, 1)}, ("I210", date(2017, 6, 1)), [case, neither]),
        "dead_already": ({"death_date": date(2016, 12, 31)}, None, None),
        "enters_later": ({"entry_date": date(2017, 1, 1)}, None, None),
        "woman": ({"sex": "female"}, ("C61", date(2017, 6, 1)), [control, control]),
        "too_young": ({"birth_date": date(1967, 1, 1)}, None, None),
    }
    people = [
        {"person_id": p, "sex": "male", "birth_date": date(1950, 1, 1), **row} for p, (row, _, _) in lives.items()
    ]
    events = [{"person_id": p, "code": seen[0], "date": seen[1]} for p, (_, seen, _) in lives.items() if seen]
    file = events_study(
        tmp_path,
        people,
        events,
        COHORT,
        outcomes={"stemi": ["I21.0", "C61"], "prostate": ["C61"]},
        split={"validation_share": 1e-9},
    )
    build(file, until="split")
    study = load_study(file)
    step = Plan(study).step_of[Key("c", TABLES[0], str(CUTOFF))]
    work = Build(study, step, tmp_path / "staging", tmp_path / "work")
    examples = landmark_examples(work, landmarks=1)
    labels = examples.of(["stemi", "death"]).labels.tolist()
    ids = [person for (person,) in work.db.sql("SELECT person_id FROM examples ORDER BY example").fetchall()]
    work.db.execute("CREATE TABLE spans AS FROM at_risk")
    later = "from_age_days + if(register = 'death', 0, 24_500) AS from_age_days"
    work.view("at_risk", f"SELECT * REPLACE ({later}) FROM spans")
    in_washout = landmark_examples(work, landmarks=1)
    work.close()
    assert (in_washout.of(["stemi"]).labels == neither).all()
    assert (in_washout.of(["death"]).labels == examples.of(["death"]).labels).all()
    prostate = dict(zip(ids, examples.of(["prostate"]).labels[:, 0], strict=True))
    assert (prostate["woman"], prostate["healthy"]) == (neither, control)
    assert dict(zip(ids, labels, strict=True)) == {p: wanted for p, (_, _, wanted) in lives.items() if wanted}


def test_a_cox_fit_that_does_not_converge_is_skipped_with_a_note(tmp_path, monkeypatch):
    def diverge(*_, **__):
        warnings.warn("Newton-Raphson failed to converge sufficiently.", ConvergenceWarning, stacklevel=1)

    monkeypatch.setattr("lifelines.CoxPHFitter.fit", diverge)
    cohort = {**COHORT, "assume_no": ["unseen_deaths"]}
    study = events_study(tmp_path, *planted(300), cohort, quality={"min_recording_share": 0})
    build(study, select=["predictions_cox"])
    assert table(study, "predictions_cox").is_empty()
    notes = manifest(study, f"c/predictions_cox/cutoff={CUTOFF}")["notes"]
    assert "cox is skipped for cvd: its fit did not converge." in notes
