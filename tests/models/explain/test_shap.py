"""SHAP values against the `shap` package, the model's own logits, and effects that were put in by hand."""

import importlib.util
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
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
from lifecourse.models.explain.moments import Moments
from lifecourse.models.explain.partition import all_orders, masks_of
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
    apart = explain(model, *people).values
    np.testing.assert_allclose(apart, together, atol=1e-5)
    with ThreadPoolExecutor(3) as workers:
        assert np.array_equal(explain(model, *people, map_passes=workers.map).values, apart)


def test_drawn_orders_are_exact_up_to_16_tokens_and_beyond_that_are_right_on_average():
    model, (people, ages) = random_model(LOW_RANK), people_with([16, 28])
    exact, copies = explain(model, people, ages), np.tile([0, 1], 32)
    drawn = explain(model, people.take(copies), ages[copies], draws=np.arange(64) / 64)
    errors = drawn.values.reshape(32, *exact.values.shape) - exact.values
    assert np.abs(errors[:, :16]).max() < 1e-5 and np.abs(errors.mean(axis=0)).max() < 1e-5
    assert errors[:, 16:].std() > 1e-3
    np.testing.assert_allclose(total(drawn), total(exact)[copies], atol=1e-4)


@SHAPES
def test_recent_tokens_get_the_same_values_without_the_others(shape):
    model, (people, ages) = sexes_differ(random_model(shape)), people_with([1, 1, 9, 9, 9, 12])
    whole, recent = explain(model, people, ages), explain(model, people, ages, within_days=500)
    is_recent = ages[whole.person] - whole.token_age_days <= 500
    assert recent.person.tolist() == whole.person[is_recent].tolist() and set(recent.person) == {0, 2, 4}
    np.testing.assert_allclose(recent.values, whole.values[is_recent], atol=1e-5)


@pytest.mark.parametrize("n_tokens", [65, 300, 1300])
def test_a_long_history_takes_few_masks_and_shares_the_interaction_of_two_tokens_evenly(n_tokens):
    _, is_shown, before, after = masks_of(all_orders(n_tokens)[None], np.ones((1, n_tokens), dtype=bool))
    own = np.random.default_rng(0).normal(size=n_tokens)
    expected = own + np.isin(np.arange(n_tokens), [3, 50])
    assert len(is_shown) <= 4096
    results = is_shown @ own + 2 * (is_shown[:, 3] & is_shown[:, 50])
    np.testing.assert_allclose((results[after] - results[before]).mean(axis=1), expected, atol=1e-6)


def effects_of(model, people):
    sums = EffectSums(model)
    sums.add_people(people, 0)
    return tables_of(sums)


def tables_of(sums):
    return [pl.from_arrow(sums.rows(by_time).read_all()) for by_time in (False, True)]


def test_effects_are_means_weighted_by_the_time_at_risk():
    model = model_with_rates([0.01] * 4, {("E11", "I10"): 5})
    people = histories_of([("female", 0), ("E11", 50 * YEAR)], *[[("male", 0), ("E11", 59.5 * YEAR)]] * 2)
    explained, sums = explain(model, people, [61 * YEAR] * 3), EffectSums(model)
    explained.values[3, OUTCOMES.index("I10")] += 2  # the second person's E11
    sums.add(explained, Moments(people, explained.age_days, np.array([[3.0], [1], [0]]).repeat(4, axis=1), False))
    overall, bands = (rows.filter(token="E11", outcome="I10") for rows in tables_of(sums))
    assert overall.row(0)[4:] == pytest.approx((2, 5 * math.exp(0.5), math.sqrt(0.75 * 2)))
    assert [row[2:] for row in bands.rows()] == [
        (1, 2, 1, pytest.approx(5 * math.e**2), None),
        (10, 20, 1, pytest.approx(5), None),
    ]


def test_deaths_soon_after_an_event_do_not_make_up_its_mean_effect_and_the_first_weeks_show_the_danger():
    """Half die on the tenth day, and the others live for ten years. At their exits the mean ratio would be 10."""
    model = model_with_rates([0.01] * 4, early_ratios={("I10", "death"): 100})
    ill = [("male", 0), ("I10", 20_000)]
    people = histories_of(*[ill, [*ill, ("death", 20_010)]] * 500, entries=19_000, ends=[[23_650], [20_010]] * 500)
    overall, bands = (rows.filter(token="I10", outcome="death") for rows in effects_of(model, people))
    log_ratio = np.log(100) * np.interp(np.log(np.arange(1, 3651)), np.log([20, 35]), [1, 0])
    for found, days, error in ((overall, 3650, 0.06), (bands.filter(years_since_low=0), 37, 0.2)):
        mean = (log_ratio[:days].sum() + log_ratio[:10].sum()) / (days + 10)
        assert math.log(found["rate_ratio"].item()) == pytest.approx(mean, abs=error)
    assert bands.filter(pl.col("years_since_low") > 0)["rate_ratio"].to_list() == pytest.approx([1] * 4)


def test_effects_have_no_row_outside_the_time_at_risk_or_for_the_other_sex():
    model = model_with_rates([0.01] * 4)
    model = replace(model, vocabulary=tuple(name.replace("C50", "C61") for name in model.vocabulary))
    people = [("female", 0), ("E11", 50)], [("male", 0), ("I10", 50)], [("male", 0), ("bmi_low", 50)]
    overall, _ = effects_of(model, histories_of(*people, entries=100, ends=[[900] * 3, [900] * 3, [100, 100, 900]]))
    assert {token: set(rows["outcome"]) for (token,), rows in overall.group_by("token")} == {
        "female": {"I10", "death"},
        "E11": {"I10", "death"},
        "male": {"E11", "death"},
        "I10": {"C61", "E11", "death"},
        "bmi_low": {"death"},
    }


def test_the_day_of_death_is_left_out():
    people = (
        [("male", 0), ("E11", 5), ("I10", 9), ("death", 9)],
        [("female", 0), ("death", 0)],
        [("male", 0), ("I10", 9)],
    )
    alive = before_death(histories_of(*people))
    assert [alive.names[token] for token in alive.token] == ["male", "E11", "female", "male", "I10"]
    assert alive.offsets.tolist() == [0, 2, 3, 5]
