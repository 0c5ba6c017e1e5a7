"""People's visits as flat arrays, and the clients that hold them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike, NDArray

UNKNOWN_GROUP = -1

Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Visits:
    """In order of person, then of time. Random draws go by a person's place, so the order is part of the seed."""

    first_visit: Integers  # (people + 1,)
    age_years: Integers  # (visits,)
    year: Integers  # (visits,)
    first_group: Integers  # (visits + 1,)
    group: Integers  # places in the list of groups, or UNKNOWN_GROUP
    given: Integers  # (people,): next-visit prediction sees this many visits; pre-training sees them all

    @classmethod
    def from_counts(
        cls,
        n_visits: ArrayLike,
        age_years: ArrayLike,
        year: ArrayLike,
        n_groups: ArrayLike,
        group: ArrayLike,
        given: ArrayLike,
    ) -> "Visits":
        """From the number of visits of each person, and the number of groups in each visit."""
        arrays = (_offsets(n_visits), age_years, year, _offsets(n_groups), group, given)
        return cls(*(np.asarray(array).astype(np.int64, copy=False) for array in arrays))

    @classmethod
    def joined(cls, parts: Sequence["Visits"]) -> "Visits":
        columns = [(p.n_visits, p.age_years, p.year, np.diff(p.first_group), p.group, p.given) for p in parts]
        return cls.from_counts(*(np.concatenate(column) for column in zip(*columns, strict=True)))

    def __len__(self) -> int:
        return len(self.given)

    @property
    def n_visits(self) -> Integers:
        return np.diff(self.first_visit)

    def take(self, people: NDArray) -> "Visits":
        """By their places, or by a mask."""
        n_visits = self.n_visits[people]
        visit = ranges(self.first_visit[:-1][people], n_visits)
        n_groups = self.first_group[visit + 1] - self.first_group[visit]
        group = self.group[ranges(self.first_group[visit], n_groups)]
        return self.from_counts(n_visits, self.age_years[visit], self.year[visit], n_groups, group, self.given[people])

    def next_groups(self, n_groups: int) -> NDArray[np.bool_]:
        """(people, groups): what the visit after the given ones holds. An unknown group is no label."""
        if ((self.given < 1) | (self.given >= self.n_visits)).any():
            raise ValueError("A next visit needs at least one visit given, and one left.")
        visit = self.first_visit[:-1] + self.given
        counts = self.first_group[visit + 1] - self.first_group[visit]
        person, group = np.repeat(np.arange(len(self)), counts), self.group[ranges(self.first_group[visit], counts)]
        labels = np.zeros((len(self), n_groups), dtype=bool)
        labels[person[group != UNKNOWN_GROUP], group[group != UNKNOWN_GROUP]] = True
        return labels

    def checksum(self) -> str:
        arrays = (np.ascontiguousarray(getattr(self, field.name)) for field in fields(self))
        return hashlib.sha256(b"".join(hashlib.sha256(array.data).digest() for array in arrays)).hexdigest()


@dataclass(frozen=True, eq=False)
class Client:
    """A centre's training people: those who move the weights, and those who choose the round."""

    name: str
    fitting: Visits
    tuning: Visits


def pooled(clients: Sequence[Client]) -> Client:
    """Everyone in one place, for central training."""
    ordered = sorted(clients, key=lambda client: client.name)
    return Client("", Visits.joined([c.fitting for c in ordered]), Visits.joined([c.tuning for c in ordered]))


def ranges(starts: Integers, counts: Integers) -> Integers:
    """Each start and the numbers that follow it, one range after another."""
    return np.repeat(starts - _offsets(counts)[:-1], counts) + np.arange(counts.sum())


def _offsets(counts: ArrayLike) -> Integers:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
