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

from lifecourse.models.delphi.dropout import keep_all
from lifecourse.models.delphi.kernels import last_attention
from lifecourse.models.delphi.network import AdditiveNetwork, HazardNetwork, KnotNetwork
from lifecourse.models.delphi.transformer import Block, Network

# Copies attend in this many groups of like size, so that there is little padding.
_GROUPS = 4


class _Copies(NamedTuple):
    rows: Tensor  # (copies,)
    nodes: Tensor  # (copies, slots): the computed positions that each reads, in order, padded on the left
    bias: Tensor  # (copies, 1, queries, slots), where the queries are the last slots
    own_slots: Tensor  # among all the queries, the positions that no earlier copy shares


class MaskedFeatures:
    """Gives what `Network.features_at` gives at the age of the last position."""

    def __init__(self, network: Network) -> None:
        self.network, table = network, network.token_table()
        self.embedded = table[:, : network.shape.width].contiguous()
        if isinstance(network, AdditiveNetwork):
            every_token = torch.arange(network.n_tokens, device=table.device)
            self.effects = network.effects_of(every_token, table) * network.is_key(every_token)[:, None, None]

    def last_features(self, token: Tensor, person: Tensor, age_days: Tensor) -> Tensor:
        """(copies, features) from tokens of (copies, length), padded on the left, and ages of (people, length)."""
        network, length, copy = self.network, token.shape[1], torch.arange(len(token), device=token.device)
        is_read = network.is_key(token)
        # The hazard network looks ahead from the last token that is left. The others ask at the last position.
        is_read[:, -1] |= not isinstance(network, HazardNetwork)
        end = (is_read * torch.arange(length, device=token.device)).amax(1)
        differs = (token != token.roll(1, 0)) | (person != person.roll(1))[:, None]
        differs[0] = True
        is_own = is_read & (differs.cumsum(1) > 0)
        is_own[copy, end] = True
        row, place = is_own.nonzero(as_tuple=True)
        node = (is_own.flatten().cumsum(0).view_as(token) - 1).mul_(is_own).cummax(0).values
        groups = _in_groups(node, is_read, is_own)

        hidden = functional.embedding(token[row, place], self.embedded)
        hidden += functional.embedding(
            person[row] * length + place, network.age(network.age_waves(age_days)).flatten(0, 1)
        )
        if isinstance(network, KnotNetwork):
            weights = network.time_weights(age_days[:, :, None] - age_days[:, None, :])
            weights *= torch.ones(length, length, device=token.device).tril()[..., None]
            hidden += _weighted_sum(network.sums_in(self.effects), token[row], weights[person[row], place])
        *early, last = cast(list[Block], list(network.blocks))
        for block in early:
            hidden = block(hidden[None], partial(_attend, groups), keep_all)[0]
        state = _last_block(last, hidden, node[copy, end], groups)
        if not isinstance(network, AdditiveNetwork):
            return network.norm(state)
        sums = _weighted_sum(self.effects, token, network.time_weights(age_days[:, -1:] - age_days)[person])
        if isinstance(network, HazardNetwork):
            return network.ahead(state, age_days[person, end], age_days[person, -1], sums)
        return torch.cat([network.norm(state), sums], dim=1)


def _in_groups(node: Tensor, is_read: Tensor, is_own: Tensor) -> list[_Copies]:
    read_last = is_read.byte().argsort(dim=1, stable=True)
    groups, size = [], is_own.sum(1) * node.shape[1] + is_read.sum(1)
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


def _weighted_sum(effects: Tensor, token: Tensor, weights: Tensor) -> Tensor:
    """From effects of (tokens, parts, width), and weights of (rows, length, parts)."""
    rows = token[..., None] * effects.shape[1] + torch.arange(effects.shape[1], device=token.device)
    return functional.embedding_bag(
        rows.flatten(1), effects.flatten(0, 1), per_sample_weights=weights.flatten(1), mode="sum"
    )
