"""Every measure of one model's scores for one outcome in one window."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.metrics.calibration import brier_score, deciles, net_benefit, slope_and_intercept
from lifecourse.models.metrics.censoring import Observation
from lifecourse.models.metrics.expected_cases import ratio_columns
from lifecourse.models.metrics.ranking import Ranking, auc_interval
from lifecourse.models.metrics.weighted import Weighted, auc_variance, discrimination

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
    is_case = counts & (onset_day > 0)
    is_free = counts ^ is_case
    is_control, is_weighted_control = is_free & seen.is_complete, is_free & (seen.control_weight > 0)
    n_people, n_cases, n_controls = (int(np.count_nonzero(mask)) for mask in (counts, is_case, is_control))
    result = Measures({"n_people": n_people, "n_cases": n_cases, "n_censored": n_people - n_cases - n_controls})
    summary = result.summary
    case_weight, control_weight = seen.weight_on_day[onset_day[is_case]], seen.control_weight[is_weighted_control]
    can_be_weighted = seen.reaches_the_end and len(case_weight) + len(control_weight) > 0
    if can_be_weighted:
        summary["observed_risk"] = case_weight.sum() / (case_weight.sum() + control_weight.sum())
    if score is None or not n_people:
        return result
    if is_risk:
        risks = score[counts]
        summary["predicted_risk"] = risks.mean(dtype=np.float64)
    if not (n_cases and n_controls):
        return result

    summary |= _plain_ranks(score[is_case], score[is_control])
    if not can_be_weighted:
        return result
    cases, controls = Weighted(score[is_case], case_weight), Weighted(score[is_weighted_control], control_weight)
    auc, summary["weighted_average_precision"] = discrimination(cases, controls)
    low, high = auc_interval(np.array(auc), np.array(auc_variance(cases, controls, auc)))
    summary |= {"weighted_auc": auc, "weighted_ci_low": float(low), "weighted_ci_high": float(high)}
    if is_risk and n_cases >= MIN_CALIBRATION_CASES:
        summary |= {"brier_score": brier_score(cases, controls), **slope_and_intercept(cases, controls)}
        result.deciles, result.net_benefit = deciles(risks, cases, controls), net_benefit(cases, controls, THRESHOLDS)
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


def _plain_ranks(cases: NDArray, controls: NDArray) -> dict[str, float]:
    ranking = Ranking(np.zeros(len(cases), dtype=np.int64), cases, 1)
    ranking.add_controls(controls[None], np.ones((1, len(controls)), dtype=bool))
    ranks = ranking.result()
    low, high = auc_interval(ranks.auc, ranks.auc_variance)
    return {"auc": ranks.auc[0], "ci_low": low[0], "ci_high": high[0], "average_precision": ranks.average_precision[0]}
