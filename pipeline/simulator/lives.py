"""People's traits, and lives drawn exactly from the hazards by thinning (Lewis and Shedler 1979)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lifecourse.simulator.hazards import (
    ACUTE_HALF_LIFE_DAYS,
    DAYS_PER_YEAR,
    OLDEST_AGE_YEARS,
    TRAITS,
    Hazards,
    PeopleAtRisk,
    whole_years,
)
from lifecourse.simulator.recording import MEAN_WAIT_DAYS

# How far ahead one bound on the rates holds. It changes the speed only.
_WINDOW_YEARS = 10


@dataclass(frozen=True)
class Lives:
    """Each onset of a disease, sorted by person and age. An event belongs to the day that ends after it."""

    person: NDArray[np.int64]
    outcome: NDArray[np.int64]
    age_days: NDArray[np.int64]
    recorded_age_days: NDArray[np.int64]  # may be after the person's exit
    death_age_days: NDArray[np.float64]  # (people,): inf if alive at the end

    def onset_age_days(self, outcomes: int) -> NDArray[np.float32]:
        """(people, outcomes), inf for never."""
        table = np.full((len(self.death_age_days), outcomes), np.inf, dtype=np.float32)
        table[self.person, self.outcome] = self.age_days
        return table

    def known_day(self, birth_day: NDArray[np.int64], outcomes: int) -> NDArray[np.float32]:
        """(people, outcomes): the day by which each disease has both begun and been recorded, inf for never."""
        table = np.full((len(birth_day), outcomes), np.inf, dtype=np.float32)
        table[self.person, self.outcome] = birth_day[self.person] + np.maximum(self.age_days, self.recorded_age_days)
        return table

    def of_people(self, kept: NDArray[np.int64]) -> Self:
        """`kept` is in order, and its people are numbered afresh."""
        rows = np.isin(self.person, kept)
        ages = self.age_days[rows], self.recorded_age_days[rows], self.death_age_days[kept]
        return type(self)(np.searchsorted(kept, self.person[rows]), self.outcome[rows], *ages)

    def as_recorded(self, until_age_days: NDArray[np.int64]) -> Self:
        """The lives that the records tell, in which a disease starts when it is first recorded."""
        rows = np.lexsort((self.recorded_age_days, self.person))
        rows = rows[self.recorded_age_days[rows] <= until_age_days[self.person[rows]]]
        ages = self.recorded_age_days[rows]
        return type(self)(self.person[rows], self.outcome[rows], ages, ages, self.death_age_days)


def draw_traits(rng: np.random.Generator, people: int) -> NDArray[np.float32]:
    traits = rng.standard_normal((people, len(TRAITS)), dtype=np.float32)
    for shares in (
        {"bmi_low": 0.08, "bmi_high": 0.38},
        {"smoking_mid": 0.04, "smoking_high": 0.11, "smoking_former": 0.33},
        {"alcohol_low": 0.3, "alcohol_high": 0.21},
        {"south_asian": 0.03},
    ):
        level = np.searchsorted(np.cumsum(list(shares.values())), rng.random(people))
        for place, trait in enumerate(shares):
            traits[:, TRAITS.index(trait)] = level == place
    return traits


def draw_lives(rng: np.random.Generator, hazards: Hazards, exposure: PeopleAtRisk, until_age_days: NDArray) -> Lives:
    """Propose events from a bound on each person's rates, and keep each with the chance rate / bound.

    The bound holds because fading and acute effects only ever raise a rate, and so fall with time.
    """
    people, death = len(exposure.male), len(hazards.outcomes) - 1
    baseline = hazards.baseline_per_day.astype(np.float32)
    ahead = np.minimum(np.arange(OLDEST_AGE_YEARS + 1)[:, None] + np.arange(_WINDOW_YEARS), OLDEST_AGE_YEARS)
    highest_baseline = baseline[:, ahead].max(axis=2)
    lasting_rows, fading_rows, acute_rows = map(hazards.log_ratios, ("lasting", "fading", "acute"))
    highest_factor = hazards.recording.highest_factor(np.maximum(exposure.reach_before, exposure.reach_after))
    np.fill_diagonal(lasting_rows, -np.inf)  # a disease starts once

    # One row for each person still being followed.
    person = np.arange(people)
    age = np.zeros(people)
    lasting = exposure.traits @ hazards.log_ratios("trait") + np.log(highest_factor, dtype=np.float32)
    fading, acute = np.zeros_like(lasting), np.zeros_like(lasting)
    events = []
    while len(person):
        sex, year = exposure.male[person].astype(np.int64), whole_years(age)
        bound = np.exp(lasting + fading + acute)
        bound *= highest_baseline[sex, year]
        death_from = exposure.death_from_age_days[person]
        bound[age < death_from, death] = 0
        # A window stops where death comes to be at risk, since the bound changes there.
        stop = np.minimum((np.floor(age / DAYS_PER_YEAR) + _WINDOW_YEARS) * DAYS_PER_YEAR, until_age_days[person])
        stop = np.where(age < death_from, np.minimum(stop, death_from), stop)
        total = bound.sum(axis=1).astype(np.float64)
        proposed = age + rng.standard_exponential(len(person)) / np.maximum(total, 1e-30)
        later = np.minimum(proposed, stop)
        decay = (0.5 ** ((later - age) / hazards.half_life_days)).astype(np.float32)
        # Past 30 half-lives nothing is left, and arithmetic on numbers that are nearly 0 is slow.
        acute_half_lives = (np.floor(later) - np.floor(age)) / ACUTE_HALF_LIFE_DAYS
        acute_decay = np.where(acute_half_lives < 30, 0.5**acute_half_lives, 0).astype(np.float32)

        row = np.flatnonzero(proposed < stop)
        cumulative = np.cumsum(bound[row], axis=1)
        drawn = (1 - rng.random(len(row))) * cumulative[:, -1]
        outcome = (cumulative >= drawn[:, None]).argmax(axis=1)
        chance = baseline[sex[row], whole_years(later[row]), outcome] / highest_baseline[sex[row], year[row], outcome]
        chance *= np.exp(fading[row, outcome] * (decay[row] - 1) + acute[row, outcome] * (acute_decay[row] - 1))
        chance *= hazards.recording_factor(exposure, person[row], outcome, later[row])
        chance /= highest_factor[person[row], outcome]
        kept = (rng.random(len(row)) < chance) & ~exposure.is_away(person[row], later[row])
        row, outcome = row[kept], outcome[kept]
        events.append((person[row], outcome, np.ceil(later[row]).astype(np.int64)))

        # An acute effect starts when its day ends and falls a day at a time, so that a rate holds for a whole day.
        age = later
        age[row] = np.where(acute_rows[outcome].any(axis=1), np.ceil(age[row]), age[row])
        fading *= decay[:, None]
        fading[row] += fading_rows[outcome]
        acute *= acute_decay[:, None]
        acute[row] += acute_rows[outcome]
        lasting[row] += lasting_rows[outcome]
        for cause, partner, target, size in hazards.interactions:
            touched = row[(outcome == cause) | (outcome == partner)]
            lasting[touched[np.isinf(lasting[touched, cause]) & np.isinf(lasting[touched, partner])], target] += size
        followed = age < until_age_days[person]
        followed[row[outcome == death]] = False
        if not followed.all():
            person, age, lasting, fading, acute = (each[followed] for each in (person, age, lasting, fading, acute))

    who, what, when = (np.concatenate(column) for column in zip(*events, strict=True))
    death_age_days = np.full(people, np.inf)
    death_age_days[who[what == death]] = when[what == death]
    order = np.argsort(who, kind="stable")
    order = order[what[order] != death]
    return Lives(who[order], what[order], when[order], when[order], death_age_days)


def coded_late(rng: np.random.Generator, exposure: PeopleAtRisk, lives: Lives) -> NDArray[np.int64]:
    """The age at which each onset is first coded. Those from before the start of records pile up after it."""
    seen_from = exposure.seen_from_age_days[lives.person]
    coded = seen_from + np.ceil(rng.exponential(MEAN_WAIT_DAYS, len(seen_from))).astype(np.int64)
    leaves, returns = exposure.away_from_age_days[lives.person], exposure.away_until_age_days[lives.person]
    coded += (coded > leaves) * (returns - leaves)
    return np.where(lives.age_days <= seen_from, coded, lives.age_days)


def most_lethal_disease(hazards: Hazards, lives: Lives) -> NDArray[np.int64]:
    """(people,): the outcome to put on a death certificate, or -1 for a person with no disease."""
    order = np.lexsort((hazards.log_ratios("lasting")[lives.outcome, -1], lives.person))
    last = order[np.diff(lives.person[order], append=-1) != 0]
    cause = np.full(len(lives.death_age_days), -1)
    cause[lives.person[last]] = lives.outcome[last]
    return cause
