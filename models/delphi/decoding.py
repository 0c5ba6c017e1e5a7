"""Many histories that grow a token at a time, with a key-value cache so that no earlier token is computed again."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from lifecourse.models.delphi.kernels import attention, last_attention
from lifecourse.models.delphi.network import Network, causal_mask

_SPARE_SLOTS = 8
# Larger arrays come fresh from the system each time, and touching new pages costs more than the arithmetic.
_CPU_BYTES_PER_LAYER = 2**25
# Some CUDA attention kernels take no larger batch.
MOST_ROWS = 2**16 - 1


@dataclass
class Decoder:
    network: Network
    cache: list[list[Tensor]]  # each layer's keys and values, (rows, slots, width)
    used: Tensor  # (rows,): the slots filled
    age_days: Tensor  # (rows,): of the last token
    sums: Tensor | None  # (rows, fadings, rank): the additive path at that age
    table: Tensor  # the network's token table, computed once

    @classmethod
    def start(cls, network: Network, token: Tensor, age_days: Tensor, dtype: torch.dtype = torch.float32) -> Self:
        """From histories in which every token is a key, padded on the right. They may be empty."""
        shape, (rows, length) = network.shape, token.shape
        is_key = network.is_key(token)
        size = (rows, length + _SPARE_SLOTS, shape.width)
        cache = [[torch.zeros(size, dtype=dtype, device=token.device) for _ in range(2)] for _ in range(shape.layers)]
        used, last_age = is_key.sum(1), (age_days * is_key).amax(1)
        table = network.token_table()
        embedded, effects = network.embed(token, table)
        visible = causal_mask(is_key)
        sums = None if effects is None else network.running_sums(effects, age_days, visible)
        bias = torch.where(visible, 0.0, -math.inf)[:, None]

        def attend(layer: list[Tensor], query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            layer[0][:, :length], layer[1][:, :length] = (part.transpose(1, 2).flatten(2) for part in (key, value))
            return attention(query, key, value, bias)

        if is_key.any():
            network.features(embedded, age_days, sums, [partial(attend, layer) for layer in cache])
        if sums is not None:
            sums = sums[torch.arange(rows), (used - 1).clamp_min(0)].float()
        return cls(network, cache, used, last_age, sums, table)

    def take(self, rows: Tensor) -> Self:
        """A copy of some rows, which may repeat."""
        sums = None if self.sums is None else self.sums[rows]
        cache = [[part.index_select(0, rows) for part in layer] for layer in self.cache]
        return type(self)(self.network, cache, self.used[rows], self.age_days[rows], sums, self.table)

    def keep_only(self, is_kept: Tensor) -> Tensor:
        """Drop the other rows, and return where each row was. The last rows fill the holes, so little is copied."""
        count = int(is_kept.sum())
        holes, movers = (~is_kept[:count]).nonzero()[:, 0], count + is_kept[count:].nonzero()[:, 0]
        for layer in self.cache:
            layer[:] = (part[:count].index_copy_(0, holes, part.index_select(0, movers)) for part in layer)
        rows = torch.arange(count, device=is_kept.device).index_copy_(0, holes, movers)
        self.used, self.age_days = self.used[rows], self.age_days[rows]
        self.sums = None if self.sums is None else self.sums[rows]
        return rows

    def step(self, token: Tensor, age_days: Tensor, rows: Tensor | None = None, keep: Tensor | None = None) -> Tensor:
        """The features of one more token for all rows, or for those given. Where `keep` is false it is forgotten."""
        network = self.network
        chosen = slice(None) if rows is None else rows
        rows = torch.arange(len(token), device=token.device) if rows is None else rows
        slot = self.used[chosen]
        length = int(slot.max()) + 1
        for layer in self.cache:
            if length > layer[0].shape[1]:
                layer[:] = (functional.pad(part, (0, 0, 0, max(2 * _SPARE_SLOTS, length // 2))) for part in layer)
        bias = torch.where(torch.arange(length, device=token.device) <= slot[:, None], 0.0, -math.inf)[:, None]

        def attend(layer: list[Tensor], query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            layer[0][rows, slot], layer[1][rows, slot] = key.flatten(1), value.flatten(1)
            keys, values = (part if isinstance(chosen, slice) else part.index_select(0, rows) for part in layer)
            return last_attention(query[:, :, 0], keys[:, :length], values[:, :length], bias)[:, :, None]

        is_stored = network.is_key(token) if keep is None else network.is_key(token) & keep
        embedded, effects = network.embed(token[:, None], self.table)
        sums = None
        if self.sums is not None and effects is not None:
            fading = torch.exp((self.age_days[chosen] - age_days)[:, None] * network.fading_per_day)
            sums = self.sums[chosen] * fading[..., None] + effects * is_stored[:, None, None]
            self.sums[chosen] = sums
            sums = sums[:, None]
        features = network.features(embedded, age_days[:, None], sums, [partial(attend, layer) for layer in self.cache])
        self.used[chosen] = slot + is_stored
        self.age_days[chosen] = age_days
        return features[:, 0]


def rows_that_fit(network: Network, slots: int, device: torch.device) -> int:
    """How many histories of that length to grow at once."""
    is_cuda = device.type == "cuda"
    budget = torch.cuda.mem_get_info(device)[0] // 4 if is_cuda else _CPU_BYTES_PER_LAYER * network.shape.layers
    cache_bytes = 8 * network.shape.layers * network.shape.width * (slots + _SPARE_SLOTS)
    # Reading the history takes a few (heads, length, length) arrays, and each step a few of the vocabulary's size.
    row_bytes = cache_bytes + 8 * network.shape.heads * slots**2 + 64 * network.n_tokens
    return max(1, min(budget // row_bytes, MOST_ROWS))
