"""People's token histories and follow-up as flat arrays: the input of every model and metric."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lifecourse.models.records import Records, ragged_rows

DAYS_PER_YEAR = 365.25


@dataclass(frozen=True)
class Histories:
    """A batch of people. Each history starts with the sex token at age 0, is sorted by age, and has death last.

    A token happens at `age_days`, and is input to a model after `known_age_days`. `risk_sets.time_at_risk` says when an
    event would have been seen. A token outside that time is history that a model may read, and never a case.
    """

    names: tuple[str, ...]  # the text of each token index
    offsets: NDArray[np.int64]  # (people + 1,): person i has positions offsets[i] to offsets[i + 1]
    token: NDArray[np.int32]  # (positions,)
    age_days: NDArray[np.float32]  # (positions,)
    known_age_days: NDArray[np.float32]  # (positions,): never before age_days
    records_start_age_days: NDArray[np.float32]  # (people,)
    washout_end_age_days: NDArray[np.float32]  # (people,): the start of records where there is no wash-out
    entry_age_days: NDArray[np.float32]  # (people,)
    end_age_days: NDArray[np.float32]  # (people, OUTCOME_GROUPS)
    absence_offsets: NDArray[np.int64]  # (people + 1,): into absence_age_days
    absence_age_days: NDArray[np.float32]  # (absences, 3): leaving, returning, and the end of the wash-out after that
    birth_day: NDArray[np.float32]  # (people,): days since 1970, or NaN where dates are not calendar dates
    draw_key: NDArray[np.uint64]  # (people,): a hash of the id, so that random draws do not depend on batching
    records: Records | None = None  # of every age: a model must leave out those that are not yet known

    def __post_init__(self) -> None:
        if not len(self.token) == len(self.age_days) == len(self.known_age_days):
            raise ValueError("each token needs an age, and an age at which it is known")
        if self.records and len(self.records.offsets) != len(self.offsets):
            raise ValueError("the records are those of other people")

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        offsets: ArrayLike,
        token: ArrayLike,
        age_days: ArrayLike,
        records_start_age_days: ArrayLike,
        entry_age_days: ArrayLike,
        end_age_days: ArrayLike,
        draw_key: ArrayLike,
    ) -> Self:
        """People with no calendar, wash-out or absence, whose tokens are known at once."""
        ages, starts, entries, ends = (
            np.asarray(part, dtype=np.float32)
            for part in (age_days, records_start_age_days, entry_age_days, end_age_days)
        )
        return cls(
            names=tuple(names),
            offsets=np.asarray(offsets, dtype=np.int64),
            token=np.asarray(token, dtype=np.int32),
            age_days=ages,
            known_age_days=ages,
            records_start_age_days=starts,
            washout_end_age_days=starts,
            entry_age_days=entries,
            end_age_days=ends,
            absence_offsets=np.zeros(len(starts) + 1, dtype=np.int64),
            absence_age_days=np.zeros((0, 3), dtype=np.float32),
            birth_day=np.full(len(starts), np.nan, dtype=np.float32),
            draw_key=np.asarray(draw_key, dtype=np.uint64),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def person(self) -> NDArray[np.int64]:
        """The person of each position."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @cached_property
    def sex(self) -> NDArray[np.int64]:
        """Each person's place in SEXES."""
        is_male = np.array([name == "male" for name in self.names], dtype=np.int64)
        return is_male[self.token[self.offsets[:-1]]]

    def indices_in(self, vocabulary: Sequence[str]) -> NDArray[np.int64]:
        """Each position's token as an index into another vocabulary, or -1 where that lacks it."""
        index = {name: i for i, name in enumerate(vocabulary)}
        return np.array([index.get(name, -1) for name in self.names], dtype=np.int64)[self.token]

    def take(self, people: NDArray[np.integer]) -> Self:
        offsets, positions = ragged_rows(self.offsets, people)
        absence_offsets, absences = ragged_rows(self.absence_offsets, people)
        return replace(
            self,
            offsets=offsets,
            token=self.token[positions],
            age_days=self.age_days[positions],
            known_age_days=self.known_age_days[positions],
            records_start_age_days=self.records_start_age_days[people],
            washout_end_age_days=self.washout_end_age_days[people],
            entry_age_days=self.entry_age_days[people],
            end_age_days=self.end_age_days[people],
            absence_offsets=absence_offsets,
            absence_age_days=self.absence_age_days[absences],
            birth_day=self.birth_day[people],
            draw_key=self.draw_key[people],
            records=self.records and self.records.take(people),
        )

    def undated(self) -> Self:
        """Models give such people the rates of their latest calendar level."""
        return replace(self, birth_day=np.full(len(self), np.nan, dtype=np.float32))


def keep_tokens(histories: Histories, is_kept: NDArray[np.bool_]) -> Histories:
    return replace(
        histories,
        offsets=np.concatenate([[0], np.cumsum(is_kept)])[histories.offsets],
        token=histories.token[is_kept],
        age_days=histories.age_days[is_kept],
        known_age_days=histories.known_age_days[is_kept],
    )


def cut_at(histories: Histories, age_days: NDArray[np.float32]) -> Histories:
    """The tokens and records that were known by and on each person's age."""
    known = keep_tokens(histories, histories.known_age_days <= age_days[histories.person])
    return replace(known, records=known.records and known.records.known_by(age_days))


def with_tokens(
    histories: Histories, person: NDArray[np.integer], names: Sequence[str], token: NDArray, age_days: NDArray
) -> Histories:
    """Each new token, an index into `names`, is known at once and comes after those of its own age."""
    united = tuple(dict.fromkeys([*histories.names, *names]))
    place = {name: index for index, name in enumerate(united)}
    token = np.array([place[name] for name in names], dtype=np.int32)[np.asarray(token, dtype=np.int64)]
    person = np.concatenate([histories.person, person])
    ages = np.concatenate([histories.age_days, age_days]).astype(np.float32)
    order = np.lexsort((ages, person))
    return replace(
        histories,
        names=united,
        offsets=np.concatenate([[0], np.cumsum(np.bincount(person, minlength=len(histories)))]),
        token=np.concatenate([histories.token, token])[order],
        age_days=ages[order],
        known_age_days=np.concatenate([histories.known_age_days, age_days]).astype(np.float32)[order],
    )
