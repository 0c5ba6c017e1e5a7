"""Who is at risk of an outcome and when, and from what age they have a token: the input of both classical checks."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import LIFESTYLE, Histories, outcome_group
from lifecourse.models.risk_sets import at_risk_spans

NEVER = 10**6
_Z_95 = NormalDist().inv_cdf(0.975)

Days = NDArray[np.int64]


class Ratio(NamedTuple):
    ratio: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None

    @classmethod
    def from_log(cls, log_ratio: float, variance: float) -> Self:
        margin = _Z_95 * math.sqrt(variance)
        return cls(*(math.exp(log_ratio + shift) for shift in (0, -margin, margin)))


@dataclass(frozen=True)
class Exposure:
    """People who are at risk on the days in (start, stop], and exposed on those after `onset`. Ages are whole days."""

    people: NDArray[np.int64]  # their places in the cohort
    sex: NDArray[np.int64]
    start: Days
    stop: Days
    is_case: NDArray[np.bool_]  # on the day of `stop`
    onset: Days  # of the token, or NEVER


def levels_of_habit(token: str) -> tuple[str, ...]:
    """All three levels for a token of lifestyle, and none for any other."""
    return tuple(level for level in LIFESTYLE if level.split("_")[0] == token.split("_")[0])


class Onsets:
    """A cohort's histories, by token."""

    def __init__(self, histories: Histories, from_entry: bool = False) -> None:
        self._histories, self._sex = histories, histories.sex
        self._starts, self._ends = at_risk_spans(histories)
        if from_entry:
            self._starts = np.maximum(self._starts, histories.entry_age_days[:, None])

    def of(self, token: str) -> Days:
        histories, ages = self._histories, np.full(len(self._histories), NEVER)
        if token in histories.names:
            positions = np.flatnonzero(histories.token == histories.names.index(token))
            ages[np.searchsorted(histories.offsets, positions, "right") - 1] = histories.age_days[positions]
        return ages

    def exposure(self, token: str, outcome: str) -> Exposure:
        start, end = (ages[:, outcome_group(outcome)].astype(np.int64) for ages in (self._starts, self._ends))
        if levels := levels_of_habit(token):
            # Before the question is asked, a smoker would count as someone who does not smoke.
            start = np.maximum(start, np.min([self.of(level) for level in levels], axis=0))
        event = self.of(outcome)
        stop = np.minimum(end, event)
        people = np.flatnonzero(stop > start)
        is_case, onset = event <= end, self.of(token)
        return Exposure(people, self._sex[people], start[people], stop[people], is_case[people], onset[people])
