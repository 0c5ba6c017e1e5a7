"""Generated lives against closed forms, and enrolments against the cohorts that they describe."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from delphi_models import DEVICES, OUTCOMES, YEAR, histories_of, model_with_rates, published_with_rates

from lifecourse.models.age_sex import AGE_YEARS, AgeSexModel
from lifecourse.models.calendar_time import Calendar
from lifecourse.models.delphi import sampling
from lifecourse.models.delphi.base_rates import WASHOUT, fit_base_rates
from lifecourse.models.delphi.job import mean_washout_days
from lifecourse.models.generate.enrolment import Enrolment, lifestyle_of, potential_ends
from lifecourse.models.generate.history_edits import death_ages
from lifecourse.models.generate.lives import continued, continued_by_age_and_sex, count_faults, synthetic_lives

RATES = np.array([0.004, 0.01, 0.03, 0.05])


def onsets(lives, code):
    ages, has = np.full(len(lives), np.inf), lives.indices_in([code]) == 0
    ages[lives.person[has]] = lives.age_days[has]
    return ages


def assert_share(happened, expected):
    assert happened.mean() == pytest.approx(expected, abs=4 * np.sqrt(expected * (1 - expected) / len(happened)))


def by_delphi(make):
    return lambda people, device: continued(make(RATES).to(torch.device(device)), people, 7305, 14_610, 0)


def by_baseline(people, device):
    rates = np.broadcast_to(RATES / YEAR, (2, AGE_YEARS, 4)).astype(np.float32)
    return continued_by_age_and_sex(AgeSexModel(OUTCOMES, rates), people, 7305, 14_610, 0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("draw", [by_delphi(model_with_rates), by_delphi(published_with_rates), by_baseline])
def test_from_20_to_40_with_entry_at_32_death_waits_for_entry_and_diseases_do_not(draw, device):
    lives = draw(histories_of(*[[("female", 0), ("E11", 5000)]] * 5000, entries=32 * YEAR), device)
    assert death_ages(lives).min() > 32 * YEAR
    assert_share(np.isfinite(death_ages(lives)), 1 - np.exp(-0.05 * 8))
    by_entry = 1 - np.exp(-0.03 * 12)
    assert_share(onsets(lives, "I10") <= 32 * YEAR, by_entry)
    assert_share(np.isfinite(onsets(lives, "I10")), by_entry + (1 - by_entry) * 3 / 8 * (1 - np.exp(-0.08 * 8)))
    assert (onsets(lives, "E11") == 5000).all() and (lives.age_days % 1 == 0).all()
    assert count_faults(lives).tolist() == [0, 0, 0]
    np.testing.assert_array_equal(lives.end_age_days[:, 1], np.minimum(death_ages(lives), 14_610))


@pytest.mark.parametrize("make", [model_with_rates, published_with_rates])
def test_a_token_with_no_rate_never_happens_though_rounding_picks_it(make, monkeypatch):
    model = make(RATES)
    monkeypatch.setattr(sampling, "pick", lambda _, draw: torch.where(draw < 0.5, 0, model.indices["I10"]))
    lives = continued(model, histories_of(*[[("male", 0)]] * 50), 0, 14_610, 0)
    assert {lives.names[token] for token in lives.token} == {"male", "I10"} and not count_faults(lives).any()


@pytest.mark.parametrize("is_delphi", [True, False])
def test_real_dates_give_each_years_level_and_nothing_happens_during_an_absence(is_delphi):
    """From 20 to 40: ten years at three times the latest level, of which the person is away for four."""
    n = 4000
    people = replace(
        histories_of(*[[("female", 0)]] * n),
        birth_day=np.full(n, 100, np.float32),
        absence_offsets=np.arange(n + 1),
        absence_age_days=np.tile(np.float32([8766, 10_227, 10_227]), (n, 1)),
    )
    rates, calendar = np.array([0, 0, 0.02, 0]), Calendar.flat(4, 100 + 30 * YEAR)
    calendar.levels[:-1] = 3
    if is_delphi:
        model = model_with_rates(rates)
        model.base.levels[:, :-1], model.base.last_day = 3, torch.tensor(calendar.last_day)
    else:
        model = AgeSexModel(OUTCOMES, np.broadcast_to(rates / YEAR, (2, AGE_YEARS, 4)), calendar=calendar)
    ages = onsets((continued if is_delphi else continued_by_age_and_sex)(model, people, 7305, 14_610, 0), "I10")
    assert not ((ages > 8766) & (ages <= 10_227)).any()
    assert_share(ages <= 30 * YEAR, 1 - np.exp(-0.06 * 6))
    assert_share(np.isfinite(ages), 1 - np.exp(-0.06 * 6 - 0.02 * 10))


def test_a_synthetic_cohort_has_the_pile_up_of_its_first_day_however_long_a_wash_out_lasts():
    rng, n = np.random.default_rng(0), 3000
    start, length = rng.integers(15_000, 20_000, n), rng.choice([10, 200], n)
    rows = [[("male", 0), *[("I10", start[i])] * (i % 10 == 0)] for i in range(n)]
    real = histories_of(*rows, starts=start, entries=start, ends=start[:, None] + 2000)
    real = replace(real, washout_end_age_days=(start + length).astype(np.float32))
    model = model_with_rates([0] * 4)
    model.base.by_age[WASHOUT] = fit_base_rates(real, model.vocabulary)[1].by_age[WASHOUT]
    model.description = {"training": {"washout_days": mean_washout_days(real)}}
    enrolment = Enrolment.from_json(json.loads(json.dumps(asdict(Enrolment.of(real)))))
    lives = synthetic_lives(model, enrolment.draw(np.arange(n), 0), np.arange(n), 0)
    days, ages = lives.washout_end_age_days - lives.records_start_age_days, onsets(lives, "I10")
    for group in (days == 10, days == 200):
        assert group.mean() > 0.45
        assert_share(((lives.records_start_age_days <= ages) & (ages <= lives.washout_end_age_days))[group], 0.1)


def test_a_wash_out_that_runs_from_entry_is_drawn_so(censored):
    people = replace(censored[0], washout_end_age_days=censored[0].entry_age_days + 30)
    recruits = Enrolment.of(people).draw(np.arange(100), 0)
    assert (recruits.washout_end - recruits.entry == 30).all() and (recruits.records_start == 0).all()


def test_each_kind_of_impossible_life_is_counted():
    people = histories_of(
        [("male", 0), ("death", 50), ("I10", 60), ("E11", 70)],
        [("male", 0), ("I10", 10), ("E11", 20), ("I10", 30)],
        [("male", 0), ("I10", 40), ("death", 40)],
        entries=[0, 0, 40],
    )
    assert count_faults(people).tolist() == [2, 1, 1]


@pytest.mark.parametrize("device", DEVICES)
def test_lifestyle_acts_from_the_day_it_is_recorded_and_nothing_happens_before_the_records(device):
    model = model_with_rates([0, 0, 0.01, 0], {("smoking_high", "I10"): 5}).to(torch.device(device))
    enrolment = Enrolment((("female smoking_high", 30), ("male bmi_low", 10)), (40,), (0.5,), (10,))
    numbers = np.arange(8000)
    lives = synthetic_lives(model, enrolment.draw(numbers, 0), numbers, 0)
    smokes, years = lifestyle_of(lives)[0][:, 1] == 2, onsets(lives, "I10") / YEAR
    assert_share(smokes, 0.75)
    assert (smokes == (lives.sex == 0)).all() and (lifestyle_of(lives)[1] == 40 * YEAR).all()
    assert years.min() >= 20 and years[np.isfinite(years)].max() <= 50.01
    for group, rate in ((smokes, 0.05), (~smokes, 0.01)):
        assert_share(years[group] <= 40, 1 - np.exp(-0.01 * 20))
        assert_share(np.isfinite(years[group & (years > 40)]), 1 - np.exp(-rate * 10))


def test_nobody_is_asked_about_lifestyle_after_death_or_the_end():
    enrolment = Enrolment((("male bmi_low", 10),), lifestyle_delay_years=(20, 100))
    numbers = np.arange(500)
    lives = synthetic_lives(model_with_rates(RATES), enrolment.draw(numbers, 0), numbers, 0)
    asked = lifestyle_of(lives)[1]
    assert 0 < (asked > 0).mean() < 0.5 and (asked <= lives.end_age_days[:, 0]).all()
    assert count_faults(lives).tolist() == [0, 0, 0]


@pytest.fixture(scope="module")
def censored():
    """Followed for 5 to 25 years from entry, the cancer register for two less. Half die first."""
    rng, n = np.random.default_rng(0), 6000
    entry = np.round(rng.uniform(40, 70, n) * YEAR)
    planned = entry + np.round(rng.uniform(5, 25, n) * YEAR)
    death = entry + np.ceil(rng.exponential(20 * YEAR, n))
    habits = ["smoking_high" if i < 4 else "bmi_high" if i % 4 == 0 else "bmi_mid" for i in range(n)]
    rows = [
        [(("female", "male")[i % 2], 0), (habits[i], entry[i]), *[("death", death[i])] * bool(death[i] <= planned[i])]
        for i in range(n)
    ]
    ends = np.minimum(np.c_[planned, planned - 730, planned], death[:, None])
    return histories_of(*rows, entries=entry, ends=ends), planned


def test_the_dead_get_the_follow_up_that_they_would_have_had(censored):
    people, planned = censored
    ends, died = potential_ends(people, 0), np.isfinite(death_ages(people))
    np.testing.assert_array_equal(ends[~died], people.end_age_days[~died])
    assert (ends >= people.end_age_days).all() and 0.4 < died.mean() < 0.6
    found, true = ((ages - people.entry_age_days)[died] / YEAR for ages in (ends[:, 0], planned))
    np.testing.assert_allclose(*(np.quantile(years, [0.1, 0.5, 0.9]) for years in (found, true)), atol=0.6)
    assert np.median((ends[:, 0] - ends[:, 1])[died]) == 730


def test_with_dates_the_dead_are_followed_to_the_day_on_which_the_register_ends(censored):
    people, planned = censored
    ends = potential_ends(replace(people, birth_day=(19_000 - planned).astype(np.float32)), 0)
    np.testing.assert_array_equal(ends[:, 0], planned)


def test_where_everyone_dies_follow_up_is_the_longest_seen():
    people = histories_of(*([("male", 0), ("death", age)] for age in (100, 300, 200)))
    assert (potential_ends(people, 0) == 300).all()


def test_recruits_are_like_the_cohort_and_no_figure_is_of_a_few_people(censored):
    people, _ = censored
    enrolment = Enrolment.from_json(json.loads(json.dumps(asdict(Enrolment.of(people)))))
    assert dict(enrolment.kinds) == {"female bmi_high": 1499, "female bmi_mid": 1499, "male bmi_mid": 2998}
    recruits = enrolment.draw(np.arange(20_000), 0)
    np.testing.assert_allclose(np.quantile(recruits.entry / YEAR, [0.1, 0.5, 0.9]), [43, 55, 67], atol=0.6)
    followed = (recruits.end - recruits.entry) / YEAR
    np.testing.assert_allclose(np.quantile(followed, [0.1, 0.5, 0.9]), [7, 15, 23], atol=0.6)
    assert (recruits.records_start == 0).all() and (recruits.lifestyle_age == recruits.entry).all()

    oldest = replace(people, entry_age_days=np.where(np.arange(len(people)) == 7, 99 * YEAR, people.entry_age_days))
    assert max(Enrolment.of(oldest.take(np.arange(100))).entry_years) < 75
    assert Enrolment.of(people.take(np.arange(9))) is None
