"""Inverse-probability-of-censoring weights, with death as a competing risk.

Days count from 1, the first of the window. Someone seen for 100 days can be a case on day 100, and is lost after it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray


def chance_still_seen(
    last_day: NDArray[np.integer], is_lost: NDArray[np.bool_], window_days: int
) -> NDArray[np.float64]:
    """Kaplan-Meier: for the days 0 to `window_days`, the chance of not having been lost before that day."""
    leaving = np.bincount(last_day, minlength=window_days + 1)
    lost = np.bincount(last_day[is_lost], minlength=window_days + 1)
    could_be_lost = len(last_day) - np.cumsum(leaving) + lost  # those who die that day no longer can
    return np.concatenate([[1], np.cumprod(1 - lost / np.maximum(could_be_lost, 1))[:-1]])


def days_seen_but_for_death(
    seen_days: NDArray[np.integer], death_day: NDArray[np.integer], window_days: int
) -> NDArray[np.integer]:
    """Death hides when a person would have been lost. Those who die get the mean of the people still seen that day.

    With the whole window instead, the people at highest risk would expect too many cases.
    """
    seen = Observation.of(seen_days, death_day, window_days)
    chance = np.divide(1, seen.weight_on_day, out=np.zeros(window_days + 1), where=seen.weight_on_day > 0)
    days_to_come = (chance[::-1].cumsum()[::-1] - chance) * seen.weight_on_day
    dies = (death_day > 0) & (death_day <= seen_days)
    mean_days = death_day + np.rint(days_to_come[death_day * dies]).astype(np.int32)
    return np.where(dies, np.minimum(seen_days, mean_days), seen_days)


@dataclass(frozen=True)
class Observation:
    """How much of the window one register sees of each person, and the weights that make up for the rest."""

    is_complete: NDArray[np.bool_]  # (people,): the register runs to the end of the window, or would but for death
    weight_on_day: NDArray[np.float64]  # (window_days + 1,): of someone whose fate is settled on that day
    control_weight: NDArray[np.float64]  # (people,): if the person is no case; 0 for those who are lost

    @classmethod
    def of(cls, seen_days: NDArray[np.integer], death_day: NDArray[np.integer], window_days: int) -> Self:
        """`seen_days` leaves death aside, and is 0 for those never seen. `death_day` is 0 for those who live."""
        dies, is_complete = (death_day > 0) & (death_day <= seen_days), seen_days >= window_days
        last_day, is_lost = np.where(dies, death_day, seen_days), ~dies & ~is_complete
        chance = chance_still_seen(last_day[seen_days > 0], is_lost[seen_days > 0], window_days)
        weight = np.divide(1, chance, out=np.zeros_like(chance), where=chance > 0)
        return cls(is_complete, weight, np.where(is_lost, 0, weight[last_day]))

    def weight(self, onset_day: NDArray[np.integer]) -> NDArray[np.float64]:
        """(people,): 0 for those who are lost. Cases have an `onset_day` above 0."""
        return np.where(onset_day > 0, self.weight_on_day[onset_day.clip(0)], self.control_weight)

    @cached_property
    def is_usual(self) -> NDArray[np.bool_]:
        """Seen to the end, with the weight of the last day."""
        return self.is_complete & (self.control_weight == self.weight_on_day[-1])

    @cached_property
    def unusual(self) -> NDArray[np.int64]:
        return np.flatnonzero(~self.is_usual)

    @property
    def reaches_the_end(self) -> bool:
        """If the last survivors are all lost, nobody can stand in for them."""
        return bool(self.weight_on_day[-1])
