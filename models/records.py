"""Drugs, procedures and measurements as flat arrays. Models read them, and never predict them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray


def ragged_rows(offsets: NDArray[np.int64], rows: NDArray[np.integer]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The offsets of some rows of a ragged array, which may repeat, and where their elements lie in it."""
    lengths = offsets[np.asarray(rows) + 1] - offsets[rows]
    taken = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
    return taken, np.repeat(offsets[rows] - taken[:-1], lengths) + np.arange(taken[-1])


@dataclass(frozen=True)
class Records:
    """Sorted by person, token and age. The records of one person and token are a series."""

    names: tuple[str, ...]  # the text of each token index, such as drug:atc:C10AA
    offsets: NDArray[np.int64]  # (people + 1,)
    token: NDArray[np.int32]  # (records,)
    known_age_days: NDArray[np.float32]  # (records,)
    value: NDArray[np.float32]  # (records,): NaN unless it is a measurement

    @property
    def person(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), np.diff(self.offsets))

    @cached_property
    def series_starts(self) -> NDArray[np.int64]:
        """Where each series starts, and the last one ends."""
        is_first = np.ones(len(self.token) + 1, dtype=bool)
        is_first[1:-1] = self.token[1:] != self.token[:-1]
        is_first[self.offsets] = True
        return np.flatnonzero(is_first)

    def take(self, people: NDArray[np.integer]) -> Self:
        return self._of(*ragged_rows(self.offsets, people))

    def keep(self, is_kept: NDArray[np.bool_]) -> Self:
        places = np.flatnonzero(is_kept)
        return self._of(np.searchsorted(places, self.offsets), places)

    def known_by(self, age_days: NDArray[np.floating]) -> Self:
        """Those known by and on each person's age."""
        return self.keep(self.known_age_days <= np.repeat(age_days, np.diff(self.offsets)))

    def latest(self) -> Self:
        """The last record of each series."""
        places = self.series_starts[1:] - 1
        return self._of(np.searchsorted(places, self.offsets), places)

    def _of(self, offsets: NDArray[np.int64], places: NDArray[np.int64]) -> Self:
        parts = {name: getattr(self, name)[places] for name in ("token", "known_age_days", "value")}
        return replace(self, offsets=offsets, **parts)
