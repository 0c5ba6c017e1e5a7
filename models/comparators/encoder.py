"""The transformer classifier of Shmatko et al. (Nature, 2025): an encoder over Delphi's tokens and one for age."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from lifecourse.models.comparators.examples import CASE, NEITHER, Examples, can_tune, thin
from lifecourse.models.delphi.dropout import Dropout, MaskPool, keep_all
from lifecourse.models.delphi.kernels import attention
from lifecourse.models.histories import DAYS_PER_YEAR, Histories, keep_tokens
from lifecourse.models.tokens import is_named, is_outcome, modelled_tokens

CONTEXT = 128
PADDING = 0
AGE_BAND_YEARS = 5
N_AGE_TOKENS = 25
RECENCY_EDGES_YEARS = (0.5, 1, 2, 5, 10, 20)
CONTROLS_PER_CASE = 5
MOST_EXAMPLES = 900_000
CHECKS, PATIENCE = 12, 4
DROPOUT = 0.1  # PyTorch's default
_LARGE_CASES = 20_000
_SCORED_AT_ONCE = 256


@dataclass(frozen=True)
class EncoderPlan:
    width: int
    feedforward: int
    learning_rate: float
    steps: int
    reads_time: bool  # beyond the paper: the exact age, and how long ago each token was
    batch: int = 128
    layers: int = 2
    heads: int = 2


def encoder_plan(preset: str, n_cases: int, device_type: str) -> EncoderPlan:
    """The paper gives the size, with PyTorch's default feed-forward width, but not how it was trained."""
    steps_a_pass = math.ceil(min(n_cases * (1 + CONTROLS_PER_CASE), MOST_EXAMPLES) / EncoderPlan.batch)
    plan = EncoderPlan(128, 2048, 3e-4, max(500, 4 * steps_a_pass), reads_time=False)
    if preset == "paper":
        return plan
    if n_cases < _LARGE_CASES:
        return EncoderPlan(32, 64, 5e-3, max(100, 2 * steps_a_pass), reads_time=True)
    if device_type == "cpu":
        return replace(plan, width=64, feedforward=128, learning_rate=2e-3, reads_time=True)
    return replace(plan, learning_rate=5e-4, reads_time=True)


class UnpaddedLayer(nn.TransformerEncoderLayer):
    """PyTorch's layer, without its work on padding, which is about half of a batch."""

    def of_tokens(self, hidden: Tensor, is_token: Tensor, dropout: Dropout | None = None) -> Tensor:
        """`hidden` has a row for each true place of `is_token`, which is (people, positions)."""
        heads, places, drop = self.self_attn, is_token.flatten().nonzero()[:, 0], dropout or keep_all
        projected = functional.linear(hidden, heads.in_proj_weight, heads.in_proj_bias)
        padded = projected.new_zeros(is_token.numel(), projected.shape[1]).index_copy_(0, places, projected)
        query, key, value = padded.view(*is_token.shape, 3, heads.num_heads, -1).permute(2, 0, 3, 1, 4)
        attended = attention(query, key, value, torch.where(is_token, 0.0, -math.inf)[:, None, None], dropout)
        attended = attended.transpose(1, 2).reshape(is_token.numel(), -1).index_select(0, places)
        hidden = self.norm1(hidden + drop(heads.out_proj(attended)))
        return self.norm2(hidden + drop(self.linear2(drop(self.linear1(hidden).relu()))))


