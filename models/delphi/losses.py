"""The two likelihoods: the published one, and the censored one with late entry."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifecourse.models.delphi import age_rates
from lifecourse.models.delphi.batches import Rows
from lifecourse.models.delphi.dropout import Dropout
from lifecourse.models.delphi.kernels import total_expected
from lifecourse.models.delphi.network import EFFECT_SCALE, Network
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME, KNOT, PADDING
from lifecourse.models.histories import outcome_group

SHORTEST_WAIT_DAYS = 0.1
# An effect must explain about this many cases to leave zero. The pull on it halves by a log rate ratio of this size.
_SPARSITY_CASES, _SPARSITY_LOG_RATIO = 6.0, 0.3


class PublishedTerms(NamedTuple):
    logits: Tensor
    token: Tensor  # the sums over the targets
    time: Tensor


def tie_mask(token: Tensor, age_days: Tensor, target_age_days: Tensor) -> Tensor:
    """A position sees no key of its target's age. If none is left, it sees itself."""
    place = torch.arange(token.shape[1], device=token.device)
    visible = (place[:, None] >= place) & (token != PADDING)[:, None, :]
    visible = visible & (age_days[:, None, :] != target_age_days[:, :, None])
    return visible | (~visible.any(-1, keepdim=True) & (place[:, None] == place))


def is_published_target(token: Tensor, validation: bool = False) -> Tensor:
    target = token[:, 1:]
    is_target = target >= FIRST_OUTCOME
    return is_target if validation else is_target | (target == KNOT)


def published_terms(
    network: Network, token: Tensor, age_days: Tensor, dropout: Dropout | None = None, validation: bool = False
) -> PublishedTerms:
    is_target = is_published_target(token, validation)
    token, target, age_days, target_age_days = token[:, :-1], token[:, 1:], age_days[:, :-1], age_days[:, 1:]
    visible = tie_mask(token, age_days, target_age_days)
    features = network(token, age_days, visible, dropout)
    # These logits lie near -15, where bfloat16 would put a rate 3% off.
    with torch.autocast(token.device.type, enabled=False):
        logits = functional.linear(features.float(), network.embedding)
    candidates, first = (logits[..., FIRST_OUTCOME:], FIRST_OUTCOME) if validation else (logits, 0)
    token_term = -candidates.log_softmax(-1).gather(-1, (target - first).clamp_min(0)[..., None])[..., 0]
    log_total = token_term + (features * functional.embedding(target.clamp_min(first), network.embedding)).sum(-1)

    last_visible_age = torch.where(visible, age_days[:, None, :], -math.inf).amax(-1)
    wait = (target_age_days - last_visible_age).clamp_min(1) + SHORTEST_WAIT_DAYS
    log_rate = -torch.logaddexp(-log_total, torch.full_like(log_total, math.log(SHORTEST_WAIT_DAYS)))
    time_term = log_rate.exp() * wait - log_rate
    return PublishedTerms(logits, *(torch.where(is_target, term, 0).sum() for term in (token_term, time_term)))


class PublishedLoss(nn.Module):
    """The sum of both terms over the targets."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, rows: Rows, dropout: Dropout | None = None) -> Tensor:
        terms = published_terms(self.network, rows.token, rows.age_days, dropout, validation=not self.training)
        return terms.token + terms.time

    def count(self, rows: Rows) -> Tensor:
        return is_published_target(rows.token, validation=not self.training).sum()


def sparsity_gradient(effects: Tensor) -> Tensor:
    """Of a logarithmic penalty on the full table: most pairs of diseases are unrelated, and a few strongly related."""
    return (
        effects.sign() * (EFFECT_SCALE * _SPARSITY_CASES) / (1 + effects.abs() * (EFFECT_SCALE / _SPARSITY_LOG_RATIO))
    )


class CensoredLoss(nn.Module):
    """Minus the log likelihood: the cases expected while at risk, less the log rates of the cases seen.

    Each position opens an interval that ends at the next one, or at exit. Within it, a rate is the age-sex rate times
    the network's ratio at that position. A day's events all belong to the interval that ends on that day.
    """

    table: Tensor
    groups: Tensor

    def __init__(self, network: Network, table: Tensor, vocabulary: Sequence[str]) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("table", table, persistent=False)
        self.register_buffer("groups", torch.tensor([outcome_group(name) for name in vocabulary]), persistent=False)

    def forward(self, rows: Rows, dropout: Dropout | None = None) -> Tensor:
        features, head = self.network(rows.shown, rows.age_days, dropout=dropout), self.network.head_weight()
        return total_expected(features, head, self.exposure(rows)) - self.log_rates_of_cases(rows, features, head).sum()

    def count(self, rows: Rows) -> Tensor:
        """People, and not events: a divisor that depends on the outcomes would bias the rates."""
        return torch.full((), len(rows.token), device=rows.token.device)

    def observed_and_expected(self, rows: Rows) -> Tensor:
        """(2, tokens)"""
        logits = functional.linear(self.network(rows.shown, rows.age_days), self.network.head_weight())
        observed = torch.bincount(rows.token[self.is_case(rows)], minlength=len(self.groups))
        return torch.stack([observed, (logits.float().exp() * self.exposure(rows)).sum((0, 1))])

    def is_case(self, rows: Rows) -> Tensor:
        group = self.groups[rows.token]
        is_watched = (rows.starts.gather(1, group) < rows.age_days) & (rows.age_days <= rows.ends.gather(1, group))
        return is_watched & (rows.token >= FIRST_OUTCOME)

    def log_rates_of_cases(self, rows: Rows, features: Tensor, head: Tensor) -> Tensor:
        """(people, length): from the last position of an earlier day, and 0 where there is no case."""
        token, age_days = rows.token, rows.age_days.contiguous()
        before = (torch.searchsorted(age_days, age_days) - 1).clamp_min(0)
        features_before = features.gather(1, before[..., None].expand_as(features))
        log_ratios = (features_before * functional.embedding(token, head)).sum(-1)
        log_base = age_rates.rate_of(self.table, rows.sex[:, None], age_days, token).clamp_min(1e-30).log()
        return torch.where(self.is_case(rows), log_ratios + log_base, 0)

    def exposure(self, rows: Rows) -> Tensor:
        """(people, length, tokens): the cases that the age-sex rates expect of each interval."""
        exit_age = rows.ends.amax(1, keepdim=True)
        opens = rows.age_days.minimum(exit_age)
        closes = torch.cat([opens[:, 1:], exit_age], dim=1)
        knot_years = self.network.shape.knot_years or 0
        exposure = age_rates.integrated_rates(self.table, rows.sex[:, None], opens, closes, knot_years)
        until = rows.ends[:, self.groups].scatter_reduce(1, rows.token, rows.age_days, "amin")
        has_started = opens[:, :, None] >= rows.starts[:, None, :]
        # Death is the last token and the last group, and the other groups start together.
        days_left = until[:, None, :] - torch.where(has_started[..., :1], opens[:, :, None], math.inf)
        days_left[..., -1] = until[:, -1:] - torch.where(has_started[..., -1], opens, math.inf)
        # Arithmetic, since a CPU is slow with masks.
        return exposure.mul_(days_left.clamp_min_(0).sign_())
