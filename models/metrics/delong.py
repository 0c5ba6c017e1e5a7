"""DeLong's test of two AUCs on the same people (Biometrics, 1988), in the rank form of Sun and Xu (2014)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.metrics.weighted import Weighted


@dataclass(frozen=True)
class PairedTest:
    """All but the AUCs are NaN with fewer than two cases or two controls."""

    auc_a: float
    auc_b: float
    variance_a: float = math.nan
    variance_b: float = math.nan
    covariance: float = math.nan
    difference_variance: float = math.nan
    z: float = math.nan  # of a minus b
    p_value: float = math.nan  # two-sided


def paired_test(
    is_case: NDArray[np.bool_],
    score_a: NDArray[np.floating],
    score_b: NDArray[np.floating],
    weight: NDArray[np.float64] | None = None,
) -> PairedTest:
    """A higher score means a case. Needs a case and a control. Weights, as for censoring, are taken as known."""
    weight = np.ones(len(is_case)) if weight is None else weight
    auc, of_cases = _placements(is_case, (score_a, score_b), weight)
    auc_a, auc_b = map(float, auc.clip(0, 1))
    if min(is_case.sum(), (~is_case).sum()) < 2:
        return PairedTest(auc_a, auc_b)
    influence = np.hstack([of_cases, _placements(~is_case, (score_a, score_b), weight)[1]])
    matrix, variance = influence @ influence.T, float(np.square(influence[0] - influence[1]).sum())
    if variance:
        z = (auc_a - auc_b) / math.sqrt(variance)
    else:
        z = 0.0 if auc_a == auc_b else math.copysign(math.inf, auc_a - auc_b)
    p_value = math.erfc(abs(z) / math.sqrt(2))
    return PairedTest(auc_a, auc_b, matrix[0, 0], matrix[1, 1], matrix[0, 1], variance, z, p_value)


def _placements(
    is_own: NDArray[np.bool_], scores: tuple[NDArray[np.floating], ...], weight: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A placement is the share of the other class that scores lower, with ties counting half.

    Returns one class's mean placement (scores,), and each member's influence on that mean (scores, members).
    """
    own, placements = weight[is_own], []
    for score in scores:
        others = Weighted(score[~is_own], weight[~is_own])
        placements.append((others.below(score[is_own]) + others.not_above(score[is_own])) / (2 * others.total))
    # Row by row, so that equal rankings differ by exactly nothing.
    mean = np.array([(own * row).sum() / own.sum() for row in placements])
    return mean, (placements - mean[:, None]) * own / own.sum() * math.sqrt(len(own) / max(len(own) - 1, 1))
