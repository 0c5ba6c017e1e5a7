"""How often each outcome is recorded in each calendar year, given age and sex, and the level to forecast from.

From year to year a log level changes by a slow drift, and now and then by a step, as when a source of records ends.
That is fitted for all diseases together, then for what each chapter adds, then for what each outcome adds. So an
outcome with few cases follows its chapter. The size of drifts, and the years of steps, are learnt from the data.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.risk_sets import Onsets, Spans, can_have
from lifecourse.models.tokens import DEATH, SEXES, families, is_disease, members_of, outcome_group

# Earlier years share the level of the first of these.
YEARS = 40
AGES = 121
# From the middle of the last year to a year after its end, which is about where the windows of a forecast lie.
_FORECAST_YEARS = 1.5
# A steeper rise of the log level in a year, as of a new code, does not go on.
_MOST_CARRIED_DRIFT = 0.2
_DRIFT_MEMORY_YEARS = 15
# Standard deviations of a year's change in log level: by a drift, with no evidence; by chance; and by a step.
_DRIFT_SD, _CHANCE_SD, _STEP_SD = 0.02, 0.01, 0.5
# The chance of a step in a year, until other outcomes show one there.
_STEP_CHANCE = 0.005
# In so small a cohort, a last day that few people share is rounded up to the turn of the year.
_SMALL_COHORT, _FEWEST_ON_A_DAY = 100, 10
_ROUNDS, _ROUNDS_WITHOUT_STEPS = 16, 3
_OUTCOMES_IN_CACHE = 32


@dataclass(frozen=True)
class Calendar:
    """Levels for the YEARS up to `last_day`, and a last row for all later days, and for people with no dates."""

    last_day: float  # days since 1970, or NaN for a cohort with no calendar
    levels: NDArray[np.float32]  # (YEARS + 1, outcomes)

    @classmethod
    def flat(cls, n_outcomes: int, last_day: float = np.nan) -> Self:
        return cls(last_day, np.ones((YEARS + 1, n_outcomes), dtype=np.float32))

    def row(self, day: NDArray[np.floating]) -> NDArray[np.int64]:
        years_back = np.nan_to_num(np.floor((self.last_day - day) / DAYS_PER_YEAR), nan=-1)
        return YEARS - 1 - years_back.clip(-1, YEARS - 1).astype(np.int64)


def last_day_of(exit_days: NDArray[np.floating]) -> float:
    """Where the records end. A few stray exits do not move it, and it is rounded so as to be nobody's own date."""
    if not len(exit_days):
        return np.nan
    day = np.quantile(exit_days, 0.99, method="lower")
    if len(exit_days) < _SMALL_COHORT and (exit_days == day).sum() < _FEWEST_ON_A_DAY:
        return float(np.floor(np.ceil(day / DAYS_PER_YEAR) * DAYS_PER_YEAR))
    return float(day // 30 * 30)


class CalendarTally:
    """Cases and days at risk by sex, age and year. An age is that at the birthday nearest to the year's middle."""

    def __init__(self, last_day: float) -> None:
        self.last_day = last_day
        self._followed: dict[int, NDArray[np.float64]] = {}
        self._lost: dict[str, NDArray[np.float32]] = {}
        self._cases: dict[str, NDArray[np.float32]] = {}
        self._n_delays, self._unknown_after = 0, np.zeros(YEARS)

    def follow(self, histories: Histories, spans: Spans) -> None:
        if np.isnan(self.last_day):
            return
        person = spans.person
        for group in range(spans.starts.shape[1]):
            days = self._days(histories, person, spans.starts[:, group], spans.ends[:, group])
            self._followed[group] = self._followed.get(group, 0) + days

    def add(self, histories: Histories, outcome: str, onsets: Onsets) -> None:
        if np.isnan(self.last_day):
            return
        lost = self._days(histories, onsets.person, onsets.leaves_age_days, onsets.end_age_days)
        is_case = onsets.is_case
        cell, years_back = self._place(histories, onsets.person[is_case], onsets.age_days[is_case] - 0.5)
        cases = _by_age(_age_cells()[cell[years_back > 0]])
        self._lost[outcome] = (self._lost.get(outcome, 0) + lost).astype(np.float32)
        self._cases[outcome] = (self._cases.get(outcome, 0) + cases).astype(np.float32)
        if is_disease(outcome):
            delays = onsets.delay_days[is_case] / DAYS_PER_YEAR
            self._n_delays += len(delays)
            self._unknown_after += (delays[delays > 0, None] - np.arange(YEARS)).clip(0, 1).sum(axis=0)

    def fit(self, outcomes: Sequence[str], groups: Sequence[int]) -> tuple[Calendar, NDArray[np.float32]]:
        """The calendar, with 1 for the forecast; and the mean level of the time at risk, (SEXES, AGES, outcomes)."""
        mean_level = np.ones((len(SEXES), AGES, len(outcomes)), dtype=np.float32)
        if not self._followed or not outcomes:
            return Calendar.flat(len(outcomes), self.last_day), mean_level
        days, cases = (np.zeros((len(outcomes), len(SEXES), AGES, YEARS), dtype=np.float32) for _ in range(2))
        for place, (outcome, group, sexes) in enumerate(zip(outcomes, groups, can_have(outcomes).T, strict=True)):
            left = self._followed[group] - self._lost.get(outcome, 0)
            # Where nobody is at risk any more, what remains is rounding error.
            days[place, sexes] = (left * (left > 1e-5 * self._followed[group]))[sexes]
            cases[place] = self._cases.get(outcome, 0) * (days[place] > 0)
        # A diagnosis of the last months may not be known yet. That is no fall in its rate.
        share_known = np.ones((len(outcomes), YEARS), dtype=np.float32)
        share_known[[outcome_group(name) != outcome_group(DEATH) for name in outcomes]] = 1 - self._unknown_after[
            ::-1
        ] / (self._n_delays + 1)
        by_stratum = (len(outcomes), -1, YEARS)
        levels = fit_levels(cases.reshape(by_stratum), days.reshape(by_stratum) * share_known[:, None], outcomes)
        levels = levels / levels[-1]
        levels[:-1] *= share_known.T
        total = days.sum(axis=3).transpose(1, 2, 0)
        np.divide(np.einsum("osay,yo->sao", days, levels[:-1]), total, out=mean_level, where=total > 0)
        return Calendar(self.last_day, levels), mean_level

    def _place(self, histories: Histories, person: NDArray[np.int64], age_days: NDArray) -> tuple[NDArray, NDArray]:
        """Each moment's cell of sex, year of birth and year, and how many years before the last day it lies."""
        born_back = (self.last_day - histories.birth_day[person].astype(np.float64)) / DAYS_PER_YEAR
        years_back = (born_back - age_days / DAYS_PER_YEAR).clip(0, AGES - 1)
        cohort = born_back.clip(0, AGES - 1).astype(np.int64)
        return (histories.sex[person] * AGES + cohort) * AGES + years_back.astype(np.int64), years_back

    def _days(self, histories: Histories, person: NDArray[np.int64], start: NDArray, end: NDArray) -> NDArray:
        """(SEXES, AGES, YEARS), the last year last."""
        cell, years_back = self._place(histories, np.tile(person, 2), np.concatenate([start, end]))
        sign, size = np.repeat([1.0, -1.0], len(person)), len(SEXES) * AGES * AGES
        # From each start until the last day, less the same from each end.
        whole_years = np.bincount(cell, -sign, size).reshape(-1, AGES).cumsum(axis=1).ravel()
        return _by_age(_age_cells(), whole_years + np.bincount(cell, sign * (years_back % 1), size)) * DAYS_PER_YEAR


@cache
def _age_cells() -> NDArray[np.int64]:
    """For each cell of sex, years since birth and years back, that of sex, age and year; before birth, one past all."""
    sex, cohort, back = np.indices((len(SEXES), AGES, AGES)).reshape(3, -1)
    cell = (sex * AGES + cohort - back) * YEARS + (YEARS - 1 - back).clip(min=0)
    return np.where(back <= cohort, cell, len(SEXES) * AGES * YEARS)


def _by_age(age_cell: NDArray[np.int64], weights: NDArray | None = None) -> NDArray:
    return np.bincount(age_cell, weights, len(SEXES) * AGES * YEARS + 1)[:-1].reshape(len(SEXES), AGES, YEARS)


def fit_levels(cases: NDArray, exposure: NDArray, outcomes: Sequence[str]) -> NDArray[np.float32]:
    """(YEARS + 1, outcomes), up to a factor for each outcome, from two arrays of (outcomes, strata, YEARS).

    The likelihood is Poisson's, given each stratum's cases. So a stratum's own rate needs no estimate.
    """
    log_levels = np.zeros((len(outcomes), YEARS + 1))
    # Years before the first case of anything say nothing that a forecast needs, and would slow the fit.
    first = int(np.argmax(cases.any(axis=(0, 1)) | (np.arange(YEARS) == YEARS - 1)))
    first = max(0, first - 1)
    if cases.any():
        # Time before entry can end decades before the records do, and a drift carried so far would overflow.
        stop = max(first + 2, int(np.flatnonzero(exposure.any(axis=(0, 1))).max(initial=0)) + 1)
        likelihood = _Likelihood(cases[..., first:stop], exposure[..., first:stop])
        is_single = [is_disease(name) and len(members_of(name)) == 1 for name in outcomes]
        everything = ["" if single else None for single in is_single]
        chapters = [families(name)[0] if single else None for name, single in zip(outcomes, is_single, strict=True)]
        had_step = np.zeros(stop - first - 1, dtype=bool)
        for level in (everything, chapters, outcomes):
            added, had_step = _family_levels(likelihood, log_levels[:, first:stop], level, had_step)
            log_levels[:, first:stop] += added[:, :-1]
            log_levels[:, stop:] += added[:, -1:]
        log_levels[:, :first] = log_levels[:, first, None]
    return np.exp(log_levels - log_levels[:, -1:]).T.astype(np.float32)


class _Block(NamedTuple):
    outcomes: NDArray[np.int64]
    root_cases: NDArray[np.float32]  # (outcomes, strata): the square root of each stratum's cases
    exposure: NDArray[np.float32]  # (outcomes, strata, years)


class _Likelihood:
    """A stratum with no case adds nothing, and most diseases have cases in few. So each keeps only those."""

    def __init__(self, cases: NDArray, exposure: NDArray) -> None:
        self._year_cases, stratum_cases = cases.sum(axis=1, dtype=np.float64), cases.sum(axis=2)
        n_strata = np.count_nonzero(stratum_cases, axis=1)
        by_size, self._blocks = np.argsort(n_strata, kind="stable"), []
        for outcomes in np.split(by_size, range(_OUTCOMES_IN_CACHE, len(cases), _OUTCOMES_IN_CACHE)):
            strata = np.argsort(stratum_cases[outcomes] == 0, axis=1, kind="stable")[:, : n_strata[outcomes].max()]
            own = outcomes[:, None], strata
            self._blocks.append(_Block(outcomes, np.sqrt(stratum_cases[own]), exposure[own]))

    def derivatives(self, log_levels: NDArray, family: NDArray[np.int64]) -> tuple[NDArray, NDArray]:
        """The slope (families, years) and the curvature (families, years, years). A family of -1 is none."""
        levels = np.exp(log_levels - log_levels.max(axis=1, keepdims=True)).astype(np.float32)
        n_years = levels.shape[1]
        expected, products = np.empty(levels.shape), np.zeros((family.max() + 2, n_years, n_years))
        for outcomes, root_cases, exposure in self._blocks:
            shares = exposure * levels[outcomes, None]
            shares *= (root_cases / np.maximum(np.matvec(exposure, levels[outcomes]), 1e-30))[..., None]
            expected[outcomes] = (root_cases[:, None] @ shares)[:, 0]
            families, place = np.unique(family[outcomes], return_inverse=True)
            own = (shares.transpose(0, 2, 1) @ shares).reshape(len(outcomes), -1)
            products[families] += (np.eye(len(families))[:, place] @ own).reshape(-1, n_years, n_years)
        sums = np.zeros((2, len(products), n_years))
        np.add.at(sums.swapaxes(0, 1), family, np.stack([self._year_cases, expected], axis=1))
        curvature = -products[:-1]
        curvature[:, range(n_years), range(n_years)] += sums[1, :-1]
        return (sums[0] - sums[1])[:-1], curvature


def _family_levels(
    likelihood: _Likelihood, offset: NDArray, families: Sequence[str | None], had_step: NDArray[np.bool_]
) -> tuple[NDArray, NDArray[np.bool_]]:
    """The log level that each family adds to the offset, (outcomes, years + 1); and the years with a step so far."""
    names = {name: place for place, name in enumerate(dict.fromkeys(name for name in families if name is not None))}
    n_years = offset.shape[1]
    if not names:
        return np.zeros((len(offset), n_years + 1)), had_step
    family = np.array([-1 if name is None else names[name] for name in families])
    is_member = family[:, None] >= 0

    running = np.tril(np.ones((n_years, n_years - 1)), -1)  # from yearly changes to levels
    years = np.arange(n_years - 1)
    alike = np.exp(-np.abs(years[:, None] - years) / _DRIFT_MEMORY_YEARS)
    changes = np.zeros((len(names), n_years - 1))
    drift_variance, has_step = (2 * _DRIFT_SD) ** 2, np.zeros(changes.shape, dtype=bool)
    for number in range(_ROUNDS):
        slope, curvature = likelihood.derivatives(offset + (changes @ running.T)[family] * is_member, family)
        slope, curvature = slope @ running, running.T @ curvature @ running

        # Most families have the same steps, which is none, and so the same prior.
        steps, their_steps = np.unique(has_step, axis=0, return_inverse=True)
        step_variance = _CHANCE_SD**2 + steps * _STEP_SD**2
        precision = np.linalg.inv(drift_variance * alike + step_variance[:, None] * np.eye(n_years - 1))[their_steps]
        spread = np.linalg.inv(curvature + precision)
        move = np.matvec(spread, slope - np.matvec(precision, changes))
        changes += move / np.abs(move).max(axis=1, keepdims=True).clip(min=1)
        pull = np.matvec(precision, changes)
        drift = drift_variance * pull @ alike

        # MacKay's update: a variance is the squares that it explains, over the number of them that the data fix.
        fixed = precision - precision @ spread @ precision
        n_fixed = drift_variance * (fixed.sum(axis=0) * alike).sum()
        drift_variance = (drift_variance * (pull * drift).sum() + _DRIFT_SD**2) / (n_fixed + 1)
        if _ROUNDS_WITHOUT_STEPS <= number + 1 < _ROUNDS - 1:
            has_step = _with_one_step_changed(has_step, pull, np.einsum("fyy->fy", fixed), had_step)
    levels, carried = changes @ running.T, drift[:, -1].clip(-_MOST_CARRIED_DRIFT, _MOST_CARRIED_DRIFT)
    levels = np.column_stack([levels, levels[:, -1] + _FORECAST_YEARS * carried])
    return levels[family] * is_member, had_step | has_step.any(axis=0)


def _with_one_step_changed(
    has_step: NDArray[np.bool_], pull: NDArray, fixed: NDArray, had_step: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Each family gains or loses the step that most raises its evidence (Tipping and Faul, 2003), if any does."""
    without = np.maximum(1 - has_step * _STEP_SD**2 * fixed, 1e-9)
    pull, fixed = pull / without, fixed.clip(min=0) / without * _STEP_SD**2
    log_bayes = (_STEP_SD**2 * pull**2 / (1 + fixed) - np.log1p(fixed)) / 2
    # Each year's chance of a step is learnt from all the families together, on a grid. Where a chapter steps,
    # often only some of its diseases do.
    chances = np.array([_STEP_CHANCE, 0.03, 0.1, 0.3, 0.6])[:, None, None]
    evidence = np.logaddexp(np.log(chances) + log_bayes, np.log1p(-chances)).sum(axis=1)
    evidence[1:] += np.where(had_step, 0, np.log(_STEP_CHANCE))
    chance = chances.ravel()[evidence.argmax(axis=0)]
    gain = (log_bayes + np.log(chance / (1 - chance))) * np.where(has_step, -1, 1)
    return has_step ^ ((gain > 0) & (np.arange(gain.shape[1]) == gain.argmax(axis=1)[:, None]))
