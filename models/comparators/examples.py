"""Training examples: a person's history up to some age, and what followed."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import Histories, cut_at

CASE, CONTROL, NEITHER = 1, 0, -1
FEWEST_TO_TUNE = 5


@dataclass(frozen=True)
class Examples:
    outcomes: tuple[str, ...]
    person: NDArray[np.int32]  # (examples,): the place of the person among these examples' people, in order of id
    age_days: NDArray[np.float32]  # (examples,): when the history ends and the window opens
    is_tuning: NDArray[np.bool_]  # (examples,)
    labels: NDArray[np.int8]  # (examples, outcomes)

    def of(self, outcomes: Collection[str]) -> "Examples":
        columns = [self.outcomes.index(outcome) for outcome in outcomes]
        return replace(self, outcomes=tuple(outcomes), labels=self.labels[:, columns])

    def excerpts(self, histories: Histories, rows: NDArray[np.integer]) -> Histories:
        return cut_at(histories.take(self.person[rows]), self.age_days[rows])


def can_tune(is_case: NDArray[np.bool_], is_tuning: NDArray[np.bool_]) -> bool:
    """Whether the tuning examples and the others each hold some cases and some controls."""
    return bool(np.bincount(2 * is_tuning + is_case, minlength=4).min() >= FEWEST_TO_TUNE)


def thin(
    labels: NDArray[np.int8], controls_per_case: int, most: int, random: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Rows that keep the cases of any outcome and some of the rest, and how many examples each stands for.

    Cases carry nearly all the information on a rare outcome. They are thinned too only past a third of `most`.
    """
    is_case = (labels == CASE).any(axis=1)
    cases, controls = np.flatnonzero(is_case), np.flatnonzero(~is_case & (labels == CONTROL).any(axis=1))
    n_cases = min(len(cases), most // 3)
    n_controls = min(len(controls), controls_per_case * max(n_cases, 1), most - n_cases)
    rows = np.concatenate([random.permutation(cases)[:n_cases], random.permutation(controls)[:n_controls]])
    weights = np.repeat([len(cases) / max(n_cases, 1), len(controls) / max(n_controls, 1)], [n_cases, n_controls])
    order = np.argsort(rows)
    return rows[order], weights[order]
