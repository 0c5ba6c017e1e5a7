"""The transformer as published, which is also the trunk of our own networks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifecourse.models.delphi.dropout import Dropout, keep_all
from lifecourse.models.delphi.kernels import attention, tanh_gelu
from lifecourse.models.delphi.vocabulary import KNOT
from lifecourse.models.histories import DAYS_PER_YEAR

INITIAL_SD = 0.02

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Architecture:
    layers: int
    heads: int
    width: int
    kind: Literal["published", "hazard", "knots"] = "published"
    additive_rank: int = 0
    has_full_table: bool = False  # of each token's effects on every outcome

    @property
    def is_published(self) -> bool:
        return self.kind == "published"


class Block(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads = shape.heads
        self.attention_norm = nn.LayerNorm(shape.width, bias=False)
        self.attention_in = nn.Linear(shape.width, 3 * shape.width, bias=False)
        self.attention_out = nn.Linear(shape.width, shape.width, bias=False)
        self.feed_norm = nn.LayerNorm(shape.width, bias=False)
        self.feed_in = nn.Linear(shape.width, 4 * shape.width, bias=False)
        self.feed_out = nn.Linear(4 * shape.width, shape.width, bias=False)
        self.gelu = tanh_gelu if shape.is_published else functional.gelu

    def forward(self, hidden: Tensor, attend: Attend, dropout: Dropout) -> Tensor:
        people, length, _ = hidden.shape
        projected = self.attention_in(self.attention_norm(hidden)).view(people, length, 3, self.heads, -1)
        attended = attend(*projected.permute(2, 0, 3, 1, 4).unbind())  # each (people, heads, length, head width)
        hidden = hidden + dropout(self.attention_out(attended.transpose(1, 2).flatten(2)))
        inner = self.gelu(self.feed_in(self.feed_norm(hidden)))
        return hidden + dropout(self.feed_out(inner))


class Network(nn.Module):
    """Its rates hold from one token to the next, and `no_event` is a token like any other."""

    frequencies: Tensor

    def __init__(self, shape: Architecture, vocabulary: Sequence[str]) -> None:
        super().__init__()
        self.shape, self.n_tokens = shape, len(vocabulary)
        frequencies = torch.exp(torch.arange(0, shape.width, 2) * (-math.log(10_000) / shape.width))
        self.register_buffer("frequencies", frequencies, persistent=False)
        self.age = nn.Linear(shape.width, shape.width, bias=False)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.norm = nn.LayerNorm(shape.width, bias=False)
        if shape.is_published:
            self.embedding = nn.Parameter(torch.zeros(self.n_tokens, shape.width))

    def initialise(self, seed: int) -> None:
        generator = torch.Generator().manual_seed(seed)
        for name, weight in self.named_parameters():
            if weight.dim() == 2 and not name.startswith(("head.", "effects", "profiles")):
                is_residual = name.endswith("_out.weight")
                sd = INITIAL_SD / math.sqrt(2 * self.shape.layers) if is_residual else INITIAL_SD
                nn.init.normal_(weight, std=sd, generator=generator)

    def is_key(self, token: Tensor) -> Tensor:
        """Whether later positions read a token."""
        return token >= KNOT

    def token_table(self) -> Tensor:
        """A row per token, which starts with its input to the transformer."""
        return self.embedding

    def head_weight(self) -> Tensor:
        return self.embedding

    def weights_of(self, kept: Tensor) -> dict[str, Tensor]:
        """The weights of a network that has only those tokens."""
        return self.state_dict() | {"embedding": self.embedding[kept]}

    def age_waves(self, age_days: Tensor) -> Tensor:
        angles = (age_days / DAYS_PER_YEAR)[..., None] * self.frequencies
        return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)

    def inputs(self, token: Tensor, age_days: Tensor, table: Tensor) -> Tensor:
        return functional.embedding(token, table[:, : self.shape.width]) + self.age(self.age_waves(age_days))

    def states(self, inputs: Tensor, attends: Sequence[Attend], dropout: Dropout | None = None) -> Tensor:
        dropout = dropout or keep_all
        hidden = dropout(inputs)
        for block, attend in zip(self.blocks, attends, strict=True):
            hidden = block(hidden, attend, dropout)
        return hidden

    def attends(self, visible: Tensor, dropout: Dropout | None = None) -> list[Attend]:
        bias = torch.where(visible, 0.0, -math.inf)[:, None]
        return [partial(attention, bias=bias, dropout=dropout)] * self.shape.layers

    def forward(
        self, token: Tensor, age_days: Tensor, visible: Tensor | None = None, dropout: Dropout | None = None
    ) -> Tensor:
        """(people, length, features), for the head. `visible` is (people, queries, keys), and causal by default."""
        visible = causal_mask(self.is_key(token)) if visible is None else visible
        inputs = self.inputs(token, age_days, self.embedding)
        return self.norm(self.states(inputs, self.attends(visible, dropout), dropout))

    def features_at(self, token: Tensor, age_days: Tensor, at_days: Tensor, last: Tensor) -> Tensor:
        """(people, moments, features) at the ages `at_days`, given each history up to and with the positions `last`.

        On the day of that token, they are its own. Later, they are those of a `no_event` that nothing else reads.
        """
        is_own = age_days.gather(1, last) == at_days
        if is_own.all():
            return at_positions(self(token, age_days), last)
        features, length = self.with_knots(token, age_days, at_days, last), token.shape[1]
        return torch.where(is_own[..., None], at_positions(features, last), features[:, length:])

    def with_knots(self, token: Tensor, age_days: Tensor, at_days: Tensor, last: Tensor) -> Tensor:
        """The features of the tokens, and then of a `no_event` for each moment."""
        n_moments, is_key = last.shape[1], self.is_key(token)
        visible = causal_mask(functional.pad(is_key, (0, n_moments)))
        visible[:, -n_moments:, :-n_moments] = keys_up_to(is_key, last)
        return self(functional.pad(token, (0, n_moments), value=KNOT), torch.cat([age_days, at_days], dim=1), visible)


def causal_mask(is_key: Tensor) -> Tensor:
    """(people, queries, keys): a position sees itself and the keys before it."""
    place = torch.arange(is_key.shape[1], device=is_key.device)
    return (is_key[:, None, :] & (place[:, None] > place)) | (place[:, None] == place)


def keys_up_to(is_key: Tensor, last: Tensor) -> Tensor:
    """(people, moments, keys)"""
    return is_key[:, None, :] & (torch.arange(is_key.shape[1], device=is_key.device) <= last[..., None])


def at_positions(by_position: Tensor, places: Tensor) -> Tensor:
    """(people, moments, width) from (people, length, width)."""
    firsts = torch.arange(len(places), device=places.device)[:, None] * by_position.shape[1]
    return functional.embedding(firsts + places, by_position.flatten(0, 1))
