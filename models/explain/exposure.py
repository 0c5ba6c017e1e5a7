"""Who is at risk of an outcome and when, and from what age they have a token: the input of both classical checks."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.risk_sets import outcome_spans, time_at_risk
from lifecourse.models.tokens import LIFESTYLE

NEVER = 10**6
STRATUM_YEARS = 2
_Z_95 = NormalDist().inv_cdf(0.975)

Days = NDArray[np.int64]

# Of time since an event. The first is of five weeks, in which a rate can be a hundred times what it is later.
BAND_START_YEARS = (0, 0.1, 1, 2, 5, 10, 20)
BAND_END_YEARS = (*BAND_START_YEARS[1:], None)
BAND_START_DAYS = np.round(np.array(BAND_START_YEARS) * DAYS_PER_YEAR).astype(np.int64)


class Ratio(NamedTuple):
    ratio: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None

    @classmethod
    def from_log(cls, log_ratio: float, variance: float) -> Self:
        margin = _Z_95 * math.sqrt(variance)
        return cls(*(math.exp(log_ratio + shift) for shift in (0, -margin, margin)))

    def picked(self, share: float) -> Self:
        """For estimates that were picked, as this share of all, for being extreme.

        95% of their intervals then still hold the truth, on average (Benjamini and Yekutieli, 2005).
        """
        if self.ratio is None or self.ci_high is None:
            return self
        factor = (self.ci_high / self.ratio) ** (NormalDist().inv_cdf(1 - 0.025 * share) / _Z_95)
        return self._replace(ci_low=self.ratio / factor, ci_high=self.ratio * factor)


@dataclass(frozen=True)
class Exposure:
    """Spells at risk on the days in (start, stop], and exposed on those after `onset`. Ages are whole days."""

    people: NDArray[np.int64]  # their places in the cohort; one who was absent for a time has several spells
    stratum: NDArray[np.int64]  # only spells of one stratum are compared
    start: Days
    stop: Days
    is_case: NDArray[np.bool_]  # on the day of `stop`
    onset: Days  # when the token became known, or NEVER


def levels_of_habit(token: str) -> tuple[str, ...]:
    """All three levels for a token of lifestyle, and none for any other."""
    return tuple(level for level in LIFESTYLE if level.split("_")[0] == token.split("_")[0])


def strata(histories: Histories) -> NDArray[np.int64]:
    """At a given age, people of one stratum share their sex, the calendar period and the length of their records.

    Where recording grows with either of the last two, any two diseases would otherwise seem to go together.
    """
    days = (np.nan_to_num(histories.birth_day), histories.records_start_age_days)
    born, recorded_from = (np.unique(each // (STRATUM_YEARS * DAYS_PER_YEAR), return_inverse=True)[1] for each in days)
    together = (born * len(histories) + recorded_from) * 2 + histories.sex
    return np.unique(together, return_inverse=True)[1]


class OnsetsByToken:
    """A cohort's histories, by token."""

    def __init__(self, histories: Histories) -> None:
        self._histories, self._strata, self._spans = histories, strata(histories), time_at_risk(histories)

    def of(self, token: str) -> Days:
        """The age at which each person's token became known."""
        histories, ages = self._histories, np.full(len(self._histories), NEVER)
        if token in histories.names:
            positions = np.flatnonzero(histories.token == histories.names.index(token))
            ages[np.searchsorted(histories.offsets, positions, "right") - 1] = histories.known_age_days[positions]
        return ages

    def exposure(self, token: str, outcome: str) -> Exposure:
        people, start_age_days, end_age_days, is_case = outcome_spans(self._histories, self._spans, outcome)
        start, stop = start_age_days.astype(np.int64), end_age_days.astype(np.int64)
        if levels := levels_of_habit(token):
            # Before the question is asked, a smoker would count as someone who does not smoke.
            start = np.maximum(start, np.min([self.of(level) for level in levels], axis=0)[people])
        kept = stop > start
        people = people[kept]
        return Exposure(people, self._strata[people], start[kept], stop[kept], is_case[kept], self.of(token)[people])
