"""Whole lives in whole days: from Delphi, from the age-sex baseline, and those of a synthetic cohort."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lifecourse.models.age_sex import AGE_YEARS, AgeSexModel
from lifecourse.models.delphi import sampling
from lifecourse.models.delphi.devices import single_threaded_workers, without_onednn
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.generate.enrolment import LEVELS, Recruits
from lifecourse.models.generate.history_edits import death_ages, followed_until, occurrences, places
from lifecourse.models.histories import DAYS_PER_YEAR, Histories, keep_tokens, with_tokens
from lifecourse.models.knots import uniform_draws
from lifecourse.models.risk_sets import eve_of_records
from lifecourse.models.tokens import DEATH, LIFESTYLE, is_named
from lifecourse.models.workers import in_order

T = TypeVar("T")

BATCH_PEOPLE = {"cpu": 4096, "cuda": 32_768}
# Each holds a batch in memory, and more would mostly wait for Python's lock.
_MOST_WORKERS = 8


def in_batches(model: Delphi, n_people: int, threads: int, work: Callable[[NDArray[np.int64]], T]) -> Iterator[T]:
    """The results in order, with only a few held at once. They do not depend on the number of threads."""
    n_workers = min(threads, _MOST_WORKERS) if model.device.type == "cpu" else 1
    with without_onednn(), single_threaded_workers(n_workers) as workers:
        yield from in_order(workers, n_workers, work, places(n_people, BATCH_PEOPLE[model.device.type]))


def known_at(people: Histories, age_days: float) -> Histories:
    return keep_tokens(people, people.known_age_days <= age_days)


def sex_alone(people: Histories) -> Histories:
    return keep_tokens(people, np.diff(people.person, prepend=-1) > 0)


def continued(model: Delphi, known: Histories, from_days: ArrayLike, until_days: ArrayLike, seed: int) -> Histories:
    start = np.broadcast_to(from_days, len(known)).astype(np.float32)
    lives = sampling.sample(model, known, start, until_days, seed)
    return _to_the_end(
        replace(lives, age_days=np.ceil(lives.age_days), known_age_days=np.ceil(lives.known_age_days)), until_days
    )


def synthetic_lives(model: Delphi, recruits: Recruits, numbers: NDArray[np.int64], seed: int) -> Histories:
    """They have no dates, and so the latest calendar level.

    Lifestyle is unknown until the age at which it is recorded, as in training, and acts from then on.
    """
    people = replace(
        sampling.newborns(recruits.sex),
        records_start_age_days=recruits.records_start,
        washout_end_age_days=recruits.washout_end,
        entry_age_days=recruits.entry,
        draw_key=numbers.astype(np.uint64),
    )
    is_asked = (recruits.levels >= 0).any(axis=1) & (recruits.lifestyle_age <= recruits.end)
    pause = np.maximum(recruits.records_start, recruits.lifestyle_age * is_asked)
    people = continued(model, people, eve_of_records(people), pause, 2 * seed)
    person, habit = np.nonzero((recruits.levels >= 0) & (is_asked & np.isinf(death_ages(people)))[:, None])
    token = habit * len(LEVELS) + recruits.levels[person, habit]
    people = with_tokens(people, person, LIFESTYLE, token, recruits.lifestyle_age[person])
    return continued(model, people, pause, recruits.end, 2 * seed + 1)


def continued_by_age_and_sex(
    model: AgeSexModel, known: Histories, from_days: float, until_days: float, seed: int
) -> Histories:
    """Each outcome comes when its cumulative hazard has risen by an exponential draw. There is no pile-up."""
    stays = sampling.stays_of(known)
    birthdays = np.arange(from_days // DAYS_PER_YEAR + 1, until_days / DAYS_PER_YEAR + 2) * DAYS_PER_YEAR
    # A rate is constant between these ages.
    edges = [stays.reshape(len(known), -1), known.entry_age_days[:, None], np.tile(birthdays, (len(known), 1))]
    if model.calendar:
        edges.append(birthdays - np.nan_to_num((known.birth_day - model.calendar.last_day) % DAYS_PER_YEAR)[:, None])
    ends = np.sort(np.hstack(edges).clip(from_days, until_days), axis=1)
    days = np.diff(ends, axis=1, prepend=from_days)
    middle = ends - days / 2
    leaves, arrives, settles = np.moveaxis(middle[..., None, None] > stays[:, None], 3, 0)
    sees_disease = (leaves == settles).all(axis=2)
    sees_death = (middle > known.entry_age_days[:, None]) & (leaves == arrives).all(axis=2)

    person, outcome, marks = _within_reach(model, known, _year(birthdays - DAYS_PER_YEAR / 2), seed)
    is_death = np.array(model.outcomes) == DEATH
    rates = model.rate_per_day[known.sex[person, None], _year(middle)[person], outcome[:, None]]
    if model.calendar:
        rates *= model.calendar.levels[model.calendar.row(known.birth_day[:, None] + middle)[person], outcome[:, None]]
    rates *= np.where(is_death[outcome, None], sees_death[person], sees_disease[person])
    excess = (rates * days[person]).cumsum(axis=1) - marks[:, None]
    happens = np.flatnonzero(excess[:, -1] > 0)
    person, outcome, piece = person[happens], outcome[happens], (excess[happens] > 0).argmax(axis=1)
    onsets = ends[person, piece] - excess[happens, piece] / rates[happens, piece]

    age_days = np.ceil(onsets).clip(from_days + 1, until_days)
    last = np.argsort(is_death[outcome], kind="stable")
    lives = with_tokens(known, person[last], model.outcomes, outcome[last], age_days[last])
    return _to_the_end(keep_tokens(lives, lives.age_days <= death_ages(lives)[lives.person]), until_days)


def _within_reach(
    model: AgeSexModel, known: Histories, years: NDArray[np.int64], seed: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """The person, outcome and exponential draw of the few draws that those years of age could reach at any level."""
    most = model.rate_per_day[:, years].sum(axis=1, dtype=np.float64) * DAYS_PER_YEAR
    most *= model.calendar.levels.max(axis=0) if model.calendar else 1
    most[:, list(map(is_named, model.outcomes))] = 0
    draws = uniform_draws(seed, known.draw_key[:, None], np.arange(len(model.outcomes)))
    draws[occurrences(known, model.outcomes)[:2]] = 1
    person, outcome = np.nonzero(draws < -np.expm1(-most)[known.sex])
    return person, outcome, -np.log1p(-draws[person, outcome])


def _year(age_days: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.minimum(age_days // DAYS_PER_YEAR, AGE_YEARS - 1).astype(np.int64)


def _to_the_end(lives: Histories, until_days: ArrayLike) -> Histories:
    return followed_until(lives, np.reshape(until_days, (-1, 1)))


def count_faults(lives: Histories) -> NDArray[np.int64]:
    """Tokens after death, tokens that a person has twice, and deaths before entry."""
    death, person = death_ages(lives), lives.person
    repeats = np.diff(np.sort(person * len(lives.names) + lives.token)) == 0
    return np.array([(lives.age_days > death[person]).sum(), repeats.sum(), (death <= lives.entry_age_days).sum()])
