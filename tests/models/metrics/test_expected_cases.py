import numpy as np
import pytest

from lifecourse.models.metrics.expected_cases import DiseaseTotals, ratio_interval, verdict


def test_the_interval_is_that_of_the_tables_of_poisson_limits():
    low, high = ratio_interval(100, [0, 10, 100])
    assert 100 / low == pytest.approx([3.689, 18.39, 121.63], rel=1e-3)
    assert 100 / high[1:] == pytest.approx([4.795, 81.36], rel=1e-3)
    assert np.isnan(high[0])


@pytest.mark.parametrize(
    ("expected", "observed", "dispersion", "found"),
    [
        (14, 10, 1, "uncertain"),
        (140, 100, 1, "too_high"),
        (140, 100, 5, "uncertain"),
        (70, 100, 1, "too_low"),
        (20, 0, 1, "too_high"),
        (2, 0, 1, "uncertain"),
        (11_000, 10_000, 1, "good"),
    ],
)
def test_a_verdict_rests_on_the_interval(expected, observed, dispersion, found):
    assert verdict(expected, observed, dispersion) == found


def test_the_interval_of_a_total_holds_when_one_stay_brings_several_diagnoses():
    rng, n_people, covered = np.random.default_rng(0), 2000, []
    stay = rng.uniform(0.02, 0.18, (n_people, 1))
    risk = np.tile(stay / 2, 8).astype(np.float32)
    for _ in range(1000):
        is_case = (rng.random(stay.shape) < stay) & (rng.random(risk.shape) < 0.5)
        totals = DiseaseTotals([True] * 8, [np.ones(n_people, bool)])
        totals.add(slice(None), is_case, risk)
        (row,) = totals.rows()
        low, high = ratio_interval(row["expected_cases"], row["n_cases"])
        covered.append([row["ratio_low"] <= 1 <= row["ratio_high"], low <= 1 <= high])
    between_people, poisson = np.mean(covered, axis=0)
    assert between_people == pytest.approx(0.95, abs=0.02) and poisson < 0.75


def test_diseases_are_judged_by_their_expected_cases_and_not_by_those_that_came():
    expected, observed = [30, 30, 30, 5, 99], [0, 30, 60, 40, 0]
    totals = DiseaseTotals([True] * 4 + [False], [np.ones(100, bool)])
    totals.add(slice(None), np.arange(100)[:, None] < observed, np.tile(np.float32(expected) / 100, (100, 1)))
    (row,) = totals.rows()
    assert (row["diseases_judged"], row["diseases_too_high"], row["diseases_too_low"]) == (3, 1, 1)
    assert (row["n_cases"], row["n_people_with_cases"], row["expected_cases"]) == (130, 60, pytest.approx(95))
