"""The hazard after a token against that of five people of the same age and sex, from the Nelson-Aalen estimator."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.explain.bands import BAND_START_DAYS
from lifecourse.models.explain.exposure import NEVER, Days, Exposure, Ratio
from lifecourse.models.histories import DAYS_PER_YEAR, SEXES

CONTROLS = 5
KERNEL_SD_YEARS = 1.0
CURVE_YEARS = np.arange(20) + 0.5
# A point of a curve counts the people within this many years of it.
_COUNTED_YEARS = 2 * KERNEL_SD_YEARS
_MOST_DRAWS = 1000


class MatchedResult(NamedTuple):
    n_matched: int
    n_matched_cases: int
    n_controls: int
    n_control_cases: int
    estimate: Ratio


class CurvePoint(NamedTuple):
    years_since: float
    rate_per_year: float
    control_rate_per_year: float
    result: MatchedResult


class _Group:
    """Spells at risk, on the days in (start, stop] since the token. A control may have several."""

    def __init__(self, person: NDArray[np.int64], start: Days, stop: Days, is_case: NDArray[np.bool_]) -> None:
        self.person, self.start, self.stop = person, start, stop
        self.case_day = stop[is_case]
        self.case_person = np.unique(person[is_case], return_inverse=True)[1]

    def at_risk(self, n_days: int) -> NDArray[np.int64]:
        """On each day from 0."""
        entering, leaving = (np.bincount(days + 1, minlength=n_days + 1) for days in (self.start, self.stop))
        return (entering - leaving).cumsum()[:n_days]

    def weighted_cases(self, weight_by_day: NDArray[np.float64]) -> tuple[float, float]:
        """Their sum and its variance. Someone who was drawn several times is still one case."""
        by_person = np.bincount(self.case_person, weight_by_day[self.case_day])
        return float(by_person.sum()), float((by_person**2).sum())

    def counts(self, low: float, high: float, is_compared: NDArray[np.bool_]) -> tuple[int, int]:
        """The different people at risk in (low, high], and the cases among them on days that are compared."""
        people = self.person[(self.start < high) & (self.stop > low)]
        cases = self.case_person[(low < self.case_day) & (self.case_day <= high) & is_compared[self.case_day]]
        return int(np.count_nonzero(np.bincount(people))), len(np.unique(cases))


class MatchedCohort:
    """Each person is matched on the first day that they are both exposed and at risk.

    Controls are at risk and without the token at that very age, and are censored if they get it later.
    """

    def __init__(self, exposure: Exposure, seed: int) -> None:
        exposed = np.flatnonzero(exposure.onset < exposure.stop)
        matched_at = np.maximum(exposure.onset, exposure.start)
        controls = draw_controls(exposure, exposure.sex[exposed], matched_at[exposed], seed)
        is_matched = (controls >= 0).all(axis=1)
        exposed, controls = exposed[is_matched], controls[is_matched].ravel()
        onset, entry = exposure.onset[exposed], (matched_at - exposure.onset)[exposed]
        self._exposed = _Group(exposed, entry, exposure.stop[exposed] - onset, exposure.is_case[exposed])
        self._controls = _Group(
            controls,
            entry.repeat(CONTROLS),
            np.minimum(exposure.stop, exposure.onset)[controls] - onset.repeat(CONTROLS),
            (exposure.is_case & (exposure.stop <= exposure.onset))[controls],
        )
        self._days = np.arange(max(group.stop.max(initial=0) for group in (self._exposed, self._controls)) + 1)
        self._at_risk = [group.at_risk(len(self._days)) for group in (self._exposed, self._controls)]
        self._is_compared = np.minimum(*self._at_risk) > 0

    def ratios(self) -> list[MatchedResult]:
        """Over all times since the token, and then in each band. A day weighs as much as it has exposed people."""
        spans = [(0, NEVER), *zip(BAND_START_DAYS, [*BAND_START_DAYS[1:], NEVER], strict=True)]
        return [
            self._compare(self._at_risk[0] * ((low < self._days) & (self._days <= high)), low, high)[2]
            for low, high in spans
        ]

    def curve(self) -> list[CurvePoint]:
        """The Nelson-Aalen increments under a Gaussian kernel, at the times when both groups are at risk."""
        points = []
        for years in CURVE_YEARS.tolist():
            day = round(years * DAYS_PER_YEAR)
            if day < len(self._days) and self._is_compared[day]:
                kernel = np.exp(-0.5 * ((self._days / DAYS_PER_YEAR - years) / KERNEL_SD_YEARS) ** 2)
                low, high = ((years + side * _COUNTED_YEARS) * DAYS_PER_YEAR for side in (-1, 1))
                points.append(CurvePoint(years, *self._compare(kernel, low, high)))
        return points

    def _compare(self, weight_by_day: NDArray, low: float, high: float) -> tuple[float, float, MatchedResult]:
        """The two hazards per year, each a weighted mean of its increments, and their ratio."""
        weights = weight_by_day * self._is_compared
        weights = weights * DAYS_PER_YEAR / (weights.sum() or 1)
        rate, variance = self._exposed.weighted_cases(weights / np.maximum(self._at_risk[0], 1))
        control_rate, control_variance = self._controls.weighted_cases(weights / np.maximum(self._at_risk[1], 1))
        n_matched, n_cases = self._exposed.counts(low, high, self._is_compared)
        n_controls, n_control_cases = self._controls.counts(low, high, self._is_compared)
        ratio = Ratio()
        if n_cases and n_control_cases:
            log_variance = variance / rate**2 + control_variance / control_rate**2
            ratio = Ratio.from_log(math.log(rate / control_rate), log_variance)
        return rate, control_rate, MatchedResult(n_matched, n_cases, n_controls, n_control_cases, ratio)


def draw_controls(exposure: Exposure, sex: NDArray[np.int64], age_days: Days, seed: int) -> NDArray[np.int64]:
    """(people, CONTROLS): drawn evenly and with replacement among those who qualify, or -1 where none was found."""
    rng, unexposed_until = np.random.default_rng(seed), np.minimum(exposure.stop, exposure.onset)
    controls, age_days = np.full(len(sex) * CONTROLS, -1), age_days.repeat(CONTROLS)
    for each_sex in range(len(SEXES)):
        pool = np.flatnonzero((exposure.sex == each_sex) & (unexposed_until > exposure.start))
        pool = pool[np.argsort(unexposed_until[pool], kind="stable")]
        wanted = np.flatnonzero(sex.repeat(CONTROLS) == each_sex)
        n_gone = np.searchsorted(unexposed_until[pool], age_days[wanted], "right")
        has_any = np.searchsorted(np.sort(exposure.start[pool]), age_days[wanted], "right") > n_gone
        wanted, n_gone = wanted[has_any], n_gone[has_any]
        # Draw among those who have not left, until one has also entered.
        for _ in range(_MOST_DRAWS):
            if not len(wanted):
                break
            drawn = pool[rng.integers(n_gone, len(pool))]
            fits = exposure.start[drawn] <= age_days[wanted]
            controls[wanted[fits]] = drawn[fits]
            wanted, n_gone = wanted[~fits], n_gone[~fits]
    return controls.reshape(-1, CONTROLS)
