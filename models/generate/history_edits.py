"""Cutting and extending histories."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.tokens import DEATH


def birthday(years: float) -> float:
    """An age in whole days, as the data have them."""
    return float(np.ceil(years * DAYS_PER_YEAR))


def occurrences(
    histories: Histories, names: Sequence[str]
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]:
    """The person, the place among `names` and the age of each token that is one of them."""
    place = histories.indices_in(names)
    return histories.person[place >= 0], place[place >= 0], histories.age_days[place >= 0]


def death_ages(histories: Histories) -> NDArray[np.float32]:
    """Infinite for those with no death."""
    ages, dies = np.full(len(histories), np.inf, dtype=np.float32), histories.indices_in([DEATH]) == 0
    np.minimum.at(ages, histories.person[dies], histories.age_days[dies])
    return ages


def followed_until(histories: Histories, end_age_days: ArrayLike) -> Histories:
    """Seen until those ages, which broadcast to (people, OUTCOME_GROUPS), or until death. Later tokens stay."""
    ends = np.broadcast_to(end_age_days, histories.end_age_days.shape)
    return replace(histories, end_age_days=np.minimum(ends, death_ages(histories)[:, None]).astype(np.float32))


def places(n_people: int, batch_people: int) -> Iterator[NDArray[np.int64]]:
    return (np.arange(first, min(first + batch_people, n_people)) for first in range(0, n_people, batch_people))