class EncoderNetwork(nn.Module):
    def __init__(self, plan: EncoderPlan, n_tokens: int, n_outcomes: int) -> None:
        super().__init__()
        self.reads_time = plan.reads_time
        self.tokens = nn.Embedding(1 + N_AGE_TOKENS + n_tokens, plan.width)
        self.recency = nn.Embedding(len(RECENCY_EDGES_YEARS) + 1, plan.width)
        layer = UnpaddedLayer(plan.width, plan.heads, plan.feedforward, batch_first=True)
        self.layers = nn.ModuleList(deepcopy(layer) for _ in range(plan.layers))
        self.head = nn.Linear(plan.width, n_outcomes)
        self.age_slope = nn.Parameter(torch.zeros(n_outcomes))
        # At PyTorch's scale of 1, a rare token would keep its random start.
        nn.init.normal_(self.tokens.weight, std=0.05)
        nn.init.zeros_(self.recency.weight)
        nn.init.zeros_(self.head.weight)

    def forward(self, token: Tensor, recency: Tensor, age_years: Tensor, dropout: Dropout | None = None) -> Tensor:
        """(people, positions), with the age token first, to (people, outcomes) log odds."""
        is_token = token != PADDING
        hidden = self.tokens(token[is_token])
        if self.reads_time:
            hidden = hidden + self.recency(recency[is_token])
        for layer in self.layers:
            hidden = cast(UnpaddedLayer, layer).of_tokens(hidden, is_token, dropout)
        sums = hidden.new_zeros(*token.shape, hidden.shape[1]).index_put_((is_token,), hidden).sum(1)
        # Between a mean, which forgets how long the history is, and a sum, which it would dominate.
        logits = self.head(sums / is_token.sum(1, keepdim=True).sqrt())
        return logits + self.age_slope * (age_years[:, None] - 65) / 3 if self.reads_time else logits


