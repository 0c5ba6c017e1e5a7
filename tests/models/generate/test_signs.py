"""The signs of memorising, on cohorts with and without planted copies."""

import numpy as np
import pytest
from delphi_models import OUTCOMES, YEAR, histories_of, model_with_rates
from scipy.stats import mannwhitneyu, norm
from statsmodels.stats.contingency_tables import StratifiedTable

from lifecourse.models.generate.likelihood import losses_per_event
from lifecourse.models.generate.privacy import Copies, nearest_people, telling_by_loss

CODES = [f"A{number:02}" for number in range(25)]


def lives(n, seed, most=9):
    rng = np.random.default_rng(seed)
    people = []
    for _ in range(n):
        codes = rng.choice(CODES, rng.integers(0, most), replace=False).tolist()
        ages = np.sort(rng.integers(1, 30_000, len(codes)))
        people.append([(("female", "male")[rng.integers(2)], 0), *zip(codes, ages, strict=True)])
    return people


TRAIN, HELD_OUT = lives(2000, 0), lives(500, 1)


def signs(synthetic):
    train, held_out, synthetic = (histories_of(*people) for people in (TRAIN, HELD_OUT, synthetic))
    copies = Copies(CODES, [train])
    copies.add_held_out(held_out)
    copies.add_synthetic(synthetic)
    return {sign.measure: sign for sign in (*copies.signs(), *nearest_people([synthetic], train, held_out, CODES))}


def test_copies_are_counted_and_tested_as_plain_sets_and_statsmodels_have_it():
    synthetic = lives(900, 2) + TRAIN[:100]
    known = {frozenset(token for token, _ in person) for person in TRAIN}
    tables = np.zeros((2, 2, 8))
    for side, people in enumerate((synthetic, HELD_OUT)):
        for person in filter(lambda person: len(person) > 1, people):
            tables[side, int(frozenset(token for token, _ in person) not in known), len(person) - 2] += 1
    found = signs(synthetic)
    assert [found["copies"].n_copies, found["copies"].n_held_out_copies] == tables[:, 0].sum(axis=1).tolist()
    assert found["copies"].z ** 2 == pytest.approx(StratifiedTable(tables).test_null_odds().statistic)
    assert found["long_copies"].n_copies == tables[0, 0, 4:].sum() and found["long_copies"].is_flagged


def test_short_histories_and_a_larger_training_set_raise_no_flag():
    found = signs(lives(2000, 3, most=3))
    # Every single disease is matched, and each of a sex's 300 pairs by any of about 111 training people.
    by_chance = (1 + 1 - np.exp(-111 / 300)) / 2
    assert (found["copies"].value, found["copies"].by_chance) == pytest.approx((by_chance, by_chance), abs=0.05)
    assert not any(sign.is_flagged for sign in found.values())


def test_near_copies_are_flagged_by_their_distance():
    altered = [[(token, age * 1.02) for token, age in person[:-1]] for person in TRAIN if len(person) > 5]
    found = signs(altered)
    assert not found["long_copies"].is_flagged
    nearest = found["nearer_to_training"]
    assert nearest.is_flagged and nearest.n_train == nearest.n_held_out == 500


def test_the_distance_is_the_cosine_of_diseases_and_their_ages():
    train, held_out = (histories_of([("male", 0), ("A00", years * YEAR)]) for years in (50, 70))
    (sign,) = nearest_people([train], train, held_out, CODES)
    assert (sign.value, sign.train_median, sign.held_out_median) == pytest.approx((1, 0, 0.5), abs=1e-6)


def test_many_synthetic_people_near_few_real_ones_do_not_inflate_z():
    synthetic, people = histories_of(*lives(2000, 4)), histories_of(*TRAIN)
    pairs = np.arange(2000).reshape(25, 2, 40)
    z = [nearest_people([synthetic], *map(people.take, pair), CODES)[0].z for pair in pairs]
    assert 0.4 < np.std(z) < 1.3


def test_the_loss_is_the_censored_likelihood_of_all_the_time_that_a_model_learns_from():
    model = model_with_rates([0.004, 0.01, 0.03, 0.02], {("E11", "I10"): 4})
    people = histories_of(
        [("male", 0), ("C50", 500), ("E11", 3000), ("I10", 7000), ("death", 9000)],
        [("female", 0), ("Z99", 100)],
        starts=[1000, 0],
        entries=[5000, 0],
        ends=[[9000, 9000, 9000], [4000, 2000, 3000]],
    )
    first = (0.04 * 2000 + 0.12 * 4000 + 0.02 * 4000) / YEAR - np.log(0.01 * 0.12 * 0.02 / YEAR**3)
    second = (0.004 * 2000 + 0.04 * 4000 + 0.02 * 3000) / YEAR
    np.testing.assert_allclose(losses_per_event(model, people, OUTCOMES, 0), [first / 3, second], rtol=1e-5)


def test_telling_by_loss_is_mann_and_whitneys_test():
    rng = np.random.default_rng(0)
    train, held_out = rng.normal(0, 1, 300), rng.normal(0.6, 1, 100)
    sign, test = telling_by_loss("loss_auc", train, held_out), mannwhitneyu(held_out, train, False, "greater")
    assert (sign.value, sign.z) == pytest.approx((test.statistic / 30_000, norm.isf(test.pvalue)))
    assert sign.is_flagged and not telling_by_loss("loss_auc", held_out, train).is_flagged
