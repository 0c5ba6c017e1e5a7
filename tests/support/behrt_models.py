"""Small BEHRT plans and cohorts."""

from dataclasses import replace

import numpy as np
import torch

from lifecourse.models.behrt.plan import BehrtPlan, Shape
from lifecourse.models.behrt.visits import Client, Visits

GROUPS = tuple("abcdefghijkl")
N_GROUPS = len(GROUPS)
PUBLISHED, AUTO = Shape(2, 2, 16, 24, 16, True), Shape(2, 2, 16, 24, 16, False)


def visits_of(*people, given=1):
    """Each person is a list of (age, year, groups)."""
    visits = [visit for person in people for visit in person]
    ages, years, groups = zip(*visits, strict=True)
    flat = [group for visit in groups for group in visit]
    given = np.broadcast_to(given, len(people))
    return Visits.from_counts([len(p) for p in people], ages, years, [len(g) for g in groups], flat, given)


def random_visits(n_people, seed=0):
    """Each group of a visit gives way to its neighbour in the next, so repeating the last visit predicts nothing."""
    rng, people = np.random.default_rng(seed), []
    for _ in range(n_people):
        first, age = rng.choice(N_GROUPS // 2, rng.integers(1, 4), replace=False) * 2, rng.integers(20, 80)
        people.append([(age + n, 2000 + n, (first + n) % N_GROUPS) for n in range(rng.integers(2, 7))])
    return visits_of(*people, given=[rng.integers(1, len(person)) for person in people])


def random_clients(sizes=(21, 9, 14), n_tuning=8):
    return [
        Client(f"unit/{n}", random_visits(size, n), random_visits(n_tuning, 100 + n)) for n, size in enumerate(sizes)
    ]


def small_plan(shape=PUBLISHED, stage="next_visit", way="federated", **changes):
    plan = BehrtPlan(
        shape, stage, way, rounds=3, batch_people=8, learning_rate=3e-3, redraws_given=not shape.is_published
    )
    return replace(plan, **changes)


def are_equal(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def vector(weights):
    return torch.cat([weights[name].flatten() for name in sorted(weights)])


def relative_gap(first, second, start):
    """Between two results of training, as a share of how far the second has moved."""
    return float((vector(first) - vector(second)).norm() / (vector(second) - vector(start)).norm())
