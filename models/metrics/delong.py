"""DeLong's test of two AUCs on the same people (Biometrics, 1988), in the rank form of Sun and Xu (2014)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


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


def paired_test(is_case: NDArray[np.bool_], score_a: NDArray[np.floating], score_b: NDArray[np.floating]) -> PairedTest:
    """A higher score means a case. Needs a case and a control."""
    cases, controls = ([score[chosen] for score in (score_a, score_b)] for chosen in (is_case, ~is_case))
    n_cases, n_controls = len(cases[0]), len(controls[0])
    # Whole numbers until the end, so that equal rankings differ by exactly nothing.
    of_cases = np.stack([_twice_below(own, other) for own, other in zip(cases, controls, strict=True)])
    auc_a, auc_b = (float(total) / (2 * n_cases * n_controls) for total in of_cases.sum(axis=1))
    if min(n_cases, n_controls) < 2:
        return PairedTest(auc_a, auc_b)
    of_controls = np.stack([_twice_below(own, other) for own, other in zip(controls, cases, strict=True)])
    classes = ((of_cases, n_cases * (2 * n_controls) ** 2), (of_controls, n_controls * (2 * n_cases) ** 2))
    matrix = np.sum([np.cov(counts) / float(scale) for counts, scale in classes], axis=0)
    variance = sum(float(np.var(counts[0] - counts[1], ddof=1)) / scale for counts, scale in classes)
    if variance:
        z = (auc_a - auc_b) / math.sqrt(variance)
    else:
        z = 0.0 if auc_a == auc_b else math.copysign(math.inf, auc_a - auc_b)
    p_value = math.erfc(abs(z) / math.sqrt(2))
    return PairedTest(auc_a, auc_b, matrix[0, 0], matrix[1, 1], matrix[0, 1], variance, z, p_value)


def _twice_below(scores: NDArray[np.floating], others: NDArray[np.floating]) -> NDArray[np.int64]:
    """For each score, twice the number of others below it, with ties counting half."""
    ordered = np.sort(others)
    return ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")
