"""What `risks` needs for the tokens of named outcomes, which futures never draw.

A cause of death is a part of death. An `outcome:` token comes in one of two ways. While a person has none of the
diseases that it comes with, it can only be the first record of one of those, such as K76.0 of K76: then each draw of
such a disease is the outcome with some chance. After that, or where it needs a second record, it has a rate of its own.
"""

from collections.abc import Collection, Mapping, Sequence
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
    def of(
        cls, vocabulary: Sequence[str], described: Mapping[str, Any], members: Tensor, wanted: Collection[int]
    ) -> Self | None:
        """`members` is (tokens, unions), and a column is a token or a union. None if no wanted token is named."""
        named = [index for index in sorted(wanted) if is_named(vocabulary[index])]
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

        def columns(tokens: Tensor) -> Tensor:
            own = tokens[:, None] == torch.arange(len(members), device=members.device)
            return torch.cat([own.float(), members[tokens]], dim=1)

        return cls(indices[DEATH], causes, outcomes, columns(causes), columns(outcomes), comes_with)

    def within_death(self, rates: Tensor) -> Tensor:
        rates[:, self.causes] = rates[:, self.causes].minimum(rates[:, self.death, None])
        return rates

    def other_deaths(self, rates: Tensor) -> Tensor:
        """(rows, columns): the rate of the deaths that are no part of each column."""
        return (rates[:, self.death, None] - rates[:, self.causes] @ self.cause_columns).clamp_min_(0)

    def undrawn_rates(self, rates: Tensor, can_occur: Tensor) -> Tensor:
        """(rows, columns): the rate at which each column's outcome comes with no drawn disease."""
        with_a_draw = (rates @ self.comes_with) * self._needs_a_draw(can_occur)
        return (rates[:, self.outcomes] - with_a_draw).clamp_min_(0) @ self.outcome_columns

    def spared_by(self, token: Tensor, rates: Tensor, can_occur: Tensor) -> Tensor:
        """(rows, columns): the chance that the disease just drawn is not each column's outcome."""
        share = (rates[:, self.outcomes] / (rates @ self.comes_with).clamp_min(_TINY)).clamp_max(_NEARLY_ALL)
        share = share * self.comes_with[token] * self._needs_a_draw(can_occur)
        return (torch.log1p(-share) @ self.outcome_columns).exp()

    def steady_rate(self, rate: Tensor, leaving: Tensor, opening: Tensor, days: Tensor, of_target: Tensor) -> Tensor:
        """For targets with an `outcome:` token, the constant rate by which as many leave within the slice.

        Their mean rate would be too high: most second records come within weeks of the first.
        """
        steady = (
            -torch.log1p(-(leaving / opening.clamp_min(_TINY)).clamp_max(_NEARLY_ALL)) / days.clamp_min(1e-3)[:, None]
        )
        return torch.where(self.outcome_columns.any(0)[of_target], steady, rate)

    def _needs_a_draw(self, can_occur: Tensor) -> Tensor:
        return (1 - can_occur) @ self.comes_with == 0
