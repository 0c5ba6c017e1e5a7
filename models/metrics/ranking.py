"""Exact AUC and DeLong variance of many outcomes at once, without keeping the controls.

Both depend only on how many controls score below, and how many tie with, each case. So the cases' scores come
first, and the controls stream past them: memory grows with the cases, not with people times outcomes.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

# DeLong's variance needs two cases and two controls. A lone one gets the variance of a rank drawn by chance.
LONE_PLACEMENT_VARIANCE = 1 / 12
# Placing the cases costs the same however few the controls, so controls wait until they outnumber them by this much.
CONTROLS_PER_CASE = 2
# Where that takes little memory, they wait longer: for this many a case, or this many scores in all.
CONTROLS_PER_CASE_IF_FEW, FEW_SCORES = 32, 2**20


@dataclass(frozen=True)
class Discrimination:
    """One value per outcome; the measures are NaN without a case or without a control."""

    n_cases: NDArray[np.int64]
    n_controls: NDArray[np.int64]
    auc: NDArray[np.float64]
    auc_variance: NDArray[np.float64]


class Ranking:
    """The cases of the outcomes 0 to n_outcomes - 1, and their places among the controls added so far."""

    def __init__(self, case_outcome: NDArray[np.integer], case_score: NDArray[np.float32], n_outcomes: int) -> None:
        self._score = case_score[np.lexsort((case_score, case_outcome))]
        self._n_cases = np.bincount(case_outcome, minlength=n_outcomes)
        self._n_controls = np.zeros(n_outcomes, dtype=np.int64)
        self._below = np.zeros(len(case_score), dtype=np.int32)
        self._not_above = np.zeros(len(case_score), dtype=np.int32)
        self._waiting: list[NDArray[np.float32]] = []

    def add_controls(self, scores: NDArray[np.float32]) -> None:
        """(outcomes, people), with NaN for those who are no controls. The array is given up."""
        self._waiting.append(np.ascontiguousarray(scores))
        n_cases = len(self._score)
        enough = max(CONTROLS_PER_CASE * n_cases, min(CONTROLS_PER_CASE_IF_FEW * n_cases, FEW_SCORES))
        if sum(block.size for block in self._waiting) >= enough:
            self._place_cases()

    def _place_cases(self) -> None:
        blocks, self._waiting = [block for block in self._waiting if block.size], []
        if not blocks:
            return
        controls = blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=1)
        del blocks
        controls.sort(axis=1)  # NaN goes last, above every case
        self._n_controls += controls.shape[1] - np.count_nonzero(np.isnan(controls), axis=1)
        edges = np.concatenate([[0], np.cumsum(self._n_cases)]).tolist()
        places = np.empty(len(self._score), dtype=np.int32)

        def search(outcomes: NDArray[np.int64], side: Literal["left", "right"]) -> None:
            for outcome in outcomes.tolist():
                cases = slice(edges[outcome], edges[outcome + 1])
                places[cases] = controls[outcome].searchsorted(self._score[cases], side)

        with_cases = np.flatnonzero(self._n_cases)
        search(with_cases, "left")
        self._below += places
        # Only a case that ties with a control has another place on the right.
        row_starts = np.repeat(np.arange(len(controls)) * controls.shape[1], self._n_cases)
        ties = controls.take(row_starts + places, mode="clip") == self._score
        search(np.flatnonzero(np.bincount(row_starts[ties] // controls.shape[1])), "right")
        self._not_above += places

    def result(self) -> Discrimination:
        self._place_cases()
        outcome = np.repeat(np.arange(len(self._n_cases)), self._n_cases)
        opens_tie = np.ones(len(outcome), dtype=bool)
        opens_tie[1:] = (outcome[1:] != outcome[:-1]) | (self._score[1:] != self._score[:-1])

        # From here on, one element per distinct score of an outcome's cases, in rising order.
        first = np.flatnonzero(opens_tie)
        tied_cases = np.diff(first, append=len(outcome))
        outcome, below, not_above = outcome[first], self._below[first].astype(float), self._not_above[first]
        cases_from_here = np.cumsum(self._n_cases)[outcome] - first
        is_lowest = cases_from_here == self._n_cases[outcome]
        controls_since_previous = below - np.where(is_lowest, 0, np.roll(not_above, 1))
        defined = (self._n_cases > 0) & (self._n_controls > 0)
        cases, controls = np.where(defined, self._n_cases, np.nan), np.where(defined, self._n_controls, np.nan)

        def total(values: NDArray) -> NDArray:
            return np.bincount(outcome, values, minlength=len(cases))

        # A placement is the share of the other class that a person is rightly ordered with, ties counting half.
        case_placement = (below + not_above) / 2 / controls[outcome]
        auc = np.minimum(total(tied_cases * case_placement) / cases, 1)
        case_squares = total(tied_cases * case_placement**2)
        control_squares = total(
            controls_since_previous * (cases_from_here / cases[outcome]) ** 2
            + (not_above - below) * ((cases_from_here - tied_cases / 2) / cases[outcome]) ** 2
        )
        variance = _variance_of_mean(case_squares, auc, cases) + _variance_of_mean(control_squares, auc, controls)
        return Discrimination(self._n_cases, self._n_controls, auc, variance)


def _variance_of_mean(sum_of_squares: NDArray, mean: NDArray, count: NDArray) -> NDArray[np.float64]:
    sample_variance = np.maximum(sum_of_squares - count * mean**2, 0) / np.maximum(count - 1, 1)
    return np.where(count == 1, LONE_PLACEMENT_VARIANCE, sample_variance) / count


def auc_interval(auc: NDArray, variance: NDArray) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The 95% normal interval, kept within 0 and 1."""
    margin = NormalDist().inv_cdf(0.975) * np.sqrt(variance)
    return np.maximum(auc - margin, 0), np.minimum(auc + margin, 1)


def refuse_nan(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    """A NaN would rank above every score and pass for a result."""
    if scores.size and np.isnan(scores.min()):
        raise FloatingPointError("the model gave a score that is not a number")
    return scores
