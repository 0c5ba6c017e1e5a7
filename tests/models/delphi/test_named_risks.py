"""The tokens of named outcomes: predicted, never read and never drawn. Their risks are held against Markov chains."""

import numpy as np
import pytest
import torch
from delphi_models import YEAR, histories_of, model_with_rates, rates_at
from scipy.linalg import expm

from lifecourse.models.age_sex import AGE_YEARS, AgeSexModel
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.network import network_of
from lifecourse.models.delphi.sampling import newborns
from lifecourse.models.delphi.transformer import Architecture

OUTCOMES = ("K76", "death:heart", "outcome:liver", "death")
WELL = [("female", 0)]


def risks(model, person, targets, years=10, gap_years=0, n=1):
    window, ages = np.full((n, 3), years * YEAR, np.float32), np.full(n, 20_000, np.float32)
    return model.window_risks(histories_of(*[person] * n), ages, gap_years * YEAR, window, targets).mean(axis=0)


def delphi(per_year, comes_with=(), **ratios):
    model = model_with_rates(per_year, outcomes=OUTCOMES, **ratios)
    model.description = {"provenance": {"named_tokens": {"outcome:liver": {"comes_with": list(comes_with)}}}}
    return model


def baseline(per_year):
    return AgeSexModel(OUTCOMES, np.tile(np.float32(per_year) / YEAR, (2, AGE_YEARS, 1)))


@pytest.mark.parametrize("make", [delphi, baseline])
def test_a_cause_is_part_of_death_and_does_not_compete_with_itself(make):
    targets = [["death:heart"], ["K76", "death:heart"], ["K76", "death"], ["death"], ["outcome:liver"]]
    own, leaving = np.array([[0.03, 0.05], [0.05, 0.07], [0.07, 0.07], [0.05, 0.05], [0.01, 0.06]]).T
    found = risks(make([0.02, 0.03, 0.01, 0.05]), WELL, targets, n=50)
    np.testing.assert_allclose(found, own / leaving * -np.expm1(-10 * leaving), rtol=3e-3)


def test_a_longer_code_comes_with_its_category_or_after_it():
    # Of first records of K76, 0.06 of 0.1 are the longer code. The others get it later at 0.18 a year.
    model = delphi([0.1, 0, 0.06, 0.02], ["K76"], ratios={("K76", "outcome:liver"): 3})
    generator = np.array([[-0.12, 0.04, 0.06, 0.02], [0, -0.2, 0.18, 0.02], [0] * 4, [0] * 4])
    for gap_years, years in ((0, 10), (2, 3)):
        at_opening = expm(generator * gap_years)[0, :2]
        expected = at_opening / at_opening.sum() @ expm(generator * years)[:2, 2]
        assert risks(model, WELL, [["outcome:liver"]], years, gap_years, 300)[0] == pytest.approx(expected, rel=0.015)


def test_a_second_record_that_follows_within_weeks():
    model = delphi([0.5, 0, 0.05, 0], early_ratios={("K76", "outcome:liver"): 200})
    days = np.arange(365) + 0.5
    ratio = 200 ** np.clip(np.log(35 / days) / np.log(35 / 20), 0, 1)
    confirmed = -np.expm1(-np.cumsum(0.05 / YEAR * ratio))
    assert risks(model, [*WELL, ("K76", 20_000)], [["outcome:liver"]], 1)[0] == pytest.approx(confirmed[-1], rel=0.03)
    first_on_day = 0.5 / YEAR * np.exp(-0.55 * days / YEAR)
    expected = 1 - np.exp(-0.55) - first_on_day @ (1 - confirmed[::-1])
    assert risks(model, WELL, [["outcome:liver"]], 1, n=300)[0] == pytest.approx(expected, rel=0.08)


def test_members_of_a_composite_that_come_on_one_day_count_once():
    # Of the deaths of people free of K76, 0.01 a year come with it: 0.02 + 0.05 - 0.01 have either.
    model = delphi([0.02, 0, 0, 0.05])
    model.description["provenance"]["same_day"] = {"death": {"K76": 0.2}}
    expected = -np.expm1(-10 * np.array([0.06, 0.05]))
    np.testing.assert_allclose(risks(model, WELL, [["K76", "death"], ["death"]], n=50), expected, rtol=3e-3)
    assert model.without(["K76"]).description["provenance"]["same_day"] == {"death": {}}


def test_lives_never_have_a_named_token():
    lives = delphi([0.02, 0.03, 0.05, 0.03]).sample(newborns(np.arange(300) % 2), until_years=40)
    assert {lives.names[token] for token in lives.token} == {"female", "male", "K76", "death"}


def test_no_rate_rests_on_a_named_token_in_training_or_after():
    plain = delphi([0.02] * 4)
    network, generator = network_of(Architecture(2, 2, 16, "hazard", 4, True), plain.vocabulary), torch.Generator()
    for weight in network.parameters():
        weight.data.normal_(std=0.1, generator=generator.manual_seed(weight.numel()))
    model = Delphi(network, plain.vocabulary, plain.base).to(torch.device("cpu"))
    without, having = [*WELL, ("K76", 9000)], [*WELL, ("K76", 9000), ("outcome:liver", 9500)]
    rates = rates_at(model, histories_of(without, having), 10_000)
    np.testing.assert_allclose(rates[0], rates[1], rtol=1e-6)
    np.testing.assert_allclose(
        rates_at(model.without_named(), histories_of(having), 10_000)[0], rates[0, ::3], rtol=1e-5
    )

    def features(person):
        token, ages = (
            torch.tensor([[model.indices[name] for name, _ in person]]),
            torch.tensor([[float(a) for _, a in person]]),
        )
        return network.features_at(token, ages, torch.tensor([[10_000.0]]), torch.tensor([[len(person) - 1]]))

    torch.testing.assert_close(features(having), features(without))
