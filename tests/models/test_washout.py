import numpy as np
import pytest

from lifecourse.models.washout import EDGES_DAYS, Arrivals, pile_up_days

DAY = np.arange(EDGES_DAYS[-1]) + 0.5
AGE = np.arange(40, 70)[:, None] + DAY / 365.25


def arrivals(excess, seed, people=300, cluster=1):
    """That many people of each age, whose rate rises by 6% a year and is 0.2 at 60."""
    expected = people * 0.2 / 365.25 * np.exp(0.06 * (AGE - 60)) * excess
    contacts = np.random.default_rng(seed).poisson(np.add.reduceat(expected, EDGES_DAYS[:-1], axis=1) / cluster)
    days = np.broadcast_to(people * np.diff(EDGES_DAYS), contacts.shape)
    return Arrivals(*(np.pad(each, ((40, 0), (0, 0))) for each in (days, cluster * contacts, cluster**2 * contacts)))


@pytest.mark.parametrize(
    ("excess", "others"),
    [
        (1, {}),
        (1, {"people": 2}),
        (1, {"people": 20, "cluster": 10}),
        (0.95 ** (DAY / 365), {}),
        (np.where(DAY > 2000, 0.5, 1), {}),
    ],
    ids=["steady", "few people", "stays", "drift", "a later step"],
)
def test_there_is_none_without_a_pile_up(excess, others):
    assert {pile_up_days(arrivals(excess, seed, **others)) for seed in range(40)} == {0}


@pytest.mark.parametrize("days", [7, 90, 365, 730])
def test_it_covers_a_pile_up_and_little_more(days):
    found = [pile_up_days(arrivals(np.where(days > DAY, 5, 1), seed)) for seed in range(20)]
    assert min(found) == np.median(found) == days


def test_it_takes_nearly_all_of_one_that_fades():
    found = pile_up_days(arrivals(1 + 10 * np.exp(-DAY / 180), seed=0))
    assert 1 - np.exp(-found / 180) > 0.95 and found <= 1096
