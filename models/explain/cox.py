"""A ridge-penalised Cox model with time-dependent covariates, on the scale of age and stratified by sex.

The baseline is constant within a year of age. So a year's risk set is its person-days, and lifelines gets one weighted
row for each sex, year and pattern of covariates: everybody counts, and a fit takes no longer for millions of people.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from lifelines import CoxTimeVaryingFitter
from lifelines.exceptions import ConvergenceError, ConvergenceWarning
from numpy.typing import NDArray

from lifecourse.models.explain.bands import BAND_START_DAYS
from lifecourse.models.explain.exposure import NEVER, Days, Exposure, Ratio
from lifecourse.models.histories import DAYS_PER_YEAR, SEXES

# The penalty is that of a normal prior on each log hazard ratio, with this standard deviation.
PRIOR_SD = 2.0
_LEVELS = 1 + len(BAND_START_DAYS)  # unexposed, and each band


class CoxResult(NamedTuple):
    n_people: int
    n_cases: int
    n_exposed: int
    n_exposed_cases: int
    estimate: Ratio


def cox_ratios(exposure: Exposure, other_onsets: Sequence[Days] = ()) -> list[CoxResult]:
    """The token's hazard ratio over all times since it, and then in each band, adjusted for some other tokens."""
    days, cases = _tally(exposure, [onsets[exposure.people] for onsets in other_onsets])
    ever = [np.stack([counts[0], counts[1:].sum(axis=0)]) for counts in (days, cases)]
    estimates = [*_fit(*ever), *_fit(days, cases)]
    spans = [(0, NEVER), *zip(BAND_START_DAYS, [*BAND_START_DAYS[1:], NEVER], strict=True)]
    results = []
    for (low, high), estimate in zip(spans, estimates, strict=True):
        is_exposed = (exposure.onset + low < exposure.stop) & (exposure.onset + high > exposure.start)
        is_exposed_case = is_exposed & exposure.is_case & (exposure.stop <= exposure.onset + high)
        n_cases, n_exposed, n_exposed_cases = (int(n.sum()) for n in (exposure.is_case, is_exposed, is_exposed_case))
        results.append(CoxResult(len(is_exposed), n_cases, n_exposed, n_exposed_cases, estimate))
    return results


def _tally(exposure: Exposure, others: Sequence[Days]) -> tuple[NDArray, NDArray]:
    """Days at risk and cases, each (levels of exposure, patterns of the other tokens, sexes x years of age)."""
    n_patterns = 2 ** len(others)
    # A person's state is their level and pattern as one number, and each change adds to it.
    changes = [
        (exposure.start, 0),
        *((onsets, 2**bit) for bit, onsets in enumerate(others)),
        *((exposure.onset + days, n_patterns) for days in BAND_START_DAYS),
    ]
    changed = [np.flatnonzero(ages < exposure.stop) for ages, _ in changes]
    person = np.concatenate(changed)
    start = np.concatenate([ages[people] for (ages, _), people in zip(changes, changed, strict=True)])
    start = np.maximum(start, exposure.start[person])
    order = np.argsort(person * NEVER + start, kind="stable")
    person, start = person[order], start[order]
    state = np.repeat([step for _, step in changes], list(map(len, changed)))[order].cumsum()
    state -= state[np.diff(person, prepend=-1) > 0][person]
    is_last = np.diff(person, append=NEVER**2) > 0
    stop = np.where(is_last, exposure.stop[person], np.roll(start, -1))

    n_years = int(stop.max(initial=0) / DAYS_PER_YEAR) + 1
    birthdays = np.round(np.arange(n_years + 1) * DAYS_PER_YEAR)
    shape = (_LEVELS * n_patterns * len(SEXES), n_years)

    def year_of(ages: Days) -> NDArray[np.int64]:
        return np.maximum(np.searchsorted(birthdays, ages) - 1, 0)

    def total(year: NDArray[np.int64], weights: NDArray | None) -> NDArray:
        cell = (state * len(SEXES) + exposure.sex[person]) * n_years + year
        return np.bincount(cell, weights, shape[0] * n_years).reshape(shape)

    def days_up_to(ages: Days) -> NDArray:
        year = year_of(ages)
        counts = total(year, None)
        older = counts.sum(axis=1, keepdims=True) - counts.cumsum(axis=1)
        return older * np.diff(birthdays) + total(year, ages - birthdays[year])

    days, cases = days_up_to(stop) - days_up_to(start), total(year_of(stop), is_last & exposure.is_case[person])
    return days.reshape(_LEVELS, n_patterns, -1), cases.reshape(_LEVELS, n_patterns, -1)


def _fit(days: NDArray, cases: NDArray) -> list[Ratio]:
    """The ratio of each level after the first, where it and the first have cases at ages that both were seen at."""
    level_days, level_cases = days.sum(axis=1), cases.sum(axis=1)
    is_shared = (level_days[1:] > 0) & (level_days[0] > 0)
    observed, unexposed = (level_cases[1:] * is_shared).sum(axis=1), (level_cases[0] * is_shared).sum(axis=1)
    is_known, ratios = (observed > 0) & (unexposed > 0), [Ratio()] * len(observed)
    if not is_known.any():
        return ratios

    # A day that ends in the outcome is a row of its own. Years with no case add nothing to the likelihood.
    weights = np.stack([days - cases, cases]) * (level_cases.sum(axis=0) > 0)
    is_case, level, pattern, time = np.nonzero(weights)
    covariates = pd.DataFrame(
        {f"level{each}": level == each for each in range(1, len(days))}
        | {f"other{bit}": pattern >> bit & 1 for bit in range(days.shape[1].bit_length() - 1)},
        dtype=float,
    )
    covariates = covariates.loc[:, covariates.std() > 0]
    # From zero, Newton's method overshoots a large ratio.
    expected = (level_days[1:] * level_cases[0] / np.maximum(level_days[0], 1)).sum(axis=1)
    guesses = {f"level{each}": guess for each, guess in enumerate(np.log((observed + 1) / (expected + 1)), 1)}
    # lifelines standardises the covariates, and multiplies the penalty by the number of rows.
    scale = covariates.std().to_numpy()
    fitter = CoxTimeVaryingFitter(penalizer=1 / (len(covariates) * (scale * PRIOR_SD) ** 2))
    rows = covariates.assign(start=time, stop=time + 1, is_case=is_case, days=weights[is_case, level, pattern, time])
    with warnings.catch_warnings():
        # Its advice on rare covariates takes weighted rows for people.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("error", "Newton-Raphson", ConvergenceWarning)
        try:
            first_guess = np.array([guesses.get(name, 0.0) for name in covariates]) * scale
            fitter.fit(rows, "is_case", weights_col="days", initial_point=first_guess)
        except (ConvergenceError, ConvergenceWarning):
            return ratios
    for place in np.flatnonzero(is_known):
        name = f"level{place + 1}"
        ratios[place] = Ratio.from_log(fitter.params_[name], fitter.standard_errors_[name] ** 2)
    return ratios
