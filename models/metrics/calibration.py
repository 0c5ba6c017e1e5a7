"""Whether risks of one outcome are as large as they should be. Cases and controls carry their censoring weights."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.metrics.weighted import Weighted

_SMALLEST_RISK = 1e-9  # a risk of 0 or 1 has no logit
# The regressions pool people whose logits are this close. That moves a slope by about 1e-5, and bounds the work.
_LOGIT_STEP = 0.005
_POOL_EDGES = 1 / (1 + np.exp(-np.arange(-21, 21, _LOGIT_STEP)))
_FEWEST_TO_POOL = 2000
_MOST_ITERATIONS = 60
_Z = NormalDist().inv_cdf(0.975)


def brier_score(cases: Weighted, controls: Weighted) -> float:
    squares = cases.weight @ (1 - cases.score) ** 2 + controls.other_weight @ controls.other_score**2
    squares += controls.alike.weight * np.square(controls.alike.score).sum(dtype=np.float64)
    return float(squares / (cases.total + controls.total))


def tenth_edges(ordered: NDArray[np.floating]) -> NDArray[np.floating]:
    """The highest of each tenth of some sorted risks, as scikit-learn's quantile strategy cuts them."""
    return ordered[np.arange(1, 11) * (len(ordered) - 1) // 10]


def deciles(risks: NDArray[np.floating], cases: Weighted, controls: Weighted) -> dict[str, NDArray]:
    """Bins of everyone's risks. Equal risks share a bin."""
    ordered = np.sort(risks, kind="stable")  # which only merges the parts that come sorted
    edges = tenth_edges(ordered)
    ends = ordered.searchsorted(edges, "right")
    n_people = np.diff(ends, prepend=0)
    is_filled = n_people > 0
    edges, ends, n_people = edges[is_filled], ends[is_filled], n_people[is_filled]
    of_cases, of_controls = (np.diff(group.not_above(edges), prepend=0) for group in (cases, controls))
    known = np.where(of_cases + of_controls > 0, of_cases + of_controls, np.nan)
    observed = of_cases / known
    # How many people without weights would be as precise. The weights are taken as known.
    case_squares, control_squares = (np.diff(group.not_above(edges, 2), prepend=0) for group in (cases, controls))
    is_mixed = (of_cases > 0) & (of_controls > 0)
    share = np.where(is_mixed, observed, 0.5)
    n_alike = known**2 / (case_squares * (1 - share) / share + control_squares * share / (1 - share)).clip(1e-12)
    low, high = (end.clip(0, 1) for end in wilson_interval(observed, n_alike))
    return {
        "decile": np.flatnonzero(is_filled) + 1,
        "n_people": n_people,
        "n_cases": np.diff(cases.score.searchsorted(edges, "right"), prepend=0),
        "predicted_risk": np.add.reduceat(ordered, ends - n_people, dtype=np.float64) / n_people,
        "observed_risk": observed,
        "observed_low": low,
        "observed_high": high,
    }


def wilson_interval(share: Any, n_people: Any) -> tuple[Any, Any]:
    """Wilson's 95% interval, of arrays or of Polars expressions."""
    centre, margin = share * n_people + _Z**2 / 2, _Z * (share * (1 - share) * n_people + _Z**2 / 4) ** 0.5
    return (centre - margin) / (n_people + _Z**2), (centre + margin) / (n_people + _Z**2)


def effective_people(share: Any, high: Any) -> Any:
    """The inverse of `wilson_interval`, from its upper end."""
    return _Z**2 * high * (1 - high) / (high - share) ** 2


def net_benefit(cases: Weighted, controls: Weighted, thresholds: Sequence[float]) -> dict[str, NDArray]:
    """Vickers and Elkin (Med Decis Making, 2006): of acting on everyone whose risk is at or above each threshold."""
    threshold, total = np.array(thresholds), cases.total + controls.total
    true, false = ((group.total - group.below(threshold)) / total for group in (cases, controls))
    odds = threshold / (1 - threshold)
    return {
        "threshold": threshold,
        "share_above": true + false,
        "net_benefit": true - odds * false,
        "net_benefit_of_all": (cases.total - odds * controls.total) / total,
    }


def slope_and_intercept(cases: Weighted, controls: Weighted) -> dict[str, float]:
    """Logistic regressions on the logit of the risk: its slope, and the intercept when that slope is held at 1.

    Each has a 95% sandwich interval, which takes the weights as known. NaN where a fit has no finite solution.
    """
    of_cases, of_controls = _pooled(cases), _pooled(controls)
    logit, weight, squared_weight = np.concatenate([of_cases, of_controls], axis=1)
    is_case = np.arange(len(logit)) < of_cases.shape[1]
    ones = np.ones_like(logit)
    fits = {"intercept": _logistic(ones[None], logit, is_case, weight, squared_weight), "slope": (np.nan, np.nan)}
    if cases.extremes[0] < controls.extremes[1] and controls.extremes[0] < cases.extremes[1]:
        centred = logit - np.average(logit, weights=weight)
        overall = ones * np.log(cases.total / controls.total)
        fits["slope"] = _logistic(np.stack([ones, centred]), overall, is_case, weight, squared_weight)
    return {
        f"calibration_{name}{ending}": value + side * _Z * error
        for name, (value, error) in fits.items()
        for ending, side in (("", 0), ("_low", -1), ("_high", 1))
    }


def _pooled(people: Weighted) -> NDArray[np.float64]:
    """(3, pools): the logit of the mean risk, the sum of weights, and the sum of their squares."""
    (score, weight), weights = people.alike, people.other_weight
    starts, other_starts = _pool_starts(score), _pool_starts(people.other_score)
    counts = np.diff(starts, append=len(score))
    of_alike = (np.add.reduceat(score, starts, dtype=np.float64) * weight, counts * weight, counts * weight**2)
    of_others = [np.add.reduceat(part, other_starts) for part in (weights * people.other_score, weights, weights**2)]
    risk, total, squares = np.hstack([of_alike, of_others])
    risk = np.clip(risk / total, _SMALLEST_RISK, 1 - _SMALLEST_RISK)
    return np.stack([np.log(risk / (1 - risk)), total, squares])


def _pool_starts(ordered: NDArray[np.floating]) -> NDArray[np.int64]:
    if len(ordered) <= _FEWEST_TO_POOL:
        return np.arange(len(ordered))
    edges = _POOL_EDGES.astype(ordered.dtype)
    starts = np.append(0, ordered.searchsorted(edges[slice(*edges.searchsorted(ordered[[0, -1]], "right"))]))
    return starts[np.diff(starts, prepend=-1) > 0]


def _logistic(
    terms: NDArray, offset: NDArray, is_case: NDArray[np.bool_], weight: NDArray, squared_weight: NDArray
) -> tuple[float, float]:
    """The last term's coefficient and standard error, by Newton's method. Thousands of fits are made."""
    coefficients = np.zeros(len(terms))
    longest_step, previous = 2.0, np.zeros(len(terms))
    for _ in range(_MOST_ITERATIONS):
        fitted = 1 / (1 + np.exp(-np.clip(coefficients @ terms + offset, -40, 40)))
        try:
            inverse = np.linalg.inv((terms * (weight * fitted * (1 - fitted))) @ terms.T)
        except np.linalg.LinAlgError:
            break
        residual = is_case - fitted
        step = inverse @ (terms @ (weight * residual))
        length = np.abs(step).max()
        if length < 1e-6:
            influence = inverse[-1] @ terms * residual
            return float(coefficients[-1] + step[-1]), float(np.sqrt(squared_weight @ influence**2))
        # Far from the solution a full step overshoots, so steps are capped, and more tightly after each turn back.
        if length > longest_step and step @ previous < 0:
            longest_step /= 2
        previous = step * min(1, longest_step / length)
        coefficients += previous
    return np.nan, np.nan
