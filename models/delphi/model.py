"""A trained Delphi: logits, rates, risks and sampled lives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn import functional

from lifecourse.models.delphi import age_rates, risks, sampling
from lifecourse.models.delphi.decoding import MOST_ROWS
from lifecourse.models.delphi.network import Network, causal_mask
from lifecourse.models.delphi.vocabulary import (
    FIRST_LIFESTYLE,
    FIRST_OUTCOME,
    KNOT,
    MALE,
    PADDING,
    encode,
    token_indices,
)
from lifecourse.models.histories import DAYS_PER_YEAR, Histories, keep_tokens
from lifecourse.models.knots import with_random_knots

# Positions in one forward pass: few enough for a CPU's cache, and enough to fill a GPU.
POSITIONS_AT_ONCE = {"cpu": 4096, "cuda": MOST_ROWS}
FUTURES = 8
OLDEST_YEARS = 150


class Flat(NamedTuple):
    """Histories as the model's own indices, with -1 for a token that it does not know."""

    offsets: NDArray[np.int64]
    token: NDArray[np.int64]
    age_days: NDArray[np.float32]

    def padded(self, people: NDArray[np.int64], lengths: NDArray[np.int64]) -> tuple[Tensor, Tensor]:
        """The tokens and ages of these people's first positions, padded on the right."""
        place = np.arange(lengths.max())
        index = self.offsets[people, None] + np.minimum(place, lengths[:, None] - 1)
        token = np.where(place < lengths[:, None], self.token[index], PADDING)
        return torch.from_numpy(token), torch.from_numpy(self.age_days[index])


