"""The cohort on the device, and batches built there with no trip to the host."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lifecourse.models.delphi.vocabulary import FIRST_LIFESTYLE, FIRST_OUTCOME, KNOT, PADDING, encode
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.knots import KNOT_SPAN_DAYS, KNOTS_PER_PERSON
from lifecourse.models.risk_sets import cases, time_at_risk

PUBLISHED_BLOCK = 48
LIFESTYLE_SHIFT_YEARS = (-20, 40)
LIFESTYLE_DROPOUT = 0.3
# With more tokens than this, a person's cumulative hazard is estimated from samples of their outcomes and tokens.
MOST_TOKENS_UNSAMPLED, SAMPLED_OUTCOMES = 200, 64
_AFTER_EVERYTHING = 1e6


@dataclass(frozen=True)
class Rows:
    """A person a row, sorted by age and padded on the right."""

    # The first fields have a column for each position.
    N_BY_POSITION: ClassVar[int] = 2

    token: Tensor
    age_days: Tensor

    @property
    def lengths(self) -> Tensor:
        return (self.token != PADDING).sum(1)

    def cut(self, people: Tensor, length: int) -> Self:
        parts = [getattr(self, field.name) for field in fields(self)]
        by_position, by_person = parts[: self.N_BY_POSITION], parts[self.N_BY_POSITION :]
        return type(self)(*(part[people, :length] for part in by_position), *(part[people] for part in by_person))


@dataclass(frozen=True)
class FollowedRows(Rows):
    """Here `age_days` is the age at which a token is known."""

    N_BY_POSITION: ClassVar[int] = 5

    onset_age_days: Tensor
    is_case: Tensor
    draws: Tensor  # uniform numbers that place the moments at which the loss samples the hazard
    phases: Tensor  # (people, 2), or 3 with sampled outcomes: more of them
    starts: Tensor  # (people, spans, OUTCOME_GROUPS): the time to learn from, followed or before entry
    ends: Tensor
    entry_age_days: Tensor  # (people, 1), as are the next two
    birth_day: Tensor
    sex: Tensor
    outcomes: Tensor  # (people, sampled), with no columns where all outcomes count
    outcome_weights: Tensor  # one over the chance of being sampled

    @property
    def is_sampled(self) -> bool:
        return self.outcomes.shape[1] > 0


class _Ragged:
    """Arrays in which each person has a run of rows."""

    def __init__(self, offsets: NDArray[np.int64], arrays: Sequence[NDArray], most: int, device: torch.device) -> None:
        self.offsets, self.counts = (torch.tensor(part, device=device) for part in (offsets, np.diff(offsets)))
        self.arrays = [torch.tensor(array, device=device) for array in arrays]
        self.place = torch.arange(most, device=device)

    def padded(self, people: Tensor) -> list[Tensor]:
        """Each (people, most, ...), padded with zeros."""
        is_own = self.place < self.counts[people, None]
        index = (self.offsets[people, None] + self.place) * is_own
        return [array[index] * is_own.view(*is_own.shape, *[1] * (array.dim() - 1)) for array in self.arrays]


class DeviceCohort:
    """The tokens that the vocabulary knows. Shapes depend only on the number of people, for a CUDA graph's sake."""

    longest: NDArray[np.int64]  # the most positions that each person's row can have

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def __len__(self) -> int:
        return len(self.longest)

    def rows(self, people: Tensor, generator: torch.Generator | None = None, *, is_training: bool = False) -> Rows:
        raise NotImplementedError

    def _draws(self, people: Tensor, columns: int, generator: torch.Generator | None) -> Tensor:
        return torch.rand(len(people), columns, generator=generator, device=self.device)


class PublishedCohort(DeviceCohort):
    def __init__(self, histories: Histories, vocabulary: Sequence[str], device: torch.device) -> None:
        super().__init__(device)
        token, known, offsets = _known(histories, vocabulary)
        self.longest = np.minimum(np.diff(offsets) + KNOTS_PER_PERSON, PUBLISHED_BLOCK + 1)
        most = min(int(np.diff(offsets).max()), PUBLISHED_BLOCK + 1)
        self._tokens = _Ragged(offsets, (token[known], histories.age_days[known]), most, device)

    def rows(self, people: Tensor, generator: torch.Generator | None = None, *, is_training: bool = False) -> Rows:
        """The authors read a person's first 49 tokens, add `no_event` tokens, and keep the last 49."""
        token, age_days = self._tokens.padded(people)
        if is_training:
            earliest, latest = LIFESTYLE_SHIFT_YEARS
            years = earliest + (latest - earliest) * self._draws(people, token.shape[1], generator)
            age_days = age_days + (years * DAYS_PER_YEAR).floor() * _is_lifestyle(token)
        knots = (self._draws(people, KNOTS_PER_PERSON, generator) * KNOT_SPAN_DAYS).ceil()
        token = torch.cat([token, (knots <= age_days.amax(1, keepdim=True)) * KNOT], dim=1)
        token, age_days, _ = _in_order(token, torch.cat([age_days, knots], dim=1))
        excess = ((token != PADDING).sum(1, keepdim=True) - PUBLISHED_BLOCK - 1).clamp_min(0)
        kept = excess + torch.arange(min(token.shape[1], PUBLISHED_BLOCK + 1), device=self.device)
        return Rows(token.gather(1, kept), age_days.gather(1, kept))


