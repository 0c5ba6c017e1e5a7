"""Logistic models over a few groups of inputs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from lifecourse.models.comparators.examples import CASE, can_tune, thin

CONTROLS_PER_CASE = 50
MOST_EXAMPLES = 100_000
INVERSE_PENALTIES = (0.001, 0.01, 0.1, 1.0)
USUAL_INVERSE_PENALTY = 0.01
# A column this many times as wide needs a coefficient so small that the penalty passes it by.
_UNPENALISED_SCALE = 100


@dataclass(frozen=True)
class Linear:
    coefficients: NDArray[np.float64]
    intercept: float

    def scores(self, inputs: NDArray[np.float64]) -> NDArray[np.float64]:
        return inputs @ self.coefficients + self.intercept


def fit_linear(
    inputs: NDArray[np.float64],
    is_penalised: NDArray[np.bool_],
    labels: NDArray[np.int8],
    is_tuning: NDArray[np.bool_],
    seed: int,
) -> Linear:
    """Ridge logistic regression. The penalty is chosen on the tuning rows, and then all rows are fitted."""
    rows, _ = thin(labels[:, None], CONTROLS_PER_CASE, MOST_EXAMPLES, np.random.default_rng(seed))
    inputs, is_case, tunes = inputs[rows], labels[rows] == CASE, is_tuning[rows]
    centre, spread = inputs.mean(axis=0), inputs.std(axis=0)
    scale = np.where(is_penalised, 1, _UNPENALISED_SCALE) / np.where(spread > 1e-9, spread, np.inf)
    inputs = (inputs - centre) * scale

    def fit(inverse_penalty: float, chosen: NDArray[np.bool_] | slice) -> LogisticRegression:
        return LogisticRegression(C=inverse_penalty, solver="newton-cholesky").fit(inputs[chosen], is_case[chosen])

    def tuning_loss(inverse_penalty: float) -> float:
        log_odds = fit(inverse_penalty, ~tunes).decision_function(inputs[tunes])
        return float(np.logaddexp(0, np.where(is_case[tunes], -log_odds, log_odds)).mean())

    is_tuned = is_penalised.any() and can_tune(is_case, tunes)
    model = fit(min(INVERSE_PENALTIES, key=tuning_loss) if is_tuned else USUAL_INVERSE_PENALTY, slice(None))
    coefficients = model.coef_[0] * scale
    return Linear(coefficients, float(model.intercept_[0] - centre @ coefficients))
