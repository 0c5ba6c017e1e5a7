"""Modelled against observed incidence over time at risk: by year of age, by bin of the modelled rate, and in total.

A model is asked for its hazards on the day of each case, and on a sample of the days at risk. So cases and time are
binned by the same, current, rate.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.metrics.band_design import BandDesign
from lifecourse.models.metrics.expected_cases import totals_of
from lifecourse.models.metrics.ranking import refuse_nan
from lifecourse.models.quadrature import SampledDays, age_grid
from lifecourse.models.risk_sets import cases, time_at_risk
from lifecourse.models.scoring import RateModel
from lifecourse.models.tokens import DEATH, SEXES, is_disease

# The bins of the rate per year, as in Shmatko et al. (Nature, 2025). The first and the last are open.
LOWEST_EDGE, BIN_RATIO, N_BINS = 1e-6, 5, 10
BIN_EDGES = np.array([0, *(LOWEST_EDGE * BIN_RATIO**step for step in range(N_BINS - 1)), np.inf])
# These bound the (moments, outcomes) hazards held at once, and those worked on at once.
PEOPLE_PER_PART, CELLS_IN_CACHE = 256, 2**16
TOTALS = ("diseases", DEATH)


class ModelledIncidence:
    """One model's cases, time at risk and expected cases, added up over batches of people."""

    def __init__(self, model: RateModel, design: BandDesign, samples_per_year: int = 1) -> None:
        self._model, self._design, self._grid = model, design, age_grid(*design.ages, samples_per_year)
        shape = (len(SEXES), design.ages[1] - design.ages[0], len(model.outcomes), N_BINS)
        self._cases, self._days, self._expected = np.zeros((3, *shape))
        # (outcomes, TOTALS). A named outcome's token is in neither.
        self._in_total = np.array([(is_disease(name), name == DEATH) for name in model.outcomes], dtype=np.float32)
        self._by_person = [np.zeros((0, len(TOTALS), 2))]  # observed and expected cases

    def add(self, histories: Histories) -> None:
        for sex in range(len(SEXES)) if self._model.outcomes else ():
            people = np.flatnonzero(histories.sex == sex)
            for start in range(0, len(people), PEOPLE_PER_PART):
                self._add_part(sex, histories.take(people[start : start + PEOPLE_PER_PART]))

    def by_age(self) -> pa.Table:
        n_cases, days, expected = (values.sum(axis=-1) for values in (self._cases, self._days, self._expected))
        used = days > 0
        sex, year, outcome = np.nonzero(used)
        age = {"age_years": (self._design.ages[0] + year).astype(np.int32)}
        return pa.table(self._names(outcome, sex) | age | _counts(n_cases[used], days[used], expected[used]))

    def by_bin(self) -> pa.Table:
        starts = self._design.edges_years[:-1]
        n_cases, days, expected = (
            np.add.reduceat(values, starts - starts[0], axis=1) for values in (self._cases, self._days, self._expected)
        )
        used = n_cases + days > 0
        sex, band, outcome, rate_bin = np.nonzero(used)
        bins = {
            "band_start_years": starts[band].astype(np.int32),
            "bin_low_per_year": BIN_EDGES[rate_bin],
            "bin_high_per_year": pa.array(BIN_EDGES[rate_bin + 1], mask=rate_bin == N_BINS - 1),
        }
        return pa.table(self._names(outcome, sex) | bins | _counts(n_cases[used], days[used], expected[used]))

    def totals(self) -> list[dict[str, Any]]:
        """Of all diseases, and of death."""
        by_total = zip(TOTALS, np.concatenate(self._by_person).transpose(1, 2, 0), strict=True)
        return [{"outcomes": name, **totals_of(*people)} for name, people in by_total if people.any()]

    def _names(self, outcome: NDArray[np.int64], sex: NDArray[np.int64]) -> dict[str, pa.Array]:
        return {"code": pa.array(self._model.outcomes, pa.string()).take(outcome), "sex": pa.array(SEXES).take(sex)}

    def _add_part(self, sex: int, histories: Histories) -> None:
        outcomes, spans = self._model.outcomes, time_at_risk(histories)
        sample = SampledDays(histories, spans, outcomes, self._grid, self._design.seed)
        if not len(sample.person):
            return
        outcome, within_ages = histories.indices_in(outcomes), self._design.band_at(histories.age_days) >= 0
        onsets = np.flatnonzero(cases(histories, spans) & (outcome >= 0) & within_ages)
        outcome, patient, onset_age = outcome[onsets], histories.person[onsets], histories.age_days[onsets]
        moments = np.append(sample.person, patient), np.append(sample.age_days, onset_age)
        log_hazards = refuse_nan(self._model.log_hazards(histories, *moments))

        case_bin = _bin_of(log_hazards[len(sample.person) + np.arange(len(onsets)), outcome])
        np.add.at(self._cases[sex], (self._year(onset_age), outcome, case_bin), 1)
        by_person = np.zeros((len(histories), len(TOTALS), 2))
        np.add.at(by_person[:, :, 0], patient, self._in_total[outcome])
        np.add.at(by_person[:, :, 1], sample.person, self._add_time(sex, sample, log_hazards))
        self._by_person.append(by_person)

    def _add_time(self, sex: int, sample: SampledDays, log_hazards: NDArray[np.float32]) -> NDArray[np.float32]:
        """Returns the (sampled days, TOTALS) expected cases."""
        year, n_outcomes = self._year(sample.age_days), len(self._in_total)
        totals = np.empty((len(year), len(TOTALS)), dtype=np.float32)
        for each_year in np.unique(year):
            of_year = np.flatnonzero(year == each_year)
            for rows in np.array_split(of_year, 1 + len(of_year) * n_outcomes // CELLS_IN_CACHE):
                days, hazards = sample.days_at_risk(rows), log_hazards[rows]
                cell = _bin_of(hazards) + np.arange(n_outcomes) * N_BINS
                expected = np.exp(hazards) * days
                totals[rows] = expected @ self._in_total
                for sums, weights in ((self._days, days), (self._expected, expected)):
                    added = np.bincount(cell.ravel(), weights.ravel(), n_outcomes * N_BINS)
                    sums[sex, each_year] += added.reshape(-1, N_BINS)
        return totals

    def _year(self, age_days: NDArray[np.float32]) -> NDArray[np.int64]:
        return (age_days.astype(np.float64) // DAYS_PER_YEAR).astype(np.int64) - self._design.ages[0]


def _counts(n_cases: NDArray, days: NDArray, expected: NDArray) -> dict[str, NDArray]:
    return {"n_cases": n_cases.astype(np.int64), "person_years": days / DAYS_PER_YEAR, "expected_cases": expected}


def _bin_of(log_rates_per_day: NDArray[np.float32]) -> NDArray[np.int64]:
    steps = log_rates_per_day - np.float32(np.log(LOWEST_EDGE / BIN_RATIO / DAYS_PER_YEAR))
    steps /= np.float32(np.log(BIN_RATIO))
    return steps.clip(0, N_BINS - 1, out=steps).astype(np.int64)
