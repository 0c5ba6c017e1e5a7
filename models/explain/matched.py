"""The hazard after a token against that of five people of the same age and stratum, from the Nelson-Aalen estimator."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.explain.exposure import BAND_START_DAYS, NEVER, Days, Exposure, Ratio
from lifecourse.models.histories import DAYS_PER_YEAR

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
    """Spells at risk, on the days in (start, stop] since the token. A person may have several."""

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
    """Each spell is matched on its first exposed day.

    Controls are at risk and without the token at that very age. One who gets it later is replaced by another from then
    on. Merely to censor them would take out the old and the well-recorded first, and lower the controls' hazard.
    """

    def __init__(self, exposure: Exposure, seed: int) -> None:
        pool, matched_at = ControlPool(exposure, seed), np.maximum(exposure.onset, exposure.start)
        exposed = np.flatnonzero(exposure.onset < exposure.stop).repeat(CONTROLS)
        drawn = pool.draw(exposure.stratum[exposed], matched_at[exposed])
        is_matched = (drawn >= 0).reshape(-1, CONTROLS).all(axis=1).repeat(CONTROLS)
        exposed, drawn = exposed[is_matched], drawn[is_matched]
        own = exposed[::CONTROLS]
        entry, stop = (ages[own] - exposure.onset[own] for ages in (matched_at, exposure.stop))
        self._exposed = _Group(exposure.people[own], entry, stop, exposure.is_case[own])

        origin = exposure.onset[exposed]
        rounds = [(drawn, matched_at[exposed], origin)]
        while len(drawn):
            gets_it = exposure.onset[drawn] < exposure.stop[drawn]
            age, origin = exposure.onset[drawn[gets_it]], origin[gets_it]
            drawn = pool.draw(exposure.stratum[drawn[gets_it]], age)
            drawn, age, origin = (values[drawn >= 0] for values in (drawn, age, origin))
            rounds.append((drawn, age, origin))
        controls, since, origin = map(np.concatenate, zip(*rounds, strict=True))
        self._controls = _Group(
            exposure.people[controls],
            since - origin,
            np.minimum(exposure.stop, exposure.onset)[controls] - origin,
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


class ControlPool:
    """The spells' time without the token. The strata lie end to end on one axis of age."""

    def __init__(self, exposure: Exposure, seed: int) -> None:
        self._rng, self._start = np.random.default_rng(seed), exposure.stratum * NEVER + exposure.start
        unexposed_until = exposure.stratum * NEVER + np.minimum(exposure.stop, exposure.onset)
        spells = np.flatnonzero(unexposed_until > self._start)
        self._spells = spells[np.argsort(unexposed_until[spells], kind="stable")]
        self._entries, self._exits = np.sort(self._start[spells]), unexposed_until[self._spells]

    def draw(self, stratum: NDArray[np.int64], age_days: Days) -> NDArray[np.int64]:
        """A spell for each age, drawn evenly and with replacement among those that qualify, or -1 if none was found."""
        age, stratum_end = stratum * NEVER + age_days, (stratum + 1) * NEVER
        n_gone, n_by_end = (np.searchsorted(self._exits, ages, "right") for ages in (age, stratum_end))
        wanted = np.flatnonzero(np.searchsorted(self._entries, age, "right") > n_gone)

        controls = np.full(len(age), -1)
        # Draw among those who have not left, until one has also entered.
        for _ in range(_MOST_DRAWS):
            if not len(wanted):
                break
            drawn = self._spells[self._rng.integers(n_gone[wanted], n_by_end[wanted])]
            fits = self._start[drawn] <= age[wanted]
            controls[wanted[fits]] = drawn[fits]
            wanted = wanted[~fits]
        return controls
