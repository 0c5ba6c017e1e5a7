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
from lifecourse.models.delphi.network import Network
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME, KNOT, PADDING
from lifecourse.models.histories import outcome_group

SHORTEST_WAIT_DAYS = 0.1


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
    log_total = (logits[..., FIRST_OUTCOME:] if validation else logits).logsumexp(-1)
    token_term = log_total - logits.gather(-1, target[..., None])[..., 0]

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
        expected, log_rates, _ = self.terms(rows, dropout)
        return expected.sum() - log_rates.sum()

    def count(self, rows: Rows) -> Tensor:
        """People, and not events: a divisor that depends on the outcomes would bias the rates."""
        return torch.full((), len(rows.token), device=rows.token.device)

    def terms(self, rows: Rows, dropout: Dropout | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Expected cases (people, length, tokens); each position's log rate if it is a case; whether it is one."""
        token, age_days = rows.token, rows.age_days
        features, head = self.network(rows.shown, age_days, dropout=dropout), self.network.head_weight()
        expected = functional.linear(features, head).float().exp() * self.exposure(rows)

        group = self.groups[token]
        is_case = (token >= FIRST_OUTCOME) & (rows.starts.gather(1, group) < age_days)
        is_case &= age_days <= rows.ends.gather(1, group)
        before = ((age_days[:, :, None] > age_days[:, None, :]).sum(-1) - 1).clamp_min(0)
        features_before = features.gather(1, before[..., None].expand_as(features))
        log_ratios = (features_before * functional.embedding(token, head)).sum(-1)
        log_base = age_rates.rate_of(self.table, rows.sex[:, None], age_days, token).clamp_min(1e-30).log()
        return expected, torch.where(is_case, log_ratios + log_base, 0), is_case

    def exposure(self, rows: Rows) -> Tensor:
        """(people, length, tokens): the cases that the age-sex rates expect of each interval."""
        exit_age = rows.ends.amax(1, keepdim=True)
        opens = rows.age_days.minimum(exit_age)
        closes = torch.cat([opens[:, 1:], exit_age], dim=1)
        knot_years = self.network.shape.knot_years or 0
        exposure = age_rates.integrated_rates(self.table, rows.sex[:, None], opens, closes, knot_years)
        until = rows.ends[:, self.groups].scatter_reduce(1, rows.token, rows.age_days, "amin")
        # Arithmetic, since a CPU is slow with masks.
        exposure *= (until[:, None, :] - opens[:, :, None]).sign_().clamp_min_(0)
        has_started = (opens[:, :, None] >= rows.starts[:, None, :]).float()
        exposure[..., :-1] *= has_started[..., :1]
        exposure[..., -1] *= has_started[..., -1]  # death is the last token and the last group
        return exposure
