"""BEHRT: a BERT encoder over the sum of five embeddings, with a head for each of the two stages."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifecourse.models.behrt.batches import Batch, joined, seed_of
from lifecourse.models.behrt.encoding import (
    AGE,
    CODE,
    FIRST_GROUP,
    N_AGES,
    N_YEARS,
    NO_TARGET,
    PAD,
    POSITION,
    SEGMENT,
    TARGET,
    YEAR,
)
from lifecourse.models.behrt.plan import BehrtPlan, Shape, Stage
from lifecourse.models.delphi.dropout import Dropout
from lifecourse.models.delphi.kernels import attention

Weights = dict[str, Tensor]

INITIAL_STD, NORM_EPSILON = 0.02, 1e-12
_KNOT_YEARS = 10
# Adam moves a weight by about the learning rate a step, and a group's log odds have several units to go.
_ODDS_GAIN = 30.0
_USUAL_LOG_ODDS = -4.0


def _dropped(values: Tensor, dropout: Dropout | None) -> Tensor:
    return dropout(values) if dropout else values


def _table(rows: int, width: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(rows, width))


class Embeddings(nn.Module):
    def __init__(self, shape: Shape, n_groups: int) -> None:
        super().__init__()
        self.knot_years = 1 if shape.is_published else _KNOT_YEARS
        self.code, self.segment = _table(FIRST_GROUP + n_groups, shape.width), _table(2, shape.width)
        self.age, self.year = (_table(math.ceil((n - 1) / self.knot_years) + 1, shape.width) for n in (N_AGES, N_YEARS))
        self.position: Tensor
        if shape.is_published:
            self.register_buffer("position", sinusoids(shape.length, shape.width), persistent=False)
        else:
            self.position = _table(shape.length, shape.width)
        self.norm = nn.LayerNorm(shape.width, NORM_EPSILON)

    def forward(self, tokens: Tensor) -> Tensor:
        tables = {CODE: self.code, AGE: self._by_year(self.age), YEAR: self._by_year(self.year)}
        tables |= {POSITION: self.position, SEGMENT: self.segment}
        if tokens.is_cpu:
            return self.norm(sum(functional.embedding(tokens[:, field], table) for field, table in tables.items()))
        # One product in place of five look-ups, whose gradients a GPU need not add up in a fixed order.
        rows = [tokens[:, f, None] == torch.arange(len(table), device=tokens.device) for f, table in tables.items()]
        return self.norm(torch.cat(rows, 1).float() @ torch.cat(list(tables.values())))

    def _by_year(self, knots: Tensor) -> Tensor:
        """Straight lines between the knots. With a row for each year, a small cohort's people are learned by heart."""
        if self.knot_years == 1:
            return knots
        along = torch.arange(self.knot_years, device=knots.device)[:, None] / self.knot_years
        return torch.cat([torch.lerp(knots[:-1, None], knots[1:, None], along).flatten(0, 1), knots[-1:]])


def sinusoids(length: int, width: int) -> Tensor:
    """With BEHRT's exponent, which is twice the usual one."""
    dimension = torch.arange(width, dtype=torch.float64)
    angle = torch.arange(length)[:, None] / 10_000 ** (2 * dimension / width)
    return torch.where(dimension % 2 == 0, angle.sin(), angle.cos()).float()


class EncoderLayer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query_key_value, self.mix = nn.Linear(shape.width, 3 * shape.width), nn.Linear(shape.width, shape.width)
        self.widen, self.narrow = nn.Linear(shape.width, shape.feed_forward), nn.Linear(shape.feed_forward, shape.width)
        self.first_norm, self.second_norm = (nn.LayerNorm(shape.width, NORM_EPSILON) for _ in range(2))

    def forward(
        self, states: Tensor, batch: Batch, biases: list[Tensor], dropout: Dropout | None, only_cls: bool
    ) -> Tensor:
        attended = []
        for block, bias in zip(batch.split(self.query_key_value(states)), biases, strict=True):
            # Each is (people, heads, length, head width).
            query, key, value = block.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).contiguous()
            result = attention(query[:, :, :1] if only_cls else query, key, value, bias, dropout)
            attended.append(result.transpose(1, 2).reshape(-1, states.shape[1]))
        states = batch.firsts(states) if only_cls else states
        states = self.first_norm(states + _dropped(self.mix(joined(attended)), dropout))
        return self.second_norm(states + _dropped(self.narrow(functional.gelu(self.widen(states))), dropout))


class Encoder(nn.Module):
    def __init__(self, shape: Shape, n_groups: int) -> None:
        super().__init__()
        self.embeddings = Embeddings(shape, n_groups)
        self.layers = nn.ModuleList(EncoderLayer(shape) for _ in range(shape.layers))

    def forward(self, batch: Batch, dropout: Dropout | None, only_cls: bool = False) -> Tensor:
        """(tokens, width), or (people, width) where the last layer need work on CLS only."""
        biases = [bias[:, None, None] for bias in batch.split((batch.tokens[:, CODE] == PAD) * -10_000.0)]
        states = _dropped(self.embeddings(batch.tokens), dropout)
        for layer in self.layers:
            states = layer(states, batch, biases, dropout, only_cls and layer is self.layers[-1])
        return states


