"""Every measure of one model's scores for one outcome in one window."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.metrics.calibration import brier_score, deciles, net_benefit, slope_and_intercept
from lifecourse.models.metrics.censoring import Observation
from lifecourse.models.metrics.expected_cases import ratio_columns
from lifecourse.models.metrics.ranking import auc_interval
from lifecourse.models.metrics.weighted import Alike, Weighted, auc_variance, discrimination

MIN_CALIBRATION_CASES = 25  # as in Shmatko et al. (Nature, 2025)
THRESHOLDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.2, 0.3)


@dataclass
class Measures:
    """Columns by name. What cannot be measured is absent or NaN."""

    summary: dict[str, float]
    deciles: dict[str, NDArray] = field(default_factory=dict)
    net_benefit: dict[str, NDArray] = field(default_factory=dict)

    def expect(self, cases: float) -> None:
        self.summary |= {"expected_cases": cases, **ratio_columns(cases, self.summary["n_cases"])}


def measure(
    score: NDArray[np.floating] | None,
    counts: NDArray[np.bool_],
    onset_day: NDArray[np.integer],
    seen: Observation,
    is_risk: bool,
) -> Measures:
    """All are (people,). Those who `count` are at risk when the window opens; cases have an `onset_day` above 0.

    `is_risk` says that the score is the chance of the outcome in the whole window. With no score, only what was
    observed is measured.
    """
    # Nearly everyone is a control who is seen to the end. Those are sorted once, and only the others are listed.
    case = np.flatnonzero(onset_day > 0)
    case, is_free = case[counts[case]], counts.copy()
    is_free[case] = False
    other, is_usual = seen.unusual[is_free[seen.unusual]], is_free & seen.is_usual
    control, weighted = other[seen.is_complete[other]], other[seen.control_weight[other] > 0]
    n_usual, usual_weight = int(np.count_nonzero(is_usual)), float(seen.weight_on_day[-1])
    n_people = len(case) + n_usual + len(other)
    result = Measures({"n_people": n_people, "n_cases": len(case), "n_censored": len(other) - len(control)})
    summary = result.summary
    case_weight, other_weight = seen.weight_on_day[onset_day[case]], seen.control_weight[weighted]
    can_be_weighted = seen.reaches_the_end and len(case) + n_usual + len(weighted) > 0
    if can_be_weighted:
        summary["observed_risk"] = case_weight.sum() / (case_weight.sum() + n_usual * usual_weight + other_weight.sum())
    if score is None or not n_people:
        return result
    usual, rest = score[is_usual], score[np.concatenate([case, other])]
    if is_risk:
        summary["predicted_risk"] = (usual.sum(dtype=np.float64) + rest.sum(dtype=np.float64)) / n_people
    if not (len(case) and n_usual + len(control)):
        return result

    usual.sort()
    summary |= _ranks(Weighted(score[case]), Weighted(score[control], alike=Alike(usual, 1.0)))
    if not can_be_weighted:
        return result
    cases, controls = (
        Weighted(score[case], case_weight),
        Weighted(score[weighted], other_weight, Alike(usual, usual_weight)),
    )
    summary |= {f"weighted_{name}": value for name, value in _ranks(cases, controls).items()}
    if is_risk and len(case) >= MIN_CALIBRATION_CASES:
        summary |= {"brier_score": brier_score(cases, controls), **slope_and_intercept(cases, controls)}
        result.deciles = deciles(np.concatenate([usual, np.sort(rest)]), cases, controls)
        result.net_benefit = net_benefit(cases, controls, THRESHOLDS)
    return result


def risk_while_seen(
    risk: NDArray[np.float64], days: NDArray[np.integer], onset_day: NDArray[np.integer], seen: Observation
) -> NDArray[np.float64]:
    """For a model that gives only the risk in the whole window. `onset_day` is that of each case.

    That is spread over the window as the cases are, weighted for censoring, or evenly where those are few.
    """
    by_day = np.bincount(onset_day, minlength=len(seen.weight_on_day)) * seen.weight_on_day
    if len(onset_day) < MIN_CALIBRATION_CASES or not seen.reaches_the_end:
        by_day = np.append(0, np.ones(len(by_day) - 1))
    return risk * (by_day.cumsum() / by_day.sum())[days]


def _ranks(cases: Weighted, controls: Weighted) -> dict[str, float]:
    auc, average_precision = discrimination(cases, controls)
    low, high = auc_interval(np.array(auc), np.array(auc_variance(cases, controls, auc)))
    return {"auc": auc, "ci_low": float(low), "ci_high": float(high), "average_precision": average_precision}
