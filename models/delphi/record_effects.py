"""The effects of drugs, procedures and measurements, by which a model's rates are multiplied.

A rate on a later day rests on the records as they were known on a landmark (van Houwelingen, 2007). So a forecast needs
no later record, and allows for values that drift and for drugs that are started or stopped.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from lifecourse.models.delphi.record_features import (
    BACKGROUND_GROUPS,
    FADES,
    GROUP_SIZE,
    Scale,
    Series,
    fades_of,
    fading,
    record_columns,
    record_group,
    value_columns,
)
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.tokens import RECORD_KINDS, UNLINKED, kind_of

LARGEST_LOG_RATIO = math.log(200)
_CELLS_AT_ONCE = 2**22


def kind_bit(token: str) -> int:
    """A set of kinds is a sum of these. A token of the history has none, nor has UNLINKED: every set reads them."""
    kind = kind_of(token)
    return 1 << RECORD_KINDS.index(kind) if kind in RECORD_KINDS and token != UNLINKED else 0


@dataclass(frozen=True, eq=False)
class RecordEffects:
    """Having no drug says something, unless the register has none. So each set of kinds has its own effects."""

    names: tuple[str, ...]  # the records that were tried, and tokens of the history, whose effects they may take over
    scales: Mapping[str, Scale]
    places: NDArray[np.int64]  # (groups, 3): the set of kinds, the outcome's index in the vocabulary, and the group
    weights: NDArray[np.float32]  # (groups, GROUP_SIZE)
    stated_kinds: int | None = None  # what people's register has, where their records are not to decide it

    @classmethod
    def stored(cls, description: Mapping[str, Any], places: Tensor, weights: Tensor, n_tokens: int) -> Self:
        """Raises ValueError, KeyError or TypeError unless the parts fit."""
        names, scales = tuple(description["names"]), {n: Scale(*parts) for n, parts in description["scales"].items()}
        limits = torch.tensor([1 << len(RECORD_KINDS), n_tokens, int(record_group(len(names)))])
        is_whole = weights.shape == (len(places), GROUP_SIZE) and ((places >= 0) & (places < limits)).all()
        if not is_whole or (places[:, 1] < FIRST_OUTCOME).any() or not weights.isfinite().all():
            raise ValueError("not the effects of these records")
        return cls(names, scales, places.numpy(), weights.numpy())

    @cached_property
    def record_names(self) -> tuple[str, ...]:
        return tuple(filter(kind_bit, self.names))

    @cached_property
    def used_names(self) -> tuple[str, ...]:
        """Those that have an effect."""
        groups = self.places[:, 2][self.places[:, 2] >= BACKGROUND_GROUPS]
        return tuple(self.names[token] for token in np.unique((groups - BACKGROUND_GROUPS) // 2))

    def kinds_in(self, names: Collection[str]) -> int:
        """A register has a kind if it has any record of it that the model knows."""
        return sum(set(map(kind_bit, set(names).intersection(self.record_names))))

    def for_kinds(self, kinds: Collection[str]) -> Self:
        """For people whose records of these kinds are complete, even if they have none."""
        return replace(self, stated_kinds=self.kinds_in([name for name in self.names if kind_of(name) in kinds]))

    def moved(self, new_index: NDArray[np.int64], removed: Collection[str] = ()) -> Self:
        """For another vocabulary, given each token's index in it or -1; and with no trace of the `removed` names."""
        is_kept = np.array([name not in removed for name in self.names], dtype=bool)
        new_group = np.concatenate([np.ones(BACKGROUND_GROUPS, dtype=bool), is_kept.repeat(2)])
        new_group = np.where(new_group, new_group.cumsum() - 1, -1)
        places = np.stack([self.places[:, 0], new_index[self.places[:, 1]], new_group[self.places[:, 2]]], axis=1)
        stays = (places >= 0).all(axis=1)
        names = tuple(name for name in self.names if name not in removed)
        scales = {name: scale for name, scale in self.scales.items() if name not in removed}
        return replace(self, names=names, scales=scales, places=places[stays], weights=self.weights[stays])

    def reader(self, histories: Histories, last_day: float) -> "RecordReader | None":
        """None if these people's register has no kind with an effect."""
        seen = self.kinds_in(histories.records.names if histories.records else ())
        chosen = self.places[:, 0] == (seen if self.stated_kinds is None else self.stated_kinds)
        return RecordReader(self, chosen, histories, last_day) if chosen.any() else None

    def rate_ratios(self, years: float) -> Iterator[tuple[str, int, str, float]]:
        """Each record's name, outcome, contrast and rate ratio, so many years after it, where all kinds are known."""
        today, half = np.zeros(1), np.full(1, 0.5)
        contrasts = (record_columns(today), value_columns(today, half, half) - value_columns(today, -half, -half))
        left = fading(np.array(years * DAYS_PER_YEAR))[fades_of(len(self.names))]
        every_kind = self.kinds_in(self.names)
        for (kinds, outcome, group), weights in zip(self.places.tolist(), self.weights, strict=True):
            token, is_value = divmod(group - BACKGROUND_GROUPS, 2)
            if kinds == every_kind and token >= 0 and kind_bit(self.names[token]):
                ratio = math.exp((contrasts[is_value] * left[group] * weights).sum())
                yield self.names[token], outcome, "one_sd_higher" if is_value else "recorded", ratio


