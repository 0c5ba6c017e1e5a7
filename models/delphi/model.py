"""A trained Delphi: logits, rates, risks and sampled lives."""

import copy
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn import functional

from lifecourse.models.delphi import risks, sampling
from lifecourse.models.delphi.base_rates import FOLLOWED, BaseRates
from lifecourse.models.delphi.decoding import MOST_ROWS
from lifecourse.models.delphi.devices import in_pieces_that_fit
from lifecourse.models.delphi.network import network_of
from lifecourse.models.delphi.record_effects import RecordEffects, RecordReader
from lifecourse.models.delphi.transformer import Network
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME, KNOT, MALE, PADDING, encode, token_indices
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.knots import with_random_knots
from lifecourse.models.risk_sets import can_have
from lifecourse.models.scoring import LOWEST_RATE
from lifecourse.models.tokens import DEATH, is_named, kind_of

# Positions in one forward pass: few enough for a CPU's cache, and enough to fill a GPU.
POSITIONS_AT_ONCE = {"cpu": 4096, "cuda": MOST_ROWS}
# Likewise, the rates worked on at once.
_RATES_AT_ONCE = {"cpu": 2**19, "cuda": 2**28}
_MOMENTS_A_ROW = 96
FUTURES = 4
OLDEST_YEARS = 150


