"""Which cells each preset asks for, and how the study file changes a plan."""

from collections import Counter

import numpy as np
import pytest

from lifecourse.assets.behrt.budget import local_centres
from lifecourse.assets.behrt.grid import choose_grid
from lifecourse.assets.behrt.people import People
from lifecourse.assets.behrt.plans import plan_of
from lifecourse.assets.settings.models import BehrtSettings
from lifecourse.models.behrt.plan import choose_shape
from lifecourse.models.behrt.visits import Client, Visits

FIGURE_4 = {("central", "central", 1), ("federated", "federated", 1), ("local", "local", 1)}
FIGURE_5 = {("federated", "none", 0), *(("federated", way, n) for way in ("central", "federated") for n in (1, 3))}


def cohort(*given):
    given = np.array(given)
    ones = np.ones((given + 1).sum())
    visits = Visits.from_counts(given + 1, ones, ones, ones, ones, given)
    return People((Client("a", visits, visits),), visits, np.full(len(given), "a"))


def test_the_papers_grid_is_whole():
    grid = choose_grid(BehrtSettings(preset="paper"), cohort(1, 20), True, "cpu")
    assert sorted(grid.cells) == sorted(
        (*model, visits, seed) for model in FIGURE_4 | FIGURE_5 for visits in (1, 3, 5, 15) for seed in range(5)
    )
    assert {cell[:3] for cell in grid.cells if cell.is_main} == FIGURE_4
    assert len({(cell.model_name, cell.seed) for cell in grid.cells}) == len(grid.cells)


@pytest.mark.parametrize(
    ("n_people", "n_seeds", "min_visits", "left_out"),
    [(100, 1, (1,), ()), (400, 2, (1, 3, 5), (15,)), (3000, 3, (1, 3, 5, 15), ())],
)
def test_auto_grows_with_the_training_people(n_people, n_seeds, min_visits, left_out):
    grid = choose_grid(BehrtSettings(), cohort(*[5] * n_people, *[15] * (n_people // 100)), True, "cpu")
    assert (len(grid.seeds), grid.min_visits, grid.left_out) == (n_seeds, min_visits, left_out)


def centres_of(n_centres, n_people):
    (centre,) = cohort(*[15] * (n_people // n_centres)).centres
    test = cohort(*[15] * 1000)
    return People(tuple(Client(str(n), centre.fitting, centre.fitting) for n in range(n_centres)), test.test, None)


def batches_of(grid, people):
    """Counted from the plans that training would get. Every threshold has the same people here."""
    shape, sizes = choose_shape("auto", 0, "cpu"), [len(centre.fitting) for centre in people.centres]

    def count(stage, way, n_local):
        plan = plan_of(BehrtSettings(), shape, stage, way, sizes[:1] if way == "local" else sizes, seed=0, min_visits=1)
        models = {"local": n_local, "federated": plan.client_share * len(sizes), "central": 1}[way]
        return models * plan.rounds * plan.n_batches(sum(sizes) if way == "central" else sizes[0])

    pretraining = sum(count("masked", way, len(grid.local_chances[1])) for way, _ in grid.pretrainings)
    return pretraining + sum(count("next_visit", c.training, len(grid.local_chances[c.min_visits])) for c in grid.cells)


@pytest.mark.parametrize(("n_centres", "n_people"), [(22, 330_000), (2000, 20_000), (2000, 330_000)])
def test_the_default_grid_of_a_large_cohort_keeps_to_its_budget_and_to_the_three_ways(n_centres, n_people):
    people = centres_of(n_centres, n_people)
    grid = choose_grid(BehrtSettings(), people, True, "cpu")
    assert batches_of(grid, people) <= 144_000 and grid.is_reduced
    assert {cell[:3] for cell in grid.cells if cell.is_main} == FIGURE_4
    assert 10 <= len(grid.local_chances[1]) <= 40


def test_a_larger_budget_and_named_seeds_are_kept_to():
    people = centres_of(50, 50_000)
    whole = choose_grid(BehrtSettings(cpu_hours=100), people, True, "cpu")
    assert (len(whole.cells), len(whole.local_chances[1]), whole.is_reduced) == (60, 50, False)
    named = choose_grid(BehrtSettings(cpu_hours=0.001, seeds=(4, 5, 6), min_visits=(1, 5)), people, True, "cpu")
    assert (named.seeds, named.min_visits) == ((4, 5, 6), (1, 5))


def test_centres_are_drawn_for_local_training_as_often_as_their_chance_says():
    counts, drawn, chances = [5000, 900, 500, 300, 100, 100, 60, 40], Counter(), {}
    for repeat in range(2000):
        sample = local_centres({f"{repeat} {place}": count for place, count in enumerate(counts)}, 3)
        assert len(sample) == 3
        chances |= (by_place := {int(name.split()[1]): chance for name, chance in sample.items()})
        drawn.update(by_place.keys())
    expected = [1, *(2 * count / 2000 for count in counts[1:])]
    assert [chances[place] for place in range(8)] == pytest.approx(expected)
    assert [drawn[place] / 2000 for place in range(8)] == pytest.approx(expected, abs=0.04)


def test_the_settings_of_federation_change_no_other_way():
    def plan(way, **settings):
        shape = choose_shape("paper", 100, "cpu")
        return plan_of(BehrtSettings(preset="paper", **settings), shape, "next_visit", way, [9], seed=0, min_visits=1)

    settings = {"client_share": 0.4, "fedprox": 0.01, "local_epochs": 2}
    changed, published = plan("federated", **settings), plan("federated")
    assert (changed.client_share, changed.proximal, changed.local_epochs) == (0.4, 0.01, 2)
    assert (published.client_share, published.proximal, published.local_epochs, published.rounds) == (0.1, 0, 10, 500)
    assert all(plan(way, **settings) == plan(way) for way in ("central", "local"))
