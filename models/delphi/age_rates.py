"""Smooth rates by sex and age, which the network multiplies. People go on ageing between their tokens."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME, encode
from lifecourse.models.histories import DAYS_PER_YEAR, SEXES, Histories, outcome_group
from lifecourse.models.risk_sets import at_risk_spans

# A table is (sexes, BIRTHDAYS, tokens) rates per day. Rates are linear between birthdays and constant after the last.
BIRTHDAYS = 121

_SPLINE_YEARS = np.array([0, 1, 2, 3, *range(5, 101, 5), BIRTHDAYS - 1])
# Prior standard deviations of a log rate's steps between spline ages, and of the changes in those steps.
_STEP_SD, _BEND_SD, _INFANT_BEND_SD = 1.5, 0.25, 2.0
_SEX_GAP_SD, _SEX_STEP_SD = 2.0, 0.2
_NEWTON_STEPS = 25
# An outcome with no case gets this many, so that no rate is zero.
_PRIOR_CASES = 0.1


def rates_at(table: Tensor, sex: Tensor, age_days: Tensor) -> Tensor:
    """(..., tokens)"""
    below, part = _last_birthday(age_days)
    return _weighted_rows(table, sex, torch.stack([below, below + 1], dim=-1), torch.stack([1 - part, part], dim=-1))


def rate_of(table: Tensor, sex: Tensor, age_days: Tensor, token: Tensor) -> Tensor:
    below, part = _last_birthday(age_days)
    return table[sex, below, token].lerp(table[sex, below + 1, token], part)


def _last_birthday(age_days: Tensor) -> tuple[Tensor, Tensor]:
    years = (age_days / DAYS_PER_YEAR).clamp(0, BIRTHDAYS - 1)
    below = years.floor().clamp_max(BIRTHDAYS - 2)
    return below.long(), years - below


def integrated_rates(table: Tensor, sex: Tensor, start_days: Tensor, end_days: Tensor, longest_years: int) -> Tensor:
    """(..., tokens): the exact integral of each rate over spans of at most `longest_years`."""
    start, end = start_days[..., None] / DAYS_PER_YEAR, end_days[..., None] / DAYS_PER_YEAR
    birthdays = start.floor() + torch.arange(longest_years + 2, device=start.device)
    weights = (_hat_area(end - birthdays) - _hat_area(start - birthdays)).clamp_min(0) * DAYS_PER_YEAR
    return _weighted_rows(table, sex, birthdays, weights)


def _hat_area(years: Tensor) -> Tensor:
    """The area under max(0, 1 - |x|) from 0 to `years`."""
    years = years.clamp(-1, 1)
    return years - years * years.abs() / 2


def _weighted_rows(table: Tensor, sex: Tensor, birthdays: Tensor, weights: Tensor) -> Tensor:
    rows = sex[..., None] * BIRTHDAYS + birthdays.long().clamp(0, BIRTHDAYS - 1)
    flat = functional.embedding_bag(
        rows.flatten(0, -2), table.flatten(0, 1), per_sample_weights=weights.flatten(0, -2), mode="sum"
    )
    return flat.unflatten(0, rows.shape[:-1])


def fit_age_rates(histories: Histories, vocabulary: Sequence[str]) -> Tensor:
    """A penalised Poisson spline for each outcome, which pools ages and sexes as far as cases are few."""
    tallies = _tally(histories, vocabulary)
    cases, days = (torch.from_numpy(counts.reshape(-1, len(vocabulary)).T[FIRST_OUTCOME:]) for counts in tallies)
    # With no time at risk at all, a year of it keeps the rate finite.
    days = days + DAYS_PER_YEAR / days.shape[1]
    cases = cases + _PRIOR_CASES * days / days.sum(1, keepdim=True) * (cases.sum(1, keepdim=True) < 0.5)
    basis, penalty = (torch.from_numpy(matrix) for matrix in _spline())
    products = (basis[:, :, None] * basis[:, None, :]).flatten(1)
    weights = torch.zeros(len(cases), basis.shape[1], dtype=torch.float64)
    weights[:, : len(_SPLINE_YEARS)] = (cases.sum(1) / days.sum(1)).log()[:, None]
    for _ in range(_NEWTON_STEPS):
        expected = (weights @ basis.T).exp() * days
        slope = (cases - expected) @ basis - weights @ penalty
        move = torch.linalg.solve((expected @ products).view(-1, *penalty.shape) + penalty, slope)
        weights += move / move.abs().amax(1, keepdim=True).clamp_min(1)
        if move.abs().max() < 1e-3:
            break
    rates = (weights @ basis.T).exp().clamp(1e-14, 1).T.reshape(len(SEXES), BIRTHDAYS, -1)
    return functional.pad(rates.float(), (FIRST_OUTCOME, 0)).contiguous()


def _tally(histories: Histories, vocabulary: Sequence[str]) -> tuple[NDArray, NDArray]:
    """Cases and days at risk, (sexes, BIRTHDAYS, tokens), each shared between the two nearest birthdays."""
    groups = np.array([outcome_group(name) for name in vocabulary])
    starts, ends = at_risk_spans(histories)
    ends = np.maximum(starts, ends)
    token = encode(histories, vocabulary)
    known = token >= FIRST_OUTCOME
    token, person, age = token[known], histories.person[known], histories.age_days[known]
    start, end, sex = starts[person, groups[token]], ends[person, groups[token]], histories.sex[person]
    is_case = (start < age) & (age <= end)

    def shared(sex: NDArray, age_days: NDArray, column: NDArray, integrated: bool = True) -> NDArray:
        years = np.clip(age_days.astype(np.float64) / DAYS_PER_YEAR, 0, BIRTHDAYS - 1 - 1e-9)
        cell, part = ((sex * BIRTHDAYS + years.astype(np.int64)) * len(groups) + column).ravel(), years.ravel() % 1

        def total(weights: NDArray | None, later: int = 0) -> NDArray:
            sums = np.bincount(cell + later * len(groups), weights, len(SEXES) * BIRTHDAYS * len(groups))
            return sums.reshape(len(SEXES), BIRTHDAYS, -1).astype(np.float64)

        if not integrated:
            return total(1 - part) + total(part, 1)
        # From birth: all of each earlier birthday's hat, and a part of the two nearest.
        counts = total(None)
        older = counts.sum(axis=1, keepdims=True) - counts.cumsum(axis=1)
        return (older + total(1 - (1 - part) ** 2 / 2) + total(part**2 / 2, 1)) * DAYS_PER_YEAR

    by_group = histories.sex[:, None], np.arange(starts.shape[1])
    followed = shared(by_group[0], ends, by_group[1]) - shared(by_group[0], starts, by_group[1])
    affected = shared(sex, end, token) - shared(sex, np.clip(age, start, end), token)
    cases = shared(sex[is_case], age[is_case], token[is_case], integrated=False)
    return cases, np.maximum(followed[:, :, groups] - affected, 0)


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
