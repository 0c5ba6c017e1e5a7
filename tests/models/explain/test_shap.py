"""SHAP values against the `shap` package, the model's own logits, and effects that were put in by hand."""

import importlib.util
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from delphi_models import (
    DEVICES,
    FORMAT_1,
    FULL_TABLE,
    LOW_RANK,
    OUTCOMES,
    PUBLISHED,
    YEAR,
    histories_of,
    model_with_rates,
    random_model,
    rates_at,
)

from lifecourse.models.delphi import load_model
from lifecourse.models.explain import shap as ours
from lifecourse.models.explain.effects import EffectSums
from lifecourse.models.explain.partition import scheme
from lifecourse.models.explain.shap import before_death, explain

SHAPES = pytest.mark.parametrize(
    "shape", [PUBLISHED, FULL_TABLE, LOW_RANK, FORMAT_1], ids=["published", "table", "low_rank", "format_1"]
)


@pytest.fixture(scope="module")
def package():
    path = Path(__file__).resolve().parents[3] / "benchmarks" / "explain_speed.py"
    spec = importlib.util.spec_from_file_location("explain_speed", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def people_with(counts, names=("C50", "E11", "I10", "bmi_high", "smoking_low")):
    """Some tokens share a day, and every other person is explained on the day of their last."""
    rng, people = np.random.default_rng(0), []
    for number, count in enumerate(counts):
        events = zip(rng.choice(names, count - 1).tolist(), np.sort(rng.integers(1, 60, count - 1)) * 400, strict=True)
        people.append([(("female", "male")[number // 2 % 2], 0), *events])
    ages = [person[-1][1] + 700 * (number % 2) for number, person in enumerate(people)]
    return histories_of(*people), np.array(ages, np.float32)


def sexes_differ(model):
    if model.base:
        model.base.by_age *= torch.linspace(1, 3, 242).view(2, -1, 1)
    return model


def total(explained):
    return np.add.reduceat(explained.values, explained.offsets[:-1]) + explained.masked_log_rates


@SHAPES
def test_values_are_those_of_the_partition_explainer(package, shape):
    model, people = sexes_differ(random_model(shape)), people_with([2, 3, 5, 5, 5, 7, 12, 35])
    theirs = np.concatenate(package.package_values(model, *people, max_evals=10**5, batch_size=500))
    assert theirs.std() > 0.01
    np.testing.assert_allclose(explain(model, *people).values, theirs, atol=2e-5)


def test_so_they_are_for_the_authors_checkpoint(package, shared_data):
    model = load_model(shared_data / "delphi-demo" / "ckpt.pt", "cpu")
    people = people_with([4, 9], model.outcomes[:-1])
    theirs = np.concatenate(package.package_values(model, *people))
    np.testing.assert_allclose(explain(model, *people).values, theirs, atol=1e-4)


@SHAPES
@pytest.mark.parametrize("device", DEVICES)
def test_values_sum_to_the_change_in_the_logit_however_long_the_history(shape, device):
    model, people = sexes_differ(random_model(shape)), people_with([1, 1, 2, 6, 6, 20, 70])
    explained = explain(model.to(torch.device(device)), *people)
    np.testing.assert_allclose(total(explained), np.log(rates_at(model.to(torch.device("cpu")), *people)), atol=1e-4)


@pytest.mark.parametrize("shape", [FULL_TABLE, LOW_RANK])
def test_masking_everything_leaves_no_events_and_the_other_sex(shape):
    model = sexes_differ(random_model(shape))
    explained = explain(model, histories_of([("male", 0), ("E11", 900), ("Z99", 950), ("I10", 990)]), [1200])
    masked = model.logits(["female", "no_event", "no_event", "no_event"], [0, 900, 990, 1200])[-1, -len(OUTCOMES) :]
    np.testing.assert_allclose(explained.masked_log_rates[0], masked, atol=1e-5)
    assert [model.vocabulary[token] for token in explained.token] == ["male", "E11", "I10"]


@SHAPES
def test_values_do_not_depend_on_the_batch(shape, monkeypatch):
    model, people = random_model(shape), people_with([6, 6, 6, 9, 9])
    together = explain(model, *people).values
    monkeypatch.setitem(ours._SLOTS_AT_ONCE, "cpu", 100)
    np.testing.assert_allclose(explain(model, *people).values, together, atol=1e-5)


@pytest.mark.parametrize("n_tokens", [65, 300, 1300])
def test_a_long_history_takes_few_masks_and_shares_the_interaction_of_two_tokens_evenly(n_tokens):
    is_shown, weights = scheme(n_tokens)
    own = np.random.default_rng(0).normal(size=n_tokens)
    expected = own + np.isin(np.arange(n_tokens), [3, 50])
    assert len(is_shown) <= 4096
    np.testing.assert_allclose(weights @ (is_shown @ own + 2 * (is_shown[:, 3] & is_shown[:, 50])), expected, atol=1e-6)


def test_effects_are_means_over_those_still_free_of_the_outcome():
    model = model_with_rates([0.01] * 4, {("E11", "I10"): 5, ("smoking_high", "death"): 2})
    people = histories_of(
        [("female", 0), ("E11", 50 * YEAR)],
        [("male", 0), ("smoking_high", 40 * YEAR), ("E11", 59.5 * YEAR)],
        [("male", 0), ("E11", 45 * YEAR), ("I10", 50 * YEAR)],
    )
    explained = explain(model, people, [60 * YEAR] * 3)
    explained.values[4, OUTCOMES.index("I10")] += 2  # the second person's E11
    sums = EffectSums(model.vocabulary, model.outcomes)
    sums.add(explained)

    def rows(by_time, token, outcome):
        found = [r for r in sums.rows(by_time).read_all().to_pylist() if (r["token"], r["outcome"]) == (token, outcome)]
        return [tuple(row.values())[2 if by_time else 4 :] for row in found]

    assert rows(False, "E11", "I10") == [(2, pytest.approx(5 * math.e), pytest.approx(math.sqrt(2)))]
    assert rows(True, "E11", "I10") == [
        (0, 1, 1, pytest.approx(5 * math.e**2), None),
        (10, 20, 1, pytest.approx(5), None),
    ]
    assert rows(True, "smoking_high", "death") == [(20, None, 1, pytest.approx(2), None)]
    assert rows(False, "E11", "death") == [(3, pytest.approx(1), pytest.approx(0))]
    assert rows(False, "E11", "E11") == []


def test_the_day_of_death_is_left_out():
    people = (
        [("male", 0), ("E11", 5), ("I10", 9), ("death", 9)],
        [("female", 0), ("death", 0)],
        [("male", 0), ("I10", 9)],
    )
    alive = before_death(histories_of(*people))
    assert [alive.names[token] for token in alive.token] == ["male", "E11", "female", "male", "I10"]
    assert alive.offsets.tolist() == [0, 2, 3, 5]
