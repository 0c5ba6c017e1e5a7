"""A stratified, ridge-penalised Cox model with time-dependent covariates, on the scale of age.

The baseline is constant within a stratum and year of age. So a risk set is its person-days, tallied by pattern of
covariates: everybody counts, and a fit takes little longer for millions of people. lifelines would take seconds a fit
over the thousands of risk sets.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize

from lifecourse.models.explain.exposure import BAND_START_DAYS, NEVER, Days, Exposure, Ratio
from lifecourse.models.histories import DAYS_PER_YEAR

# The penalty is that of a normal prior on each log hazard ratio, with this standard deviation.
PRIOR_SD = 2.0
_LEVELS = 1 + len(BAND_START_DAYS)  # unexposed, and each band


class CoxResult(NamedTuple):
    n_people: int
    n_cases: int
    n_exposed: int
    n_exposed_cases: int
    estimate: Ratio


class _Cells(NamedTuple):
    """Of the risk sets that have a case, by state: a level of exposure with a pattern of the other tokens."""

    level: NDArray[np.int64]  # (states,)
    others: NDArray[np.int64]  # (states, other tokens): 1 where it is known
    days: sparse.csr_array  # (risk sets, states)
    cases: sparse.csr_array


def cox_ratios(exposure: Exposure, other_onsets: Sequence[Days] = ()) -> list[CoxResult]:
    """The token's hazard ratio over all times since it, and then in each band, adjusted for some other tokens."""
    cells = _tally(exposure, [onsets[exposure.people] for onsets in other_onsets])
    estimates = [*_fit(cells._replace(level=np.minimum(cells.level, 1)), 2), *_fit(cells, _LEVELS)]
    spans = [(0, NEVER), *zip(BAND_START_DAYS, [*BAND_START_DAYS[1:], NEVER], strict=True)]

    def n_people(is_counted: NDArray[np.bool_] | slice) -> int:
        return int(np.count_nonzero(np.bincount(exposure.people[is_counted])))

    results, everyone = [], (n_people(slice(None)), n_people(exposure.is_case))
    for (low, high), estimate in zip(spans, estimates, strict=True):
        is_exposed = (exposure.onset + low < exposure.stop) & (exposure.onset + high > exposure.start)
        is_exposed_case = is_exposed & exposure.is_case & (exposure.stop <= exposure.onset + high)
        results.append(CoxResult(*everyone, n_people(is_exposed), n_people(is_exposed_case), estimate))
    return results


def _tally(exposure: Exposure, others: Sequence[Days]) -> _Cells:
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
    first, last = (np.maximum(np.searchsorted(birthdays, ages) - 1, 0) for ages in (start, stop))

    # Each stratum and state gets a run of cells, for the years of age in which it occurs.
    runs, run = np.unique(exposure.stratum[person] * (_LEVELS * n_patterns) + state, return_inverse=True)
    youngest, oldest = np.full(len(runs), n_years), np.zeros(len(runs), dtype=np.int64)
    np.minimum.at(youngest, run, first)
    np.maximum.at(oldest, run, last)
    lengths = oldest - youngest + 1
    shift = lengths.cumsum() - lengths - youngest
    year = np.arange(lengths.sum()) - np.repeat(shift, lengths)

    def total(years: NDArray[np.int64], weights: NDArray | None = None) -> NDArray:
        return np.bincount(shift[run] + years, weights, len(year))

    days = (total(first) - total(last)).cumsum() * np.diff(birthdays)[year]
    days += total(last, stop - birthdays[last]) - total(first, start - birthdays[first])
    cases = total(last, is_last & exposure.is_case[person])

    stratum, state = np.divmod(runs, _LEVELS * n_patterns)
    states, column = np.unique(state, return_inverse=True)
    risk_set, column = stratum.repeat(lengths) * n_years + year, column.repeat(lengths)
    has_case = np.bincount(risk_set, cases) > 0
    row, shape = has_case.cumsum()[risk_set] - 1, (has_case.sum(), len(states))

    def table(values: NDArray[np.float64]) -> sparse.csr_array:
        kept = (values > 0) & has_case[risk_set]
        return sparse.csr_array((values[kept], (row[kept], column[kept])), shape)

    level, pattern = np.divmod(states, n_patterns)
    return _Cells(level, pattern[:, None] >> np.arange(len(others)) & 1, table(days), table(cases))


def _fit(cells: _Cells, n_levels: int) -> list[Ratio]:
    """The ratio of each level after the first, where it and the first have cases in risk sets that hold both."""
    is_level = np.eye(n_levels)[cells.level]
    level_days, level_cases = (cells.days @ is_level).T, (cells.cases @ is_level).T
    is_shared = (level_days[1:] > 0) & (level_days[0] > 0)
    is_known = (level_cases[1:] * is_shared).any(axis=1) & (level_cases[0] * is_shared).any(axis=1)
    if not is_known.any():
        return [Ratio()] * len(is_known)

    covariates, days_by_state = np.hstack([is_level[:, 1:], cells.others]), cells.days.T
    set_cases, observed = level_cases.sum(axis=0), cells.cases.sum(axis=0) @ covariates

    def expected_cases(log_ratios: NDArray) -> tuple[NDArray, NDArray]:
        """Of each state, given those of the risk sets; and each risk set's weighted days."""
        ratios = np.exp(covariates @ log_ratios)
        totals = cells.days @ ratios
        return ratios * (days_by_state @ (set_cases / totals)), totals

    def loss(log_ratios: NDArray) -> tuple[float, NDArray]:
        """Minus the log of Breslow's partial likelihood and of the prior, and its gradient."""
        expected, totals = expected_cases(log_ratios)
        value = set_cases @ np.log(totals) - observed @ log_ratios + log_ratios @ log_ratios / (2 * PRIOR_SD**2)
        return value, expected @ covariates - observed + log_ratios / PRIOR_SD**2

    def information(log_ratios: NDArray) -> NDArray:
        expected, totals = expected_cases(log_ratios)
        means = cells.days @ (covariates * np.exp(covariates @ log_ratios)[:, None]) / totals[:, None]
        return (
            (covariates.T * expected) @ covariates - (means.T * set_cases) @ means + np.eye(len(observed)) / PRIOR_SD**2
        )

    # The prior makes the loss strictly convex, so there is always one finite solution.
    log_ratios = minimize(loss, np.zeros(len(observed)), jac=True, hess=information, method="trust-exact").x
    variances = np.linalg.inv(information(log_ratios)).diagonal()
    return [Ratio.from_log(log_ratios[at], variances[at]) if known else Ratio() for at, known in enumerate(is_known)]
