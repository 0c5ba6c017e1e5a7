"""Sampled lives and risks, against closed forms and against each other."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from delphi_models import (
    FORMAT_1,
    FULL_TABLE,
    LOW_RANK,
    OUTCOMES,
    PUBLISHED,
    VOCABULARY,
    YEAR,
    histories_of,
    model_with_rates,
    plain_baseline,
    published_with_rates,
    random_model,
    rates_at,
)
from scipy.linalg import expm

from lifecourse.models.delphi.base_rates import BIRTHDAYS
from lifecourse.models.delphi.decoding import Decoder
from lifecourse.models.delphi.network import EFFECT_SCALE
from lifecourse.models.delphi.risks import steady_risks
from lifecourse.models.delphi.sampling import newborns

RATES = np.array([0.004, 0.01, 0.03, 0.02])
EACH = [[outcome] for outcome in OUTCOMES]
SHAPES = pytest.mark.parametrize(
    "shape", [PUBLISHED, FULL_TABLE, LOW_RANK, FORMAT_1], ids=["published", "full", "low rank", "format 1"]
)
PEOPLE = (
    [("female", 0)],
    [("male", 0), ("E11", 9000), ("Z99", 9500), ("bmi_high", 15_000), ("I10", 15_000)],
    [("female", 0), ("C50", 18_000)],
)


def closed_form(years):
    leaving = RATES + RATES[-1] * (np.arange(4) < 3)
    return RATES / leaving * -np.expm1(-leaving * years)


def incidence(lives):
    column = lives.indices_in(OUTCOMES)
    return np.bincount(column[column >= 0], minlength=4) / len(lives)


def assert_within_chance(shares, expected, n):
    assert (np.abs(shares - expected) <= 4 * np.sqrt(expected * (1 - expected) / n)).all(), (shares, expected)


def risks(model, people, age_days, gap_years, years, targets=EACH, futures=16):
    window = np.broadcast_to(np.float32(YEAR) * years, (len(people), 3)).astype(np.float32)
    return model.window_risks(
        people, np.full(len(people), age_days, np.float32), gap_years * YEAR, window, targets, futures
    )


@pytest.mark.parametrize("make", [model_with_rates, published_with_rates])
def test_constant_rates_give_the_closed_form(make):
    model = make(RATES)
    assert_within_chance(incidence(model.sample(newborns(np.arange(8000) % 2), until_years=40)), closed_form(40), 8000)
    for gap_years, years in ((0, 0.1), (0, 5), (1, 1), (2.5, 30)):
        found = risks(model, histories_of(PEOPLE[0]), 20_000, gap_years, years)
        np.testing.assert_allclose(found[0], closed_form(years), rtol=1e-3)


def test_a_target_of_several_codes_ends_with_its_shortest_register():
    targets = [["C50", "I10", "Z99"], ["I10"], ["I10", "death"], ["Z99"]]
    found = risks(model_with_rates(RATES), histories_of(PEOPLE[0]), 20_000, 1, np.array([5, 2.5, 4]), targets)[0]
    expected = [0.034 / 0.054 * -np.expm1(-0.054 * 2.5), closed_form(5)[2], -np.expm1(-0.05 * 4), 0]
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_windows_that_share_their_futures_each_give_the_closed_form():
    years = np.array([[5, 5], [0.5, 3.2]])
    days = np.repeat(years[..., None] * YEAR, 3, axis=2).astype(np.float32)
    people, age_days = histories_of(*[PEOPLE[0]] * 2), np.full(2, 20_000, np.float32)
    found = model_with_rates(RATES).window_risks(people, age_days, 0, days, EACH)
    assert found == pytest.approx(closed_form(years[..., None]), rel=1e-3)


def test_people_age_between_tokens():
    per_year = np.exp(0.1 * np.arange(BIRTHDAYS))[:, None] * [2e-5, 1e-4, 2e-4, 5e-5]
    model, people = model_with_rates(per_year), histories_of(*[PEOPLE[0]] * 20_000)
    daily = (
        np.stack([np.interp(60 + np.arange(2922) / YEAR, np.arange(BIRTHDAYS), rates) for rates in per_year.T]) / YEAR
    )
    expected = (daily * np.exp(-np.cumsum(daily + daily[-1] * (np.arange(4) < 3)[:, None], axis=1))).sum(axis=1)
    np.testing.assert_allclose(risks(model, people.take(np.arange(1)), 60 * YEAR, 0, 8)[0], expected, rtol=3e-3)
    assert_within_chance(incidence(model.sample(people, np.full(20_000, 60 * YEAR), 68)), expected, 20_000)


def test_diagnoses_still_to_come_count_as_in_the_markov_chain():
    model = model_with_rates([0, 0.1, 0.01, 0.02], {("E11", "I10"): 8, ("E11", "death"): 4})
    # States: well, E11, I10 reached, dead before it.
    generator = np.array([[-0.13, 0.1, 0.01, 0.02], [0, -0.16, 0.08, 0.08], [0] * 4, [0] * 4])
    people = histories_of(*[PEOPLE[0]] * 10_000)
    for gap_years, years in ((1, 1), (0, 10), (4, 3)):
        at_opening = expm(generator * gap_years)[0, :2]
        expected = at_opening / at_opening.sum() @ expm(generator * years)[:2, 2]
        found = risks(model, people.take(np.arange(200)), 20_000, gap_years, years, [["I10"]])
        assert found.mean() == pytest.approx(expected, rel=0.015)
        assert found.std() < 0.1 * expected
    lives = model.sample(people, np.full(10_000, 50 * YEAR), 60)
    assert_within_chance(incidence(lives)[2], expm(generator * 10)[0, 2], 10_000)


def test_the_sampler_agrees_with_one_that_reruns_the_prefix():
    model = random_model(PUBLISHED)
    torch.manual_seed(0)
    token, _ = plain_baseline().plain_sample(model.network, torch.arange(3000) % 2, 30 * YEAR)
    expected = np.bincount(token.flatten(), minlength=17)[13:] / 3000
    assert_within_chance(incidence(model.sample(newborns(np.arange(3000) % 2), until_years=30)), expected, 1500)


@SHAPES
def test_the_cache_gives_what_the_whole_prefix_gives(shape):
    network = random_model(shape).network
    token = torch.tensor([[2, 14, 6, 15, *[7, 13] * 15], [3, 13, 4, 15, *[14, 8] * 15], [3, *[13] * 33]])
    age_days = torch.arange(34.0).expand(3, -1) * 500
    decoder, every, stepped = Decoder.start(network, token[:, :3], age_days[:, :3]), torch.arange(3), []
    for place in range(3, 34):
        for rows in (every[:2], every[2:]) if place % 2 else (every,):
            decoder.append(token[rows, place], age_days[rows, place], rows)
        stepped.append(decoder.features_at(age_days[:, place] + 30, every if place % 3 else None))
    # The published model's rates hold until its next token.
    at_days = age_days[:, 3:] + 30 * (not shape.is_published)
    whole = network.features_at(token, age_days, at_days, torch.arange(3, 34).expand(3, -1))
    torch.testing.assert_close(torch.stack(stepped, 1), whole, atol=1e-4, rtol=1e-4)


@SHAPES
def test_histories_of_uneven_length_are_read_in_pieces_as_they_are_whole(shape, monkeypatch):
    monkeypatch.setattr("lifecourse.models.delphi.decoding._CPU_POSITIONS", 8)
    network = random_model(shape).network
    token = torch.tensor([[2, 14, 6, 0], [3, 13, 4, 15], [3, 0, 0, 0], [2, 15, 0, 0], [3, 14, 0, 0]])
    age_days, last = torch.arange(4.0).expand(5, -1) * 500, (token > 0).sum(1) - 1
    decoder, at_days = Decoder.start(network, token, age_days), torch.full((5,), 2000.0)
    decoder.append(torch.full((5,), 7), at_days, torch.arange(5))
    token, age_days = (torch.nn.functional.pad(part, (0, 1)) for part in (token, age_days))
    token[torch.arange(5), last + 1], age_days[torch.arange(5), last + 1] = 7, 2000
    whole = network.features_at(token, age_days, at_days[:, None], last[:, None] + 1)[:, 0]
    torch.testing.assert_close(decoder.features_at(at_days), whole, atol=1e-4, rtol=1e-4)


@SHAPES
def test_nothing_depends_on_the_rest_of_the_batch(shape):
    model, people = random_model(shape), histories_of(*PEOPLE)
    age_days = np.full(3, 20_000, np.float32)
    window = np.array([[400.0] * 3, [2000] * 3, [0] * 3], np.float32)

    def results(chosen):
        part = people.take(np.array(chosen))
        rates = model.log_rates(part, np.arange(len(part.token)))
        lives = model.sample(part, age_days[chosen], seed=3)
        risk = model.window_risks(part, age_days[chosen], 365, window[chosen], EACH)
        return rates, rates_at(model, part, age_days[chosen]), risk, lives.token, lives.age_days

    for together, *alone in zip(results([0, 1, 2]), results([0]), results([1]), results([2]), strict=True):
        np.testing.assert_allclose(together, np.concatenate(alone), rtol=1e-3)


@pytest.mark.parametrize("shape", [PUBLISHED, FULL_TABLE, LOW_RANK], ids=["published", "full", "low rank"])
def test_an_unknown_token_is_a_knot_that_nothing_later_reads(shape):
    model = random_model(shape)
    rates = model.log_rates(histories_of([("male", 0), ("Z99", 5000), ("E11", 9000)]), np.array([2, 1, 2]))
    np.testing.assert_allclose(rates[0], model.logits(["male", "E11"], [0, 9000])[1, 13:], atol=1e-5)
    np.testing.assert_allclose(rates[1], model.logits(["male", "no_event"], [0, 5000])[1, 13:], atol=1e-5)
    np.testing.assert_allclose(rates[0], rates[2], atol=1e-5)


@SHAPES
def test_sampled_lives_are_well_formed_and_seeded(shape):
    model, dead = random_model(shape), [("male", 0), ("death", 5000)]
    people = histories_of(*[PEOPLE[1]] * 100, dead)
    lives = model.sample(people, until_years=70, seed=1)
    for person in range(len(lives)):
        life = lives.take(np.array([person]))
        names, given = [lives.names[token] for token in life.token], PEOPLE[1] if person < 100 else dead
        assert names[: len(given)] == [token for token, _ in given]
        assert set(names[len(given) :]) <= {"C50", "death"}
        assert len(set(names)) == len(names) and "death" not in names[:-1]
        assert (np.diff(life.age_days) >= 0).all()
        assert life.end_age_days[0, 0] == (life.age_days[-1] if "death" in names else 70 * YEAR)
    np.testing.assert_array_equal(model.sample(people, until_years=70, seed=1).age_days, lives.age_days)
    assert not np.array_equal(model.sample(people, until_years=70, seed=2).age_days, lives.age_days)


@pytest.mark.parametrize("shape", [FULL_TABLE, LOW_RANK, FORMAT_1], ids=["full", "low rank", "format 1"])
def test_the_hazard_reads_what_was_known_before_and_nothing_else(shape):
    model = random_model(shape)
    person = histories_of([("male", 0), ("E11", 9000), ("I10", 9100), ("C50", 9300)])
    person = replace(person, known_age_days=np.float32([0, 9200, 9100, 9300]))
    known = [("male", 0), ("I10", 9100), ("E11", 9200), ("C50", 9300)]
    ages = np.float32([9300, 9100, 9150, 9301, 9200, *range(9400, 9600)])
    for known_by, n_read in ((None, [3, 1, 2, 4, 2, *[4] * 200]), (np.minimum(ages, 9200), [3, 2, 2, *[3] * 202])):
        found = model.log_hazards(person, np.zeros(len(ages), int), ages, known_by)
        for row in (0, 1, 2, 3, 4, -1):
            tokens, days = zip(*known[: n_read[row]], ("no_event", ages[row]), strict=True)
            np.testing.assert_allclose(found[row], model.logits(tokens, days)[-1, 13:], atol=1e-4)


def test_danger_in_the_first_weeks_is_integrated_by_risks_and_by_the_sampler():
    model = model_with_rates([0, 0, 0.2, 0.01], early_ratios={("I10", "death"): 100})
    days = np.arange(1096)
    rate = 0.01 / YEAR * 100 ** np.interp(np.log(days + 0.5), np.log([20, 35]), [1, 0])
    ill = histories_of([("female", 0), ("I10", 20_000)])
    for after, window in ((0, 30), (1, 30), (0, 730), (25, 365), (120, 30)):
        found = risks(model, ill, 20_000 + after, 0, window / YEAR, [["death"]])
        assert found[0, 0] == pytest.approx(-np.expm1(-rate[after : after + window].sum()), rel=0.035)

    well = np.exp(-0.21 / YEAR * (days + 0.5))
    dead = 1 - well[-1] - (well * 0.2 / YEAR * np.exp(-rate.cumsum())[::-1]).sum()
    people = histories_of(*[PEOPLE[0]] * 20_000)
    assert risks(model, people.take(np.arange(400)), 20_000, 0, 3, [["death"]]).mean() == pytest.approx(dead, rel=0.03)
    assert_within_chance(incidence(model.sample(people, np.full(20_000, 50 * YEAR), 53))[3], dead, 20_000)


def test_a_future_diagnosis_that_kills_within_days_brings_all_its_deaths():
    """12% die in its first week, most of them in two days."""
    model = model_with_rates([0, 0, 0.2, 0.01])
    model.network.effects[VOCABULARY.index("I10"), 0, VOCABULARY.index("death")] = np.log(2000) / EFFECT_SCALE
    days = np.arange(0.05, 3 * YEAR, 0.1)
    rate = 0.01 / YEAR * 2000 ** np.interp(np.log(days), np.log([2, 7]), [1, 0])
    well = np.exp(-0.21 / YEAR * days)
    dead = 1 - well[-1] - 0.1 * (well * 0.2 / YEAR * np.exp(-0.1 * rate.cumsum())[::-1]).sum()
    people = histories_of(*[PEOPLE[0]] * 30_000)
    found = risks(model, people.take(np.arange(3000)), 20_000, 0, 3, [["death"]])
    assert found.mean() == pytest.approx(dead, rel=0.03)
    assert_within_chance(incidence(model.sample(people, np.full(30_000, 50 * YEAR), 53))[3], dead, 30_000)


def test_steady_risks_have_the_same_mean_and_do_not_jump_when_a_future_draws_another_token():
    """For some weeks after I10, which comes next changes from day to day. C50 kills and E11 does not."""
    model = model_with_rates([0.1, 0.1, 0, 0.01], {("C50", "death"): 10}, {("I10", "E11"): 20, ("I10", "death"): 10})
    people, window = histories_of(*[[("female", 0), ("I10", 20_000)]] * 150), np.full((150, 3), 5 * YEAR, np.float32)
    days = [np.full(150, 20_000 + after, np.float32) for after in (19, 20)]
    plain = [model.window_risks(people, day, 0, window, [["death"]], 32) for day in days]
    steady = [steady_risks(model, people, day, window, [["death"]], 32) for day in days]
    assert np.abs(plain[1] / plain[0] - 1).max() > 0.05 > np.abs(steady[1] / steady[0] - 1).max()
    assert steady[1].mean() == pytest.approx(plain[1].mean(), rel=0.01)


@SHAPES
def test_a_model_without_a_code_is_the_same_for_people_who_lack_it(shape):
    model, person = random_model(shape), (["male", "bmi_low", "I10", "no_event"], [0, 9000, 12_000, 12_010])
    smaller = model.without(["E11", "death"])
    assert smaller.outcomes == ("C50", "I10", "death")
    np.testing.assert_allclose(smaller.logits(*person)[:, 13:], model.logits(*person)[:, [13, 15, 16]], atol=1e-5)


def test_the_other_sex_has_no_rate_no_risk_and_no_case():
    model = model_with_rates(RATES)
    model = replace(model, vocabulary=tuple(name.replace("C50", "C61") for name in model.vocabulary))
    people = newborns(np.arange(2000) % 2)
    assert (rates_at(model, people.take(np.arange(2)), 100)[:, 0] > 1e-20).tolist() == [False, True]
    assert (risks(model, people.take(np.arange(2)), 100, 0, 5, [["C61"]])[:, 0] > 0).tolist() == [False, True]
    lives = model.sample(people)
    assert set(lives.sex[lives.person[lives.indices_in(["C61"]) == 0]]) == {1}


@SHAPES
def test_one_outcomes_hazard_is_its_column_of_all(shape):
    model, people = random_model(shape), histories_of(*PEOPLE)
    person, outcome = np.divmod(np.arange(12), 4)
    moments = (people, person, np.linspace(8000, 20_000, 12, dtype=np.float32))
    expected = model.log_hazards(*moments)[np.arange(12), outcome]
    np.testing.assert_allclose(model.log_hazard_of(outcome, *moments), expected, atol=1e-5)


def test_a_future_that_runs_away_is_censored(monkeypatch):
    """The first disease brings all the others within days."""
    codes = [f"A{number:02}" for number in range(90)]
    ratios = {("A00", code): 1e5 for code in codes[1:]}
    model = model_with_rates([0.5, *[1e-4] * 89, 0.01], ratios, outcomes=(*codes, "death"))
    appended, append = [], Decoder.append
    monkeypatch.setattr(Decoder, "append", lambda *given: appended.append(append(*given)))
    found = risks(model, histories_of(PEOPLE[0]), 20_000, 0, 1, [["A00"]], futures=32)
    assert 24 < len(appended) < 40
    assert found[0, 0] == pytest.approx(0.5 / 0.51 * -np.expm1(-0.51), rel=1e-3)
