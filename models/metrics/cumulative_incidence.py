"""Cumulative incidence over a window, with death competing, in groups of predicted risk."""

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.metrics.calibration import tenth_edges, wilson_interval

# The highest tenth of risk in each group. Groups cut across tenths would leave slivers of few people between the two.
GROUP_ENDS = (5, 8, 9, 10)


def risk_groups(risk: NDArray[np.floating]) -> NDArray[np.int64]:
    """(people,): a place in `GROUP_ENDS`. Equal risks share one."""
    return tenth_edges(np.sort(risk))[np.array(GROUP_ENDS) - 1].searchsorted(risk)


def aalen_johansen(
    onset_day: NDArray[np.integer], death_day: NDArray[np.integer], seen_days: NDArray[np.integer], days: NDArray
) -> dict[str, NDArray]:
    """At the end of each of `days`, for as long as it can be estimated. The other three are (people,).

    Days count from 1, and 0 stands for no onset or no death. The variance is that of the delta method.
    """
    is_case = onset_day > 0
    dies = ~is_case & (death_day > 0) & (death_day <= seen_days)
    last_day = np.select([is_case, dies], [onset_day, death_day], seen_days)
    n_days = max(last_day.max(), days.max()) + 1
    cases, deaths, leaving = (np.bincount(last_day[who], minlength=n_days) for who in (is_case, dies, last_day >= 0))
    at_risk = len(last_day) - np.cumsum(leaving) + leaving
    n, events = np.maximum(at_risk, 1).astype(np.float64), cases + deaths
    free = np.cumprod(1 - events / n)
    free_before = np.append(1, free[:-1])
    incidence = np.cumsum(free_before * cases / n)

    days = days[(at_risk[days] > 0) | (free[days] == 0)]
    is_past = np.arange(n_days) <= days[:, None]
    ahead = (incidence[days, None] - incidence) * is_past
    variance = (
        ahead**2 @ (events / (n * np.maximum(n - events, 1)))
        + is_past @ (free_before**2 * cases * (n - cases) / n**3)
        - 2 * ahead @ (free_before * cases / n**2)
    )
    risk = incidence[days].clip(0, 1)
    # With no case yet, or nothing but cases, there is no variance to go by.
    unlost = at_risk[days] + np.cumsum(events)[days] - events[days]
    is_inside = (variance > 0) & (risk < 1 - 1e-9)
    n_effective = np.divide(risk * (1 - risk), variance, out=unlost.astype(np.float64), where=is_inside)
    low, high = (end.clip(0, 1) for end in wilson_interval(risk, n_effective))
    return {
        "day": days,
        "n_at_risk": at_risk[days] - events[days],
        "n_cases": np.cumsum(cases)[days],
        "observed_risk": risk,
        "observed_low": low,
        "observed_high": high,
    }