class _Inputs:
    """Histories as the network reads them: the age token, then the latest tokens that fit. Sex always stays."""

    def __init__(self, histories: Histories, age_days: NDArray[np.float32], vocabulary: tuple[str, ...]) -> None:
        known = keep_tokens(histories, histories.indices_in(vocabulary) >= 0)
        person, position = known.person, np.arange(len(known.token))
        is_first = position == known.offsets[person]
        kept = keep_tokens(known, is_first | (known.offsets[person + 1] - position <= CONTEXT - 2))
        self.age_years = (age_days / DAYS_PER_YEAR).astype(np.float32)
        years_ago = (age_days[kept.person] - kept.age_days) / DAYS_PER_YEAR
        age_token = 1 + np.minimum(self.age_years // AGE_BAND_YEARS, N_AGE_TOKENS - 1).astype(np.int64)
        self.token = np.insert(1 + N_AGE_TOKENS + kept.indices_in(vocabulary), kept.offsets[:-1], age_token)
        self.recency = np.insert(np.searchsorted(RECENCY_EDGES_YEARS, years_ago), kept.offsets[:-1], 0)
        self.starts, self.lengths = kept.offsets[:-1] + np.arange(len(kept)), np.diff(kept.offsets) + 1

    def batch(self, rows: NDArray[np.int64], device: torch.device) -> list[Tensor]:
        place, lengths = np.arange(self.lengths[rows].max()), self.lengths[rows, None]
        index = self.starts[rows, None] + np.minimum(place, lengths - 1)
        parts = np.where(place < lengths, self.token[index], PADDING), self.recency[index], self.age_years[rows]
        return [torch.from_numpy(part).to(device) for part in parts]

    def by_length(self, rows: NDArray[np.int64], size: int) -> list[NDArray[np.int64]]:
        return np.array_split(rows[np.argsort(self.lengths[rows], kind="stable")], math.ceil(len(rows) / size))


@dataclass(frozen=True)
class FittedEncoder:
    vocabulary: tuple[str, ...]
    network: EncoderNetwork

    def scores(self, histories: Histories, age_days: NDArray[np.float32]) -> NDArray[np.float32]:
        """(people, outcomes)"""
        return _logits(self.network, _Inputs(histories, age_days, self.vocabulary), np.arange(len(histories)))


def fit_encoder(
    histories: Histories,
    examples: Examples,
    plan: EncoderPlan,
    seed: int,
    device: torch.device,
    progress: Callable[[str], None] = lambda text: None,
) -> FittedEncoder:
    """One network for all the outcomes of `examples`, with the weights that did best on the tuning ones."""
    random = np.random.default_rng(seed)
    rows, weights = thin(examples.labels, CONTROLS_PER_CASE, MOST_EXAMPLES, random)
    labels, tunes = examples.labels[rows], examples.is_tuning[rows]
    tunes = tunes & can_tune((labels == CASE).any(axis=1), tunes)
    excerpts = examples.excerpts(histories, rows)
    vocabulary = _vocabulary(excerpts.names, excerpts.token[~tunes[excerpts.person]])
    inputs = _Inputs(excerpts, examples.age_days[rows], vocabulary)
    # A control of one outcome that was kept as a case of another must not stand for as many as other controls.
    weight = np.where(labels == CASE, 1, weights[:, None] / weights.max()) * (labels != NEITHER)
    target, weight = (torch.tensor(part, dtype=torch.float32, device=device) for part in (labels == CASE, weight))

    def loss(logits: Tensor, batch: NDArray[np.int64]) -> Tensor:
        return functional.binary_cross_entropy_with_logits(logits, target[batch], weight[batch])

    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        network = EncoderNetwork(plan, len(vocabulary), len(examples.outcomes)).to(device)
        fitting, tuning = np.flatnonzero(~tunes), np.flatnonzero(tunes)
        share = (target * weight)[fitting].sum(0) / weight[fitting].sum(0)
        network.head.bias.data = share.logit(eps=1e-6)
        optimizer = torch.optim.AdamW(network.parameters(), plan.learning_rate, weight_decay=0.1, fused=True)
        dropout = (
            MaskPool(DROPOUT, seed).dropout(seed) if device.type == "cpu" else partial(functional.dropout, p=DROPOUT)
        )
        best, best_loss, checks_since = None, math.inf, 0
        for step, batch in zip(range(1, plan.steps + 1), _batches(inputs, fitting, plan.batch, random), strict=False):
            rise, fall = step / max(1, plan.steps // 20), 1 - (step - 1) / plan.steps
            optimizer.param_groups[0]["lr"] = plan.learning_rate * min(rise, fall)
            optimizer.zero_grad()
            loss(network(*inputs.batch(batch, device), dropout), batch).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            if step % max(25, plan.steps // CHECKS) and step < plan.steps:
                continue
            if not len(tuning):
                progress(f"step {step:,} of {plan.steps:,}")
                continue
            tuning_loss = loss(torch.from_numpy(_logits(network, inputs, tuning)).to(device), tuning).item()
            progress(f"step {step:,} of {plan.steps:,}, tuning loss {tuning_loss:.4f}")
            checks_since += 1
            if tuning_loss < best_loss:
                best, best_loss, checks_since = deepcopy(network.state_dict()), tuning_loss, 0
            if checks_since == PATIENCE:
                break
    if best:
        network.load_state_dict(best)
    return FittedEncoder(vocabulary, network)


def _batches(
    inputs: _Inputs, rows: NDArray[np.int64], size: int, random: np.random.Generator
) -> Iterator[NDArray[np.int64]]:
    """Without end. A few batches at a time are sorted by length, which halves the padding."""
    while True:
        for part in np.array_split(random.permutation(rows), math.ceil(len(rows) / (4 * size))):
            batches = inputs.by_length(part, size)
            yield from (batches[place] for place in random.permutation(len(batches)))


@torch.no_grad()
def _logits(network: EncoderNetwork, inputs: _Inputs, rows: NDArray[np.int64]) -> NDArray[np.float32]:
    """For `rows` in rising order."""
    device, batches = network.head.weight.device, inputs.by_length(rows, _SCORED_AT_ONCE)
    logits = torch.cat([network(*inputs.batch(batch, device)) for batch in batches])
    return logits.cpu().numpy()[np.argsort(np.concatenate(batches))]


def _vocabulary(names: tuple[str, ...], token: NDArray[np.int32]) -> tuple[str, ...]:
    counts = {names[index]: int(count) for index, count in zip(*np.unique(token, return_counts=True), strict=True)}
    modelled = {name for name in modelled_tokens(counts) if not is_named(name)}
    return tuple(name for name in counts if name in modelled or not is_outcome(name))
