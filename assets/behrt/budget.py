"""What BEHRT's trainings cost, and how a grid shrinks to fit a budget. Costs are counted, never timed."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple, cast

import numpy as np

from lifecourse.assets.behrt.people import People
from lifecourse.models.behrt.batches import seed_of
from lifecourse.models.behrt.plan import Stage, Way, choose_plan, choose_shape

# Of 32 people, with the small network on one core.
_BATCHES_A_CPU_HOUR = 144_000
_PEOPLE_SCORED_A_BATCH = 100


class Scope(NamedTuple):
    """The most that a grid may have of each."""

    local_centres: int | None
    seeds: int
    ablated_thresholds: int
    ablations: int
    thresholds: int


# What goes first is what says least about the three ways.
SCOPES = (
    Scope(None, 3, 2, 4, 4),
    Scope(40, 3, 2, 4, 4),
    Scope(40, 2, 2, 4, 4),
    Scope(40, 2, 1, 4, 4),
    Scope(40, 2, 1, 1, 4),
    Scope(25, 2, 1, 1, 2),
    Scope(25, 1, 1, 1, 2),
    Scope(25, 1, 0, 0, 1),
    Scope(10, 1, 0, 0, 1),
)


class Sizes:
    """Each centre's number of fitting people, by stage and threshold of visits."""

    def __init__(self, people: People, preset: str) -> None:
        self.people, self._preset = people, preset
        self._counts: dict[tuple[Stage, int], dict[str, int]] = {}

    def of(self, stage: Stage, min_visits: int) -> dict[str, int]:
        if (stage, min_visits) not in self._counts:
            clients = self.people.clients(stage, min_visits, self._preset)
            self._counts[stage, min_visits] = {client.name: len(client.fitting) for client in clients}
        return self._counts[stage, min_visits]


def cpu_hours(sizes: Sizes, stage: Stage, way: str, min_visits: int, local: Collection[str]) -> float:
    """Of training one model of `auto` and scoring it; for `local`, one at each of those centres."""
    centres, shape = sizes.of(stage, min_visits), choose_shape("auto", 0, "cpu")
    n_scored = int((sizes.people.test.given >= min_visits).sum()) if stage == "next_visit" else 0

    def batches(clients: list[int]) -> float:
        plan = choose_plan("auto", shape, stage, cast(Way, way), clients)
        # Handing the weights to a client costs about a batch, and asking for its score half of one.
        training = plan.rounds * plan.client_share * sum(plan.n_batches(size) + 1 for size in clients)
        return training + plan.rounds / plan.check_every * len(clients) / 2 + n_scored / _PEOPLE_SCORED_A_BATCH

    if way == "local":
        return sum(batches([size]) for name, size in centres.items() if name in local) / _BATCHES_A_CPU_HOUR
    return batches(list(centres.values()) if way == "federated" else [sum(centres.values())]) / _BATCHES_A_CPU_HOUR


def local_centres(sizes: Mapping[str, int], most: int | None) -> dict[str, float]:
    """A systematic sample in proportion to size, with each centre's chance of being in it (Madow, 1949)."""
    if most is None or len(sizes) <= most:
        return dict.fromkeys(sizes, 1.0)
    names = sorted(sizes, key=lambda name: (-sizes[name], seed_of("local", name)))
    counts = np.array([sizes[name] for name in names], dtype=np.float64)
    n_certain = 0
    while (most - n_certain) * counts[n_certain] >= counts[n_certain:].sum():
        n_certain += 1
    chances = (most - n_certain) * counts[n_certain:] / counts[n_certain:].sum()
    start = math.ldexp(seed_of("local", *names), -56)
    drawn = np.searchsorted(chances.cumsum(), start + np.arange(most - n_certain)).clip(max=len(chances) - 1)
    return dict.fromkeys(names[:n_certain], 1.0) | {names[n_certain + place]: float(chances[place]) for place in drawn}
