"""Ways to split the cases and controls of an AUC into subgroups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import SEXES, Histories, is_outcome

FEWEST_EARLIER_DIAGNOSES = {"0-4": 0, "5-9": 5, "10-19": 10, "20 or more": 20}


@dataclass(frozen=True)
class Grouping:
    """`level_at` gives each position's place in `levels`, or -1 for none. It is read where a target is scored.

    A grouping `of_cases_only` describes the diagnosis: it is read at the case, and its levels share the controls.
    """

    name: str
    levels: tuple[str, ...]
    level_at: Callable[[Histories], NDArray[np.integer]]
    of_cases_only: bool = False


def by_sex() -> Grouping:
    return Grouping("sex", SEXES, lambda histories: histories.sex[histories.person])


def by_earlier_diagnoses() -> Grouping:
    """The diseases that the person had when scored, whether or not a model knows them."""

    def level_at(histories: Histories) -> NDArray[np.integer]:
        running = np.array([is_outcome(name) for name in histories.names])[histories.token].cumsum()
        count = running - running[histories.offsets[histories.person]]
        return np.searchsorted(list(FEWEST_EARLIER_DIAGNOSES.values()), count, side="right") - 1

    return Grouping("earlier_diagnoses", tuple(FEWEST_EARLIER_DIAGNOSES), level_at)


def by_person(name: str, levels: Sequence[str], draw_key: NDArray[np.uint64], level: NDArray[np.integer]) -> Grouping:
    """`draw_key` is in rising order."""
    return Grouping(name, tuple(levels), lambda batch: _looked_up(batch.draw_key, draw_key, level)[batch.person])


def by_diagnosis(
    name: str, levels: Sequence[str], codes: Sequence[str], key: NDArray[np.uint64], level: NDArray[np.integer]
) -> Grouping:
    """`key`, in rising order, is the XOR of a person's draw key and the diagnosis's place in `codes`."""

    def level_at(histories: Histories) -> NDArray[np.integer]:
        code = histories.indices_in(codes)
        found = _looked_up(histories.draw_key[histories.person] ^ code.astype(np.uint64), key, level)
        return np.where(code >= 0, found, -1)

    return Grouping(name, tuple(levels), level_at, of_cases_only=True)


def _looked_up(wanted: NDArray[np.uint64], key: NDArray[np.uint64], level: NDArray[np.integer]) -> NDArray[np.integer]:
    place = np.minimum(np.searchsorted(key, wanted), len(key) - 1)
    return np.where(key[place] == wanted, level[place], -1)