@dataclass(eq=False)
class Delphi:
    """A RateModel. `table` holds the age-sex rates that the network multiplies; the published model has none."""

    network: Network
    vocabulary: tuple[str, ...]
    table: Tensor | None = None
    description: dict[str, Any] = field(default_factory=dict)  # a bundle's settings and provenance

    def to(self, device: torch.device) -> Self:
        network = self.network.to(device).eval().requires_grad_(False)
        return replace(self, network=network, table=None if self.table is None else self.table.to(device))

    @property
    def device(self) -> torch.device:
        return self.network.frequencies.device

    @property
    def is_published(self) -> bool:
        return self.network.shape.is_published

    @cached_property
    def indices(self) -> dict[str, int]:
        return token_indices(self.vocabulary)

    @cached_property
    def outcomes(self) -> tuple[str, ...]:
        return tuple(name for name, index in self.indices.items() if index >= FIRST_OUTCOME)

    @cached_property
    def outcome_indices(self) -> Tensor:
        return torch.tensor([self.indices[name] for name in self.outcomes], device=self.device)

    @cached_property
    def head(self) -> Tensor:
        return self.network.head_weight().detach()

    @torch.inference_mode()
    def logits(self, tokens: Sequence[int | str], age_days: ArrayLike) -> NDArray[np.float32]:
        """(positions, vocabulary): log rates per day for one person's tokens, as names or indices, in order of age."""
        ages = np.array(age_days, dtype=np.float32)
        if ages.shape != (len(tokens),) or not np.isfinite(ages).all():
            raise ValueError("give one finite age in days for each token")
        if not len(tokens):
            return np.zeros((0, len(self.vocabulary)), dtype=np.float32)
        indices = [self.indices.get(token, -1) if isinstance(token, str) else int(token) for token in tokens]
        unknown = [place for place, index in enumerate(indices) if not 0 <= index < len(self.vocabulary)]
        if unknown:
            raise ValueError(f"the token at position {unknown[0]} is not in the model's vocabulary")
        token, age = torch.tensor([indices], device=self.device), torch.tensor(ages[None], device=self.device)
        sex = (token == MALE).cummax(1).values.long()
        return self._log_rates(self.network(token, age)[0], sex[0], age[0]).cpu().numpy()

    def log_hazards(
        self,
        histories: Histories,
        person: NDArray[np.integer],
        age_days: NDArray[np.floating],
        known_by_days: NDArray[np.floating] | None = None,
    ) -> NDArray[np.float32]:
        each, ages = histories.take(person), age_days.astype(np.float32)
        known_by = np.nextafter(ages, -1) if known_by_days is None else known_by_days
        each = keep_tokens(each, each.known_age_days <= np.maximum(known_by, 0)[each.person])
        return np.log(self.rates_at(each, ages).clip(1e-30))

    def log_rates(self, histories: Histories, positions: NDArray[np.int64]) -> NDArray[np.float32]:
        flat = Flat(histories.offsets, encode(histories, self.vocabulary), histories.age_days)
        return self._log_rates_at(flat, histories.sex, np.asarray(positions))

    def rates_at(self, histories: Histories, age_days: NDArray[np.float32]) -> NDArray[np.float32]:
        flat = self.up_to(histories, age_days)
        log_rates = self._log_rates_at(flat, histories.sex, flat.offsets[1:] - 1)
        return np.exp(log_rates, out=log_rates)

    def window_risks(
        self,
        histories: Histories,
        age_days: NDArray[np.float32],
        gap_days: float,
        observed_days: NDArray[np.float32],
        targets: Sequence[Sequence[str]],
        futures: int = FUTURES,
    ) -> NDArray[np.float32]:
        """See RateModel. The diagnoses to be expected are drawn in `futures` seeded futures per person."""
        return risks.window_risks(self, histories, age_days, gap_days, observed_days, targets, futures)

    def sample(
        self,
        histories: Histories,
        age_days: NDArray[np.float32] | None = None,
        until_years: float = 80,
        seed: int = 0,
    ) -> Histories:
        """Continue each history from `age_days`, or else from its last token, until death or that age."""
        if not 0 <= until_years <= OLDEST_YEARS:
            raise ValueError(f"until_years must be between 0 and {OLDEST_YEARS}")
        if age_days is None:
            age_days = histories.age_days[histories.offsets[1:] - 1]
        return sampling.sample(self, histories, np.asarray(age_days, np.float32), until_years * DAYS_PER_YEAR, seed)

    def up_to(self, histories: Histories, age_days: NDArray[np.float32]) -> Flat:
        """The tokens that the network reads, and a knot at `age_days` unless the last gives that day's rates."""
        age_days = np.asarray(age_days, dtype=np.float32)
        if (age_days < histories.age_days[histories.offsets[1:] - 1]).any():
            raise ValueError("an age lies before the person's last token")
        if self.network.shape.is_published and not (encode(histories, self.vocabulary) == KNOT).any():
            # It has never seen a history without them.
            histories = with_random_knots(histories, 0, age_days)
        token = encode(histories, self.vocabulary)
        is_read = token >= KNOT if self.network.shape.is_published else token > KNOT
        offsets = np.concatenate([[0], np.cumsum(is_read)])[histories.offsets]
        token, ages = token[is_read], histories.age_days[is_read]
        last = offsets[1:] - 1
        needs_knot = ages[last] < age_days
        if not self.network.shape.is_published:
            # In training, the knot of entry follows lifestyle on the same day, so no rate is ever fitted at its place.
            needs_knot |= (token[last] >= FIRST_LIFESTYLE) & (token[last] < FIRST_OUTCOME)
        places = offsets[1:][needs_knot]
        offsets = offsets + np.concatenate([[0], np.cumsum(needs_knot)])
        return Flat(offsets, np.insert(token, places, KNOT), np.insert(ages, places, age_days[needs_knot]))

    @torch.inference_mode()
    def _log_rates_at(self, flat: Flat, sex: NDArray[np.int64], positions: NDArray[np.int64]) -> NDArray[np.float32]:
        result = np.empty((len(positions), len(self.outcomes)), dtype=np.float32)
        person = np.searchsorted(flat.offsets, positions, side="right") - 1
        place = positions - flat.offsets[person]
        lengths = np.zeros(len(sex), dtype=np.int64)
        np.maximum.at(lengths, person, place + 1)
        people = np.flatnonzero(lengths)
        people = people[np.argsort(-lengths[people], kind="stable")]
        rank = np.zeros(len(sex), dtype=np.int64)
        rank[people] = np.arange(len(people))
        by_rank = np.argsort(rank[person], kind="stable")
        ranks = rank[person][by_rank]
        for first, stop in spans(lengths[people], POSITIONS_AT_ONCE[self.device.type]):
            token, age = (part.to(self.device) for part in flat.padded(people[first:stop], lengths[people[first:stop]]))
            features = self.network(token.where(token >= 0, KNOT), age, causal_mask(self.network.is_key(token)))
            wanted = by_rank[slice(*np.searchsorted(ranks, [first, stop]))]
            parts = (rank[person[wanted]] - first, place[wanted], sex[person[wanted]])
            row, column, their_sex = (torch.from_numpy(part).to(self.device) for part in parts)
            log_rates = self._log_rates(features[row, column], their_sex, age[row, column])
            result[wanted] = log_rates.cpu().numpy().take(self.outcome_indices.cpu().numpy(), axis=1)
        return result

    def _log_rates(self, features: Tensor, sex: Tensor, age_days: Tensor) -> Tensor:
        logits = functional.linear(features, self.head)
        if self.table is not None:
            logits += age_rates.rates_at(self.table, sex, age_days).clamp_min_(1e-30).log_()
        return logits


def spans(falling_lengths: NDArray[np.int64], positions: int) -> Iterator[tuple[int, int]]:
    """Runs of people whose padded histories hold at most that many positions, or one person."""
    first = 0
    while first < len(falling_lengths):
        stop = min(first + max(1, positions // int(falling_lengths[first])), len(falling_lengths))
        yield first, stop
        first = stop
