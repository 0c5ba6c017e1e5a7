"""What Delphi takes as given, and so cannot generate: sex, lifestyle, and when a person is followed."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.generate.history_edits import birthday, death_ages, occurrences
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.knots import uniform_draws
from lifecourse.models.tokens import LIFESTYLE, SEXES

HABITS = ("bmi", "smoking", "alcohol")
LEVELS = ("low", "mid", "high")
# No figure of an enrolment rests on fewer people, since it travels with the bundle.
FEWEST_PEOPLE = 10
OLDEST_YEARS = 120
PAPER_UNTIL_YEARS = 80
_MOST_BLOCKS = 100
# The share that is left when everyone has gone. Others may enter later, so its logarithm must be finite.
_NOBODY = 1e-12


def potential_ends(people: Histories, seed: int) -> NDArray[np.float32]:
    """(people, OUTCOME_GROUPS): the ages up to which each register would have followed them, had they not died.

    Ending a generated life where the real one ended would take the frail out twice. So each of the dead borrows the
    ends of someone who was followed later, by the Kaplan-Meier curve of censoring (Ruan and Gray, Statistics in
    Medicine, 2008). The clock is the calendar, on which registers end, or with no dates the time since entry.
    """
    entry, ends, death = _entry(people), people.end_age_days, death_ages(people)
    is_cut_short = ends >= death[:, None]
    is_dead = is_cut_short.max(axis=1)
    born = people.birth_day if np.isfinite(people.birth_day).all() else -entry
    exits = born + np.maximum(ends.max(axis=1), entry)
    order = np.lexsort((~is_dead, exits))
    n_followed = np.searchsorted(np.sort(born + entry), exits[order], side="right") - np.arange(len(people))
    hazard = np.cumsum(-np.log(np.maximum(1 - ~is_dead[order] / n_followed, _NOBODY)))
    marks = hazard - np.log1p(-uniform_draws(seed, people.draw_key[order], 0))
    donor = np.empty_like(order)
    donor[order] = order[np.searchsorted(hazard, marks, side="right").clip(max=len(people) - 1)]
    borrowed = ends[donor] + (born[donor] - born)[:, None]
    return np.where(is_cut_short, np.maximum(borrowed, ends), ends)


def lifestyle_of(people: Histories) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """(people, HABITS) places in LEVELS or -1, and the age of each person's last lifestyle token or -1."""
    person, token, ages = occurrences(people, LIFESTYLE)
    levels, age_days = np.full((len(people), len(HABITS)), -1), np.full(len(people), -1, dtype=np.float32)
    levels[person, token // len(LEVELS)] = token % len(LEVELS)
    np.maximum.at(age_days, person, ages)
    return levels, age_days


class Recruits(NamedTuple):
    """Ages are whole days."""

    sex: NDArray[np.int64]
    levels: NDArray[np.int64]  # (people, HABITS): places in LEVELS, or -1
    records_start: NDArray[np.float32]
    washout_end: NDArray[np.float32]
    entry: NDArray[np.float32]
    lifestyle_age: NDArray[np.float32]
    end: NDArray[np.float32]  # of follow-up, unless they die first


@dataclass(frozen=True)
class Enrolment:
    """Each spread is the means of equal blocks of the sorted values. The defaults are the paper's people."""

    kinds: tuple[tuple[str, int], ...] = (("female", 1), ("male", 1))  # as in ("male bmi_low smoking_mid", count)
    entry_years: tuple[float, ...] = (0,)
    unrecorded_share: tuple[float, ...] = (0,)  # of the life before entry
    followed_years: tuple[float, ...] = (PAPER_UNTIL_YEARS,)  # from entry
    lifestyle_delay_years: tuple[float, ...] = (0,)  # from entry
    washout_days: tuple[float, ...] = (0,)  # of those for whom the day that it runs from is not their birth
    washout_from: str = "records_start"  # or "entry"

    def __post_init__(self) -> None:
        tokens = [name.split() for name, _ in self.kinds]
        spreads = (self.entry_years, self.unrecorded_share, self.followed_years, self.lifestyle_delay_years)
        if not (
            tokens
            and self.washout_from in ("records_start", "entry")
            and all(first in SEXES and set(rest) <= set(LIFESTYLE) for first, *rest in tokens)
            and all(0 < count < np.inf for _, count in self.kinds)
            and all(len(spread) and np.isfinite(spread).all() for spread in (*spreads, self.washout_days))
        ):
            raise ValueError("not an enrolment")

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        fields: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in stored.items()}
        return cls(**fields)

    @classmethod
    def of(cls, people: Histories) -> Self | None:
        """None for too few people."""
        levels, lifestyle_age = lifestyle_of(people)
        if not (kinds := _kinds(people.sex, levels)):
            return None
        entry, washout_end = _entry(people), people.washout_end_age_days
        arrivals = {"records_start": people.records_start_age_days, "entry": entry}
        washout_from = min(arrivals, key=lambda name: np.std(washout_end - arrivals[name]))
        arrival = arrivals[washout_from]
        return cls(
            kinds,
            _spread(entry / DAYS_PER_YEAR),
            _spread((people.records_start_age_days / np.maximum(entry, 1))[entry > 0]),
            _spread((potential_ends(people, 0).max(axis=1) - entry) / DAYS_PER_YEAR),
            _spread((lifestyle_age - entry)[lifestyle_age >= 0] / DAYS_PER_YEAR),
            _spread((washout_end - arrival)[arrival > 0]),
            washout_from,
        )

    def draw(self, numbers: NDArray[np.int64], seed: int, until_years: float | None = None) -> Recruits:
        """Each person depends on the seed and their number alone."""

        def drawn(place: int, spread: tuple[float, ...]) -> NDArray[np.float64]:
            return np.interp(uniform_draws(seed, numbers, place) * len(spread) - 0.5, np.arange(len(spread)), spread)

        running = np.cumsum([count for _, count in self.kinds])
        kind = np.searchsorted(running, uniform_draws(seed, numbers, 0) * running[-1], side="right")
        tokens = [name.split() for name, _ in self.kinds]
        sex = np.array([SEXES.index(first) for first, *_ in tokens])
        levels = np.array([[_level(habit, names) for habit in HABITS] for names in tokens])

        entry = drawn(1, self.entry_years) * DAYS_PER_YEAR
        end = entry + np.maximum(drawn(2, self.followed_years), 0) * DAYS_PER_YEAR
        if until_years is not None:
            end = np.full(len(numbers), birthday(until_years))
        end = np.clip(end, 0, birthday(OLDEST_YEARS))
        lifestyle_age = np.maximum(entry + drawn(3, self.lifestyle_delay_years) * DAYS_PER_YEAR, 0)
        entry = np.clip(entry, 0, end)
        start = np.round(entry * drawn(4, self.unrecorded_share).clip(0, 1))
        arrival = np.round(entry) if self.washout_from == "entry" else start
        washout_end = np.maximum(arrival + drawn(5, self.washout_days) * (arrival > 0), start)
        ages = (start, washout_end, entry, lifestyle_age, end)
        return Recruits(sex[kind], levels[kind], *(np.round(age).astype(np.float32) for age in ages))