class MaskedNetwork(nn.Module):
    def __init__(self, shape: Shape, n_groups: int) -> None:
        super().__init__()
        self.shape, self.encoder = shape, Encoder(shape, n_groups)
        self.transform, self.norm = nn.Linear(shape.width, shape.width), nn.LayerNorm(shape.width, NORM_EPSILON)
        self.token_bias = nn.Parameter(torch.zeros(FIRST_GROUP + n_groups))

    def forward(self, batch: Batch, dropout: Dropout | None = None) -> tuple[Tensor, Tensor]:
        """Logits and their targets. A GPU keeps the tokens that have no target, so that no shape varies."""
        states, targets = self.encoder(batch, dropout), batch.tokens[:, TARGET]
        if states.is_cpu:
            chosen = targets.nonzero()[:, 0]
            states, targets = states.index_select(0, chosen), targets[chosen]
        states = self.norm(functional.gelu(self.transform(states)))
        bias = self.token_bias if self.shape.is_published else _ODDS_GAIN * self.token_bias
        return functional.linear(states, self.encoder.embeddings.code, bias), targets

    def loss_sum(self, batch: Batch, dropout: Dropout | None = None) -> Tensor:
        logits, targets = self(batch, dropout)
        return functional.cross_entropy(logits, targets, ignore_index=NO_TARGET, reduction="sum")

    def count(self, batch: Batch) -> Tensor:
        return (batch.tokens[:, TARGET] != NO_TARGET).sum()


class NextVisitNetwork(nn.Module):
    def __init__(self, shape: Shape, n_groups: int) -> None:
        super().__init__()
        self.encoder = Encoder(shape, n_groups)
        self.pooler, self.classifier = nn.Linear(shape.width, shape.width), nn.Linear(shape.width, n_groups)
        self.recurrence = None if shape.is_published else Recurrence(shape, n_groups)

    def forward(self, batch: Batch, dropout: Dropout | None = None) -> Tensor:
        """(people, groups) logits."""
        states = self.encoder(batch, dropout, only_cls=self.recurrence is None)
        pooled = self.pooler(batch.firsts(states) if self.recurrence else states).tanh()
        logits = self.classifier(_dropped(pooled, dropout))
        return logits + self.recurrence(states, batch) if self.recurrence else logits

    def loss_sum(self, batch: Batch, dropout: Dropout | None = None) -> Tensor:
        losses = functional.binary_cross_entropy_with_logits(self(batch, dropout), batch.labels, reduction="none")
        return (losses.mean(1) * batch.is_person).sum()

    def count(self, batch: Batch) -> Tensor:
        return batch.is_person.sum()


class Recurrence(nn.Module):
    """Each token speaks for its own group's return, which a narrow CLS cannot do for hundreds of groups at once."""

    def __init__(self, shape: Shape, n_groups: int) -> None:
        super().__init__()
        self.votes = nn.Linear(shape.width, 2)
        self.unseen_bias, self.seen_bias = (nn.Parameter(torch.zeros(n_groups)) for _ in range(2))

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        votes = functional.pad(self.votes(states), (0, 1), value=1.0)
        blocks = zip(batch.split(batch.tokens[:, CODE]), batch.split(votes), strict=True)
        averaged, summed, count = joined([self._by_group(*block) for block in blocks]).unbind(2)
        count = count.detach()
        bias = torch.where(count > 0, _ODDS_GAIN * self.seen_bias, _ODDS_GAIN * self.unseen_bias + _USUAL_LOG_ODDS)
        return bias + averaged / count.clamp_min(1) + summed / 4

    def _by_group(self, codes: Tensor, votes: Tensor) -> Tensor:
        n_tokens = FIRST_GROUP + len(self.seen_bias)
        if votes.is_cpu:
            sums = votes.new_zeros(len(codes), n_tokens, 3).scatter_add(1, codes[..., None].expand_as(votes), votes)
            return sums[:, FIRST_GROUP:]
        # A GPU scatters in no fixed order, so a run would not repeat.
        return (codes[:, None] == torch.arange(FIRST_GROUP, n_tokens, device=codes.device)[:, None]).float() @ votes


Network = MaskedNetwork | NextVisitNetwork


def new_network(shape: Shape, stage: Stage, n_groups: int) -> Network:
    return (MaskedNetwork if stage == "masked" else NextVisitNetwork)(shape, n_groups)


def initial_weights(plan: BehrtPlan, n_groups: int, start: Weights | None = None) -> Weights:
    """Drawn from the seed alone, so the three ways start alike. The whole encoder of `start` is then put in."""
    weights = dict(new_network(plan.shape, plan.stage, n_groups).state_dict())
    for name, weight in weights.items():
        if weight.dim() == 2:
            generator = torch.Generator().manual_seed(seed_of(plan.seed, name))
            weight.normal_(0, _initial_std(plan.shape, name, weight), generator=generator)
        elif name.endswith("bias"):
            weight.zero_()
        if start is not None and name.startswith("encoder."):
            if name not in start or start[name].shape != weight.shape:
                raise ValueError("The pre-trained weights are of another shape or another list of groups.")
            weight.copy_(start[name])
    return weights


def _initial_std(shape: Shape, name: str, weight: Tensor) -> float:
    """At BERT's 0.02, so little passes through a narrow network that a short run is over before it has begun."""
    is_inner = name.startswith(("encoder.layers", "encoder.embeddings.code", "pooler", "transform"))
    return 0.6 / math.sqrt(weight.shape[1]) if is_inner and not shape.is_published else INITIAL_STD
