"""Whole lives in whole days: from Delphi, from the age-sex baseline, and those of a synthetic cohort."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lifecourse.models.age_sex import AgeSexModel
from lifecourse.models.delphi import sampling
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.training import single_threaded_workers
from lifecourse.models.generate.enrolment import LEVELS, Recruits
from lifecourse.models.generate.history_edits import death_ages, followed_until, occurrences, places
from lifecourse.models.histories import DAYS_PER_YEAR, Histories, keep_tokens, with_tokens
from lifecourse.models.knots import uniform_draws
from lifecourse.models.risk_sets import eve_of_records
from lifecourse.models.tokens import DEATH, LIFESTYLE, is_named

T = TypeVar("T")

# With larger batches on a CPU, the peak of memory creeps up over a long run.
BATCH_PEOPLE = {"cpu": 512, "cuda": 32_768}
_MOST_WORKERS = 16


def in_batches(model: Delphi, n_people: int, threads: int, work: Callable[[NDArray[np.int64]], T]) -> Iterator[T]:
    """The results in order, with only a few held at once. They do not depend on the number of threads."""
    n_workers = min(threads, _MOST_WORKERS) if model.device.type == "cpu" else 1
    with single_threaded_workers(n_workers) as workers:
        running: deque[Future[T]] = deque()
        for batch in places(n_people, BATCH_PEOPLE[model.device.type]):
            running.append(workers.submit(work, batch))
            if len(running) > n_workers:
                yield running.popleft().result()
        yield from (future.result() for future in running)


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
    stays, everyone = sampling.stays_of(known), np.arange(len(known))
    birthdays = np.arange(from_days // DAYS_PER_YEAR + 1, until_days / DAYS_PER_YEAR + 2) * DAYS_PER_YEAR
    # A rate is constant between these ages.
    edges = [stays.reshape(len(known), -1), known.entry_age_days[:, None], np.tile(birthdays, (len(known), 1))]
    if model.calendar:
        edges.append(birthdays - np.nan_to_num((known.birth_day - model.calendar.last_day) % DAYS_PER_YEAR)[:, None])
    ends = np.sort(np.hstack(edges).clip(from_days, until_days), axis=1)

    is_death = np.array(model.outcomes) == DEATH
    marks = -np.log1p(-uniform_draws(seed, known.draw_key[:, None], np.arange(len(model.outcomes))))
    marks[occurrences(known, model.outcomes)[:2]] = np.inf
    marks[:, list(map(is_named, model.outcomes))] = np.inf
    onsets, start = np.full(marks.shape, np.inf), np.full(len(known), from_days)
    for end in ends.T:
        middle = (start + end) / 2
        leaves, arrives, settles = np.moveaxis(middle[:, None, None] > stays, 2, 0)
        is_seen = np.where(
            is_death,
            ((middle > known.entry_age_days) & (leaves == arrives).all(axis=1))[:, None],
            (leaves == settles).all(axis=1)[:, None],
        )
        rates = np.exp(model.log_hazards(known, everyone, middle)) * is_seen
        marks -= rates * (end - start)[:, None]
        happens = np.nonzero(marks < 0)
        onsets[happens], marks[happens] = end[happens[0]] + marks[happens] / rates[happens], np.inf
        start = end

    person, outcome = np.nonzero(np.isfinite(onsets))
    age_days = np.ceil(onsets[person, outcome]).clip(from_days + 1, until_days)
    last = np.argsort(is_death[outcome], kind="stable")
    lives = with_tokens(known, person[last], model.outcomes, outcome[last], age_days[last])
    return _to_the_end(keep_tokens(lives, lives.age_days <= death_ages(lives)[lives.person]), until_days)


def _to_the_end(lives: Histories, until_days: ArrayLike) -> Histories:
    return followed_until(lives, np.reshape(until_days, (-1, 1)))


def count_faults(lives: Histories) -> NDArray[np.int64]:
    """Tokens after death, tokens that a person has twice, and deaths before entry."""
    death, person = death_ages(lives), lives.person
    repeats = np.diff(np.sort(person * len(lives.names) + lives.token)) == 0
    return np.array([(lives.age_days > death[person]).sum(), repeats.sum(), (death <= lives.entry_age_days).sum()])
