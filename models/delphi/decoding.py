"""Many histories that grow a token at a time, with a key-value cache so that no earlier token is computed again."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from lifecourse.models.delphi.kernels import attention, last_attention
from lifecourse.models.delphi.network import AdditiveNetwork, HazardNetwork, KnotNetwork
from lifecourse.models.delphi.transformer import Network, causal_mask
from lifecourse.models.delphi.vocabulary import KNOT

_SPARE_SLOTS = 8
# Histories are read in pieces that a CPU's cache holds, each padded only to its own longest.
_CPU_POSITIONS = 4096
# Larger arrays come fresh from the system each time, and touching new pages costs more than the arithmetic.
_CPU_BYTES_PER_LAYER = 2**25
# Lives take as many turns as the longest of them, and a turn has a fixed cost, so they are drawn in larger batches.
_CPU_BYTES_OF_LIVES = 2**28
_USUAL_NEW_TOKENS = 32
# Some CUDA attention kernels take no larger batch.
MOST_ROWS = 2**16 - 1


@dataclass
class Decoder:
    network: Network
    table: Tensor  # the network's token table, computed once
    effects: Tensor | None  # (tokens, parts, sums): likewise
    cache: list[list[Tensor]]  # each layer's keys and values, (rows, slots, width)
    token: Tensor  # (rows, slots)
    age_days: Tensor  # (rows, slots)
    used: Tensor  # (rows,): the slots filled
    state: Tensor  # (rows, width): the transformer's at the last token

    @classmethod
    def start(cls, network: Network, token: Tensor, age_days: Tensor, dtype: torch.dtype = torch.float32) -> Self:
        """From histories in which every token is a key, padded on the right."""
        shape, (rows, length) = network.shape, token.shape
        size = (rows, length + _SPARE_SLOTS, shape.width)
        cache = [[torch.zeros(size, dtype=dtype, device=token.device) for _ in range(2)] for _ in range(shape.layers)]
        table, effects, used = network.token_table(), None, network.is_key(token).sum(1)
        if isinstance(network, AdditiveNetwork):
            effects = network.effects_of(torch.arange(network.n_tokens, device=token.device), table).float()
        at_once, states = max(1, _CPU_POSITIONS // length) if token.is_cpu else rows, []
        for some in (slice(first, first + at_once) for first in range(0, rows, at_once)):
            filled = some, slice(int(used[some].max()))
            their_cache = [[part[filled] for part in layer] for layer in cache]
            states.append(_read(network, table, token[filled], age_days[filled], their_cache))
        token, age_days = (functional.pad(part, (0, _SPARE_SLOTS)) for part in (token, age_days))
        return cls(network, table, effects, cache, token, age_days, used, torch.cat(states).float())

    @property
    def last_age_days(self) -> Tensor:
        return self.age_days.gather(1, self.used[:, None] - 1)[:, 0]

    def take(self, rows: Tensor) -> Self:
        """A copy of some rows, which may repeat."""
        copy = replace(self, cache=[[part.index_select(0, rows) for part in layer] for layer in self.cache])
        copy._select(rows)
        return copy

    def keep_only(self, is_kept: Tensor) -> Tensor:
        """Drop the other rows, and return where each row was. The last rows fill the holes, so little is copied."""
        count = int(is_kept.sum())
        holes, movers = (~is_kept[:count]).nonzero()[:, 0], count + is_kept[count:].nonzero()[:, 0]
        for layer in self.cache:
            layer[:] = (part[:count].index_copy_(0, holes, part.index_select(0, movers)) for part in layer)
        rows = torch.arange(count, device=is_kept.device).index_copy_(0, holes, movers)
        self._select(rows)
        return rows

    def append(self, token: Tensor, age_days: Tensor, rows: Tensor) -> None:
        """One more token for each of those rows."""
        if 2 * len(rows) > len(self.used):
            # A step of all the rows is quicker than a copy of most of the cache.
            every_token, ages = (part.new_ones(len(self.used)).index_copy_(0, rows, part) for part in (token, age_days))
            state = self._step(every_token, ages, None)[0][rows]
        else:
            state = self._step(token, age_days, rows)[0]
        self.state[rows] = state.float()
        self.used[rows] += 1

    def features_at(
        self, age_days: Tensor, rows: Tensor | None = None, is_before_entry: Tensor | None = None
    ) -> Tensor:
        """For all rows or those given, at an age on or after the last token."""
        network, chosen = self.network, slice(None) if rows is None else rows
        if isinstance(network, HazardNetwork):
            sums = self._sums(age_days, chosen, self.used[chosen])
            return network.ahead(self.state[chosen], self.last_age_days[chosen], age_days, sums, is_before_entry)
        if isinstance(network, KnotNetwork):
            state, their_sums = self._step(torch.full_like(self.used[chosen], KNOT), age_days, rows)
            return torch.cat([network.norm(state), *their_sums], dim=1)
        return network.norm(self.state[chosen])

    def _select(self, rows: Tensor) -> None:
        parts = (self.token, self.age_days, self.used, self.state)
        self.token, self.age_days, self.used, self.state = (part.index_select(0, rows) for part in parts)

    def _sums(self, at_days: Tensor, chosen: Tensor | slice, counts: Tensor) -> Tensor:
        assert isinstance(self.network, AdditiveNetwork) and self.effects is not None
        device, parts = counts.device, self.effects.shape[1]
        # Only the filled slots, one row after another.
        row, firsts = torch.repeat_interleave(counts), counts.cumsum(0) - counts
        row_starts = torch.arange(0, self.token.numel(), self.token.shape[1], device=device)[chosen]
        slot = torch.arange(len(row), device=device) + (row_starts - firsts).take(row)
        weights = self.network.time_weights(at_days.take(row) - self.age_days.take(slot))
        effects = self.token.take(slot)[:, None] * parts + torch.arange(parts, device=device)
        table = self.effects.flatten(0, 1)
        return functional.embedding_bag(
            effects.flatten(), table, firsts * parts, per_sample_weights=weights.flatten(), mode="sum"
        )

    def _step(self, token: Tensor, age_days: Tensor, rows: Tensor | None) -> tuple[Tensor, list[Tensor]]:
        """The state of a token in the next free slot, which stays free; and any sums that went into it."""
        network, chosen = self.network, slice(None) if rows is None else rows
        rows = torch.arange(len(token), device=token.device) if rows is None else rows
        slot = self.used[chosen]
        length = int(slot.max()) + 1
        if length > self.token.shape[1]:
            more = max(2 * _SPARE_SLOTS, length // 2)
            self.token, self.age_days = (functional.pad(part, (0, more)) for part in (self.token, self.age_days))
            for layer in self.cache:
                layer[:] = (functional.pad(part, (0, 0, 0, more)) for part in layer)
        self.token[rows, slot], self.age_days[rows, slot] = token, age_days
        bias = torch.where(torch.arange(length, device=token.device) <= slot[:, None], 0.0, -math.inf)[:, None]

        def attend(layer: list[Tensor], query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            layer[0][rows, slot], layer[1][rows, slot] = key.flatten(1), value.flatten(1)
            keys, values = (part[:, :length] for part in layer)
            if not isinstance(chosen, slice):
                keys, values = keys.index_select(0, rows), values.index_select(0, rows)
            return last_attention(query[:, :, 0], keys, values, bias)[:, :, None]

        inputs, sums = network.inputs(token, age_days, self.table), []
        if isinstance(network, KnotNetwork):
            sums = [self._sums(age_days, chosen, slot + 1)]
            inputs = inputs + network.sums_in(sums[0])
        return network.states(inputs[:, None], [partial(attend, layer) for layer in self.cache])[:, 0], sums


def _read(network: Network, table: Tensor, token: Tensor, age_days: Tensor, cache: list[list[Tensor]]) -> Tensor:
    """Fill the cache, and return the state at each row's last token."""
    is_key = network.is_key(token)
    visible, inputs = causal_mask(is_key), network.inputs(token, age_days, table)
    bias = torch.where(visible, 0.0, -math.inf)[:, None]
    if isinstance(network, KnotNetwork):
        inputs = inputs + network.sums_in(network.summed_effects(token, age_days, age_days, visible, table))

    def attend(layer: list[Tensor], query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        layer[0][:], layer[1][:] = (part.transpose(1, 2).flatten(2) for part in (key, value))
        return attention(query, key, value, bias)

    states = network.states(inputs, [partial(attend, layer) for layer in cache])
    return states[torch.arange(len(token)), is_key.sum(1) - 1]


def rows_that_fit(network: Network, slots: int, device: torch.device) -> int:
    """How many histories of that length to grow at once."""
    is_cuda = device.type == "cuda"
    budget = torch.cuda.mem_get_info(device)[0] // 4 if is_cuda else _CPU_BYTES_PER_LAYER * network.shape.layers
    # Reading the history takes a few (heads, length, length) arrays, and each step a few of the vocabulary's size.
    row_bytes = _cache_bytes(network, slots) + 8 * network.shape.heads * slots**2 + 64 * network.n_tokens
    return max(1, min(budget // row_bytes, MOST_ROWS))


def lives_that_fit(network: Network, slots: int, device: torch.device) -> int:
    """How many histories of that length to continue to their end at once."""
    if device.type == "cuda":
        return rows_that_fit(network, slots + _USUAL_NEW_TOKENS, device)
    # Attention pads every history to the longest, so long ones are drawn in smaller batches than memory would allow.
    row_bytes = _cache_bytes(network, 4 * slots + _USUAL_NEW_TOKENS) + 8 * network.n_tokens
    return max(1, min(_CPU_BYTES_OF_LIVES // row_bytes, MOST_ROWS))


def _cache_bytes(network: Network, slots: int) -> int:
    return 8 * network.shape.layers * network.shape.width * (slots + _SPARE_SLOTS)
