"""From a classifier's log odds to the risk in a window: logistic recalibration, weighted for censoring."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit, log_expit

from lifecourse.models.comparators.survival import CASE, CENSORED, Survival

_SLOPE_SD = 0.25  # of a prior around 1, which decides where the tuning people have few cases
_SLOPES = (0.2, 3)


@dataclass(frozen=True)
class RiskScale:
    """It keeps the order of the scores."""

    intercept: float
    slope: float
    stretch: float  # the window's length over that of the part in which enough people were seen

    def risks(self, log_odds: NDArray[np.floating]) -> NDArray[np.float64]:
        return -np.expm1(self.stretch * log_expit(-(self.intercept + self.slope * log_odds.astype(np.float64))))


def fit_risk_scale(
    log_odds: NDArray[np.floating], survival: Survival, is_tuning: NDArray[np.bool_], window_days: int
) -> RiskScale:
    """A model seems too sure of those that it was fitted to, so the slope is that of the tuning examples."""
    days = min(window_days, survival.reach_days)
    is_case = (survival.fate == CASE) & (survival.last_day <= days)
    is_settled = (survival.fate != CENSORED) | (survival.last_day >= days)
    weight = survival.weight * is_settled / survival.chance_seen[survival.last_day.clip(max=days)]
    weight /= weight[is_case].mean() if is_case.any() else 1

    def intercept(slope: float, among: NDArray[np.bool_]) -> float:
        scores, weights = slope * log_odds[among].astype(np.float64), weight[among]
        cases = np.clip(weights @ is_case[among], 0.5, weights.sum() - 0.5)
        reach = np.abs(scores).max() + 40
        return float(brentq(lambda level: weights @ expit(level + scores) - cases, -reach, reach))

    def loss(slope: float) -> float:
        logits = intercept(slope, is_tuning) + slope * log_odds[is_tuning]
        fit = weight[is_tuning] @ log_expit(np.where(is_case[is_tuning], logits, -logits))
        return float(((slope - 1) / _SLOPE_SD) ** 2 / 2 - fit)

    can_tune = min(weight[is_tuning & is_case].sum(), weight[is_tuning & ~is_case].sum()) > 1
    slope = float(minimize_scalar(loss, bounds=_SLOPES, options={"xatol": 1e-3}).x) if can_tune else 1.0
    return RiskScale(intercept(slope, survival.is_recent), slope, window_days / days)
