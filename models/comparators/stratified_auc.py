"""The AUC within strata of sex and age, averaged, for two scores of the same people."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.metrics.delong import paired_test


class StratifiedAuc(NamedTuple):
    n_people: int
    n_cases: int
    n_bands: int
    auc: float
    variance: float
    other_auc: float
    p_value: float  # two-sided, of no difference


def stratified_auc(
    scores: NDArray[np.float64],
    other_scores: NDArray[np.float64],
    is_case: NDArray[np.bool_],
    stratum: NDArray[np.int64],
    min_cases: int,
) -> StratifiedAuc | None:
    """The plain mean over the strata with enough cases, or None. DeLong's variance needs two cases and two controls."""
    bands = []
    for members in (stratum == value for value in np.unique(stratum)):
        cases = is_case[members]
        if cases.sum() >= max(min_cases, 2) and (~cases).sum() >= 2:
            test = paired_test(cases, scores[members], other_scores[members])
            bands.append((len(cases), cases.sum(), test.auc_a, test.variance_a, test.auc_b, test.difference_variance))
    if not bands:
        return None
    n = len(bands)
    n_people, n_cases, auc, variance, other_auc, spread = np.sum(bands, axis=0)
    p_value = math.erfc(abs(auc - other_auc) / math.sqrt(2 * spread)) if spread else float(auc == other_auc)
    return StratifiedAuc(int(n_people), int(n_cases), n, auc / n, variance / n**2, other_auc / n, p_value)
