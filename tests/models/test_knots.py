import numpy as np
from made_up_histories import Person, histories_of, random_people
from scipy.stats import kstest

from lifecourse.models.knots import with_random_knots


def knot_ages(histories):
    return histories.age_days[histories.indices_in(["no_event"]) == 0]


def test_knots_are_uniform_and_stop_at_the_last_token():
    ages = knot_ages(with_random_knots(histories_of([Person("male", {"death": 18_262})] * 1000), seed=0))
    assert abs(len(ages) - 10_000) < 300
    assert ages.max() < 18_262
    assert kstest(ages / 18_262, "uniform").pvalue > 0.01


def test_a_persons_knots_depend_on_the_seed_and_not_on_the_batch():
    histories, one = histories_of(random_people(20, seed=0)), np.array([7])
    alone = knot_ages(with_random_knots(histories.take(one), seed=3)).tolist()
    assert alone
    assert alone == knot_ages(with_random_knots(histories, seed=3).take(one)).tolist()
    assert alone != knot_ages(with_random_knots(histories.take(one), seed=4)).tolist()