class FollowedCohort(DeviceCohort):
    def __init__(self, histories: Histories, vocabulary: Sequence[str], device: torch.device) -> None:
        super().__init__(device)
        token, known, offsets = _known(histories, vocabulary)
        self.longest = np.diff(offsets)
        followed, early = time_at_risk(histories), time_at_risk(histories, "before_entry")
        is_case = cases(histories, followed) | cases(histories, early)
        arrays = (token, histories.known_age_days, histories.age_days, is_case)
        self._tokens = _Ragged(offsets, [array[known] for array in arrays], int(self.longest.max()), device)
        edges = [np.stack(pair, axis=1) for pair in ((followed.starts, early.starts), (followed.ends, early.ends))]
        self._spans = _Ragged(followed.offsets, edges, int(np.diff(followed.offsets).max()), device)
        facts = (histories.entry_age_days, histories.birth_day, histories.sex)
        self._facts = [torch.tensor(fact[:, None], device=device) for fact in facts]
        n_cases = np.bincount(token[known & is_case], minlength=len(vocabulary))
        self._chances = torch.tensor(_chances(n_cases), device=device) if len(n_cases) > MOST_TOKENS_UNSAMPLED else None

    def rows(
        self, people: Tensor, generator: torch.Generator | None = None, *, is_training: bool = False
    ) -> FollowedRows:
        token, age_days, onset_age_days, is_case = self._tokens.padded(people)
        if is_training:
            # Lifestyle is hidden at random, so that people without it can be scored. Diagnoses never are: that would
            # pull the rates of people without a disease towards those of people with it.
            is_hidden = _is_lifestyle(token) & (self._draws(people, 1, generator) < LIFESTYLE_DROPOUT)
            token = token.masked_fill(is_hidden, PADDING)
        token, age_days, order = _in_order(token, age_days)
        draws = self._draws(people, token.shape[1], generator)
        phases = self._draws(people, 2 if self._chances is None else 3, generator)
        spans, facts = (edges.flatten(1, 2) for edges in self._spans.padded(people)), (f[people] for f in self._facts)
        by_person = [phases, *spans, *facts, *self._sampled_outcomes(people, generator)]
        return FollowedRows(
            token, age_days, onset_age_days.gather(1, order), is_case.gather(1, order), draws, *by_person
        )

    def _sampled_outcomes(self, people: Tensor, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        """Systematic sampling (Madow, 1949): the chances are laid end to end, and read at steps of one."""
        if self._chances is None:
            return people.new_zeros(len(people), 0), people.new_zeros(len(people), 0)
        places = self._draws(people, 1, generator).double() + torch.arange(SAMPLED_OUTCOMES, device=self.device)
        outcomes = torch.searchsorted(self._chances.cumsum(0)[:-1], places, right=True)
        return outcomes, 1 / self._chances[outcomes].float()


def _chances(n_cases: NDArray[np.int64]) -> NDArray[np.float64]:
    """Of each token to be among a person's sampled outcomes. Death, with its large effects, always is.

    By the root of the cases, sampling adds little to the noise of the cases themselves, and no weight is huge.
    """
    size = np.sqrt(n_cases + 1.0)
    size[:FIRST_OUTCOME] = 0
    is_certain = np.arange(len(size)) == len(size) - 1
    while True:
        chances = np.where(is_certain, 1, size * (SAMPLED_OUTCOMES - is_certain.sum()) / size[~is_certain].sum())
        if chances.max() <= 1:
            return chances
        is_certain |= chances > 1


def _known(histories: Histories, vocabulary: Sequence[str]) -> tuple[NDArray[np.int32], NDArray[np.bool_], NDArray]:
    token = encode(histories, vocabulary).astype(np.int32)
    return token, token > KNOT, np.concatenate([[0], np.cumsum(token > KNOT)])[histories.offsets]


def _is_lifestyle(token: Tensor) -> Tensor:
    return (token >= FIRST_LIFESTYLE) & (token < FIRST_OUTCOME)


def _in_order(token: Tensor, age_days: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    age_days, order = age_days.masked_fill(token == PADDING, _AFTER_EVERYTHING).sort(dim=1, stable=True)
    return token.gather(1, order).long(), age_days, order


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
