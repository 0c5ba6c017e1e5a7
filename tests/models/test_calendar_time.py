"""Calendar levels, against worlds whose drifts and steps are known."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest
import torch
from world_histories import histories_of_world
from worlds import Population, World

from lifecourse.models.age_sex import AgeSexModel, fit_rates
from lifecourse.models.calendar_time import YEARS, Calendar, fit_levels, last_day_of
from lifecourse.models.delphi.base_rates import BIRTHDAYS, FOLLOWED, BaseRates
from lifecourse.models.histories import keep_tokens

CODES = [f"{letter}{number:02}" for letter in "EIJK" for number in range(10)]


def fitted(log_levels, cases_a_year):
    expected = np.exp(log_levels) * np.reshape(cases_a_year, (-1, 1))
    cases = np.random.default_rng(0).poisson(expected)[:, None].astype(np.float32)
    return np.log(fit_levels(cases, np.ones_like(cases), CODES))


def test_with_no_trend_the_levels_stay_flat():
    noise_of_two_years = np.sqrt(2 / 20)
    assert fitted(np.zeros((len(CODES), YEARS)), 20).std() < noise_of_two_years / 5


def test_a_drift_is_carried_a_year_past_the_records():
    slopes = np.tile([0.05, -0.05], len(CODES) // 2)
    levels = fitted(slopes[:, None] * np.arange(-YEARS, 0), 3000)
    np.testing.assert_allclose(levels[-1] - levels[-11], 10.5 * slopes, atol=0.08)
    assert np.mean((levels[-1] - levels[-2]) / slopes) == pytest.approx(1.5, rel=0.2)


def test_a_step_is_no_drift_and_a_rare_disease_follows_its_chapter():
    steps = np.zeros((len(CODES), YEARS))
    steps[:10, -3:] = -1
    levels = fitted(steps, [0.3, *[200] * (len(CODES) - 1)])
    np.testing.assert_allclose(levels[-1] - levels[-6], steps[:, -1], atol=0.15)


def test_diagnoses_that_are_not_known_yet_do_not_lower_the_forecast():
    population = Population(World(20_000, diseases=8, end=date(2020, 1, 1)))
    whole = histories_of_world(population)
    is_disease = whole.indices_in(population.world.codes) >= 0
    late = replace(
        whole, known_age_days=whole.age_days + is_disease * (whole.draw_key[whole.person] % 2) * np.float32(300)
    )
    is_alive = np.bincount(whole.person, whole.indices_in(["death"]) == 0) == 0
    late = keep_tokens(late, (late.known_age_days <= late.end_age_days[late.person, 0]) | ~is_alive[late.person])
    last_day = last_day_of(whole.birth_day + whole.end_age_days[:, 0])
    truth, found = (AgeSexModel.from_tables(*fit_rates([people], last_day=last_day)) for people in (whole, late))
    assert found.rate_per_day[:, 55:75, :-1].sum() == pytest.approx(truth.rate_per_day[:, 55:75, :-1].sum(), rel=0.04)
    assert found.calendar.levels[-2, :-1].mean() == pytest.approx(0.62, abs=0.06)


def test_the_last_day_of_a_small_cohort_is_nobodys_own():
    days = np.arange(18_000.0, 18_200)  # from April to October 2019
    assert last_day_of(days) == 18_180
    assert last_day_of(days[:50]) == last_day_of(days[-50:]) == (date(2020, 1, 1) - date(1970, 1, 1)).days


def test_delphi_and_the_baseline_put_each_day_in_the_same_year():
    days = np.float32([np.nan, *range(0, 20_000, 7)])
    base = BaseRates.timeless(torch.zeros(2, BIRTHDAYS, 1))
    base.last_day = torch.tensor(18_000.0)
    assert base.level_row(torch.from_numpy(days), FOLLOWED).tolist() == Calendar.flat(1, 18_000).row(days).tolist()