class Flat(NamedTuple):
    """The tokens that a model reads, as its own indices, each at the age from which it is read."""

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
    """A RateModel. `base` holds the rates that the network's ratios multiply; the published model has none."""

    network: Network
    vocabulary: tuple[str, ...]
    base: BaseRates | None = None
    description: dict[str, Any] = field(default_factory=dict)  # a bundle's settings and provenance
    record_effects: RecordEffects | None = None

    def to(self, device: torch.device) -> Self:
        network = self.network.to(device).eval().requires_grad_(False)
        return replace(self, network=network, base=self.base and self.base.to(device))

    def at_latest_level(self) -> Self:
        """The model with only its latest calendar level, for another register, where its own calendar means nothing."""
        return replace(self, base=self.base and self.base.at_latest_level())

    def without(self, codes: Collection[str]) -> Self:
        """With every trace of those diseases and records removed. People with none of them get the same rates."""
        places = [
            i for i, name in enumerate(self.vocabulary) if i < FIRST_OUTCOME or name == DEATH or name not in codes
        ]
        vocabulary, kept = tuple(self.vocabulary[place] for place in places), torch.tensor(places, device=self.device)
        network = network_of(self.network.shape, vocabulary)
        network.load_state_dict(network.state_dict() | self.network.weights_of(kept))
        base = self.base and self.base.of_tokens(kept)
        new_index = np.full(len(self.vocabulary), -1)
        new_index[places] = np.arange(len(places))
        effects = self.record_effects and self.record_effects.moved(new_index, codes)
        return type(self)(network, vocabulary, base, _described_for(self.description, set(vocabulary)), effects).to(
            self.device
        )

    def reading(self, kinds: Collection[str]) -> Self:
        """The model as it is for a register that has only those kinds of record."""
        if not self.record_effects:
            return self
        others = {name for name in self.record_names if kind_of(name) not in kinds}
        return replace(self, record_effects=self.record_effects.moved(np.arange(len(self.vocabulary)), others))

    @property
    def record_names(self) -> tuple[str, ...]:
        """The drugs, procedures and measurements that it reads."""
        return self.record_effects.record_names if self.record_effects else ()

    @property
    def last_day(self) -> float:
        """Of its calendar, or NaN."""
        return float(self.base.last_day) if self.base else math.nan

    def record_reader(self, histories: Histories) -> RecordReader | None:
        return self.record_effects.reader(histories, self.last_day) if self.record_effects else None

    def without_named(self) -> Self:
        """The model of diseases and death alone, whose rates stay as they are."""
        named = set(filter(is_named, self.outcomes))
        return self.without(named) if named else self

    @property
    def named_tokens(self) -> dict[str, Any]:
        """Each one's `definition`, and the diseases that it `comes_with`."""
        described = self.description.get("provenance", {}).get("named_tokens", {})
        return {token: about for token, about in described.items() if token in self.indices}

    def share_alone(self, token: str, among: Collection[str]) -> float:
        """The share of its cases that do not come on the same day as one of those that sorts before it."""
        shares = self.description.get("provenance", {}).get("same_day", {}).get(token, {})
        return math.prod(1 - share for other, share in shares.items() if other in among)

    @property
    def is_published(self) -> bool:
        return self.network.shape.is_published

    @property
    def device(self) -> torch.device:
        return self.network.frequencies.device

    @property
    def rows_at_once(self) -> int:
        """For arrays with a column for each token."""
        return max(1, _RATES_AT_ONCE[self.device.type] // len(self.vocabulary))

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
    def drawn_indices(self) -> Tensor:
        """Of the tokens that futures and lives can have."""
        return torch.tensor([self.indices[name] for name in self.outcomes if not is_named(name)], device=self.device)

    @cached_property
    def head(self) -> Tensor:
        return self.network.head_weight().detach()

    @cached_property
    def can_have(self) -> Tensor:
        """(SEXES, tokens). The published model gives every disease to both."""
        return torch.from_numpy(can_have(self.vocabulary) | self.is_published).to(self.device)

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
        sex = (token == MALE).cummax(1).values.long()[0]
        logits = functional.linear(self.network(token, age)[0], self.head)
        if self.base:
            logits += _log(self.base(sex, age[0], torch.full_like(age[0], torch.nan)))
        # Bundles of format 1 give the logits that they always gave.
        return (logits if self.network.shape.kind == "knots" else logits.minimum(self._highest[sex])).cpu().numpy()

    def log_hazards(
        self,
        histories: Histories,
        person: NDArray[np.integer],
        age_days: NDArray[np.floating],
        known_by_days: NDArray[np.floating] | None = None,
    ) -> NDArray[np.float32]:
        return self._log_hazards(histories, person, age_days, known_by_days, None)

    def log_hazard_of(
        self,
        outcome: NDArray[np.integer],
        histories: Histories,
        person: NDArray[np.integer],
        age_days: NDArray[np.floating],
        known_by_days: NDArray[np.floating] | None = None,
    ) -> NDArray[np.float32]:
        return self._log_hazards(histories, person, age_days, known_by_days, outcome)

    def _log_hazards(
        self,
        histories: Histories,
        person: NDArray[np.integer],
        age_days: NDArray[np.floating],
        known_by_days: NDArray[np.floating] | None,
        outcome: NDArray[np.integer] | None,
    ) -> NDArray[np.float32]:
        age_days, until = np.asarray(age_days, dtype=np.float32), np.zeros(len(histories), dtype=np.float32)
        known_by = age_days if known_by_days is None else np.asarray(known_by_days, dtype=np.float32)
        np.maximum.at(until, person, known_by)
        flat = self._read(histories, until)
        stride = float(max(flat.age_days.max(initial=0), until.max(initial=0))) + 1
        moments = np.repeat(np.arange(len(histories)), np.diff(flat.offsets)) * stride + flat.age_days
        after = np.searchsorted(moments, person * stride + known_by, side="left" if known_by_days is None else "right")
        last = (after - flat.offsets[person] - 1).clip(min=0)
        log_rates = self._log_rates_at(flat, histories, person, last, age_days, outcome)
        if len(person) and (reader := self.record_reader(histories)):
            landmark_days = np.ceil(age_days) - 1 if known_by_days is None else known_by
            columns = np.searchsorted(self.outcome_indices.cpu().numpy(), reader.outcomes)
            rows = slice(None) if outcome is None else np.flatnonzero(np.isin(outcome, columns))
            ratios = reader.log_ratios(person[rows], landmark_days[rows], age_days[rows])
            ratios *= can_have(self.outcomes)[:, columns][histories.sex[person[rows]]]
            if outcome is None:
                log_rates[:, columns] += ratios
            else:
                log_rates[rows] += ratios[np.arange(len(ratios)), columns.searchsorted(outcome[rows])]
        return log_rates

    def log_rates(self, histories: Histories, positions: NDArray[np.int64]) -> NDArray[np.float32]:
        """(positions, outcomes), as the authors score: at tokens, which include the caller's `no_event` tokens."""
        token, person = encode(histories, self.vocabulary), histories.person[positions]
        is_read = self.network.is_key(torch.from_numpy(token)).numpy()
        n_read = np.concatenate([[0], np.cumsum(is_read)])
        flat = Flat(n_read[histories.offsets], token[is_read], histories.age_days[is_read])
        last = n_read[np.asarray(positions) + 1] - flat.offsets[person] - 1
        return self._log_rates_at(flat, histories, person, last, histories.age_days[positions])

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
        """Histories that are known by `age_days`. The published model also gets a `no_event` there, to ask with."""
        age_days = np.asarray(age_days, dtype=np.float32)
        if (age_days < histories.age_days[histories.offsets[1:] - 1]).any():
            raise ValueError("an age lies before the person's last token")
        known = np.minimum(histories.known_age_days, age_days[histories.person])
        flat = self._read(replace(histories, known_age_days=known), age_days)
        needs_knot = (flat.age_days[flat.offsets[1:] - 1] < age_days) & self.is_published
        places, offsets = flat.offsets[1:][needs_knot], flat.offsets + np.concatenate([[0], np.cumsum(needs_knot)])
        return Flat(
            offsets, np.insert(flat.token, places, KNOT), np.insert(flat.age_days, places, age_days[needs_knot])
        )

    def _read(self, histories: Histories, until_days: NDArray[np.float32]) -> Flat:
        if self.is_published and not (encode(histories, self.vocabulary) == KNOT).any():
            # It has never seen a history without them.
            histories = with_random_knots(histories, 0, until_days)
        token = encode(histories, self.vocabulary)
        is_read = self.network.is_key(torch.from_numpy(token)).numpy()
        token, age_days = token[is_read], histories.known_age_days[is_read]
        order = np.lexsort((age_days, histories.person[is_read]))
        return Flat(np.concatenate([[0], np.cumsum(is_read)])[histories.offsets], token[order], age_days[order])

    def _log_rates_at(
        self,
        flat: Flat,
        histories: Histories,
        person: NDArray[np.integer],
        last: NDArray[np.int64],
        age_days: NDArray,
        outcome: NDArray[np.integer] | None = None,
    ) -> NDArray[np.float32]:
        """Of every outcome, or of one at each moment."""
        kept, at_once = self.outcome_indices, self.rows_at_once
        head = _Head(self.head[kept], self.base and self.base.of_tokens(kept), self._highest[:, kept].contiguous())
        result = np.empty((len(person), len(self.outcomes)) if outcome is None else len(person), dtype=np.float32)

        @torch.inference_mode()
        def fill(positions: int) -> None:
            for asked, features in self._features(flat, person, last, age_days, positions):
                arrays = histories.sex[person[asked]], age_days[asked], histories.birth_day[person[asked]]
                moments = [features, *(torch.as_tensor(array, device=self.device) for array in arrays)]
                if outcome is not None:
                    own = torch.as_tensor(outcome[asked], device=self.device).long()
                    result[asked] = head.of_one(own, *moments).cpu().numpy()
                    continue
                for some in (slice(first, first + at_once) for first in range(0, len(asked), at_once)):
                    result[asked[some]] = head.of_all(*(part[some] for part in moments)).cpu().numpy()

        in_pieces_that_fit(fill, POSITIONS_AT_ONCE[self.device.type])
        return result

    def _features(
        self, flat: Flat, person: NDArray[np.integer], last: NDArray[np.int64], age_days: NDArray, positions: int
    ) -> Iterator[tuple[NDArray[np.int64], Tensor]]:
        """Some moments at a time, and their features. A row of the network holds one history and its moments."""
        order = np.lexsort((last, person))
        rank = np.arange(len(order)) - np.searchsorted(person[order], person[order])
        firsts = np.flatnonzero(rank % _MOMENTS_A_ROW == 0)
        counts = np.diff(firsts, append=len(order))
        lengths = last[order[firsts + counts - 1]] + 1
        by_size = np.argsort(-(lengths + counts), kind="stable")
        for first, stop in spans((lengths + counts)[by_size], positions):
            rows = by_size[first:stop]
            column = np.arange(counts[rows].max())
            is_asked = column < counts[rows, None]
            moment = order[firsts[rows, None] + column * is_asked]
            parts = (*flat.padded(person[moment[:, 0]], lengths[rows]), age_days[moment], last[moment], is_asked)
            *inputs, wanted = (torch.as_tensor(part, device=self.device) for part in parts)
            yield moment[is_asked], self.network.features_at(*inputs)[wanted]

    @cached_property
    def _highest(self) -> Tensor:
        """(SEXES, tokens): of a log rate."""
        return torch.where(self.can_have, math.inf, math.log(LOWEST_RATE))


class _Head(NamedTuple):
    """From the features of some moments to log rates."""

    weight: Tensor
    base: BaseRates | None
    highest: Tensor

    def of_all(self, features: Tensor, sex: Tensor, age_days: Tensor, birth_day: Tensor) -> Tensor:
        log_rates = functional.linear(features, self.weight)
        if self.base:
            log_rates += _log(self.base(sex, age_days, birth_day))
        return log_rates.clamp_max_(self.highest.index_select(0, sex))

    def of_one(self, outcome: Tensor, features: Tensor, sex: Tensor, age_days: Tensor, birth_day: Tensor) -> Tensor:
        log_rates = (features * self.weight.index_select(0, outcome)).sum(1)
        if self.base:
            log_rates += _log(self.base.of(outcome, sex, age_days, birth_day, torch.full_like(sex, FOLLOWED)))
        return log_rates.clamp_max_(self.highest[sex, outcome])


def _log(rates: Tensor) -> Tensor:
    return rates.clamp_min_(LOWEST_RATE).log_()


def _described_for(description: dict[str, Any], tokens: set[str]) -> dict[str, Any]:
    description = copy.deepcopy(description)
    provenance = description.get("provenance", {})
    for key in provenance.keys() & {"named_tokens", "code_names", "same_day"}:
        provenance[key] = {token: about for token, about in provenance[key].items() if token in tokens}
    for about in provenance.get("named_tokens", {}).values():
        about["comes_with"] = [token for token in about["comes_with"] if token in tokens]
    for token, shares in provenance.get("same_day", {}).items():
        provenance["same_day"][token] = {other: share for other, share in shares.items() if other in tokens}
    return description


def spans(falling_lengths: NDArray[np.int64], positions: int) -> Iterator[tuple[int, int]]:
    """Runs of people whose padded histories hold at most that many positions, or one person."""
    first = 0
    while first < len(falling_lengths):
        stop = min(first + max(1, positions // int(falling_lengths[first])), len(falling_lengths))
        yield first, stop
        first = stop
