"""Modelled against observed incidence over time at risk: by year of age, and by bin of the modelled rate.

A model is asked for its rates half a day before each case, and at regular ages with a random phase for each person.
The regular ages are a sample of the time at risk, so cases and time are binned by the same, current, rate.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.models.histories import DAYS_PER_YEAR, OUTCOME_GROUPS, SEXES, Histories, outcome_group
from lifecourse.models.knots import KNOTS_PER_PERSON, uniform_draws, with_random_knots
from lifecourse.models.metrics.band_auc import BandDesign
from lifecourse.models.metrics.ranking import refuse_nan
from lifecourse.models.risk_sets import at_risk_spans
from lifecourse.models.scoring import RateModel

# The bins of the rate per year, as in Shmatko et al. (Nature, 2025). The first and the last are open.
LOWEST_EDGE, BIN_RATIO, N_BINS = 1e-6, 5, 10
BIN_EDGES = np.array([0, *(LOWEST_EDGE * BIN_RATIO**step for step in range(N_BINS - 1)), np.inf])
# No model knows this token, so it is given rates and is hidden from later positions.
PROBE = "rate_probe"
PEOPLE_PER_PART = 1024


class Incidence:
    """One model's cases, time at risk and rates, added up over batches of people."""

    def __init__(self, model: RateModel, design: BandDesign, step_years: float) -> None:
        self._model, self._design, self._step_years = model, design, step_years
        self._group = np.array([outcome_group(outcome) for outcome in model.outcomes], dtype=np.int64)
        self._n_years = design.ages[1] - design.ages[0]
        shape = (len(SEXES), self._n_years, len(model.outcomes))
        self._person_years = np.zeros(shape)
        self._cases, self._samples, self._rate_sums = np.zeros((3, *shape, N_BINS))

    def add(self, histories: Histories) -> None:
        for sex in range(len(SEXES)) if self._model.outcomes else ():
            people = np.flatnonzero(histories.sex == sex)
            for start in range(0, len(people), PEOPLE_PER_PART):
                self._add_part(sex, histories.take(people[start : start + PEOPLE_PER_PART]))

    def by_age(self) -> pa.Table:
        """Cases and person-years are exact. The modelled rate is null where no sampled age falls."""
        used = self._person_years > 1e-6
        sex, year, outcome = np.nonzero(used)
        samples, rate_sums = (values.sum(axis=-1)[used] for values in (self._samples, self._rate_sums))
        return pa.table(
            {
                **self._names(outcome, sex),
                "age_years": (self._design.ages[0] + year).astype(np.int32),
                "n_cases": self._cases.sum(axis=-1)[used].astype(np.int64),
                "person_years": self._person_years[used],
                "modelled_rate_per_year": pa.array(rate_sums / np.maximum(samples, 1), mask=samples == 0),
            }
        )

    def by_bin(self) -> pa.Table:
        """Cases are exact. Person-years and expected cases are unbiased estimates from the sampled ages."""
        starts = self._design.edges_years[:-1]
        cases, samples, rate_sums = (
            np.add.reduceat(values, starts - starts[0], axis=1)
            for values in (self._cases, self._samples, self._rate_sums)
        )
        used = cases + samples > 0
        sex, band, outcome, rate_bin = np.nonzero(used)
        return pa.table(
            {
                **self._names(outcome, sex),
                "band_start_years": starts[band].astype(np.int32),
                "bin_low_per_year": BIN_EDGES[rate_bin],
                "bin_high_per_year": pa.array(BIN_EDGES[rate_bin + 1], mask=rate_bin == N_BINS - 1),
                "n_cases": cases[used].astype(np.int64),
                "person_years": samples[used] * self._step_years,
                "expected_cases": rate_sums[used] * self._step_years,
            }
        )

    def _names(self, outcome: NDArray[np.int64], sex: NDArray[np.int64]) -> dict[str, pa.Array]:
        return {"code": pa.array(self._model.outcomes, pa.string()).take(outcome), "sex": pa.array(SEXES).take(sex)}

    def _add_part(self, sex: int, histories: Histories) -> None:
        starts, ends = at_risk_spans(histories)
        ends = np.maximum(starts, ends)
        outcome = histories.indices_in(self._model.outcomes)
        known = outcome >= 0
        outcome, person, onset = outcome[known], histories.person[known], histories.age_days[known]
        start, end = starts[person, self._group[outcome]], ends[person, self._group[outcome]]

        group = np.tile(np.arange(len(OUTCOME_GROUPS)), len(histories))
        followed = self._years_between(starts.ravel(), ends.ravel(), group, len(OUTCOME_GROUPS))
        affected = self._years_between(np.clip(onset, start, end), end, outcome, len(self._group))
        self._person_years[sex] += followed[:, self._group] - affected

        case_age = onset - np.float32(0.5)
        is_case = (start < onset) & (onset <= end) & self._is_within_ages(case_age)
        sample_person, sample_age = self._sampled_ages(histories, starts.min(axis=1), ends.max(axis=1))
        if not is_case.any() and not len(sample_age):
            return
        log_rates, row = self._log_rates_at(
            histories, np.concatenate([person[is_case], sample_person]), np.concatenate([case_age[is_case], sample_age])
        )
        case_row, sample_row = np.split(row, [is_case.sum()])
        case_bin = _bin_of(log_rates[case_row, outcome[is_case]])
        np.add.at(self._cases[sex], (self._year(case_age[is_case]), outcome[is_case], case_bin), 1)

        until = ends.take(self._group, axis=1)
        until[person, outcome] = np.minimum(onset, end)
        sample_year = self._year(sample_age)
        for year in np.unique(sample_year):
            here = np.flatnonzero(sample_year == year)
            who, age = sample_person[here], sample_age[here, None]
            at_risk = (starts[who] < age).take(self._group, axis=1) & (age < until[who])
            self._add_samples(sex, year, log_rates[sample_row[here]], at_risk)

    def _add_samples(self, sex: int, year: int, log_rates: NDArray[np.float32], at_risk: NDArray[np.bool_]) -> None:
        n_cells = len(self._group) * N_BINS
        cell = _bin_of(log_rates)
        cell += np.arange(0, n_cells, N_BINS)
        cell = cell[at_risk]
        rates = np.exp(log_rates[at_risk])
        self._samples[sex, year] += np.bincount(cell, minlength=n_cells).reshape(-1, N_BINS)
        self._rate_sums[sex, year] += np.bincount(cell, rates, n_cells).reshape(-1, N_BINS) * DAYS_PER_YEAR

    def _sampled_ages(self, histories: Histories, first: NDArray, last: NDArray) -> tuple[NDArray, NDArray[np.float32]]:
        """In the middle of a day, so that none ties with a token."""
        phase = uniform_draws(self._design.seed, histories.draw_key[:, None], KNOTS_PER_PERSON)
        years = self._design.ages[0] + (phase + np.arange(np.ceil(self._n_years / self._step_years))) * self._step_years
        ages = (np.floor(years * DAYS_PER_YEAR) + 0.5).astype(np.float32)
        kept = (first[:, None] < ages) & (ages < last[:, None]) & self._is_within_ages(ages)
        return np.nonzero(kept)[0], ages[kept]

    def _log_rates_at(self, histories: Histories, person: NDArray, age_days: NDArray) -> tuple[NDArray, NDArray]:
        """The log rates at the distinct ages that are asked for, and each one's row among them."""
        # Up to exit: knots that stopped at the last token would tell a model that another is to come.
        histories = with_random_knots(histories, self._design.seed, histories.end_age_days.max(axis=1))
        stride = np.ceil(max(histories.age_days.max(), age_days.max())).astype(np.float64) + 1
        moments, first, row = np.unique(person * stride + age_days, return_index=True, return_inverse=True)
        places = np.searchsorted(histories.person * stride + histories.age_days, moments, side="right")
        probed = replace(
            histories,
            names=(*histories.names, PROBE),
            offsets=histories.offsets + np.searchsorted(person[first], np.arange(len(histories) + 1)),
            token=np.insert(histories.token, places, len(histories.names)),
            age_days=np.insert(histories.age_days, places, age_days[first]),
            known_age_days=np.insert(histories.known_age_days, places, age_days[first]),
        )
        return refuse_nan(self._model.log_rates(probed, places + np.arange(len(places)))), row

    def _years_between(self, starts: NDArray, ends: NDArray, column: NDArray, n_columns: int) -> NDArray[np.float64]:
        """(years of age, columns): the summed length of these spans within each year."""

        def up_to(age_days: NDArray) -> NDArray[np.float64]:
            years = np.clip(age_days.astype(np.float64) / DAYS_PER_YEAR - self._design.ages[0], 0, self._n_years)
            cell, size = years.astype(np.int64) * n_columns + column, (self._n_years + 1) * n_columns
            count, part = (np.bincount(cell, weights, size).reshape(-1, n_columns) for weights in (None, years % 1))
            return (count.sum(axis=0) - count.cumsum(axis=0) + part)[:-1]

        return up_to(ends) - up_to(starts)

    def _year(self, age_days: NDArray[np.float32]) -> NDArray[np.int64]:
        return (age_days.astype(np.float64) // DAYS_PER_YEAR).astype(np.int64) - self._design.ages[0]

    def _is_within_ages(self, age_days: NDArray[np.float32]) -> NDArray[np.bool_]:
        year = self._year(age_days)
        return (year >= 0) & (year < self._n_years)


def _bin_of(log_rates_per_day: NDArray[np.float32]) -> NDArray[np.int64]:
    steps = log_rates_per_day - np.float32(np.log(LOWEST_EDGE / BIN_RATIO / DAYS_PER_YEAR))
    steps /= np.float32(np.log(BIN_RATIO))
    return steps.clip(0, N_BINS - 1, out=steps).astype(np.int64)
