"""How long old diseases pile up after a person's records start, as in Lewis et al. (2005), doi:10.1002/pds.1115."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import DAYS_PER_YEAR

# A wash-out ends at one of these, and lasts eight years at most. Each piece of time is closed at its end.
EDGES_DAYS = (0, 7, 14, 30, 60, 90, 120, 180, 270, 365, 548, 730, 1096, 1461, 1826, 2191, 2557, 2922, 3287, 3652, 4018)
_LONGEST_DAYS = 2922
# A piece is held against the years right after it, so that slow drift is no pile-up.
_REFERENCE_DAYS = 1096
_LEAST_RATE_RATIO = 1.2
_DRIFT_RATE_RATIO = 1.1  # what a fall of 5% a year gives
_BAND_YEARS = 5


class Arrivals(NamedTuple):
    """Each is (year of age at arrival, piece of the time since)."""

    days: NDArray[np.float64]  # followed
    cases: NDArray[np.float64]  # first occurrences
    squares: NDArray[np.float64]  # the sum over people and days of the square of that day's cases


def pile_up_days(arrivals: Arrivals) -> int:
    """The time after which the rate of first occurrences is no longer clearly above that of the years that follow."""
    edges = np.array(EDGES_DAYS)
    by_band = Arrivals(*(_by_attained_age(each) for each in arrivals))
    settled = 0
    for end in range(1, EDGES_DAYS.index(_LONGEST_DAYS) + 1):
        # A pile-up starts at once and fades. A fall after years of a steady rate is a change in the register.
        if edges[end] - edges[settled] > max(365, edges[settled]):
            break
        reference_end = int(np.searchsorted(edges, edges[end] + _REFERENCE_DAYS - 1))
        # It takes more to show a pile-up than to show that one goes on.
        null_ratio, least_z = (1, 2) if settled else (_DRIFT_RATE_RATIO, 4)
        ratio, z = _rate_ratio(by_band, slice(settled, end), slice(end, reference_end), null_ratio)
        if ratio > _LEAST_RATE_RATIO and z > least_z:
            settled = end
    return int(edges[settled])


def _by_attained_age(values: NDArray[np.float64]) -> NDArray[np.float64]:
    middle_years = (np.array(EDGES_DAYS[:-1]) + EDGES_DAYS[1:]) / 2 / DAYS_PER_YEAR
    band = ((np.arange(len(values))[:, None] + 0.5 + middle_years) // _BAND_YEARS).astype(np.int64)
    summed = np.zeros((band.max() + 1, values.shape[1]))
    np.add.at(summed, (band, np.arange(values.shape[1])), values)
    return summed


def _rate_ratio(arrivals: Arrivals, early: slice, later: slice, null_ratio: float) -> tuple[float, float]:
    """Mantel and Haenszel's ratio over bands of age, and its score test, allowing for several cases on one day."""
    (days, cases, squares), (later_days, later_cases, later_squares) = (
        [each[:, pieces].sum(axis=1) for each in arrivals] for pieces in (early, later)
    )
    share = null_ratio * days / np.maximum(null_ratio * days + later_days, 1)
    above, below = (cases * (1 - share)).sum(), (later_cases * share).sum()
    variance = ((squares + later_squares) * share * (1 - share)).sum()
    # With a small share, the variance that the cases themselves show is the safer one.
    variance = max(variance, (squares * (1 - share) ** 2 + later_squares * share**2).sum())
    if not variance:
        return 1.0, 0.0
    return float(null_ratio * above / below) if below else np.inf, float((above - below) / np.sqrt(variance))
