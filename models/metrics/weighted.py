"""Scores with weights, and the AUC and average precision of one outcome from them."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lifecourse.models.metrics.ranking import LONE_PLACEMENT_VARIANCE


class Alike(NamedTuple):
    """People with one weight, as all have who are seen to the end."""

    score: NDArray[np.floating]  # in rising order
    weight: float


class Weighted:
    """The scores of some people, each with its weight; 1 by default.

    Most are `alike`. They need a sort, which is several times faster than an argsort, and no running sum of weights.
    """

    def __init__(
        self, score: NDArray[np.floating], weight: NDArray[np.float64] | None = None, alike: Alike | None = None
    ) -> None:
        """`alike` are further people."""
        weight = np.ones(len(score)) if weight is None else weight
        if alike is None:
            highest = float(weight.max(initial=0))
            is_lower = weight < highest
            alike, score, weight = Alike(np.sort(score[~is_lower]), highest), score[is_lower], weight[is_lower]
        order = np.argsort(score)
        self.alike, self.other_score, self.other_weight = alike, score[order], weight[order]
        self._running = np.zeros((3, len(score) + 1))  # by power of the weights
        self._running[1, 1:], self._running[2, 1:] = self.other_weight.cumsum(), (self.other_weight**2).cumsum()
        self.count = len(alike.score) + len(score)
        self.total, self.total_squares = (
            float(self._running[power][-1] + len(alike.score) * alike.weight**power) for power in (1, 2)
        )

    @cached_property
    def score(self) -> NDArray[np.floating]:
        """Everyone's, in rising order."""
        return self._merged(self.alike.score, self.other_score)

    @cached_property
    def weight(self) -> NDArray[np.float64]:
        return self._merged(np.full(len(self.alike.score), self.alike.weight), self.other_weight)

    @property
    def extremes(self) -> tuple[float, float]:
        ends = [part[end] for part in (self.alike.score, self.other_score) if len(part) for end in (0, -1)]
        return min(ends), max(ends)

    def below(self, scores: ArrayLike, power: int = 1) -> NDArray[np.float64]:
        """The sum of the weights, or of their squares."""
        return self._up_to(scores, "left", power)

    def not_above(self, scores: ArrayLike, power: int = 1) -> NDArray[np.float64]:
        return self._up_to(scores, "right", power)

    def _up_to(self, scores: ArrayLike, side: Literal["left", "right"], power: int) -> NDArray[np.float64]:
        scores = np.asarray(scores, self.alike.score.dtype)
        of_alike = self.alike.score.searchsorted(scores, side) * self.alike.weight**power
        if not len(self.other_score):
            return of_alike.astype(np.float64, copy=False)
        return of_alike + self._running[power][self.other_score.searchsorted(scores, side)]

    def _merged(self, of_alike: NDArray, of_others: NDArray) -> NDArray:
        if not len(of_others):
            return of_alike.astype(np.float64, copy=False)
        return np.insert(of_alike, self.alike.score.searchsorted(self.other_score), of_others)


def discrimination(cases: Weighted, controls: Weighted) -> tuple[float, float]:
    """The AUC, with ties counting half, and the average precision. NaN without a case or without a control."""
    if not (cases.total and controls.total):
        return np.nan, np.nan
    below = controls.below(cases.score)
    auc = cases.weight @ (below + controls.not_above(cases.score)) / (2 * cases.total * controls.total)
    found = cases.total - cases.below(cases.score)
    average_precision = cases.weight @ (found / (found + controls.total - below)) / cases.total
    return min(float(auc), 1.0), min(float(average_precision), 1.0)


def auc_variance(cases: Weighted, controls: Weighted, auc: float) -> float:
    """DeLong's variance, with the weights taken as known. Needs a case and a control."""
    of_cases = (controls.below(cases.score) + controls.not_above(cases.score)) / (2 * controls.total)
    # The controls between two cases share a placement, and so do those who tie with one: sum their weights by run.
    steps = np.unique(cases.score)
    ends = np.zeros(2 * len(steps) + 2)
    ends[1:-1:2], ends[2::2], ends[-1] = controls.below(steps, 2), controls.not_above(steps, 2), controls.total_squares
    squares = ends[1:] - ends[:-1]
    passed = np.zeros(2 * len(steps) + 1)
    passed[2::2] = cases.not_above(steps)
    passed[1::2] = (passed[:-1:2] + passed[2::2]) / 2
    of_controls = 1 - passed / cases.total
    sums = ((cases, cases.weight**2 @ (of_cases - auc) ** 2), (controls, squares @ (of_controls - auc) ** 2))
    return sum(
        float(total / group.total**2 * n / (n - 1)) if (n := group.count) > 1 else LONE_PLACEMENT_VARIANCE
        for group, total in sums
    )
