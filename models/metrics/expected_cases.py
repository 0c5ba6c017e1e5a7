"""Expected over observed cases: its 95% interval, and what that says of a model's calibration."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

WELL_CALIBRATED = (0.8, 1.25)
# Diseases are judged one by one from this many expected cases. Choosing them by their observed cases would keep those
# that are high by chance.
JUDGED_FROM_EXPECTED = 25


def ratio_interval(expected: ArrayLike, observed: ArrayLike, dispersion: ArrayLike = 1) -> tuple[NDArray, NDArray]:
    """Garwood's exact Poisson interval, for a count whose variance is `dispersion` times its mean.

    The upper end is NaN where nothing was observed.
    """
    from scipy.special import gammaincinv

    expected, observed = np.divide(expected, dispersion), np.divide(observed, dispersion)
    return expected / gammaincinv(observed + 1, 0.975), expected / gammaincinv(observed, 0.025)


def ratio_columns(expected: float, observed: float, dispersion: float = 1) -> dict[str, float]:
    low, high = ratio_interval(expected, observed, dispersion)
    ratio = expected / observed if observed else np.nan
    return {"expected_over_observed": ratio, "ratio_low": float(low), "ratio_high": float(high)}


def verdict(expected: float, observed: float, dispersion: float = 1) -> str:
    """A ratio outside `WELL_CALIBRATED` is a fault only if chance cannot explain it: its interval must exclude 1."""
    (least, most), (low, high) = WELL_CALIBRATED, ratio_interval(expected, observed, dispersion)
    if expected > most * observed and low > 1:
        return "too_high"
    if expected < least * observed and high < 1:
        return "too_low"
    return "good" if least <= low and high <= most else "uncertain"


class DiseaseTotals:
    """Cases and expected cases, summed over the diseases for each person and over the people for each target."""

    def __init__(self, is_disease: Sequence[bool], populations: Sequence[NDArray[np.bool_]]) -> None:
        self._is_disease, self._populations = np.array(is_disease, dtype=bool), np.stack(populations)
        self._by_person = np.zeros((2, len(populations[0])))
        self.by_target = np.zeros((len(populations), 2, len(is_disease)))

    def add(self, people: slice, is_case: NDArray[np.bool_], risk: NDArray[np.float32]) -> None:
        """Both are (people, targets), and 0 for anyone who is not at risk."""
        is_disease, is_member = self._is_disease.astype(np.float32), self._populations[:, people].astype(np.float32)
        for side, values in enumerate((is_case.astype(np.float32), risk)):
            # Unlike a matrix product, einsum adds in an order that does not depend on threads.
            self._by_person[side, people] = np.einsum("pt,t->p", values, is_disease)
            self.by_target[:, side] += np.einsum("gp,pt->gt", is_member, values)

    def rows(self) -> list[dict[str, Any]]:
        """One for each population."""
        return [
            totals_of(*self._by_person[:, is_member]) | _judged(*sums[:, self._is_disease])
            for is_member, sums in zip(self._populations, self.by_target, strict=True)
        ]


def totals_of(cases: NDArray, risks: NDArray) -> dict[str, Any]:
    """From each person's observed and expected cases."""
    observed, expected = cases.sum(), risks.sum()
    # One stay can bring a person ten diagnoses, so the variance is taken between people.
    residuals = cases - risks * observed / (expected or 1)
    dispersion = max(1.0, residuals @ residuals / (observed or 1))
    return {
        "n_cases": int(observed),
        "n_people_with_cases": np.count_nonzero(cases),
        "expected_cases": expected,
        "dispersion": dispersion,
        **ratio_columns(expected, observed, dispersion),
        "calibration": verdict(expected, observed, dispersion),
    }


def _judged(cases: NDArray, expected: NDArray) -> dict[str, int]:
    is_judged = expected >= JUDGED_FROM_EXPECTED
    verdicts = list(map(verdict, expected[is_judged], cases[is_judged]))
    return {
        "diseases_judged": len(verdicts),
        **{f"diseases_{fault}": verdicts.count(fault) for fault in ("too_high", "too_low")},
    }
