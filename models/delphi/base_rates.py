"""Smooth rates by sex and age, and a level for each calendar year, which the network's ratios multiply."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from lifecourse.models.calendar_time import AGES, YEARS, CalendarTally, last_day_of
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.risk_sets import TIME_KINDS, Spans, TimeKind, can_have, onsets_by_outcome, time_at_risk
from lifecourse.models.tokens import DEATH, SEXES, outcome_group

BIRTHDAYS = AGES
FOLLOWED, BEFORE_ENTRY, WASHOUT = range(len(TIME_KINDS))

_SPLINE_YEARS = np.array([0, 1, 2, 3, *range(5, 101, 5), BIRTHDAYS - 1])
# Prior standard deviations of a log rate's steps between spline ages, and of the changes in those steps.
_STEP_SD, _BEND_SD, _INFANT_BEND_SD = 1.5, 0.25, 2.0
_SEX_GAP_SD, _SEX_STEP_SD = 2.0, 0.2
_NEWTON_STEPS = 25
# An outcome with no case gets this many, so that no rate is zero.
_PRIOR_CASES = 0.1
# Of the log rate in a year of age, past the oldest at risk. Mortality has about 0.1, and dementia up to twice that.
_MOST_CARRIED_SLOPE = 0.2


class BaseRates(nn.Module):
    """Rates per day. They are linear between birthdays and constant after the last.

    The sex that cannot have a disease has the other's rates here, so that every logarithm is finite.
    """

    by_age: Tensor  # (TIME_KINDS, SEXES, BIRTHDAYS, tokens), at the level of a forecast
    levels: Tensor  # (TIME_KINDS, YEARS + 1, tokens): see Calendar
    last_day: Tensor  # NaN where there is no calendar

    def __init__(self, by_age: Tensor, levels: Tensor, last_day: Tensor) -> None:
        super().__init__()
        kinds, n_tokens = len(TIME_KINDS), by_age.shape[-1]
        is_whole = by_age.shape == (kinds, len(SEXES), BIRTHDAYS, n_tokens) and last_day.shape == ()
        if not is_whole or levels.shape != (kinds, YEARS + 1, n_tokens):
            raise ValueError("not the shapes of base rates")
        for name, values in (("by_age", by_age), ("levels", levels), ("last_day", last_day)):
            self.register_buffer(name, values.float().contiguous())

    @classmethod
    def timeless(cls, by_age: Tensor) -> Self:
        """From (SEXES, BIRTHDAYS, tokens) that hold in every year and every kind of time."""
        levels = torch.ones(len(TIME_KINDS), YEARS + 1, by_age.shape[-1])
        return cls(by_age.expand(len(TIME_KINDS), *by_age.shape), levels, torch.tensor(torch.nan))

    def at_latest_level(self) -> Self:
        return type(self)(self.by_age, torch.ones_like(self.levels), torch.full_like(self.last_day, torch.nan))

    def of_tokens(self, kept: Tensor) -> Self:
        return type(self)(self.by_age[..., kept], self.levels[..., kept], self.last_day)

    def forward(self, sex: Tensor, age_days: Tensor, birth_day: Tensor, kind: Tensor | int = FOLLOWED) -> Tensor:
        """(..., tokens)"""
        row, part = self._age_row(sex, age_days, kind)
        rows, weights = torch.stack([row, row + 1], dim=-1), torch.stack([1 - part, part], dim=-1)
        rates = functional.embedding_bag(
            rows.flatten(0, -2), self.by_age.flatten(0, 2), per_sample_weights=weights.flatten(0, -2), mode="sum"
        )
        levels = functional.embedding(self.level_row(birth_day + age_days, kind), self.levels.flatten(0, 1))
        return levels.mul_(rates.view_as(levels))

    def of(self, token: Tensor, sex: Tensor, age_days: Tensor, birth_day: Tensor, kind: Tensor) -> Tensor:
        """One token's rate at each moment."""
        (row, part), by_age = self._age_row(sex, age_days, kind), self.by_age.flatten(0, 2)
        level = self.levels.flatten(0, 1)[self.level_row(birth_day + age_days, kind), token]
        return by_age[row, token].lerp(by_age[row + 1, token], part) * level

    def level_row(self, day: Tensor, kind: Tensor | int) -> Tensor:
        """As `Calendar.row`, among the rows of all kinds."""
        years_back = ((self.last_day - day) / DAYS_PER_YEAR).floor().nan_to_num(-1).clamp(-1, YEARS - 1)
        return kind * (YEARS + 1) + YEARS - 1 - years_back.long()

    def _age_row(self, sex: Tensor, age_days: Tensor, kind: Tensor | int) -> tuple[Tensor, Tensor]:
        years = (age_days / DAYS_PER_YEAR).clamp(0, BIRTHDAYS - 1)
        below = years.floor().clamp_max(BIRTHDAYS - 2)
        return (kind * len(SEXES) + sex) * BIRTHDAYS + below.long(), years - below


