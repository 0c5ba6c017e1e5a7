"""Scores with weights, and the AUC and average precision of one outcome from them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lifecourse.models.metrics.ranking import LONE_PLACEMENT_VARIANCE


class Weighted:
    """The scores of some people in rising order, each with its weight; 1 by default."""

    def __init__(self, score: NDArray[np.floating], weight: NDArray[np.float64] | None = None) -> None:
        if weight is None or not len(weight):
            self.score, self.weight = np.sort(score), np.ones(len(score))
        else:
            # Everyone seen to the end has the same, highest weight, and a sort is several times faster than an argsort.
            highest = weight.max()
            is_lower = weight < highest
            most, rest = np.sort(score[~is_lower]), np.flatnonzero(is_lower)
            rest = rest[np.argsort(score[rest], kind="stable")]
            places = most.searchsorted(score[rest])
            self.score = np.insert(most, places, score[rest])
            self.weight = np.full(len(score), highest, dtype=np.float64)
            self.weight[places + np.arange(len(rest))] = weight[rest]
        self._cumulative = np.zeros(len(score) + 1)
        np.cumsum(self.weight, out=self._cumulative[1:])

    @property
    def total(self) -> float:
        return float(self._cumulative[-1])

    def below(self, scores: ArrayLike) -> NDArray[np.float64]:
        return self._cumulative[self.score.searchsorted(np.asarray(scores, self.score.dtype), "left")]

    def not_above(self, scores: ArrayLike) -> NDArray[np.float64]:
        return self._cumulative[self.score.searchsorted(np.asarray(scores, self.score.dtype), "right")]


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
    ends = np.stack([controls.score.searchsorted(steps, "left"), controls.score.searchsorted(steps, "right")]).T.ravel()
    squares = np.diff(np.append(0, np.cumsum(controls.weight**2))[np.concatenate([[0], ends, [len(controls.score)]])])
    passed = np.stack([(cases.below(steps) + cases.not_above(steps)) / 2, cases.not_above(steps)]).T.ravel()
    of_controls = 1 - np.append(0, passed) / cases.total
    sums = ((cases, cases.weight**2 @ (of_cases - auc) ** 2), (controls, squares @ (of_controls - auc) ** 2))
    return sum(
        float(total / group.total**2 * n / (n - 1)) if (n := len(group.score)) > 1 else LONE_PLACEMENT_VARIANCE
        for group, total in sums
    )
