"""The cases, other deaths and days at risk that futures add up to, and the risks that follow from them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from lifecourse.models.delphi.named_risks import NamedColumns
from lifecourse.models.tokens import DEATH, is_named

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi

TINY = 1e-30


class Columns:
    """A future is free of a plain token until it draws it. Any other target needs a column that says how free it is.

    Those are unions and named tokens. The first column has no member, and stands for every plain token.
    """

    def __init__(self, model: "Delphi", targets: Sequence[Sequence[str]]) -> None:
        known, n_tokens = set(model.outcomes), len(model.vocabulary)
        members = [sorted({model.indices[name] for name in target if name in known}) for target in targets]
        is_plain = [len(tokens) == 1 and not is_named(model.vocabulary[tokens[0]]) for tokens in members]
        others = [[], *(tokens for tokens, plain in zip(members, is_plain, strict=True) if not plain)]
        self.members = torch.zeros(n_tokens, len(others), device=model.device)
        # Members that come on one day are one case of the target.
        self.weights = torch.zeros_like(self.members)
        for place, tokens in enumerate(others):
            names = [model.vocabulary[token] for token in tokens]
            self.members[tokens, place] = 1
            self.weights[tokens, place] = self.weights.new_tensor([model.share_alone(name, names) for name in names])
        places = iter(range(n_tokens + 1, n_tokens + len(others)))
        of_target = [tokens[0] if plain else next(places) for tokens, plain in zip(members, is_plain, strict=True)]
        self.of_target = torch.tensor(of_target, device=model.device)  # among the tokens, and then the columns
        self.death = model.indices[DEATH]
        self.lacks_death = self.members.new_tensor([self.death not in tokens for tokens in members])
        self.named = NamedColumns.of(model.vocabulary, model.named_tokens, self.members)


class RiskSums:
    """By cell, which is a slice of the window and a person. Only the cases need a sum over all tokens at each step."""

    def __init__(self, columns: Columns, n_cells: int) -> None:
        self._columns, (n_tokens, n_columns) = columns, columns.members.shape
        self._token_cases = columns.members.new_zeros(n_cells, n_tokens)
        # Cases, other deaths, days, and the share who are alive and free when the slice opens.
        self._by_column = columns.members.new_zeros(n_cells, 4, n_columns, dtype=torch.float64)
        self._drawn: list[Tensor] = []  # places among cells and tokens
        self._after_draws: list[Tensor] = []  # the deaths and days there that do not count

    def add(self, cell: Tensor, rates: Tensor, drawn: Tensor, days: Tensor, opening: Tensor) -> None:
        """Of some steps. `days` and `opening` are (steps, columns). The rates, 0 for those drawn, are used up."""
        columns = self._columns
        deaths = columns.named.other_deaths(rates) if columns.named else rates[:, columns.death, None]
        parts = torch.stack([(rates @ columns.weights) * days, deaths * days, days, opening], dim=1).double()
        self._by_column.index_add_(0, cell, parts)
        self._token_cases.index_add_(0, cell, rates.mul_(days[:, :1]))
        self._drawn.append((cell[:, None] * rates.shape[1] + drawn).flatten())
        self._after_draws.append(parts[:, 1:3, 0].repeat_interleave(drawn.shape[1], dim=0))

    def risks(self, slice_days: Tensor, observed_days: Tensor) -> Tensor:
        """From (slices, people) and (..., people, targets). Within a slice, each target has its mean rate."""
        columns, (n_cells, n_tokens) = self._columns, self._token_cases.shape
        of_tokens = self._by_column[:, 1:3, :1].float().expand(n_cells, 2, n_tokens)
        deaths_and_days = torch.cat([of_tokens, self._by_column[:, 1:3].float()], dim=2)
        drawn, place = torch.cat(self._drawn).unique(return_inverse=True)
        cell, token = drawn // n_tokens, drawn % n_tokens
        left = self._by_column[cell, 1:3, 0].index_add_(0, place, torch.cat(self._after_draws), alpha=-1)
        deaths_and_days[cell, :, token] = left.clamp_min(0).float()

        risk, still_free, days_left = torch.zeros_like(observed_days), torch.ones_like(observed_days), observed_days
        for number, length in enumerate(slice_days):
            cells = slice(number * len(length), (number + 1) * len(length))
            cases = torch.cat([self._token_cases[cells], self._by_column[cells, 0].float()], dim=1)
            cases, deaths, time = (
                part.gather(1, columns.of_target.expand(len(length), -1))
                for part in (cases, *deaths_and_days[cells].unbind(1))
            )
            leaving = deaths.mul_(columns.lacks_death).add_(cases)
            rate = leaving / time.clamp_min_(TINY)
            if columns.named:
                opening = self._by_column[cells, 3].float()
                columns.named.steady_(rate, leaving, opening, length, columns.of_target - n_tokens)
            days = days_left.minimum(length[:, None])
            gone = (days * rate.neg_()).expm1_().mul_(still_free).neg_()
            risk.addcmul_(gone, cases.div_(leaving.clamp_min_(TINY)))
            still_free, days_left = still_free.sub_(gone), days_left - days
        return risk.clamp_(0, 1)
