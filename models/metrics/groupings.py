"""Ways to split the cases and controls of an AUC into subgroups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import Histories
from lifecourse.models.tokens import SEXES, is_disease

FEWEST_EARLIER_DIAGNOSES = {"0-4": 0, "5-9": 5, "10-19": 10, "20 or more": 20}


class ScoredPeople(NamedTuple):
    """Some cases, or some controls."""

    person: NDArray[np.int64]
    known_by_days: NDArray[np.floating]  # the model reads the tokens known by this age
    case_position: NDArray[np.int64] | None = None


@dataclass(frozen=True)
class Grouping:
    """`level_of` gives the place in `levels` of each of those scored, or -1 for none.

    A grouping `of_cases_only` describes the diagnosis, and its levels share the controls.
    """

    name: str
    levels: tuple[str, ...]
    level_of: Callable[[Histories, ScoredPeople], NDArray[np.integer]]
    of_cases_only: bool = False


def by_sex() -> Grouping:
    return Grouping("sex", SEXES, lambda histories, scored: histories.sex[scored.person])


def by_earlier_diagnoses() -> Grouping:
    """The diseases that the person was known to have when scored, whether or not a model knows them."""

    def level_of(histories: Histories, scored: ScoredPeople) -> NDArray[np.integer]:
        is_counted = np.array([is_disease(name) for name in histories.names])[histories.token]
        last = float(histories.known_age_days.max())
        known = np.sort((histories.person * (last + 2) + histories.known_age_days)[is_counted])
        birth = scored.person * (last + 2)
        count = known.searchsorted(birth + scored.known_by_days.clip(-1, last), "right") - known.searchsorted(birth)
        return np.searchsorted(list(FEWEST_EARLIER_DIAGNOSES.values()), count, side="right") - 1

    return Grouping("earlier_diagnoses", tuple(FEWEST_EARLIER_DIAGNOSES), level_of)


def by_person(name: str, levels: Sequence[str], draw_key: NDArray[np.uint64], level: NDArray[np.integer]) -> Grouping:
    """`draw_key` is in rising order."""

    def level_of(histories: Histories, scored: ScoredPeople) -> NDArray[np.integer]:
        return _looked_up(histories.draw_key, draw_key, level)[scored.person]

    return Grouping(name, tuple(levels), level_of)


def by_diagnosis(
    name: str, levels: Sequence[str], codes: Sequence[str], key: NDArray[np.uint64], level: NDArray[np.integer]
) -> Grouping:
    """`key`, in rising order, is the XOR of a person's draw key and the diagnosis's place in `codes`."""

    def level_of(histories: Histories, scored: ScoredPeople) -> NDArray[np.integer]:
        code = histories.indices_in(codes)[scored.case_position]
        found = _looked_up(histories.draw_key[scored.person] ^ code.astype(np.uint64), key, level)
        return np.where(code >= 0, found, -1)

    return Grouping(name, tuple(levels), level_of, of_cases_only=True)


def _looked_up(wanted: NDArray[np.uint64], key: NDArray[np.uint64], level: NDArray[np.integer]) -> NDArray[np.integer]:
    place = np.minimum(np.searchsorted(key, wanted), len(key) - 1)
    return np.where(key[place] == wanted, level[place], -1)
