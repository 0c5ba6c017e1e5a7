"""Drugs and measurements as inputs, against a world whose best risks are known."""

from dataclasses import replace

import numpy as np
import pytest
from delphi_models import histories_of
from sklearn.metrics import roc_auc_score
from world_histories import histories_of_world

from lifecourse.models.delphi.bundle import load_model, save_bundle
from lifecourse.models.delphi.devices import single_threaded_workers
from lifecourse.models.delphi.job import DelphiJob
from lifecourse.models.delphi.record_features import Scale, Series, record_group
from lifecourse.models.delphi.record_fit import fit_record_effects
from lifecourse.models.histories import keep_tokens
from lifecourse.models.records import Records
from lifecourse.models.tokens import RECORD_KINDS, UNLINKED
from lifecourse.simulator.worlds.wandering import (
    BY_DRUG,
    BY_MEASUREMENT,
    MONTH_DAYS,
    WanderingPopulation,
    WanderingWorld,
)

DRUG, MEASUREMENT = "drug:atc:M01AE01", "measurement:lab:hba1c"
MONTH = 100


def fitted(model, people, kinds=RECORD_KINDS, threads=1):
    with single_threaded_workers(threads) as workers:
        return replace(model, record_effects=fit_record_effects(model, people, kinds, 0, workers))


@pytest.fixture(scope="module")
def training_people():
    return histories_of_world(WanderingPopulation(WanderingWorld(10_000, useless=1)))


@pytest.fixture(scope="module")
def plain(training_people, tmp_path_factory):
    """No disease of this world follows another, so the base rates are all that there is to learn."""
    folder = tmp_path_factory.mktemp("plain")
    DelphiJob(str(folder), {}, steps=1).run(replace(training_people, records=None), np.zeros(10_000, dtype=bool))
    return load_model(folder, "cpu")


@pytest.fixture(scope="module")
def model(plain, training_people):
    return fitted(plain, training_people)


@pytest.fixture(scope="module")
def others():
    population = WanderingPopulation(WanderingWorld(1500, seed=1, useless=1))
    people = histories_of_world(population)
    return population, people, people.records_start_age_days + MONTH * MONTH_DAYS


def risks(model, people, age_days, code, months):
    known = keep_tokens(people, people.age_days <= age_days[people.person])
    days = np.full((len(people), 3), months * MONTH_DAYS, dtype=np.float32)
    return model.window_risks(known, age_days, 0, days, [[code]], futures=0)[:, 0]


def only(people, kind):
    names = tuple(name if name.startswith(kind) else f"unknown:{name}" for name in people.records.names)
    return replace(people, records=replace(people.records, names=names))


@pytest.mark.parametrize("months", [12, 60])
@pytest.mark.parametrize("code", [BY_DRUG, BY_MEASUREMENT])
def test_risks_are_near_the_best_that_the_records_allow(model, others, code, months):
    population, people, age_days = others
    has_had = np.bincount(
        people.person, (people.indices_in([code]) == 0) & (people.age_days <= age_days[people.person])
    )
    free = np.flatnonzero((has_had == 0) & (people.end_age_days[:, 0] > age_days))
    best = population.best_risk(code, MONTH, months)[free]
    found = risks(model, people.take(free), age_days[free], code, months)

    def expected_auc(score):
        return roc_auc_score(np.repeat([1, 0], len(free)), np.tile(score, 2), sample_weight=np.r_[best, 1 - best])

    assert expected_auc(found) > expected_auc(best) - 0.02
    assert found.sum() / best.sum() == pytest.approx(1, abs=0.1)


def test_the_planted_effects_are_found_and_fade_as_the_measurement_wanders(model):
    def ratios(years):
        found = model.record_effects.rate_ratios(years)
        return {(name, model.vocabulary[outcome], contrast): ratio for name, outcome, contrast, ratio in found}

    assert ratios(0)[DRUG, BY_DRUG, "recorded"] == pytest.approx(4, rel=0.25)
    for years in (1, 5):
        truth = 2.2 ** np.exp(-years / 4)
        assert ratios(years)[MEASUREMENT, BY_MEASUREMENT, "one_sd_higher"] == pytest.approx(truth, rel=0.1)
    assert len(ratios(0)) <= 6


def test_later_records_change_no_risk_and_those_of_the_day_do(model, others):
    _, people, age_days = others
    people, age_days = people.take(np.arange(200)), age_days[:200]
    whole, to_the_day, to_the_eve = (
        risks(model, replace(people, records=people.records.known_by(age_days + days)), age_days, BY_MEASUREMENT, 12)
        for days in (10_000, 0, -1)
    )
    np.testing.assert_allclose(whole, to_the_day, rtol=1e-5)
    assert not np.allclose(whole, to_the_eve, rtol=0.05)


def test_a_risk_is_the_integral_of_the_hazard(model, others):
    _, people, age_days = others
    people, age_days = people.take(np.arange(40)), age_days[:40]
    people = keep_tokens(people, people.age_days == 0)
    person, days = np.repeat(np.arange(40), 720), np.tile(np.arange(720) + 0.5, 40)
    rates = np.exp(model.log_hazards(people, person, age_days[person] + days, age_days[person])).reshape(40, 720, -1)
    own, death = (rates[..., model.outcomes.index(name)] for name in (BY_DRUG, "death"))
    by_hand = (own * np.exp(-(own + death).cumsum(axis=1))).sum(axis=1)
    np.testing.assert_allclose(risks(model, people, age_days, BY_DRUG, 24), by_hand, rtol=0.02)


