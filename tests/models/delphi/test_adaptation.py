"""Lenders whose rates are set by hand, adapted to cohorts whose true rates are known."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
import torch
from delphi_models import (
    FORMAT_1,
    FULL_TABLE,
    LOW_RANK,
    OUTCOMES,
    YEAR,
    cohort_with_late_entry,
    histories_of,
    model_with_rates,
    random_model,
    rates_at,
)
from sklearn.metrics import roc_auc_score
from world_histories import histories_of_world

from lifecourse.models.delphi import load_model
from lifecourse.models.delphi.base_rates import fit_base_rates
from lifecourse.models.delphi.bundle import save_bundle
from lifecourse.models.delphi.job import DelphiJob
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.network import network_of
from lifecourse.models.delphi.record_fit import fit_record_effects
from lifecourse.models.delphi.record_transfer import centred, merged, on_another_scale
from lifecourse.models.delphi.vocabulary import observed_vocabulary
from lifecourse.simulator.worlds import Population, World
from lifecourse.simulator.worlds.wandering import BY_DRUG, BY_MEASUREMENT, WanderingPopulation, WanderingWorld

TRUE_RATES = np.array([0.004, 0.01, 0.005, 0.03])
HEALTHY_AND_DIABETIC = histories_of([("female", 0)], [("female", 0), ("E11", 50 * YEAR)])
KINDS = ("drug", "measurement")


def adapted(folder, lender, people, way, **more):
    save_bundle(lender, folder / "lender")
    job = DelphiJob(str(folder / "adapted"), {}, device="cpu", adapts=(str(folder / "lender"), way, {}), **more)
    job.run(people, np.arange(len(people)) % 5 == 0)
    return load_model(folder / "adapted", "cpu")


def by_age_alone(people):
    vocabulary = observed_vocabulary(people)
    network = network_of(FULL_TABLE, vocabulary)
    network.initialise(0)
    network.norm.weight.data.zero_()
    return Delphi(network, vocabulary, fit_base_rates(people, vocabulary)[1]).to(torch.device("cpu"))


def test_recalibration_finds_the_true_rates_and_keeps_the_lenders_ratios(tmp_path):
    lender = model_with_rates(TRUE_RATES * [1, 3, 2, 0.5], {("E11", "I10"): 4}).without({"C50"})
    people = cohort_with_late_entry(4000)
    model = adapted(tmp_path, lender, people, "recalibrate")
    healthy, diabetic = rates_at(model, HEALTHY_AND_DIABETIC, 56 * YEAR) * YEAR
    assert model.outcomes == OUTCOMES and model.description["settings"]["n_new_codes"] == 1
    assert healthy[1:] == pytest.approx(TRUE_RATES[1:], rel=0.2)
    # Some 40 cases of the new code show its mean rate, and not that of one sex and age.
    assert rates_at(model, people, people.entry_age_days + 500)[:, 0].mean() * YEAR == pytest.approx(0.004, rel=0.35)
    assert diabetic[2] / healthy[2] == pytest.approx(4, rel=1e-3)


@pytest.mark.parametrize("shape", [FULL_TABLE, LOW_RANK, FORMAT_1], ids=["full table", "low rank", "format 1"])
def test_new_codes_change_no_rate_ratio_of_people_without_them(tmp_path, shape):
    lender = random_model(shape).without({"C50"})
    model = adapted(tmp_path, lender, cohort_with_late_entry(100), "recalibrate")
    before, after = (rates_at(each, HEALTHY_AND_DIABETIC, 56 * YEAR)[:, -3:] for each in (lender, model))
    assert after[1] / after[0] == pytest.approx(before[1] / before[0], rel=1e-4)


def test_fine_tuning_learns_the_effect_of_a_new_code_and_keeps_what_the_cohort_cannot_show(tmp_path):
    lender = model_with_rates(TRUE_RATES, {("smoking_high", "death"): 3}).without({"E11"})
    model = adapted(tmp_path, lender, cohort_with_late_entry(1500), "finetune", steps=150)
    healthy, diabetic = rates_at(model, HEALTHY_AND_DIABETIC, 56 * YEAR)
    smoker = rates_at(model, histories_of([("female", 0), ("smoking_high", 50 * YEAR)]), 56 * YEAR)[0]
    assert 2 < diabetic[2] / healthy[2] < 6
    assert smoker[3] / healthy[3] == pytest.approx(3, rel=0.15)


def test_a_small_register_that_records_less_gets_its_own_level_and_the_lenders_curves(tmp_path):
    world = World(people=5000, rare_diseases=30, rare_rate=0.001, drift=0.05, recruited=(2000, 2002))
    lender = by_age_alone(histories_of_world(Population(world)))
    small = replace(world, people=800, seed=1, rate=world.rate * 0.6, rare_rate=world.rare_rate * 0.6)
    population = Population(small)
    people, day = histories_of_world(population), world.end
    model, alone = adapted(tmp_path, lender, people, "recalibrate"), by_age_alone(people)
    ages = (day - date(1970, 1, 1)).days - people.birth_day
    codes = [code for code in world.codes if code in alone.outcomes]
    truth = np.stack([population.rate_per_day(code, day.replace(day=30)) for code in codes], axis=1)

    def rates(of):
        return rates_at(of, people, ages)[:, list(map(of.outcomes.index, codes))][truth > 0]

    borrowed, ours, theirs = (rates(each) / truth[truth > 0] for each in (lender, model, alone))
    assert np.average(borrowed, weights=truth[truth > 0]) > 1.4
    assert np.average(ours, weights=truth[truth > 0]) == pytest.approx(1, abs=0.1)
    assert np.log(ours).std() < 0.75 * np.log(theirs).std()


def test_effects_of_records_are_merged_and_centred_on_the_people_here():
    people = histories_of_world(WanderingPopulation(WanderingWorld(people=2000, useless=0)))
    model, records = by_age_alone(people), people.records
    is_measured = ~np.isnan(records.value)
    higher = replace(people, records=replace(records, value=records.value + 6))
    with ThreadPoolExecutor(1) as workers:
        lent = fit_record_effects(model, people, ["measurement"], 0, workers)
        own = fit_record_effects(replace(model, record_effects=lent), higher, KINDS, 0, workers)
        both = merged(lent, own)
        fitted = centred(model, both, higher, 0, workers)
    assert [name.partition(":")[0] for name in own.record_names] == ["drug"]
    ages, columns = people.entry_age_days + 8 * YEAR, list(map(model.outcomes.index, (BY_DRUG, BY_MEASUREMENT)))
    is_free = np.bincount(people.person, (people.age_days < ages[people.person]) * (people.age_days > 0)) == 0
    plain, uncentred, ours = (
        rates_at(replace(model, record_effects=each), higher, ages)[is_free][:, columns]
        for each in (None, both, fitted)
    )
    assert uncentred[:, 1].sum() > 1.5 * plain[:, 1].sum()
    assert ours.sum(axis=0) == pytest.approx(plain.sum(axis=0), rel=0.15)
    lately = (ages[records.person] - records.known_age_days).clip(-1, 31) % 32 < 31
    takes = np.bincount(records.person, lately & ~is_measured, len(people))[is_free] > 0
    assert roc_auc_score(takes, ours[:, 0] / plain[:, 0]) > 0.9
    assert not on_another_scale(lent, higher.records)
    assert on_another_scale(lent, replace(records, value=records.value / 10)) == list(lent.scales)
