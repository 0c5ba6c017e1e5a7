"""People's token histories and follow-up as flat arrays: the input of every model and metric."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

DAYS_PER_YEAR = 365.25

NO_EVENT = "no_event"
DEATH = "death"
SEXES = ("female", "male")
LIFESTYLE = tuple(f"{habit}_{level}" for habit in ("bmi", "smoking", "alcohol") for level in ("low", "mid", "high"))

# Follow-up can end on a different day for each of these.
OUTCOME_GROUPS = ("hospital", "cancer", "death")


def is_outcome(token: str) -> bool:
    return token != NO_EVENT and token not in SEXES and token not in LIFESTYLE


def outcome_group(outcome: str) -> int:
    """The place in OUTCOME_GROUPS of the register that follows a three-character code, or death."""
    if outcome == DEATH:
        return OUTCOME_GROUPS.index("death")
    return OUTCOME_GROUPS.index("cancer" if "C00" <= outcome <= "D48" else "hospital")


@dataclass(frozen=True)
class Histories:
    """A batch of people. Each history starts with the sex token at age 0, is sorted by age, and has death last.

    A disease is at risk in (records_start, end of its group] until first seen; death in (entry, end of its group].
    A token outside that span is history that a model may read, and never an event to predict.
    """

    names: tuple[str, ...]  # the text of each token index
    offsets: NDArray[np.int64]  # (people + 1,): person i has positions offsets[i] to offsets[i + 1]
    token: NDArray[np.int32]  # (positions,)
    age_days: NDArray[np.float32]  # (positions,)
    records_start_age_days: NDArray[np.float32]  # (people,)
    entry_age_days: NDArray[np.float32]  # (people,)
    end_age_days: NDArray[np.float32]  # (people, OUTCOME_GROUPS)
    draw_key: NDArray[np.uint64]  # (people,): a hash of the id, so that random draws do not depend on batching

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def person(self) -> NDArray[np.int64]:
        """The person of each position."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @property
    def sex(self) -> NDArray[np.int64]:
        """Each person's place in SEXES."""
        is_male = np.array([name == "male" for name in self.names], dtype=np.int64)
        return is_male[self.token[self.offsets[:-1]]]

    def indices_in(self, vocabulary: Sequence[str]) -> NDArray[np.int64]:
        """Each position's token as an index into another vocabulary, or -1 where that lacks it."""
        index = {name: i for i, name in enumerate(vocabulary)}
        return np.array([index.get(name, -1) for name in self.names], dtype=np.int64)[self.token]

    def take(self, people: NDArray[np.integer]) -> Self:
        lengths = np.diff(self.offsets)[people]
        offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
        positions = np.repeat(self.offsets[people] - offsets[:-1], lengths) + np.arange(offsets[-1])
        return replace(
            self,
            offsets=offsets,
            token=self.token[positions],
            age_days=self.age_days[positions],
            records_start_age_days=self.records_start_age_days[people],
            entry_age_days=self.entry_age_days[people],
            end_age_days=self.end_age_days[people],
            draw_key=self.draw_key[people],
        )


def keep_tokens(histories: Histories, is_kept: NDArray[np.bool_]) -> Histories:
    offsets = np.concatenate([[0], np.cumsum(is_kept)])[histories.offsets]
    return replace(histories, offsets=offsets, token=histories.token[is_kept], age_days=histories.age_days[is_kept])