def test_a_register_without_drugs_gets_the_mean_risk_and_not_that_of_people_who_take_none(model, plain, others):
    _, people, age_days = others
    records = people.records
    takes_none = replace(
        people, records=records.keep(np.array([name != DRUG for name in records.names])[records.token])
    )
    mean = risks(plain, people, age_days, BY_DRUG, 12).mean()
    assert risks(model, only(people, "measurement"), age_days, BY_DRUG, 12).mean() == pytest.approx(mean, rel=0.03)
    assert risks(model.reading(["measurement"]), people, age_days, BY_DRUG, 12).mean() == pytest.approx(mean, rel=0.03)
    assert risks(model, replace(people, records=None), age_days, BY_DRUG, 12).mean() == pytest.approx(mean, rel=1e-6)
    assert risks(model, takes_none, age_days, BY_DRUG, 12).mean() < 0.85 * mean


def half_unlinked(people):
    """Every other person's records are replaced by the mark."""
    records, odd = people.records, np.arange(1, len(people), 2)
    kept = records.keep(records.person % 2 == 0)
    places = kept.offsets[odd]
    marked = Records(
        (*records.names, UNLINKED),
        kept.offsets + np.arange(len(people) + 1) // 2,
        np.insert(kept.token, places, len(records.names)),
        np.insert(kept.known_age_days, places, people.entry_age_days[odd]),
        np.insert(kept.value, places, 1),
    )
    return replace(people, records=marked)


def test_people_whom_a_register_does_not_cover_get_the_mean_risk(plain, training_people, others):
    _, people, age_days = others
    model, people = fitted(plain, half_unlinked(training_people), ["drug"]), half_unlinked(people)
    ratio = risks(model, people, age_days, BY_DRUG, 12) / risks(plain, people, age_days, BY_DRUG, 12)
    takes = people.records.person[people.records.token == people.records.names.index(DRUG)]
    assert ratio[1::2].mean() == pytest.approx(1, abs=0.07)
    # The drug is taken 19% of the time, at four times the rate, so someone who does not take it has 0.63 of the mean.
    assert ratio[np.setdiff1d(np.arange(0, len(people), 2), takes)].mean() == pytest.approx(0.68, abs=0.1)


def test_only_the_kinds_asked_for_are_read_and_threads_change_nothing(plain, training_people):
    few = training_people.take(np.arange(1500))
    one, two = (fitted(plain, few, ["drug"], threads).record_effects for threads in (1, 2))
    assert DRUG in one.used_names
    assert all(name.startswith("drug:") for name in one.record_names)
    np.testing.assert_array_equal(one.weights, two.weights)


def test_a_bundle_keeps_the_effects_and_a_removed_record_leaves_no_trace(model, others, tmp_path):
    _, people, age_days = others
    moments = people, np.arange(50), age_days[:50]
    save_bundle(model, tmp_path / "whole")
    np.testing.assert_array_equal(
        load_model(tmp_path / "whole", "cpu").log_hazards(*moments), model.log_hazards(*moments)
    )

    smaller = model.without({MEASUREMENT, "F32"})
    save_bundle(smaller, tmp_path / "smaller")
    assert "hba1c" not in (tmp_path / "smaller" / "model.json").read_text()
    before, after = (each.log_hazards(*moments)[:, each.outcomes.index(BY_DRUG)] for each in (model, smaller))
    never_had_it = ~np.isin(np.arange(50), people.person[people.indices_in(["F32"]) == 0])
    np.testing.assert_allclose(after[never_had_it], before[never_had_it], atol=1e-4)


def test_the_latest_and_the_mean_of_thousands_of_values_are_those_known():
    days, values = np.arange(5000, dtype=np.float32), np.random.default_rng(0).normal(size=5000).astype(np.float32)
    records = Records(
        ("measurement:lab:x",), np.array([0, 0, 5000]), np.zeros(5000, dtype=np.int32), days + 100, values
    )
    people = replace(histories_of([("male", 0)], [("female", 0)]), records=records)
    series = Series(people, records.names, {"measurement:lab:x": Scale([-9, 9], [-9, 9])})
    row, group, columns = series.at(np.array([0, 1, 1, 1]), np.array([3000.0, 99, 100, 3000]), np.nan)
    is_value = group == record_group(0) + 1
    assert row[is_value].tolist() == [2, 3]
    np.testing.assert_allclose(columns[is_value][:, 0], values[[0, 2900]], atol=1e-6)
    np.testing.assert_allclose(columns[is_value][:, 3], [values[0], values[:2901].mean()], atol=1e-6)


def test_a_scale_ignores_wild_values_and_shows_nobody_at_either_end():
    values = np.r_[np.random.default_rng(0).lognormal(4, 0.5, 4000), 13_682]
    scale = Scale.of(values)
    np.testing.assert_allclose(np.interp(np.exp([3, 4, 5]), *scale), [-2, 0, 2], atol=0.12)
    assert min((values < scale.values[0]).sum(), (values > scale.values[-1]).sum()) >= 9
