"""The transformer: as published, or with an additive path and a head that gives log rate ratios."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifecourse.models.delphi.dropout import Dropout
from lifecourse.models.delphi.kernels import attention, tanh_gelu
from lifecourse.models.delphi.vocabulary import KNOT, code_families
from lifecourse.models.histories import DAYS_PER_YEAR

INITIAL_SD = 0.02
# Adam moves every weight by about the same amount a step, and the table's effects have further to go than the rest.
EFFECT_SCALE = 4.0
# The additive path holds each token twice: for life, and fading with this time constant. Bundles rely on these.
FADING_YEARS = (math.inf, 2.0)
# A low gain keeps the untrained model near the age-sex rates.
_FIRST_OUTPUT_GAIN = 0.3

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Architecture:
    layers: int
    heads: int
    width: int
    knot_years: int | None = None  # None for the published model, in which `no_event` is a token like any other
    additive_rank: int = 0  # 0 for a full table of tokens by outcomes

    @property
    def is_published(self) -> bool:
        return self.knot_years is None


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


class TokenTable(nn.Module):
    """A row per token: its own, plus one shared by its letter and one by its block, so rare codes borrow strength."""

    families: Tensor

    def __init__(self, vocabulary: Sequence[str], width: int) -> None:
        super().__init__()
        self.register_buffer("families", torch.tensor(code_families(vocabulary)), persistent=False)
        self.own = nn.Parameter(torch.zeros(len(vocabulary), width))
        self.shared = nn.Parameter(torch.zeros(max(map(max, code_families(vocabulary))) + 1, width))

    def forward(self) -> Tensor:
        return self.own + functional.embedding(self.families, self.shared).sum(1)


class Network(nn.Module):
    frequencies: Tensor
    fading_per_day: Tensor

    def __init__(self, shape: Architecture, vocabulary: Sequence[str]) -> None:
        super().__init__()
        self.shape, self.n_tokens = shape, len(vocabulary)
        frequencies = torch.exp(torch.arange(0, shape.width, 2) * (-math.log(10_000) / shape.width))
        self.register_buffer("frequencies", frequencies, persistent=False)
        self.age = nn.Linear(shape.width, shape.width, bias=False)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.norm = nn.LayerNorm(shape.width, bias=False)
        self.effects: nn.Parameter | None = None  # (outcomes, fadings x tokens): log rate ratios over EFFECT_SCALE
        if shape.is_published:
            self.embedding = nn.Parameter(torch.zeros(self.n_tokens, shape.width))
            return
        self.register_buffer("fading_per_day", 1 / (torch.tensor(FADING_YEARS) * DAYS_PER_YEAR), persistent=False)
        n_sums = len(FADING_YEARS) * (shape.additive_rank or self.n_tokens)
        self.tokens = TokenTable(vocabulary, shape.width + shape.additive_rank)
        self.sums_in = nn.Linear(n_sums, shape.width, bias=False)
        self.head = TokenTable(vocabulary, shape.width + (n_sums if shape.additive_rank else 0))
        if not shape.additive_rank:
            self.effects = nn.Parameter(torch.zeros(self.n_tokens, n_sums))

    def initialise(self, seed: int) -> None:
        generator = torch.Generator().manual_seed(seed)
        for name, weight in self.named_parameters():
            if weight.dim() == 2 and not name.startswith(("head.", "effects")):
                is_residual = name.endswith("_out.weight")
                sd = INITIAL_SD / math.sqrt(2 * self.shape.layers) if is_residual else INITIAL_SD
                nn.init.normal_(weight, std=sd, generator=generator)
        if not self.shape.is_published:
            nn.init.constant_(self.norm.weight, _FIRST_OUTPUT_GAIN)

    def is_key(self, token: Tensor) -> Tensor:
        """Whether later positions read a token. Ours never read a knot, so no rate depends on where knots fell."""
        return token >= KNOT if self.shape.is_published else token > KNOT

    def token_table(self) -> Tensor:
        return self.embedding if self.shape.is_published else self.tokens()

    def head_weight(self) -> Tensor:
        if self.shape.is_published:
            return self.embedding
        head = self.head() if self.effects is None else torch.cat([self.head(), self.effects * EFFECT_SCALE], dim=1)
        return head + functional.pad(self.tokens()[:, : self.shape.width], (0, self.sums_in.in_features))

    def forward(
        self, token: Tensor, age_days: Tensor, visible: Tensor | None = None, dropout: Dropout | None = None
    ) -> Tensor:
        """(people, length, features), for the head. `visible` is (people, queries, keys), and causal by default."""
        if visible is None:
            visible = causal_mask(self.is_key(token))
        bias = torch.where(visible, 0.0, -math.inf)[:, None]
        attend = partial(attention, bias=bias, dropout=dropout if self.shape.is_published else None)
        embedded, effects = self.embed(token, self.token_table())
        sums = None if effects is None else self.running_sums(effects, age_days, visible)
        return self.features(embedded, age_days, sums, [attend] * self.shape.layers, dropout)

    def embed(self, token: Tensor, table: Tensor) -> tuple[Tensor, Tensor | None]:
        """Each token's input to the transformer, and what it adds to the additive path."""
        rows = functional.embedding(token, table)
        if self.shape.is_published:
            return rows, None
        embedded, effects = rows.split([self.shape.width, self.shape.additive_rank], dim=-1)
        if not self.shape.additive_rank:
            effects = (token[..., None] == torch.arange(self.n_tokens, device=token.device)).float()
        return embedded, effects * self.is_key(token)[..., None]

    def running_sums(self, effects: Tensor, age_days: Tensor, visible: Tensor) -> Tensor:
        """(people, length, fadings, rank): the effects of the tokens so far, each faded by the time since."""
        since = (age_days[:, :, None] - age_days[:, None, :]).clamp_min(0)
        weights = torch.exp(since[:, :, None] * -self.fading_per_day[:, None]) * visible[:, :, None]
        return (weights.flatten(1, 2) @ effects).unflatten(1, (age_days.shape[1], -1))

    def features(
        self,
        embedded: Tensor,
        age_days: Tensor,
        sums: Tensor | None,
        attends: Sequence[Attend],
        dropout: Dropout | None = None,
    ) -> Tensor:
        dropout = dropout or _keep_all
        angles = (age_days / DAYS_PER_YEAR)[..., None] * self.frequencies
        hidden = embedded + self.age(torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2))
        if sums is not None:
            hidden = hidden + self.sums_in(sums.flatten(2))
        hidden = dropout(hidden)
        for block, attend in zip(self.blocks, attends, strict=True):
            hidden = block(hidden, attend, dropout)
        hidden = self.norm(hidden)
        if sums is None:
            return hidden
        hidden, sums = dropout(hidden.to(sums.dtype)), sums.flatten(2)
        return torch.cat([hidden, dropout(sums) if self.effects is None else sums], dim=-1)


def network_with(shape: Architecture, vocabulary: Sequence[str], weights: dict[str, Tensor]) -> Network:
    """Raises ValueError or RuntimeError unless the weights are finite and fit the shape."""
    # Checked first, so that a wrong size in a file cannot ask for more memory than the file's own weights take.
    sizes_fit = weights["age.weight"].shape[0] == shape.width and 0 < shape.layers < len(weights)
    sizes_fit = sizes_fit and shape.additive_rank <= max(weight.shape[-1] for weight in weights.values())
    if not sizes_fit or shape.heads < 1 or shape.width % shape.heads:
        raise ValueError("the sizes do not fit the weights")
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise ValueError("the weights are not finite")
    network = Network(shape, vocabulary)
    network.load_state_dict(weights)
    return network


def causal_mask(is_key: Tensor) -> Tensor:
    """(people, queries, keys): a position sees itself and the keys before it."""
    place = torch.arange(is_key.shape[1], device=is_key.device)
    return (is_key[:, None, :] & (place[:, None] > place)) | (place[:, None] == place)


def _keep_all(values: Tensor) -> Tensor:
    return values
