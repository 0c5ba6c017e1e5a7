"""The network's features at the end of many masked copies of a few histories.

Attention is causal, so copies that start alike share those positions, and each is computed once. A position that
nothing later reads is not computed at all, and the last layer is computed only at the end of each copy.
"""

import math
from functools import partial
from typing import NamedTuple, cast

import torch
from torch import Tensor
from torch.nn import functional

from lifecourse.models.delphi.kernels import last_attention
from lifecourse.models.delphi.network import Block, Network
from lifecourse.models.histories import DAYS_PER_YEAR

# Copies attend in this many groups of like size, so that there is little padding.
_GROUPS = 4


class _Copies(NamedTuple):
    rows: Tensor  # (copies,)
    nodes: Tensor  # (copies, slots): the computed positions that each reads, in order, padded on the left
    bias: Tensor  # (copies, 1, queries, slots), where the queries are the last slots
    own_slots: Tensor  # among all the queries, the positions that no earlier copy shares


class MaskedNetwork:
    """Gives what `Network.forward` gives at the last position."""

    def __init__(self, network: Network) -> None:
        self.network = network
        every_token = torch.arange(network.n_tokens, device=network.frequencies.device)
        self.embedded, effects = network.embed(every_token, network.token_table())
        self.effects = self.effects_in = None
        if effects is not None:
            self.effects = effects.contiguous()
            by_fading = network.sums_in.weight.unflatten(1, (len(network.fading_per_day), -1))
            self.effects_in = torch.einsum("tr,wfr->ftw", effects, by_fading).flatten(0, 1).contiguous()

    def last_features(self, token: Tensor, person: Tensor, age_days: Tensor) -> Tensor:
        """(copies, features) from tokens of (copies, length), padded on the left, and ages of (people, length)."""
        network, length = self.network, token.shape[1]
        is_read = network.is_key(token)
        is_read[:, -1] = True
        differs = (token != token.roll(1, 0)) | (person != person.roll(1))[:, None]
        differs[0], differs[:, -1] = True, True
        is_own = is_read & (differs.cumsum(1) > 0)
        row, place = is_own.nonzero(as_tuple=True)
        node = (is_own.flatten().cumsum(0).view_as(token) - 1).mul_(is_own).cummax(0).values
        # The published model reads every position, so its copies differ only in how many are their own.
        groups = _in_groups(node, is_read, is_own, (is_own if network.shape.is_published else is_read).sum(1))

        angles = (age_days / DAYS_PER_YEAR)[..., None] * network.frequencies
        ages = network.age(torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2))
        position = person[row] * length + place
        hidden = functional.embedding(token[row, place], self.embedded)
        hidden += functional.embedding(position, ages.flatten(0, 1))
        sums = []
        if self.effects is not None and self.effects_in is not None:
            since = (age_days[:, :, None] - age_days[:, None, :]).clamp_min(0)
            faded = torch.exp(since[:, None] * -network.fading_per_day[:, None, None]).tril_().transpose(1, 2)
            fadings = torch.arange(faded.shape[2], device=token.device)[:, None]
            rows_of_effects = (token[:, None] + fadings * network.n_tokens).flatten(1).int()
            weights = faded.flatten(0, 1).flatten(1).index_select(0, position)
            hidden += _weighted_sum(self.effects_in, rows_of_effects.index_select(0, row), weights)
            sums = [_weighted_sum(self.effects, token, weights) for weights in faded[person, -1].unbind(1)]

        *early, last = cast(list[Block], list(network.blocks))
        for block in early:
            hidden = block(hidden[None], partial(_attend, groups), _no_dropout)[0]
        return torch.cat([network.norm(_last_block(last, hidden, node[:, -1], groups)), *sums], dim=1)


def _in_groups(node: Tensor, is_read: Tensor, is_own: Tensor, size: Tensor) -> list[_Copies]:
    read_last = is_read.byte().argsort(dim=1, stable=True)
    groups = []
    for rows in size.argsort(stable=True).chunk(_GROUPS):
        n_keys, n_queries = (int(flags[rows].sum(1).max()) for flags in (is_read, is_own))
        slots = rows[:, None], read_last[rows, -n_keys:]
        place = torch.arange(n_keys, device=node.device)
        asking = place[-n_queries:, None]
        is_visible = (is_read[slots][:, None] & (place < asking)) | (place == asking)
        own_slots = is_own[slots][:, -n_queries:].flatten().nonzero()[:, 0]
        groups.append(_Copies(rows, node[slots], torch.where(is_visible, 0.0, -math.inf)[:, None], own_slots))
    return groups


def _attend(groups: list[_Copies], *parts: Tensor) -> Tensor:
    """The queries, keys and values are each (1, heads, nodes, head width)."""
    heads = parts[0].shape[1]
    by_node = [part[0].transpose(0, 1).flatten(1).contiguous() for part in parts]
    attended = torch.empty_like(by_node[0])
    for copies in groups:
        asking = copies.nodes[:, -copies.bias.shape[2] :]
        query, key, value = (
            functional.embedding(nodes, part).unflatten(2, (heads, -1)).transpose(1, 2)
            for nodes, part in zip((asking, copies.nodes, copies.nodes), by_node, strict=True)
        )
        by_slot = functional.scaled_dot_product_attention(query, key, value, copies.bias)
        by_slot = by_slot.transpose(1, 2).flatten(2).flatten(0, 1)
        attended.index_copy_(0, asking.flatten()[copies.own_slots], by_slot.index_select(0, copies.own_slots))
    return attended.unflatten(1, (heads, -1)).transpose(0, 1)[None]


def _last_block(block: Block, hidden: Tensor, ends: Tensor, groups: list[_Copies]) -> Tensor:
    normed, (to_query, to_key, to_value) = block.attention_norm(hidden), block.attention_in.weight.chunk(3)
    keys, values = functional.linear(normed, to_key), functional.linear(normed, to_value)
    query = functional.linear(normed.index_select(0, ends), to_query).unflatten(1, (block.heads, -1))
    attended = torch.empty_like(query)
    for copies in groups:
        key, value = (functional.embedding(copies.nodes, part) for part in (keys, values))
        attended[copies.rows] = last_attention(query[copies.rows], key, value, copies.bias[:, :, -1])
    hidden = hidden.index_select(0, ends) + block.attention_out(attended.flatten(1))
    return hidden + block.feed_out(block.gelu(block.feed_in(block.feed_norm(hidden))))


def _weighted_sum(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    return functional.embedding_bag(rows, table, per_sample_weights=weights.contiguous(), mode="sum")


def _no_dropout(values: Tensor) -> Tensor:
    return values