class RecordReader:
    """The effects for one batch of people. `outcomes` are the indices in the vocabulary that have any."""

    def __init__(self, effects: RecordEffects, chosen: NDArray[np.bool_], people: Histories, last_day: float) -> None:
        _, outcome, group = effects.places[chosen].T
        self.outcomes, outcome = np.unique(outcome, return_inverse=True)
        groups, slot = np.unique(group, return_inverse=True)
        fades = fades_of(len(effects.names))
        self._slot_of, self._n_columns = np.full(len(fades), -1), len(groups) * GROUP_SIZE
        self._slot_of[groups] = np.arange(len(groups))
        # A sparse matrix, as one bag of columns for each fade and outcome.
        bag = (fades[group] * len(self.outcomes) + outcome[:, None]).ravel()
        order = np.argsort(bag, kind="stable")
        columns = (slot[:, None] * GROUP_SIZE + np.arange(GROUP_SIZE)).ravel()[order]
        firsts = np.searchsorted(bag[order], np.arange(len(FADES) * len(self.outcomes)))
        self._bags = [torch.from_numpy(part) for part in (columns, firsts, effects.weights[chosen].ravel()[order])]
        used = set(effects.used_names)
        names = [name if name in used else "" for name in effects.names]
        self._series, self._last_day = Series(people, names, effects.scales), last_day

    def at(self, person: NDArray[np.integer], landmark_days: NDArray[np.floating]) -> NDArray[np.float32]:
        """(landmarks, FADES, outcomes): the parts of each log rate ratio on the landmark itself."""
        row, group, values = self._series.at(person, landmark_days, self._last_day)
        slot, (columns, firsts, weights) = self._slot_of[group], self._bags
        table = np.zeros((self._n_columns // GROUP_SIZE, GROUP_SIZE, len(person)), dtype=np.float32)
        table[slot[slot >= 0], :, row[slot >= 0]] = values[slot >= 0]
        by_column = torch.from_numpy(table).flatten(0, 1)
        sums = functional.embedding_bag(columns, by_column, firsts, mode="sum", per_sample_weights=weights)
        return sums.T.unflatten(1, (len(FADES), -1)).numpy()

    def log_ratios(self, person: NDArray[np.integer], landmark_days: NDArray, age_days: NDArray) -> NDArray[np.float32]:
        """(moments, outcomes)"""
        ratios = np.empty((len(person), len(self.outcomes)), dtype=np.float32)
        at_once = max(1, _CELLS_AT_ONCE // (self._n_columns + len(FADES) * len(self.outcomes)))
        for first in range(0, len(person), at_once):
            some = slice(first, first + at_once)
            left = fading(age_days[some] - landmark_days[some])
            ratios[some] = np.einsum("mfo,mf->mo", self.at(person[some], landmark_days[some]), left)
        return ratios.clip(max=LARGEST_LOG_RATIO)
