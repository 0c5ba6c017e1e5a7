"""What `risks` needs for the tokens of named outcomes, which futures never draw.

A cause of death is a part of death. An `outcome:` token comes in one of two ways. While a person has none of the
diseases that it comes with, it can only be the first record of one of those, such as K76.0 of K76: then each draw of
such a disease is the outcome with some chance. After that, or where it needs a second record, it has a rate of its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from lifecourse.models.delphi.vocabulary import token_indices
from lifecourse.models.tokens import DEATH, is_named, kind_of

_TINY, _NEARLY_ALL = 1e-30, 1 - 1e-6


@dataclass(frozen=True)
class NamedColumns:
    death: int
    causes: Tensor  # their indices, as are the next
    outcomes: Tensor
    cause_columns: Tensor  # (causes, columns): 1 for the columns that each is part of, as in the next
    outcome_columns: Tensor
    comes_with: Tensor  # (tokens, outcomes)

    @classmethod
    def of(cls, vocabulary: Sequence[str], described: Mapping[str, Any], members: Tensor) -> Self | None:
        """`members` is (tokens, columns). None if no member is named."""
        named = [index for index in members.any(1).nonzero()[:, 0].tolist() if is_named(vocabulary[index])]
        if not named:
            return None
        causes, outcomes = (
            torch.tensor([i for i in named if kind_of(vocabulary[i]) == kind], device=members.device).long()
            for kind in ("cause", "outcome")
        )
        indices = token_indices(vocabulary)
        comes_with = torch.zeros(len(members), len(outcomes), device=members.device)
        for place, index in enumerate(outcomes.tolist()):
            diseases = described.get(vocabulary[index], {}).get("comes_with", ())
            comes_with[[indices[name] for name in diseases if name in indices], place] = 1
        return cls(indices[DEATH], causes, outcomes, members[causes], members[outcomes], comes_with)

    def within_death(self, rates: Tensor) -> Tensor:
        rates[:, self.causes] = rates[:, self.causes].minimum(rates[:, self.death, None])
        return rates

    def other_deaths(self, rates: Tensor) -> Tensor:
        """(rows, columns): the rate of the deaths that are no part of each column."""
        return (rates[:, self.death, None] - rates[:, self.causes] @ self.cause_columns).clamp_min_(0)

    def needs_a_draw(self, can_occur: Tensor) -> Tensor:
        """(rows, outcomes): whether all the diseases that it comes with are still to come."""
        return (1 - can_occur) @ self.comes_with == 0

    def undrawn_rates(self, rates: Tensor, needs_a_draw: Tensor) -> Tensor:
        """(rows, columns): the rate at which each column's outcome comes with no drawn disease."""
        with_a_draw = (rates @ self.comes_with) * needs_a_draw
        return (rates[:, self.outcomes] - with_a_draw).clamp_min_(0) @ self.outcome_columns

    def spared_by(self, token: Tensor, rates: Tensor, needs_a_draw: Tensor) -> Tensor:
        """(rows, columns): the chance that the disease just drawn is not each column's outcome."""
        share = (rates[:, self.outcomes] / (rates @ self.comes_with).clamp_min(_TINY)).clamp_max(_NEARLY_ALL)
        share = share * self.comes_with[token] * needs_a_draw
        return (torch.log1p(-share) @ self.outcome_columns).exp()

    def steady_(self, rate: Tensor, leaving: Tensor, opening: Tensor, days: Tensor, column: Tensor) -> None:
        """Give targets with an `outcome:` token the constant rate by which as many leave within the slice.

        Their mean rate would be too high: most second records come within weeks of the first.
        `column` is that of each target, and negative for a plain token.
        """
        targets = self.outcome_columns.any(0)[column.clamp_min(0)].nonzero()[:, 0]
        share = (leaving[:, targets] / opening[:, column[targets]].clamp_min(_TINY)).clamp_max(_NEARLY_ALL)
        rate[:, targets] = -torch.log1p(-share) / days.clamp_min(1e-3)[:, None]