def fit_base_rates(
    histories: Histories, vocabulary: Sequence[str], workers: Executor | None = None
) -> tuple[BaseRates, BaseRates]:
    """Those to train with, and those to keep.

    In the latter only followed time has a calendar. Drawn lives have no dates, and need the other kinds of time as they
    were on average.
    """
    last_day = last_day_of(histories.birth_day + histories.end_age_days.max(axis=1))
    outcomes = vocabulary[FIRST_OUTCOME:]

    def fit(kind: TimeKind, its_last_day: float) -> tuple[Tensor, ...] | None:
        spans = time_at_risk(histories, kind)
        is_empty = kind != TIME_KINDS[FOLLOWED] and not (spans.starts < spans.ends).any()
        return None if is_empty else _fit(histories, spans, outcomes, its_last_day)

    own = list((workers.map if workers else map)(fit, TIME_KINDS, (last_day, last_day, np.nan)))
    fits = [each or own[FOLLOWED] for each in own]
    by_age, levels, mean_level = (torch.stack(parts).float() for parts in zip(*fits, strict=True))

    def of_tokens(by_age: Tensor, levels: Tensor) -> BaseRates:
        by_age = functional.pad(by_age, (FIRST_OUTCOME, 0))
        return BaseRates(by_age, functional.pad(levels, (FIRST_OUTCOME, 0), value=1), torch.tensor(last_day))

    dated = of_tokens(by_age, levels)
    mean_level[FOLLOWED], levels[BEFORE_ENTRY:] = 1, 1
    by_age = by_age * mean_level
    by_age[..., outcomes.index(DEATH)] = by_age[FOLLOWED, ..., outcomes.index(DEATH)].clone()
    return dated, of_tokens(by_age, levels)


def _fit(histories: Histories, spans: Spans, outcomes: Sequence[str], last_day: float) -> tuple[Tensor, ...]:
    """The rates by age, the levels by year, and the mean level at each age."""
    sex = histories.sex
    cases, days = np.zeros((2, len(SEXES), BIRTHDAYS, len(outcomes)))
    groups, column = [outcome_group(name) for name in outcomes], {name: place for place, name in enumerate(outcomes)}
    followed = [_days(sex[spans.person], *ages) for ages in zip(spans.starts.T, spans.ends.T, strict=True)]
    days += np.stack(followed, axis=2)[..., groups]
    tally = CalendarTally(last_day)
    tally.follow(histories, spans)
    for name, onsets in onsets_by_outcome(histories, spans):
        if name in column:
            their_sex, is_case = sex[onsets.person], onsets.is_case
            days[..., column[name]] -= _days(their_sex, onsets.leaves_age_days, onsets.end_age_days)
            cases[..., column[name]] = _shared(their_sex[is_case], onsets.age_days[is_case])
            tally.add(histories, name, onsets)
    calendar, mean_level = tally.fit(outcomes, groups)
    is_possible = can_have(outcomes)[:, None]
    rates = _smoothed(cases * is_possible, days.clip(min=0) * mean_level * is_possible)
    rates = _without_steep_extrapolation(rates, (days * is_possible).sum(axis=0) >= 1)
    rates = rates.where(torch.from_numpy(is_possible), rates.flip(0))
    return rates, torch.from_numpy(calendar.levels), torch.from_numpy(mean_level)


def _without_steep_extrapolation(rates: Tensor, is_at_risk: NDArray[np.bool_]) -> Tensor:
    """A jump in the last years, as at an age of screening, is no trend. `is_at_risk` is (BIRTHDAYS, outcomes)."""
    oldest = torch.from_numpy(BIRTHDAYS - 1 - is_at_risk[::-1].argmax(axis=0))
    years_past = torch.arange(BIRTHDAYS)[:, None] - oldest
    most = rates[:, oldest, torch.arange(len(oldest))][:, None] * torch.exp(_MOST_CARRIED_SLOPE * years_past)
    return rates.minimum(most).where(years_past > 0, rates)


