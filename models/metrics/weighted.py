"""Scores with weights, and the AUC and average precision of one outcome from them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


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
