"""Ridge-penalised Cox models of an outcome and of death without it, and the cumulative incidence that they give."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from lifelines.exceptions import ConvergenceWarning, StatisticalWarning
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import ndtri

from lifecourse.models.comparators.predictors import ALWAYS, Term
from lifecourse.models.comparators.survival import CASE, DIED, Survival

FEWEST_WITH_A_TERM = 10
# Up to this many main terms all enter. Of more, the strongest do, and so few that about two enter by chance.
ALL_ENTER_UP_TO, MOST_MAIN_TERMS, MOST_FURTHER_TERMS = 30, 50, 20
_BY_CHANCE, _LARGEST_P = 2, 0.01
_MAIN_FORMS = ("present", "value", "unknown")
# Normal priors on the log hazard ratios. Those of the other terms share a spread, which is learnt, times these.
_SD_OF_ALWAYS = dict(zip(ALWAYS, (2.0, 0.1, 2.0, 0.5), strict=True))
_SD_OF_FORM = {"value": 0.5, "value_squared": 0.15, "count": 0.5, "count_last_year": 0.5}
_USUAL_SPREAD = 0.5
_STEPS_A_WINDOW = 24


@dataclass(frozen=True)
class Hazard:
    columns: NDArray[np.int64]  # of the matrix of terms
    log_ratios: NDArray[np.float64]
    variances: NDArray[np.float64]
    baseline: NDArray[np.float64]  # the cumulative hazard on each day from 0, where all terms are 0
    spread: float  # of the prior

    def ratios(self, matrix: sparse.csc_array) -> NDArray[np.float64]:
        return np.exp(matrix[:, self.columns] @ self.log_ratios)


@dataclass(frozen=True)
class Cox:
    outcome: Hazard
    death: Hazard | None  # without the outcome; None where nobody dies so

    def risks(self, matrix: sparse.csc_array, window_days: int) -> NDArray[np.float64]:
        days = np.linspace(0, window_days, _STEPS_A_WINDOW + 1).round().astype(np.int64)
        own, death = (
            np.outer(hazard.ratios(matrix), np.diff(hazard.baseline[days])) if hazard else 0
            for hazard in (self.outcome, self.death)
        )
        leaving = np.asarray(own + death)
        still_free = np.exp(leaving - leaving.cumsum(axis=1))
        return (still_free * -np.expm1(-leaving) * own / leaving.clip(1e-300)).sum(axis=1).clip(0, 1)


def fit_cox(matrix: sparse.csc_array, terms: Sequence[Term], survival: Survival, of_death: Hazard | None = None) -> Cox:
    """`matrix` has a row for each of `survival`. Death competes with the terms of the model of all deaths, if given."""
    cause = _Cause(matrix, terms, survival, CASE)
    death = None
    if (survival.fate == DIED).any():
        competing = _Cause(matrix, terms, survival, DIED)
        columns, spread = (of_death.columns, of_death.spread) if of_death else (cause.always, _USUAL_SPREAD)
        death = competing.fit(columns[competing.is_usable[columns]], spread)
    return Cox(cause.choose_and_fit(), death)


class _Cause:
    def __init__(self, matrix: sparse.csc_array, terms: Sequence[Term], survival: Survival, fate: int) -> None:
        self.matrix, self.terms, self.survival = matrix, terms, survival
        self.is_event = survival.fate == fate
        # An event counts once, so that the penalty is weighed against the events that the fit sees.
        self.weight = survival.weight / survival.weight[self.is_event][0]
        n_with = np.diff(matrix.indptr)
        varies = (matrix.max(axis=0) - matrix.min(axis=0)).toarray().ravel() > 1e-6
        self.is_usable = varies & (n_with >= FEWEST_WITH_A_TERM)
        self.always = np.flatnonzero(self.is_usable[: len(ALWAYS)])
        self.own_sd = np.array([_SD_OF_ALWAYS.get(term) or _SD_OF_FORM.get(term.form, 1.0) for term in terms])

    def choose_and_fit(self) -> Hazard:
        """Age, sex and year; then the main terms, by a score test given those; then what still adds, as squares."""
        others = np.setdiff1d(np.flatnonzero(self.is_usable), self.always)
        main = others[np.array([self.terms[c].form in _MAIN_FORMS for c in others], dtype=bool)]
        if len(main) > ALL_ENTER_UP_TO:
            first = self.fit(self.always, _USUAL_SPREAD)
            main = self._strongest(first, main, _BY_CHANCE / len(main), MOST_MAIN_TERMS)
        else:
            # With every token in the model, their number says nothing more.
            others = others[np.array([not self.terms[c].form.startswith("count") for c in others], dtype=bool)]
        fitted = self.fit(self._completed(self.always, main), _USUAL_SPREAD)
        if not len(others):
            return fitted
        rest = np.setdiff1d(others, fitted.columns)
        further = self._strongest(fitted, rest, min(_LARGEST_P, _BY_CHANCE / max(len(rest), 1)), MOST_FURTHER_TERMS)
        return self.fit(self._completed(fitted.columns, further), self._learnt_spread(fitted))

    def fit(self, columns: NDArray[np.int64], spread: float) -> Hazard:
        inputs, survival = self.matrix[:, columns].toarray(), self.survival
        prior_sd = self._prior_sd(columns, spread)
        if survival.windows_earlier.any():
            # A last term, which is 0 for every prediction, keeps drift in recording from passing for an effect of age.
            inputs = np.column_stack([inputs, survival.windows_earlier])
            prior_sd = np.append(prior_sd, _USUAL_SPREAD)
        log_ratios, covariance = self._lifelines(inputs, prior_sd) if len(prior_sd) else (prior_sd, np.zeros((0, 0)))
        ratios = np.exp(inputs @ log_ratios)
        # Sampling the controls adds to the variance (Therneau and Li, 1999), here about the overall mean of the terms.
        expected = self.weight * ratios * self._breslow(ratios, slice(None))[survival.last_day]
        centred = inputs - expected @ inputs / expected.sum()
        influence = (centred * (expected * np.sqrt(1 - 1 / survival.weight) * ~self.is_event)[:, None]) @ covariance
        variances = covariance.diagonal() + (influence**2).sum(axis=0)
        return Hazard(columns, log_ratios[: len(columns)], variances[: len(columns)], self._baseline(ratios), spread)

    def _lifelines(self, inputs: NDArray, prior_sd: NDArray) -> tuple[NDArray, NDArray]:
        # lifelines standardises each column, and multiplies its penalty by the number of rows.
        widths = inputs.std(axis=0, ddof=1)
        fitter = CoxPHFitter(penalizer=1 / (len(inputs) * (prior_sd * widths) ** 2))
        frame = pd.DataFrame(inputs).add_prefix("x")
        frame = frame.assign(day=self.survival.last_day, event=self.is_event, weight=self.weight)
        with warnings.catch_warnings():
            warnings.simplefilter("error", ConvergenceWarning)
            # These are about rare terms, which the prior holds, and about the variance under weights.
            warnings.simplefilter("ignore", StatisticalWarning)
            warnings.filterwarnings("ignore", "Column", ConvergenceWarning)
            first = self._near_the_optimum(inputs, prior_sd) * widths
            options = {"initial_point": first, "batch_mode": True, "fit_options": {"precision": 1e-4}}
            fitter.fit(frame, "day", "event", weights_col="weight", **options)
        return fitter.params_.to_numpy(), fitter.variance_matrix_.to_numpy()

    def _near_the_optimum(self, inputs: NDArray, prior_sd: NDArray) -> NDArray[np.float64]:
        """lifelines takes Newton steps with no line search. From 0, a rare disease with a high ratio derails them."""
        day, events = self.survival.last_day, self.weight * self.is_event
        unit = 1 / np.sqrt(events.sum() * inputs[self.is_event].var(axis=0) + 1 / prior_sd**2)

        def loss(scaled: NDArray) -> tuple[float, NDArray]:
            log_ratios = scaled * unit
            logs = inputs @ log_ratios
            logs -= logs.max()
            weighted = self.weight * np.exp(logs)
            at_risk = np.bincount(day, weighted)[::-1].cumsum()[::-1].clip(1e-150)
            residual = events - weighted * (np.bincount(day, events) / at_risk).cumsum()[day]
            value = ((log_ratios / prior_sd) ** 2).sum() / 2 - events @ (logs - np.log(at_risk)[day])
            return value, (log_ratios / prior_sd**2 - residual @ inputs) * unit

        return minimize(loss, np.zeros(len(unit)), jac=True, method="L-BFGS-B", options={"gtol": 0.01}).x * unit

    def _prior_sd(self, columns: NDArray[np.int64], spread: float) -> NDArray[np.float64]:
        return self.own_sd[columns] * np.where(columns < len(ALWAYS), 1, spread)

    def _learnt_spread(self, fitted: Hazard) -> float:
        """MacKay's update: the squares of the log ratios over the number that the data fix, with two more as usual."""
        is_shared = fitted.columns >= len(ALWAYS)
        n_fixed = (1 - fitted.variances / self._prior_sd(fitted.columns, fitted.spread) ** 2)[is_shared].clip(0).sum()
        squares = ((fitted.log_ratios / self.own_sd[fitted.columns])[is_shared] ** 2).sum()
        return float(np.sqrt((squares + 2 * _USUAL_SPREAD**2) / (n_fixed + 2)))

    def _breslow(self, ratios: NDArray[np.float64], among: NDArray[np.bool_] | slice) -> NDArray[np.float64]:
        day, weight, n_days = self.survival.last_day[among], self.weight[among], len(self.survival.chance_seen)
        at_risk = np.bincount(day, weight * ratios[among], n_days)[::-1].cumsum()[::-1]
        return (np.bincount(day, weight * self.is_event[among], n_days) / at_risk.clip(1e-300)).cumsum()

    def _baseline(self, ratios: NDArray[np.float64]) -> NDArray[np.float64]:
        """Of the recent windows. Half an event's worth is spread evenly, so that no short horizon has a risk of 0."""
        is_recent, reach = self.survival.is_recent, self.survival.reach_days
        seen, days = self._breslow(ratios, is_recent), np.arange(len(self.survival.chance_seen))
        even = days * seen[reach] / reach
        share_even = 0.5 / (np.count_nonzero(self.is_event & is_recent) + 0.5)
        return np.where(days <= reach, seen + share_even * (even - seen), even)

    def _strongest(self, fitted: Hazard, columns: NDArray[np.int64], largest_p: float, most: int) -> NDArray[np.int64]:
        """By a score test, with the larger of the model's variance and the data's: that guards against rare terms."""
        ratios, inputs = fitted.ratios(self.matrix), self.matrix[:, columns]
        expected = self.weight * ratios * self._breslow(ratios, slice(None))[self.survival.last_day]
        residual, mean = self.weight * self.is_event - expected, expected @ inputs / expected.sum()
        variances = (
            each @ inputs.power(2) - 2 * mean * (each @ inputs) + mean**2 * each.sum()
            for each in (expected, residual**2)
        )
        z = np.abs(residual @ inputs) / np.sqrt(np.maximum(*variances).clip(1e-12))
        best = np.argsort(-z, kind="stable")[:most]
        return columns[best[z[best] > -ndtri(largest_p / 2)]]

    def _completed(self, columns: NDArray[np.int64], more: NDArray[np.int64]) -> NDArray[np.int64]:
        """A square needs its value, and a value or a recent record needs the term that says who has the token."""
        chosen = [self.terms[column] for column in more]
        needed = {Term(term.predictor, "present") for term in chosen}
        needed |= {Term(term.predictor, "value") for term in chosen if term.form == "value_squared"}
        is_needed = np.array([term in needed for term in self.terms]) & self.is_usable
        return np.unique(np.concatenate([columns, more, np.flatnonzero(is_needed)]))