def _shared(sex: NDArray, age_days: NDArray) -> NDArray[np.float64]:
    """(SEXES, BIRTHDAYS): each moment, shared between the two nearest birthdays."""
    cell, part = _cell(sex, age_days)
    return _total(cell, 1 - part) + _total(cell + 1, part)


def _days(sex: NDArray, start_days: NDArray, end_days: NDArray) -> NDArray[np.float64]:
    """The same for all the days of some spans."""

    def from_birth(age_days: NDArray) -> NDArray[np.float64]:
        # All of each earlier birthday's hat, and a part of the two nearest.
        cell, part = _cell(sex, age_days)
        counts = _total(cell, None)
        older = counts.sum(axis=1, keepdims=True) - counts.cumsum(axis=1)
        return older + _total(cell, 1 - (1 - part) ** 2 / 2) + _total(cell + 1, part**2 / 2)

    return (from_birth(end_days) - from_birth(start_days)) * DAYS_PER_YEAR


def _cell(sex: NDArray, age_days: NDArray) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    years = np.clip(age_days.astype(np.float64) / DAYS_PER_YEAR, 0, BIRTHDAYS - 1 - 1e-9)
    return sex * BIRTHDAYS + years.astype(np.int64), years % 1


def _total(cell: NDArray[np.int64], weights: NDArray | None) -> NDArray[np.float64]:
    return np.bincount(cell, weights, len(SEXES) * BIRTHDAYS).reshape(len(SEXES), BIRTHDAYS).astype(np.float64)


def _smoothed(*tallies: NDArray[np.float64]) -> Tensor:
    """From cases and days, a penalised Poisson spline for each outcome. It pools ages and sexes where cases are few."""
    cases, days = (torch.from_numpy(counts.reshape(len(SEXES) * BIRTHDAYS, -1).T) for counts in tallies)
    # With no time at risk at all, a year of it keeps the rate finite.
    days = days + DAYS_PER_YEAR / days.shape[1]
    cases = cases + _PRIOR_CASES * days / days.sum(1, keepdim=True) * (cases.sum(1, keepdim=True) < 0.5)
    basis, penalty = (torch.from_numpy(matrix) for matrix in _spline())
    products = (basis[:, :, None] * basis[:, None, :]).flatten(1)
    weights = torch.zeros(len(cases), basis.shape[1], dtype=torch.float64)
    weights[:, : len(_SPLINE_YEARS)] = (cases.sum(1) / days.sum(1)).log()[:, None]
    moving = torch.arange(len(cases))
    for _ in range(_NEWTON_STEPS):
        expected = (weights[moving] @ basis.T).exp() * days[moving]
        slope = (cases[moving] - expected) @ basis - weights[moving] @ penalty
        move = torch.linalg.solve((expected @ products).view(-1, *penalty.shape) + penalty, slope)
        largest = move.abs().amax(1)
        weights[moving] += move / largest[:, None].clamp_min(1)
        if not len(moving := moving[largest >= 1e-3]):
            break
    return (weights @ basis.T).exp().clamp(1e-14, 1).T.reshape(len(SEXES), BIRTHDAYS, -1)


def _spline() -> tuple[NDArray, NDArray]:
    """The basis at each sex and birthday, and its penalty: one curve for both sexes, and one for their difference."""
    n = len(_SPLINE_YEARS)
    hats = np.stack([np.interp(np.arange(BIRTHDAYS), _SPLINE_YEARS, row) for row in np.eye(n)], axis=1)
    steps, bends = np.diff(np.eye(n), axis=0), np.diff(np.eye(n), 2, axis=0)
    bends /= np.where(_SPLINE_YEARS[1:-1] <= 5, _INFANT_BEND_SD, _BEND_SD)[:, None]
    common = steps.T @ steps / _STEP_SD**2 + bends.T @ bends
    difference = steps.T @ steps / _SEX_STEP_SD**2 + np.eye(n) / (n * _SEX_GAP_SD**2)
    zeros = np.zeros((n, n))
    return np.block([[hats, -hats / 2], [hats, hats / 2]]), np.block([[common, zeros], [zeros, difference]])
