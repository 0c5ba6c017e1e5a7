"""Counts drawn for people born in 1940 to 1969 and followed from birth to 2022."""

import numpy as np
import pytest

from lifecourse.models.coverage import Silence, expected_records, find_silences

YEAR = 1940 + np.arange(83 * 12) / 12
AGE = YEAR - np.arange(1940, 1970)[:, None]
DAYS = 30.0 * (AGE >= 0)


def month(year):
    return round((year - 1940) * 12)


def drawn(level, seed, at_60=1.0, cluster=1, by_age=None):
    rate = at_60 * (np.exp(0.06 * (AGE - 60)) if by_age is None else by_age) * level
    return cluster * np.random.default_rng(seed).poisson(rate * (AGE >= 0)).astype(float)


def silences(records, cluster=1, days=DAYS):
    return find_silences(records.sum(axis=0), expected_records(records, days), cluster, 0.15)


@pytest.mark.parametrize(
    "world",
    [
        {"level": 1},
        {"level": 1, "at_60": 0.02},
        {"level": 1, "at_60": 0.05, "cluster": 12},
        {"level": 1, "by_age": AGE > 42},
        {"level": 1, "by_age": np.where(AGE < 1, 30, np.exp(0.1 * (AGE - 60)))},
        {"level": 1.05 ** (YEAR - 2022)},
        {"level": np.where(YEAR > 2016, 0.25, 1), "at_60": 10},
        {"level": np.select([YEAR < 1995, YEAR < 2019], [0.4, 1], 3), "at_60": 10},
        {"level": 12 * (np.arange(len(YEAR)) % 12 == 6)},
    ],
    ids=["plain", "sparse", "stays", "from 42", "newborns", "drift", "step down", "steps up", "dated to the year"],
)
def test_a_register_that_sees_people_from_birth_has_no_silence(world):
    assert not [found for seed in range(5) for found in silences(drawn(seed=seed, **world), world.get("cluster", 1))]


def test_the_rates_of_the_recorded_years_give_what_the_others_lack():
    records = drawn(YEAR >= 2005, seed=0, at_60=20)
    true = (20 * np.exp(0.06 * (AGE - 60))).sum(axis=0)
    assert expected_records(records, DAYS)[month(2003) :] == pytest.approx(true[month(2003) :], rel=0.15)


@pytest.mark.parametrize("back_dated_years", [0, 2, 5, 15, 40])
def test_back_dated_rows_do_not_hide_a_start(back_dated_years):
    records = drawn(YEAR >= 2005, seed=1, at_60=3)
    early = (YEAR < 2005) & (2005 - back_dated_years <= YEAR) & (AGE >= 0)
    records += np.random.default_rng(2).poisson(early * 0.02 * records.sum() / max(1, early.sum()))
    (found,) = silences(records)
    # Two years of them come to about half of the usual rate, which is a step.
    assert found.kind == "start" and found.stop >= month(2003 if back_dated_years == 2 else 2005)
    assert found.stop <= month(2005)


def test_a_start_gaps_and_an_end_are_found_together():
    level = (YEAR >= 1995) & (YEAR // 1 != 2003) & (np.arange(len(YEAR)) != month(2012)) & (YEAR < 2020)
    assert silences(drawn(level, seed=3, at_60=6)) == [
        Silence("start", 0, month(1995)),
        Silence("gap", month(2003), month(2004)),
        Silence("gap", month(2012), month(2012) + 1),
        Silence("end", month(2020), len(YEAR)),
    ]


def test_what_follows_a_pile_up_is_no_end():
    days = DAYS * (YEAR >= 2005)
    assert not silences(drawn((YEAR >= 2005) * np.where(YEAR < 2006, 30, 1), seed=4), days=days)


def heap(year, months):
    return 1 + months * (np.arange(len(YEAR)) == month(year))


@pytest.mark.parametrize(
    "level",
    [
        heap(2010, 1000),
        heap(2022.92, 20),
        np.where(YEAR < 2005, 12 * (np.arange(len(YEAR)) % 12 == 6), 1),
        np.where(YEAR < 2018, 12 * (np.arange(len(YEAR)) % 12 == 0), 1),
        np.where(YEAR // 1 == 2010, 12 * (np.arange(len(YEAR)) % 12 == 6), 1),
        np.where((YEAR > 2020.2) & (YEAR < 2020.4), 0.25, 1),
    ],
    ids=["one heap", "a heap at the end", "early years at July", "most at January", "one year", "spring 2020"],
)
@pytest.mark.parametrize("at_60", [2, 50])
def test_heaps_of_dates_make_no_gaps_of_the_other_months(level, at_60):
    assert not silences(drawn(level, seed=5, at_60=at_60))


def test_a_heap_hides_no_gap_elsewhere():
    level = heap(2010, 1000) * (YEAR // 1 != 2003) * (np.arange(len(YEAR)) != month(2015))
    gaps = [Silence("gap", month(2003), month(2004)), Silence("gap", month(2015), month(2015) + 1)]
    assert silences(drawn(level, seed=6, at_60=20)) == gaps
