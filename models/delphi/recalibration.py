"""A borrowed model's base rates, moved to fit another cohort.

Cases are set against those that the model expects. Their ratio has a level, a gap between the sexes and a course with
age: one for all diseases together, then what each chapter adds, then what each outcome adds. How far chapters and
outcomes may differ is learnt from the data. So a rare disease keeps the lender's curve, at its chapter's level.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lifecourse.models.calendar_time import YEARS, Calendar, fit_levels
from lifecourse.models.delphi.base_rates import BIRTHDAYS, FOLLOWED, BaseRates
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME, code_families
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.quadrature import SampledDays, age_grid
from lifecourse.models.risk_sets import cases, time_at_risk
from lifecourse.models.tokens import DEATH, SEXES, outcome_group

_PEOPLE_AT_ONCE = 200
_BAND_YEARS, _BANDS = 5, 24
_CELLS = len(SEXES) * _BANDS
_KNOT_YEARS = np.arange(0, 101, 10)
# The parts of a log ratio: its level, the gap between the sexes, its slope per decade, and how each decade departs from
# that, within the ages that the lender has seen and outside them.
_LEVEL, _SEX, _SLOPE, _SEEN_BEND, _UNSEEN_BEND = range(5)
# Their prior standard deviations: for a ratio that stands alone, and for what a family adds, until the data say more.
_ALONE_SD, _ADDED_SD = np.array([2.0, 0.3, 0.15, 0.08, 0.7]), np.array([0.2, 0.07, 0.04, 0.03, 0.4])
# The priors are Student's, since a register may lack a few diseases altogether.
_DEGREES_OF_FREEDOM = 4
_ROUNDS = 40
_CALENDAR_WEIGHTS = np.linspace(0, 1, 11)


class FollowedRates(NamedTuple):
    """Those of followed time, as in BaseRates."""

    by_age: Tensor  # (SEXES, BIRTHDAYS, tokens)
    levels: Tensor  # (YEARS + 1, tokens)


def recalibrated(
    model: Delphi,
    people: Histories,
    last_day: float,
    is_new: NDArray[np.bool_],
    seen_ages_years: Sequence[float],
    workers: Executor,
) -> FollowedRates:
    """On a calendar that ends on `last_day`. The outcomes that are new have this cohort's own rates already."""
    assert model.base
    calendar, outcomes = Calendar.flat(0, last_day), model.outcomes
    seen, due = _tally(model.at_latest_level(), people, calendar, workers)
    is_alone = is_new | (np.array(outcomes) == DEATH)
    chapters = np.array(code_families(model.vocabulary))[FIRST_OUTCOME:, 0]
    middles = (np.arange(_BANDS) + 0.5) * _BAND_YEARS
    mean_age = (due.sum(axis=(0, 2)) @ np.tile(middles, len(SEXES))) / max(due.sum(), 1e-9)
    basis, part = _basis(middles, mean_age, seen_ages_years)

    def ratios_given(levels: NDArray) -> NDArray[np.float64]:
        return _ratios(seen.sum(axis=2), np.einsum("ocy,oy->oc", due, levels), basis, part, chapters, is_alone)

    levels = np.ones((len(outcomes), YEARS + 1))
    if not np.isnan(last_day):
        levels[[outcome_group(name) != outcome_group(DEATH) for name in outcomes], :YEARS] = _share_known(people)
        lent, by_year = _lent_levels(model.base, last_day), seen.sum(axis=1)
        levels *= lent ** _calendar_weight(by_year, due.sum(axis=1) * levels, lent)
        expected = np.einsum("ocy,oc->oy", due, np.exp(ratios_given(levels) @ basis.T)) * levels
        levels *= fit_levels(by_year[:, None, :YEARS], expected[:, None, :YEARS], outcomes).T
    log_ratios = ratios_given(levels) @ _basis(np.arange(BIRTHDAYS), mean_age, seen_ages_years)[0].T
    by_age, all_levels = model.base.by_age[FOLLOWED].cpu().clone(), torch.ones(YEARS + 1, len(model.vocabulary))
    by_age[..., FIRST_OUTCOME:] *= torch.from_numpy(np.exp(log_ratios.T)).unflatten(0, (len(SEXES), BIRTHDAYS))
    all_levels[:, FIRST_OUTCOME:] = torch.from_numpy(levels.T)
    return FollowedRates(by_age.clamp_max(1), all_levels)


