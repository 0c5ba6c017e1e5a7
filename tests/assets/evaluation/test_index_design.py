"""A study from each person's entry, in a world whose true risks are known, and its twin with other futures."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from lifelines import CoxPHFitter
from studies import ANY_COVERAGE, DELPHI_ALONE, build, table
from worlds import Population, World, world_study

WORLD = World(people=4000, diseases=3, rate=0.03, death_rate=0.02, recruited=(2006, 2021), drift=0.08)
MODELS, DAYS, LAB = ("delphi", "age_sex", "cox"), 1095, "measurement:local:lab"
NUMBER = pl.col("person_id").cast(pl.Int64)
IS_HELD_OUT, GETS_ANOTHER_PAST = NUMBER % 3 == 0, NUMBER % 6 == 0
SECTIONS = DELPHI_ALONE | {
    "delphi": {"steps": 3, "sizes": [{"layers": 1, "width": 16}]},
    "comparators": {"learned": ["cox"], "clinical_scores": []},
    "evaluation": {"horizon_years": [3]},
    "quality": ANY_COVERAGE,
    "subgroups": {"diabetic": {"having": "E11"}},
    "run": {"threads": 1},
}


def days_from_entry(column):
    return (column - pl.col("entry_date")).dt.total_days()


def lab_values(people, day):
    rows = people.drop_nulls("lab")
    return rows.select("person_id", date=day, value="lab", code=pl.lit("lab"), kind=pl.lit("measurement"))


def entry_study(folder, twist=lambda population: None):
    """Most people have a laboratory value at entry, which is higher in those who will die soon."""
    population, rng = Population(WORLD), np.random.default_rng(0)
    dies = days_from_entry(pl.col("death_date")).fill_null(DAYS + 1) <= DAYS
    people = population.people.with_columns(
        split=pl.when(IS_HELD_OUT).then(pl.lit("validation")).otherwise(pl.lit("train")),
        records_start_date=date(1990, 1, 1),
        lab=pl.when(NUMBER % 5 > 0).then(pl.Series(rng.normal(50, 10, len(population.people))) + 7 * dies),
    )
    diagnoses = population.events.select("person_id", "code", "date", kind=pl.lit("diagnosis"))
    population.people = people
    population.events = pl.concat([diagnoses, lab_values(people, pl.col("entry_date"))], how="diagonal")
    twist(population)
    return world_study(folder, population, {"index": "entry", "export_meds": True}, **SECTIONS), population


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """The study, the population, and its people with the days from entry to their events."""
    study, population = entry_study(tmp_path_factory.mktemp("entry"))
    build(study, select=["longitudinal", "meds_labels"])
    onsets = population.events.filter(kind="diagnosis").pivot("code", index="person_id", values="date")
    people = population.people.join(onsets, "person_id", "left").with_columns(
        days_from_entry(pl.col(WORLD.codes)),
        age=-days_from_entry(pl.col("birth_date")) / 365.25,
        exit=days_from_entry(pl.col("death_date").fill_null(WORLD.end)),
    )
    return study, population, people


def with_other_validation_records(population):
    """From the day after entry all is new. Some also get a pile-up, from which a wash-out would be inferred."""
    people, codes = population.people, pl.DataFrame({"code": [*WORLD.codes, "Q90"], "kind": "diagnosis"})
    events = population.events.join(people.select("person_id", "entry_date"), "person_id")
    kept = events.filter(~IS_HELD_OUT | (pl.col("date") <= pl.col("entry_date"))).drop("entry_date")
    day = pl.when(GETS_ANOTHER_PAST).then("records_start_date").otherwise("entry_date") + timedelta(1)
    new = people.filter(IS_HELD_OUT).join(codes, how="cross").select("person_id", "code", "kind", date=day)
    higher = lab_values(people.filter(IS_HELD_OUT).with_columns(lab=95.0), day)
    population.events = pl.concat([kept, new, higher], how="diagonal")
    dies = pl.col("entry_date") + timedelta(200)
    population.people = people.with_columns(death_date=pl.when(IS_HELD_OUT).then(dies).otherwise("death_date"))


def test_no_validation_record_reaches_training_and_no_later_one_a_prediction(world, tmp_path):
    study, twin = world[0], entry_study(tmp_path, with_other_validation_records)[0]
    build(twin, select=[f"predictions_{model}" for model in MODELS])
    bundles = [sorted(each.parent.glob("out/c/delphi/*/*.safetensors")) for each in (study, twin)]
    assert bundles[0] and [path.read_bytes() for path in bundles[0]] == [path.read_bytes() for path in bundles[1]]
    for fitted in ("age_sex_rates", "cox_hazard_ratios"):
        assert table(study, fitted).equals(table(twin, fitted))
    for model in MODELS:
        ours, theirs = (table(each, f"predictions_{model}") for each in (study, twin))
        both = ours.join(theirs, ["person_id", "horizon_years", "outcome"])
        assert ours.select(IS_HELD_OUT.all()).item()
        same_past, other_past = both.filter(~GETS_ANOTHER_PAST), both.filter(GETS_ANOTHER_PAST)
        assert len(same_past) > 900
        assert same_past["score"].to_numpy() == pytest.approx(same_past["score_right"].to_numpy(), rel=1e-5)
        assert (other_past["score"] != other_past["score_right"]).any() or model == "age_sex"


def test_cases_subgroups_and_meds_labels_are_those_of_a_plain_count(world):
    study, _, people = world
    at_risk = people.filter(IS_HELD_OUT, pl.col("I21").fill_null(1) > 0)
    rows = table(study, "longitudinal").filter(outcome="cvd")
    assert set(rows.select("model", "population", "n_people", "n_cases").rows()) == {
        (model, name, len(members), (members["I21"] <= DAYS).sum())
        for name, members in (("validation", at_risk), ("diabetic", at_risk.filter(pl.col("E11") <= 0)))
        for model in MODELS
    }
    pairs = table(study, "paired_auc").filter(model="delphi", population="diabetic", outcome="death")
    assert set(pairs["other_model"]) == set(MODELS[1:])
    assert set(table(study, "calibration_deciles").filter(population="diabetic")["model"]) == set(MODELS)

    labels = pl.read_parquet(study.parent / "out/c/meds_labels/cutoff=none/death_3y/0.parquet", hive_partitioning=False)
    dies = pl.col("death_date").is_not_null() & (pl.col("exit") <= DAYS)
    known = people.filter(dies | (pl.col("exit") >= DAYS)).select(NUMBER, "entry_date", dies)
    assert set(labels.select("subject_id", pl.col("prediction_time").dt.date(), "boolean_value").rows()) == set(
        known.rows()
    )


def test_risks_have_the_calendar_level_of_each_persons_own_window(world):
    """I21 is recorded 8% more each year, so the level of a forecast would be over twice that of the early entries."""
    study, population, _ = world
    true = population.people.with_columns(true=population.risk("I21", population.people["entry_date"], DAYS))
    early = true.filter(pl.col("entry_date").dt.year() < 2011, pl.col("true") > 0)
    for model in MODELS[1:]:
        risks = table(study, f"predictions_{model}").filter(outcome="cvd").join(early, "person_id")
        assert risks["score"].sum() / risks["true"].sum() == pytest.approx(1, abs=0.25)


def test_cox_agrees_with_lifelines_run_by_hand(world):
    study, _, people = world
    people = people.sort(NUMBER)
    rows = people.select(
        "age",
        *((pl.col(code) <= 0).fill_null(False) for code in WORLD.codes),
        age_squared=(pl.col("age") - 60) ** 2,
        year=pl.col("entry_date").cast(pl.Int32) / 365.25,
        male=pl.col("sex") == "male",
        lab=pl.col("lab").fill_null(50),
        has_lab=pl.col("lab").is_not_null(),
        days=pl.col("exit").clip(upper_bound=DAYS),
        dies=pl.col("death_date").is_not_null() & (pl.col("exit") <= DAYS),
    )
    rows, is_held_out = rows.cast(pl.Float64).to_pandas(), people.select(IS_HELD_OUT).to_series().to_numpy()
    by_hand = CoxPHFitter().fit(rows[~is_held_out], "days", "dies")
    ratios = table(study, "cox_hazard_ratios").filter(outcome="death")
    (lab,) = ratios.filter(predictor=LAB, term="value").to_dicts()
    assert lab["ci_low"] > 1
    assert lab["hazard_ratio"] == pytest.approx(np.exp(by_hand.params_["lab"] * lab["per"]), rel=0.15)

    risks = table(study, "predictions_cox").filter(outcome="death").sort(NUMBER)["score"].to_numpy()
    theirs = 1 - by_hand.predict_survival_function(rows[is_held_out], times=[DAYS]).iloc[0].to_numpy()
    assert risks.mean() == pytest.approx(theirs.mean(), rel=0.03)
    assert np.median(np.abs(risks / theirs - 1)) < 0.1
