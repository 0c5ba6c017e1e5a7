"""The two likelihoods: the published one, and ours, with right censoring and left truncation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifecourse.models.delphi.base_rates import BEFORE_ENTRY, FOLLOWED, BaseRates
from lifecourse.models.delphi.batches import FollowedRows, Rows
from lifecourse.models.delphi.dropout import Dropout
from lifecourse.models.delphi.kernels import total_expected
from lifecourse.models.delphi.network import EFFECT_SCALE, HazardNetwork
from lifecourse.models.delphi.transformer import Network
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME, KNOT, PADDING
from lifecourse.models.risk_sets import can_have
from lifecourse.models.scoring import LOWEST_RATE
from lifecourse.models.tokens import OUTCOME_GROUPS, outcome_group

SHORTEST_WAIT_DAYS = 0.1
# An effect must explain about this many cases to leave zero. The pull on it halves by a log rate ratio of this size.
_SPARSITY_CASES, _SPARSITY_LOG_RATIO = 6.0, 0.3
_EVEN_MOMENTS, _SAMPLED_TOKENS = 6, 4
# A token's own moment lies within this long after it, and its first days are about equally likely.
_SOON_DAYS, _FIRST_DAYS = 365.0, 5.0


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

    def tables(self) -> list[Tensor]:
        return []

    def forward(self, rows: Rows, dropout: Dropout | None = None, tables: Sequence[Tensor] = ()) -> Tensor:
        terms = published_terms(self.network, rows.token, rows.age_days, dropout, validation=not self.training)
        return terms.token + terms.time

    def count(self, rows: Rows) -> Tensor:
        return is_published_target(rows.token, validation=not self.training).sum()


def sparsity_gradient(effects: Tensor) -> Tensor:
    """Of a logarithmic penalty on the effects: most pairs of diseases are unrelated, and a few strongly related."""
    return (
        effects.sign() * (EFFECT_SCALE * _SPARSITY_CASES) / (1 + effects.abs() * (EFFECT_SCALE / _SPARSITY_LOG_RATIO))
    )


class QuadraturePoints(NamedTuple):
    """Each (people, moments). A rate at these ages, times the days, adds up to its integral on average."""

    age_days: Tensor
    last: Tensor  # the position of the last token known before
    days: Tensor


def draw_moments(rows: FollowedRows) -> QuadraturePoints:
    """Some spread evenly over all the time, some over that from entry, and one soon after each sampled token.

    Rates can be a hundred times higher in the first days, so that one is drawn evenly in the log of the time since.
    Each moment stands for one over the density of all the draws at its age (Veach and Guibas, 1995).
    """
    is_used = rows.starts < rows.ends
    exit_age = (rows.ends * is_used).amax((1, 2))[:, None]
    first = rows.starts.where(is_used, math.inf).amin((1, 2))[:, None].minimum(exit_age)
    opens = torch.cat([first, rows.entry_age_days.clamp(first, exit_age)], dim=1)[..., None]
    apart = (exit_age[..., None] - opens) / _EVEN_MOMENTS  # (people, 2, 1)
    even = (opens + (rows.phases[:, :2, None] + torch.arange(_EVEN_MOMENTS, device=opens.device)) * apart).flatten(1)

    known = rows.age_days.minimum(exit_age)
    reach = known.diff(dim=1, append=exit_age).clamp_max(_SOON_DAYS)
    log_reach = torch.log1p(reach / _FIRST_DAYS)
    own, draws, chance = _tokens_with_a_moment(rows)
    soon = known.gather(1, own) + _FIRST_DAYS * torch.expm1(draws * log_reach.gather(1, own))
    age_days = torch.cat([soon, even], dim=1)
    last = torch.cat([own, last_before(rows, even)], dim=1)

    since, their_log_reach = age_days - known.gather(1, last), log_reach.gather(1, last)
    is_soon = (since <= _SOON_DAYS) & (their_log_reach > 0)
    density = torch.where(is_soon, chance / ((since + _FIRST_DAYS) * their_log_reach), 0)
    density = density + torch.where((age_days[:, None] >= opens) & (apart > 0), 1 / apart, 0).sum(1)
    was_drawn = torch.cat([reach.gather(1, own) > 0, (apart > 0).expand(-1, -1, _EVEN_MOMENTS).flatten(1)], dim=1)
    return QuadraturePoints(age_days, last, torch.where(was_drawn & (density > 0), 1 / density, 0))


def _tokens_with_a_moment(rows: FollowedRows) -> tuple[Tensor, Tensor, Tensor | float]:
    """Their positions, a uniform number for each, and how often on average a token is among them."""
    if not rows.is_sampled:
        return torch.arange(rows.token.shape[1], device=rows.token.device).expand_as(rows.token), rows.draws, 1.0
    lengths = rows.lengths[:, None]
    apart = lengths / _SAMPLED_TOKENS
    places = (rows.phases[:, 2:] + torch.arange(_SAMPLED_TOKENS, device=apart.device)) * apart
    return places.long().minimum(lengths - 1), places.frac(), 1 / apart


def last_before(rows: Rows, age_days: Tensor) -> Tensor:
    return (torch.searchsorted(rows.age_days.contiguous(), age_days.contiguous()) - 1).clamp_min(0)


class CensoredLoss(nn.Module):
    """The negative log likelihood: the cumulative hazard over time at risk, less the log rates of the cases.

    A rate is the base rate times the network's ratio. A case has the rate of its own day, given what was known before
    it. The cumulative hazard is estimated without bias from random moments and, if they are many, random outcomes.
    """

    groups: Tensor
    can_have: Tensor

    def __init__(self, network: HazardNetwork, base: BaseRates, vocabulary: Sequence[str]) -> None:
        super().__init__()
        self.network, self.base = network, base
        groups = torch.tensor([outcome_group(name) for name in vocabulary])
        self.register_buffer("groups", functional.one_hot(groups, len(OUTCOME_GROUPS)).T.float(), persistent=False)
        self.register_buffer("can_have", torch.from_numpy(can_have(vocabulary)), persistent=False)

    def tables(self) -> list[Tensor]:
        """What all blocks of a batch make of the weights of tokens, and so can share."""
        return [self.network.token_table(), self.network.head_weight()]

    def forward(self, rows: FollowedRows, dropout: Dropout | None = None, tables: Sequence[Tensor] = ()) -> Tensor:
        moments, (table, head) = draw_moments(rows), tables or self.tables()
        at_days = torch.cat([moments.age_days, rows.onset_age_days], dim=1)
        last = torch.cat([moments.last, last_before(rows, rows.onset_age_days)], dim=1)
        features = self.network.features_at(
            rows.token, rows.age_days, at_days, last, _kind(rows, at_days), dropout, table
        )
        at_moments, at_onsets = features.split([moments.last.shape[1], rows.token.shape[1]], dim=1)

        onset = rows.onset_age_days
        base = self.base.of(rows.token, rows.sex, onset, rows.birth_day, _kind(rows, onset))
        log_rates = (at_onsets * functional.embedding(rows.token, head)).sum(-1) + base.clamp_min(LOWEST_RATE).log()
        seen = torch.where(rows.is_case, log_rates, 0).sum()
        if not rows.is_sampled:
            return total_expected(at_moments, head, self.exposure(rows, moments)) - seen
        log_ratios = at_moments @ functional.embedding(rows.outcomes, head).transpose(1, 2)
        return (log_ratios.float().exp() * self.sampled_exposure(rows, moments)).sum() - seen

    def count(self, rows: Rows) -> Tensor:
        """People, and not events: a divisor that depends on the outcomes would bias the rates."""
        return torch.full((), len(rows.token), device=rows.token.device)

    def observed_and_expected(self, rows: FollowedRows) -> Tensor:
        """(2, TIME_KINDS, YEARS + 1, tokens)"""
        moments, onset = draw_moments(rows), rows.onset_age_days
        kind = _kind(rows, moments.age_days)
        features = self.network.features_at(rows.token, rows.age_days, moments.age_days, moments.last, kind)
        expected = functional.linear(features, self.network.head_weight()).float().exp() * self.exposure(rows, moments)
        sums = torch.zeros(2, *self.base.levels.flatten(0, 1).shape, device=onset.device)
        year = self.base.level_row(rows.birth_day + onset, _kind(rows, onset))
        sums[0].index_put_((year, rows.token), rows.is_case.float(), accumulate=True)
        year = self.base.level_row(rows.birth_day + moments.age_days, kind)
        sums[1].index_add_(0, year.flatten(), expected.flatten(0, 1))
        return sums.view(2, *self.base.levels.shape)

    def exposure(self, rows: FollowedRows, moments: QuadraturePoints) -> Tensor:
        """(people, moments, tokens): the cases that the base rates expect of each moment."""
        with torch.autocast(rows.token.device.type, enabled=False):
            exposure = self.base(rows.sex, moments.age_days, rows.birth_day, _kind(rows, moments.age_days))
            exposure.mul_(_days_seen(rows, moments) @ self.groups)
        return exposure.mul_(_is_before(moments, self._at_risk_until(rows)))

    def sampled_exposure(self, rows: FollowedRows, moments: QuadraturePoints) -> Tensor:
        """(people, moments, sampled): the same for each person's sampled outcomes, which stand for all."""
        facts = (rows.sex, moments.age_days, rows.birth_day, _kind(rows, moments.age_days))
        with torch.autocast(rows.token.device.type, enabled=False):
            exposure = self.base.of(rows.outcomes[:, None], *(fact[..., None] for fact in facts))
            groups = functional.embedding(rows.outcomes, self.groups.T) * rows.outcome_weights[..., None]
            exposure.mul_(_days_seen(rows, moments) @ groups.transpose(1, 2))
        return exposure.mul_(_is_before(moments, self._at_risk_until(rows).gather(1, rows.outcomes)))

    def _at_risk_until(self, rows: FollowedRows) -> Tensor:
        until = torch.where(self.can_have, math.inf, 0)[rows.sex[:, 0]]
        return until.scatter_reduce(1, rows.token, rows.onset_age_days, "amin")


def _days_seen(rows: FollowedRows, moments: QuadraturePoints) -> Tensor:
    """(people, moments, OUTCOME_GROUPS)"""
    age_days = moments.age_days[..., None, None]
    return ((rows.starts[:, None] < age_days) & (age_days <= rows.ends[:, None])).any(2) * moments.days[..., None]


def _is_before(moments: QuadraturePoints, until_days: Tensor) -> Tensor:
    """As 0 or 1, since a CPU is slow with masks."""
    return (until_days[:, None] - moments.age_days[..., None]).clamp_min_(0).sign_()


def _kind(rows: FollowedRows, age_days: Tensor) -> Tensor:
    return torch.where(age_days <= rows.entry_age_days, BEFORE_ENTRY, FOLLOWED)