def _tally(model: Delphi, people: Histories, calendar: Calendar, workers: Executor) -> NDArray[np.float64]:
    """(2, outcomes, sex and age, YEARS + 1): the cases, and those that the model expects."""
    outcomes, people = model.outcomes, replace(people, records=None)

    def place(batch: Histories, person: NDArray[np.int64], age_days: NDArray[np.float32]) -> NDArray[np.int64]:
        band = (age_days / (_BAND_YEARS * DAYS_PER_YEAR)).astype(np.int64).clip(max=_BANDS - 1)
        return (batch.sex[person] * _BANDS + band) * (YEARS + 1) + calendar.row(batch.birth_day[person] + age_days)

    def of_batch(first: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        batch = people.take(np.arange(first, min(first + _PEOPLE_AT_ONCE, len(people))))
        days = SampledDays(batch, time_at_risk(batch), outcomes, age_grid(0, 150)[::2], 0)
        expected = np.exp(model.log_hazards(batch, days.person, days.age_days)) * days.days_at_risk()
        return place(batch, days.person, days.age_days), expected

    sums = np.zeros((2, _CELLS * (YEARS + 1), len(outcomes)))
    for places, expected in workers.map(of_batch, range(0, len(people), _PEOPLE_AT_ONCE)):
        torch.from_numpy(sums[1]).index_add_(0, torch.from_numpy(places), torch.from_numpy(expected).double())
    outcome = people.indices_in(outcomes)
    onsets = np.flatnonzero(cases(people, time_at_risk(people)) & (outcome >= 0))
    np.add.at(sums[0], (place(people, people.person[onsets], people.age_days[onsets]), outcome[onsets]), 1)
    return sums.transpose(0, 2, 1).reshape(2, len(outcomes), _CELLS, YEARS + 1)


def _share_known(people: Histories) -> NDArray[np.float64]:
    """(YEARS,): of each year's diagnoses, by the last day. That the latest are not known yet is no fall in a rate."""
    is_diagnosis = cases(people, time_at_risk(people)) & (people.indices_in([DEATH]) < 0)
    delays = (people.known_age_days - people.age_days)[is_diagnosis] / DAYS_PER_YEAR
    return 1 - (delays[delays > 0, None] - np.arange(YEARS)[::-1]).clip(0, 1).sum(axis=0) / (len(delays) + 1)


def _lent_levels(base: BaseRates, last_day: float) -> NDArray[np.float64]:
    """(outcomes, YEARS + 1): the lender's levels in the middle of this cohort's years, with 1 for the next year."""
    levels = base.levels[FOLLOWED, :, FIRST_OUTCOME:].cpu().double().numpy().copy()
    # The lender's last year lacks what was not yet known there.
    levels[-2] = np.median(levels[-3:], axis=0)
    days = last_day + (np.arange(YEARS + 1) - YEARS + 0.5) * DAYS_PER_YEAR
    levels = levels[Calendar.flat(0, float(base.last_day)).row(days)]
    return (levels / levels[-1]).T


def _calendar_weight(seen: NDArray, due: NDArray, lent: NDArray) -> float:
    """How much of the lender's calendar holds here, from 0 to 1: diseases drift alike, but registers change apart.

    It is the posterior mean, with a free level for each outcome and each year.
    """
    log_likelihoods = []
    for weight in _CALENDAR_WEIGHTS:
        expected = due * lent**weight
        for axis in (1, 0) * 10:
            expected *= seen.sum(axis, keepdims=True) / np.maximum(expected.sum(axis, keepdims=True), 1e-30)
        log_likelihoods.append((seen * np.log(np.maximum(expected, 1e-30)))[due > 0].sum())
    return float(np.average(_CALENDAR_WEIGHTS, weights=np.exp(log_likelihoods - np.max(log_likelihoods))))


def _basis(age_years: NDArray, mean_age: float, seen_ages_years: Sequence[float]) -> tuple[NDArray, NDArray[np.int64]]:
    """(SEXES x ages, columns), and the part that each column belongs to."""
    lows, highs = _KNOT_YEARS[:-1], _KNOT_YEARS[1:]
    decades = np.tile((age_years[:, None].clip(lows, highs) - np.clip(mean_age, lows, highs)) / 10, (len(SEXES), 1))
    sex = np.repeat([-0.5, 0.5], len(age_years))
    is_seen = (seen_ages_years[0] <= lows + 5) & (highs - 5 <= seen_ages_years[1])
    part = np.array([_LEVEL, _SEX, _SLOPE, *np.where(is_seen, _SEEN_BEND, _UNSEEN_BEND)])
    return np.column_stack([np.ones_like(sex), sex, decades.sum(axis=1), decades]), part


def _ratios(
    seen: NDArray, due: NDArray, basis: NDArray, part: NDArray, chapters: NDArray, is_alone: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """(outcomes, columns): the weights of each log ratio, from two arrays of (outcomes, sex and age)."""
    weights = np.zeros((len(seen), basis.shape[1]))
    weights[is_alone] = penalised_poisson(seen[is_alone], due[is_alone], basis, part)
    seen, due, shared = seen[~is_alone], due[~is_alone], weights[~is_alone]
    everything = np.zeros(len(seen))
    for families in (everything, chapters[~is_alone], np.arange(len(seen))) if len(seen) else ():
        members = (np.unique(families)[:, None] == families).astype(np.float64)
        sums = (members @ seen, members @ (due * np.exp(shared @ basis.T)))
        shared += members.T @ penalised_poisson(*sums, basis, part, is_added=families is not everything)
    # Shrinking a logarithm moves the total a little.
    shared[:, _LEVEL] += np.log((seen.sum() + 1) / ((due * np.exp(shared @ basis.T)).sum() + 1))
    weights[~is_alone] = shared
    return weights


def penalised_poisson(
    seen: NDArray, due: NDArray, basis: NDArray, part: NDArray | int = _LEVEL, is_added: bool = False
) -> NDArray[np.float64]:
    """(families, columns), by Newton's method. For what families add, the prior follows the evidence (MacKay, 1992)."""
    part = np.broadcast_to(part, basis.shape[1])
    first = (_ADDED_SD if is_added else _ALONE_SD) ** 2
    in_part, products = np.eye(len(first))[part], (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
    weights, usual, variance = np.zeros((len(seen), len(part))), first, np.tile(first, (len(seen), 1))
    for _ in range(_ROUNDS):
        expected, ridge = due * np.exp(weights @ basis.T), 1 / variance[:, part]
        curvature = (expected @ products).reshape(len(seen), len(part), len(part)) + ridge[:, None] * np.eye(len(part))
        spread = np.linalg.inv(curvature)
        move = np.matvec(spread, (seen - expected) @ basis - ridge * weights)
        weights += move / np.abs((move @ basis.T) * (due > 0)).max(axis=1, keepdims=True).clip(min=1)
        if not is_added and np.abs(move).max(initial=0) < 1e-3:
            break
        if is_added:
            doubt, squares = np.einsum("fcc->fc", spread), weights**2 @ in_part
            n_fixed = ((1 - ridge * doubt) @ in_part).sum(axis=0)
            usual = ((squares * usual / variance).sum(axis=0) + first) / (n_fixed + 1)
            variance = (_DEGREES_OF_FREEDOM * usual + squares + doubt @ in_part) / (
                _DEGREES_OF_FREEDOM + in_part.sum(axis=0)
            )
    return weights
