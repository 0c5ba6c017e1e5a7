"""Each world has the fault that it is named for, and its truth is true of what it records."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from lifecourse.simulator.worlds import Population, World

OPENS = date(2005, 1, 1)


def first_dates(population, outcome):
    if outcome == "death":
        return population.people["death_date"]
    rows = population.events.filter(code=outcome)
    return population.people.join(rows, on="person_id", how="left", maintain_order="left")["date"]


def assert_as_expected(observed, expected):
    assert expected > 100
    assert abs(observed - expected) < 3.5 * expected**0.5


@pytest.mark.parametrize(
    "twist",
    [
        {},
        {"recruited": (2006, 2010), "lethal_cancer": True, "men_only": True},
        {"register_opens": OPENS, "backdated_share": 0.02},
        {"drift": 0.05},
        {"gp_share": 0.45},
        {"pile_up_days": 10, "stops_early": "cancers"},
        {"deaths_after_i21": "exponential", "share_dying_after_i21": 0.5},
    ],
    ids=str,
)
def test_true_risks_add_up_to_the_recorded_cases(twist):
    population, start = Population(World(people=20_000, diseases=4, **twist)), date(2014, 1, 1)
    for outcome in (*population.world.codes, "death"):
        observed = first_dates(population, outcome).is_between(start, start + timedelta(3_200), closed="right").sum()
        assert_as_expected(observed, population.risk(outcome, start, 3_200).sum())


@pytest.mark.parametrize(("shape", "in_first_week"), [("uniform", 7 / 30), ("exponential", 1 - np.exp(-0.5))])
def test_8_in_100_die_in_the_weeks_after_i21(shape, in_first_week):
    population = Population(World(people=60_000, diseases=1, deaths_after_i21=shape))
    attack = first_dates(population, "I21")
    risk = population.risk("death", attack, 7)
    assert risk[risk > 0].mean() == pytest.approx(0.08 * in_first_week, rel=0.02)
    days = (population.people["death_date"] - attack).dt.total_days()
    assert_as_expected(days.is_between(1, 7).sum(), risk.sum())
    later = attack.dt.offset_by("10d")
    assert_as_expected(days.is_between(11, 375).sum(), population.risk("death", later, 365).sum())
    assert population.rate_per_day("death", later) == pytest.approx(population.risk("death", later, 1), rel=0.01)


def test_the_null_rate_is_the_stated_one_for_everyone_at_risk():
    population = Population(World(men_only=True))
    at_60 = population.at_age(round(60 * 365.25))
    for outcome, stated in ("I21", 0.01), ("death", 0.008):
        rates = population.rate_per_day(outcome, at_60) * 365.25
        assert rates[rates > 0] == pytest.approx(stated, rel=0.001)
    women = population.people["sex"] == "female"
    assert not population.rate_per_day("C61", at_60)[women].any()
    assert first_dates(population, "C61").filter(women).count() == 0


def test_recording_changes_with_the_calendar():
    def rate_at_60(population, code, year):
        at_60 = population.at_age(round(60 * 365.25))
        rates = population.rate_per_day(code, at_60)[(at_60.dt.year() == year).to_numpy()]
        return rates[rates > 0].mean()

    drifting, with_gps = Population(World(drift=0.05)), Population(World(people=20_000, gp_share=0.45))
    for population, code, ratio in (
        (drifting, drifting.world.rising[0], 1.05**10),
        (drifting, drifting.world.falling[0], 0.95**10),
        (with_gps, with_gps.world.gp_found[0], 0.2 / (0.45 + 0.55 * 0.2)),
    ):
        assert rate_at_60(population, code, 2020) / rate_at_60(population, code, 2010) == pytest.approx(ratio, rel=0.12)
    assert with_gps.events.filter(source="gp")["date"].max().year == 2017


def test_registers_open_late_and_stop_early():
    events = Population(World(register_opens=OPENS, backdated_share=0.02, stops_early="cancers")).events
    assert (events["date"] < OPENS).mean() == pytest.approx(0.02, abs=0.004)
    last = dict(events.group_by("source").agg(pl.col("date").max().dt.strftime("%Y-%m")).iter_rows())
    assert last == {"cancer": "2021-06", "hospital": "2022-12"}


def test_old_diseases_pile_up_at_the_first_contact():
    population = Population(World(pile_up_days=10))
    rows = population.events.join(population.people, on="person_id")
    days = (rows["date"] - rows["records_start_date"]).dt.total_days()
    assert days.min() == 0
    assert (days <= 10).sum() > 100 * days.is_between(11, 21).sum()


def test_the_dying_are_struck_off_and_their_stays_are_known_at_death():
    population = Population(World(struck_off=True, fatal_stay_share=0.6))
    dead = population.people.drop_nulls("death_date")
    assert (dead["death_date"] - dead["exit_date"] == timedelta(1)).all()
    stays = population.events.filter(code="J96").join(dead, on="person_id")
    assert_as_expected(len(stays), 0.6 * len(dead))
    assert (stays["known_date"] == stays["death_date"]).all()
    assert (stays["date"] < stays["known_date"]).all()


def test_there_can_be_300_rare_diseases():
    population = Population(World(rare_diseases=300))
    counts = population.events.filter(pl.col("code").is_in(population.world.rare))["code"].value_counts()
    assert len(counts) == 300
    assert counts["count"].median() < 50
