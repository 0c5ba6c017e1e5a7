"""Cumulative incidence and its interval, against lifelines, statsmodels and a known truth."""

import numpy as np
import pytest
from lifelines import AalenJohansenFitter
from statsmodels.stats.proportion import proportion_confint

from lifecourse.models.metrics.calibration import effective_people
from lifecourse.models.metrics.cumulative_incidence import aalen_johansen, risk_groups


def test_the_curve_and_its_variance_are_those_of_lifelines():
    rng = np.random.default_rng(0)
    day, fate = rng.choice(np.arange(1, 2000), 150, replace=False), rng.integers(0, 3, 150)
    days = np.sort(day)[[20, 70, 140]]
    found = aalen_johansen(day * (fate == 1), day * (fate == 2), np.where(fate == 0, day, 2000), days)
    fitted = AalenJohansenFitter().fit(day, fate, event_of_interest=1)
    risk = found["observed_risk"]
    assert risk == pytest.approx(fitted.cumulative_density_.loc[days].to_numpy().ravel())
    variance = risk * (1 - risk) / effective_people(risk, found["observed_high"])
    assert variance == pytest.approx(fitted.variance_.loc[days].to_numpy().ravel())
    assert found["n_at_risk"].tolist() == [np.sum((day > end) | ((day == end) & (fate == 0))) for end in days]


def test_with_nobody_lost_the_interval_is_wilsons():
    onset_day, death_day = np.repeat([2, 2, 0, 0], [5, 2, 10, 23]), np.repeat([0, 2, 2, 0], [5, 2, 10, 23])
    curve = aalen_johansen(onset_day, death_day, np.full(40, 3), np.array([1, 3]))
    wanted = np.array(proportion_confint([0, 7], 40, method="wilson"))
    assert np.stack([curve["observed_low"], curve["observed_high"]]) == pytest.approx(wanted)


def test_a_curve_ends_with_the_last_person_seen():
    curve = aalen_johansen(np.array([1, 0]), np.zeros(2, int), np.array([9, 4]), np.array([4, 5]))
    assert curve["day"].tolist() == [4]


def test_the_interval_covers_the_truth_with_over_half_lost():
    rng, n, days, covered = np.random.default_rng(1), 400, 100, []
    truth = 0.5 * (1 - (1 - 0.006) ** days)  # on each day 0.3% fall ill, and as many die
    for _ in range(1000):
        day, is_ill, seen = rng.geometric(0.006, n), rng.random(n) < 0.5, rng.geometric(0.009, n).clip(1, days)
        onset_day, death_day = day * (is_ill & (day <= seen)), day * ~is_ill
        curve = aalen_johansen(onset_day, death_day, seen, np.array([days]))
        covered.append(curve["observed_low"][0] < truth < curve["observed_high"][0])
    assert 0.93 < np.mean(covered) < 0.97


def test_risk_groups_are_unions_of_tenths():
    assert np.bincount(risk_groups(np.random.default_rng(0).random(1000))).tolist() == [500, 300, 100, 100]
    assert set(risk_groups(np.full(50, 0.1))) == {0}
