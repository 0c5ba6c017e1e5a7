"""A study from each person's entry, in a world whose true risks are known, and its twin with other futures."""

from datetime import date, timedelta

import polars as pl
import pytest
from studies import ANY_COVERAGE, DELPHI_ALONE, build, table
from worlds import Population, World, world_study

WORLD = World(people=5000, diseases=4, rate=0.025, death_rate=0.02, recruited=(2006, 2021), drift=0.08)
MODELS = ("delphi", "age_sex")
IS_HELD_OUT = pl.col("person_id").cast(pl.Int64) % 2 == 0
GETS_ANOTHER_PAST = pl.col("person_id").cast(pl.Int64) % 4 == 0


def entry_study(folder, twist=lambda population: None):
    population = Population(WORLD)
    population.people = population.people.with_columns(
        split=pl.when(IS_HELD_OUT).then(pl.lit("validation")).otherwise(pl.lit("train")),
        records_start_date=date(1990, 1, 1),
    )
    twist(population)
    sections = DELPHI_ALONE | {"quality": ANY_COVERAGE, "subgroups": {"diabetic": {"having": "E11"}}}
    return world_study(folder, population, {"index": "entry"}, **sections), population


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    study, population = entry_study(tmp_path_factory.mktemp("entry"))
    build(study, select=["longitudinal"])
    return study, population


def with_other_validation_records(population):
    """From the day after entry all is new. Some also get a pile-up, from which a wash-out would be inferred."""
    people, codes = population.people, pl.DataFrame({"code": ["I21", "C18", "E11", "J45", "Q90"]})
    events = population.events.join(people.select("person_id", "entry_date"), "person_id")
    new = people.filter(IS_HELD_OUT).join(codes, how="cross")
    day = pl.when(GETS_ANOTHER_PAST).then("records_start_date").otherwise("entry_date") + timedelta(1)
    kept = events.filter(~IS_HELD_OUT | (pl.col("date") <= pl.col("entry_date")))
    population.events = pl.concat([kept.select("person_id", "code", "date"), new.select("person_id", "code", date=day)])
    dies = pl.col("entry_date") + timedelta(200)
    population.people = people.with_columns(death_date=pl.when(IS_HELD_OUT).then(dies).otherwise("death_date"))


def test_no_validation_record_reaches_training_and_no_later_one_a_prediction(world, tmp_path):
    study, twin = world[0], entry_study(tmp_path, with_other_validation_records)[0]
    build(twin, select=[f"predictions_{model}" for model in MODELS])
    weights = [(each.parent / "out/c/delphi/cutoff=none/weights.safetensors").read_bytes() for each in (study, twin)]
    assert weights[0] == weights[1]
    for model in MODELS:
        ours, theirs = (table(each, f"predictions_{model}") for each in (study, twin))
        both = ours.join(theirs, ["person_id", "horizon_years", "outcome"])
        assert ours.select(IS_HELD_OUT.all()).item()
        same_past, other_past = both.filter(~GETS_ANOTHER_PAST), both.filter(GETS_ANOTHER_PAST)
        assert len(same_past) > 3000
        assert same_past["score"].to_numpy() == pytest.approx(same_past["score_right"].to_numpy(), rel=1e-5)
        assert (other_past["score"] != other_past["score_right"]).any() or model == "age_sex"


def test_cases_and_subgroups_are_those_of_a_plain_count(world):
    study, population = world
    people = population.people.filter(IS_HELD_OUT, pl.col("death_date").fill_null(WORLD.end) > pl.col("entry_date"))
    for code in ("E11", "I21"):
        onsets = population.events.filter(pl.col("code").str.starts_with(code)).group_by("person_id")
        people = people.join(onsets.agg(pl.min("date").alias(code)), "person_id", "left")
    people = people.with_columns((pl.col("E11", "I21") - pl.col("entry_date")).dt.total_days())
    at_risk = people.filter(pl.col("I21").fill_null(1) > 0)
    rows = table(study, "longitudinal").filter(outcome="I21", horizon_years=5)
    assert set(rows.select("population", "n_people", "n_cases").rows()) == {
        (name, len(members), (members["I21"] <= 1826).sum())
        for name, members in (("validation", at_risk), ("diabetic", at_risk.filter(pl.col("E11") <= 0)))
    }
    pairs = table(study, "paired_auc").filter(model="delphi", population="diabetic", outcome="death", horizon_years=5)
    assert set(pairs["other_model"]) == set(MODELS[1:])
    assert "diabetic" in table(study, "calibration_deciles")["population"]


def test_risks_have_the_calendar_level_of_each_persons_own_window(world):
    """I21 is recorded 8% more each year, so the level of a forecast would be over twice that of the early entries."""
    study, population = world
    true = population.people.with_columns(true=population.risk("I21", population.people["entry_date"], 1826))
    early = true.filter(pl.col("entry_date").dt.year() < 2011, pl.col("true") > 0)
    risks = table(study, "predictions_age_sex").filter(outcome="cvd", horizon_years=5)
    risks = risks.join(early, "person_id")
    assert risks["score"].sum() / risks["true"].sum() == pytest.approx(1, abs=0.15)
