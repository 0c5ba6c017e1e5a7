"""People's traits, and lives drawn exactly from the hazards by thinning (Lewis and Shedler 1979)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lifecourse.simulator.hazards import DAYS_PER_YEAR, OLDEST_AGE_YEARS, TRAITS, Exposure, Hazards, whole_years

# How far ahead one bound on the rates holds. It changes the speed only.
_WINDOW_YEARS = 10


@dataclass(frozen=True)
class Lives:
    """Each onset of a disease, sorted by person and age. An event belongs to the day that ends after it."""

    person: NDArray[np.int64]
    outcome: NDArray[np.int64]
    age_days: NDArray[np.int64]
    death_age_days: NDArray[np.float64]  # (people,): inf if alive at the end

    def onset_age_days(self, outcomes: int) -> NDArray[np.float32]:
        """(people, outcomes), inf for never."""
        table = np.full((len(self.death_age_days), outcomes), np.inf, dtype=np.float32)
        table[self.person, self.outcome] = self.age_days
        return table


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


def draw_lives(rng: np.random.Generator, hazards: Hazards, exposure: Exposure, until_age_days: NDArray) -> Lives:
    """Propose events from a bound on each person's rates, and keep each with the chance rate / bound.

    The bound holds because fading effects only ever raise a rate, and so fall with time.
    """
    people, death = len(exposure.male), len(hazards.outcomes) - 1
    baseline = hazards.baseline_per_day.astype(np.float32)
    ahead = np.minimum(np.arange(OLDEST_AGE_YEARS + 1)[:, None] + np.arange(_WINDOW_YEARS), OLDEST_AGE_YEARS)
    highest_baseline = baseline[:, ahead].max(axis=2)
    lasting_rows, fading_rows = hazards.log_ratios("lasting"), hazards.log_ratios("fading")
    np.fill_diagonal(lasting_rows, -np.inf)  # a disease starts once

    # One row for each person still being followed.
    person = np.arange(people)
    age = exposure.diseases_from_age_days.astype(np.float64)
    lasting = exposure.traits @ hazards.log_ratios("trait")
    fading = np.zeros_like(lasting)
    events = []
    while len(person):
        sex, year = exposure.male[person].astype(np.int64), whole_years(age)
        bound = np.exp(lasting + fading)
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

        row = np.flatnonzero(proposed < stop)
        cumulative = np.cumsum(bound[row], axis=1)
        drawn = (1 - rng.random(len(row))) * cumulative[:, -1]
        outcome = (cumulative >= drawn[:, None]).argmax(axis=1)
        chance = baseline[sex[row], whole_years(later[row]), outcome] / highest_baseline[sex[row], year[row], outcome]
        chance *= np.exp(fading[row, outcome] * (decay[row] - 1))
        away = later[row] > exposure.away_from_age_days[person[row]]
        away &= later[row] <= exposure.away_until_age_days[person[row]]
        kept = (rng.random(len(row)) < chance) & ~away
        row, outcome = row[kept], outcome[kept]
        events.append((person[row], outcome, np.ceil(later[row]).astype(np.int64)))

        age = later
        fading *= decay[:, None]
        fading[row] += fading_rows[outcome]
        lasting[row] += lasting_rows[outcome]
        for cause, partner, target, size in hazards.interactions:
            touched = row[(outcome == cause) | (outcome == partner)]
            lasting[touched[np.isinf(lasting[touched, cause]) & np.isinf(lasting[touched, partner])], target] += size
        followed = age < until_age_days[person]
        followed[row[outcome == death]] = False
        if not followed.all():
            person, age, lasting, fading = person[followed], age[followed], lasting[followed], fading[followed]

    who, what, when = (np.concatenate(column) for column in zip(*events, strict=True))
    death_age_days = np.full(people, np.inf)
    death_age_days[who[what == death]] = when[what == death]
    order = np.argsort(who, kind="stable")
    order = order[what[order] != death]
    return Lives(who[order], what[order], when[order], death_age_days)


def most_lethal_disease(hazards: Hazards, lives: Lives) -> NDArray[np.int64]:
    """(people,): the outcome to put on a death certificate, or -1 for a person with no disease."""
    order = np.lexsort((hazards.log_ratios("lasting")[lives.outcome, -1], lives.person))
    last = order[np.diff(lives.person[order], append=-1) != 0]
    cause = np.full(len(lives.death_age_days), -1)
    cause[lives.person[last]] = lives.outcome[last]
    return cause
