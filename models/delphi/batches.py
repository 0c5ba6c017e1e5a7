"""The cohort on the device, and batches built there with no trip to the host."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from lifecourse.models.delphi.vocabulary import FIRST_LIFESTYLE, FIRST_OUTCOME, KNOT, PADDING, encode
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.knots import KNOT_SPAN_DAYS, KNOTS_PER_PERSON
from lifecourse.models.risk_sets import at_risk_spans

PUBLISHED_BLOCK = 48
LIFESTYLE_SHIFT_YEARS = (-20, 40)
_AFTER_EVERYTHING = 1e6


class Rows(NamedTuple):
    """A person a row, sorted by age and padded on the right."""

    token: Tensor  # (people, length)
    age_days: Tensor  # (people, length)
    shown: Tensor  # (people, length): the network's input, in which some tokens are hidden
    starts: Tensor  # (people, OUTCOME_GROUPS): the ages between which events are seen
    ends: Tensor
    sex: Tensor  # (people,)

    @property
    def lengths(self) -> Tensor:
        return (self.token != PADDING).sum(1)

    def cut(self, people: Tensor, length: int) -> Self:
        return type(self)(*(part[people, :length] for part in self[:3]), *(part[people] for part in self[3:]))


class Cohort:
    """The tokens that the vocabulary knows, as flat tensors."""

    def __init__(
        self, histories: Histories, vocabulary: Sequence[str], knot_years: int | None, device: torch.device
    ) -> None:
        token = encode(histories, vocabulary)
        known = token > KNOT
        offsets = np.concatenate([[0], np.cumsum(known)])[histories.offsets]
        starts, ends = at_risk_spans(histories)
        self.device, self.knot_years = device, knot_years
        self.counts = np.diff(offsets)
        if knot_years is None:
            self.counts = np.minimum(self.counts, PUBLISHED_BLOCK + 1)
            self.longest = np.minimum(self.counts + KNOTS_PER_PERSON, PUBLISHED_BLOCK + 1)
        else:
            first, last = starts.min(axis=1), ends.max(axis=1)
            grid = np.ceil(np.maximum(last - first, 0) / (knot_years * DAYS_PER_YEAR)).astype(np.int64) + 1
            self.grid_knots = int(grid.max())
            edges = np.sort(np.concatenate([starts, ends], axis=1), axis=1)
            self.longest = (
                self.counts + grid + ((np.diff(edges, axis=1, prepend=0) > 0) & (edges < last[:, None])).sum(1)
            )
        self.most_tokens = int(self.counts.max())
        arrays = (token[known].astype(np.int32), histories.age_days[known], offsets, self.counts, starts, ends)
        tensors = [torch.tensor(array, device=device) for array in (*arrays, histories.sex)]
        self._token, self._age_days, self._offsets, self._counts, self._starts, self._ends, self._sex = tensors

    def __len__(self) -> int:
        return len(self.counts)

    def rows(
        self,
        people: Tensor,
        generator: torch.Generator | None = None,
        *,
        lifestyle_dropout: float = 0.0,
        shift_lifestyle: bool = False,
    ) -> Rows:
        """Shapes depend only on the number of people, so that a CUDA graph can hold this."""

        def draws(columns: int) -> Tensor:
            return torch.rand(len(people), columns, generator=generator, device=self.device)

        place = torch.arange(self.most_tokens, device=self.device)
        is_token = place < self._counts[people, None]
        index = (self._offsets[people, None] + place) * is_token
        token, age_days = self._token[index].long() * is_token, self._age_days[index] * is_token
        starts, ends = self._starts[people], self._ends[people]

        if self.knot_years is None:
            if shift_lifestyle:
                earliest, latest = LIFESTYLE_SHIFT_YEARS
                shifts = ((earliest + (latest - earliest) * draws(self.most_tokens)) * DAYS_PER_YEAR).floor()
                age_days = age_days + shifts * _is_lifestyle(token)
            knots = (draws(KNOTS_PER_PERSON) * KNOT_SPAN_DAYS).ceil()
            token, age_days = _merged(token, age_days, knots, knots <= age_days.amax(1, keepdim=True))
            # The authors read a person's first 49 tokens, add `no_event` tokens, and keep the last 49.
            excess = ((token != PADDING).sum(1, keepdim=True) - PUBLISHED_BLOCK - 1).clamp_min(0)
            kept = excess + torch.arange(min(token.shape[1], PUBLISHED_BLOCK + 1), device=self.device)
            token, age_days = token.gather(1, kept), age_days.gather(1, kept)
            return Rows(token, age_days, token, starts, ends, self._sex[people])

        # A grid with a random phase, and a knot wherever a register starts or stops watching.
        first, last = starts.amin(1, keepdim=True), ends.amax(1, keepdim=True)
        steps = draws(1) + torch.arange(self.grid_knots, device=self.device)
        edges = torch.cat([starts, ends], dim=1).sort().values
        is_new = edges.diff(dim=1, prepend=torch.zeros_like(first)) > 0
        grid = first + steps * (self.knot_years * DAYS_PER_YEAR)
        is_kept = torch.cat([grid < last, is_new & (edges < last)], dim=1)
        token, age_days = _merged(token, age_days, torch.cat([grid, edges], dim=1), is_kept)
        # Diagnoses are never hidden: that would pull the rates of people without them towards those of people with.
        is_hidden = _is_lifestyle(token) & (draws(1) < lifestyle_dropout)
        return Rows(token, age_days, token.masked_fill(is_hidden, KNOT), starts, ends, self._sex[people])


def _is_lifestyle(token: Tensor) -> Tensor:
    return (token >= FIRST_LIFESTYLE) & (token < FIRST_OUTCOME)


def _merged(token: Tensor, age_days: Tensor, knots: Tensor, is_kept: Tensor) -> tuple[Tensor, Tensor]:
    token = torch.cat([token, is_kept * KNOT], dim=1)
    age_days = torch.cat([age_days, knots], dim=1).masked_fill(token == PADDING, _AFTER_EVERYTHING)
    age_days, order = age_days.sort(dim=1, stable=True)
    return token.gather(1, order), age_days


class Schedule:
    """Who is in each step's batch: everyone once an epoch, in an order fixed by the seed."""

    def __init__(self, n_people: int, batch_people: int, seed: int) -> None:
        self.n_people, self.batch_people, self.seed = n_people, batch_people, seed
        self.steps_per_epoch = n_people // batch_people

    def epoch(self, number: int) -> np.ndarray:
        """(steps_per_epoch, batch_people)"""
        order = np.random.default_rng([self.seed, number]).permutation(self.n_people)
        return order[: self.steps_per_epoch * self.batch_people].reshape(-1, self.batch_people)

    def longest_by_rank(self, lengths: np.ndarray, steps: int) -> np.ndarray:
        """Over all the steps, the greatest length of a batch's longest history, of its second longest, and so on."""
        longest = np.zeros(self.batch_people, dtype=np.int64)
        for number in range(-(-steps // self.steps_per_epoch)):
            longest = np.maximum(longest, np.sort(lengths[self.epoch(number)], axis=1).max(axis=0))
        return longest[::-1]
