"""A world's rates. One that grows exponentially with age is a person's factor times a function of the date."""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lifecourse.simulator.columns import NEVER, day
from lifecourse.simulator.hazards import DAYS_PER_YEAR
from lifecourse.simulator.outcomes import DEATH
from lifecourse.simulator.worlds.settings import HEART_ATTACK, LETHAL_CANCER, MEN_ONLY_CANCER, World

GP_ENDS = (-NEVER, day("2016-05-31"), day("2017-08-31"))  # the first is for people with no GP records
SHARE_WITHOUT_GP = 0.2
YEARS_AHEAD = 15  # rates are known this long past a world's end
_EARLY_STOP_DAYS = 549


@dataclass(frozen=True)
class Rate:
    """One outcome's rate of recording, for each person and day. Days run along the first axis, people the last."""

    first_day: int
    cumulative_by_day: NDArray[np.float64]  # (GP groups, days)
    group: NDArray[np.int64]
    factor: NDArray[np.float64]

    def between(self, after: NDArray[np.int64], until: NDArray[np.int64]) -> NDArray[np.float64]:
        """The cumulative hazard from the end of one day to the end of another."""
        return self.factor * np.maximum(self._by(until) - self._by(after), 0)

    def draw(self, rng: np.random.Generator, after: NDArray[np.int64]) -> NDArray[np.int64]:
        with np.errstate(divide="ignore"):
            target = self._by(after) + rng.standard_exponential(len(after)) / self.factor
        places = np.zeros(len(after), dtype=np.int64)
        for group, cumulative in enumerate(self.cumulative_by_day):
            places[self.group == group] = np.searchsorted(cumulative, target[self.group == group])
        return np.where(places < self.cumulative_by_day.shape[1], self.first_day + places, NEVER)

    def _by(self, days: NDArray[np.int64]) -> NDArray[np.float64]:
        return self.cumulative_by_day[self.group, np.maximum(days - self.first_day, 0)]


def rate_of(
    world: World, outcome: str, birth: NDArray[np.int64], male: NDArray[np.bool_], gp_group: NDArray[np.int64]
) -> Rate:
    """For death, this leaves out the deaths that follow a disease."""
    if outcome not in (*world.codes, DEATH):
        raise ValueError(f"{outcome} has no true rate in this world.")
    end = day(world.end.isoformat())
    days = np.arange(day(f"{world.born[0]}-01-01"), end + int(YEARS_AHEAD * DAYS_PER_YEAR))
    at_60, ratio_per_decade = _level_and_slope(world, outcome)
    slope = np.log(ratio_per_decade) / 10 / DAYS_PER_YEAR
    by_day = np.exp(slope * (days - 0.5))[None]
    factor = at_60 / DAYS_PER_YEAR * np.exp(-slope * (birth + 60 * DAYS_PER_YEAR))
    group = np.zeros_like(gp_group)

    if outcome == MEN_ONLY_CANCER:
        factor *= male
    if outcome in (*world.rising, *world.falling):
        yearly = 1 + world.drift if outcome in world.rising else 1 - world.drift
        by_day *= yearly ** ((np.maximum(days, day("2000-01-01")) - day("2010-01-01")) / DAYS_PER_YEAR)
    if outcome in world.gp_found:
        by_day, group = by_day * np.where(days <= np.array(GP_ENDS)[:, None], 1, SHARE_WITHOUT_GP), gp_group
    if world.register_opens and outcome != DEATH:
        by_day *= days >= day(world.register_opens.isoformat())
    if (world.stops_early == "diagnoses" and outcome != DEATH) or (world.stops_early and outcome.startswith("C")):
        by_day *= days <= end - _EARLY_STOP_DAYS
    return Rate(int(days[0]), np.cumsum(by_day, axis=1), group, factor)


def _level_and_slope(world: World, outcome: str) -> tuple[float, float]:
    named = {
        DEATH: (world.death_rate, 2.5),
        HEART_ATTACK: (world.rate, 1.6),
        MEN_ONLY_CANCER: (world.rate, 1.6),
        LETHAL_CANCER: (world.rate / 3, 1.6),
    }
    if outcome in named:
        return named[outcome]
    rng = np.random.default_rng(zlib.crc32(outcome.encode()))  # the same for every seed, so that a model can be lent
    return (world.rare_rate if outcome in world.rare else world.rate) * rng.uniform(0.5, 1.5), rng.uniform(1.4, 1.9)


def deaths_after(world: World) -> dict[str, NDArray[np.float64]]:
    """For each disease that kills: the chance of having died of it 0, 1, 2... days on. The last value stays."""
    days = np.arange(366)
    died = {}
    if world.lethal_cancer:
        died[LETHAL_CANCER] = np.clip((days - 30) / 335, 0, 1)
    if world.deaths_after_i21:
        shapes = {"uniform": np.minimum(days / 30, 1), "exponential": -np.expm1(-days / 14)}
        died[HEART_ATTACK] = world.share_dying_after_i21 * shapes[world.deaths_after_i21]
    return died