def _entry(people: Histories) -> NDArray[np.float32]:
    return np.maximum(people.entry_age_days, people.records_start_age_days)


def _level(habit: str, tokens: list[str]) -> int:
    return next((place for place, level in enumerate(LEVELS) if f"{habit}_{level}" in tokens), -1)


def _kinds(sex: NDArray[np.int64], levels: NDArray[np.int64]) -> tuple[tuple[str, int], ...]:
    """People with a rare combination of habits count as having none recorded."""
    kinds: Counter[str] = Counter()
    for (their_sex, *row), count in zip(*np.unique(np.c_[sex, levels], axis=0, return_counts=True), strict=True):
        habits = [f"{habit}_{LEVELS[level]}" for habit, level in zip(HABITS, row, strict=True) if level >= 0]
        kinds[" ".join([SEXES[their_sex], *(habits if count >= FEWEST_PEOPLE else [])])] += int(count)
    return tuple((name, count) for name, count in kinds.items() if count >= FEWEST_PEOPLE)


def _spread(values: NDArray[np.floating]) -> tuple[float, ...]:
    if not (n_blocks := min(len(values) // FEWEST_PEOPLE, _MOST_BLOCKS)):
        return (0,)
    return tuple(round(float(block.mean()), 2) for block in np.array_split(np.sort(values), n_blocks))
