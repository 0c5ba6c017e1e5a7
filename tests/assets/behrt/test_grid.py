"""Which cells each preset asks for, and how the study file changes a plan."""

import numpy as np
import pytest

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


def test_the_settings_of_federation_change_no_other_way():
    def plan(way, **settings):
        shape = choose_shape("paper", 100, "cpu")
        return plan_of(BehrtSettings(preset="paper", **settings), shape, "next_visit", way, [9], seed=0, min_visits=1)

    settings = {"client_share": 0.4, "fedprox": 0.01, "local_epochs": 2}
    changed, published = plan("federated", **settings), plan("federated")
    assert (changed.client_share, changed.proximal, changed.local_epochs) == (0.4, 0.01, 2)
    assert (published.client_share, published.proximal, published.local_epochs, published.rounds) == (0.1, 0, 10, 500)
    assert all(plan(way, **settings) == plan(way) for way in ("central", "local"))
