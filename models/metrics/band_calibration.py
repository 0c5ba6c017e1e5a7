"""Modelled against observed incidence over time at risk: by year of age, by bin of the modelled rate, and in total.

A model is asked for its hazards on the day of each case, and on a sample of the days at risk. So cases and time are
binned by the same, current, rate.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.metrics.band_design import BandDesign
from lifecourse.models.metrics.band_samples import of_one_sex
from lifecourse.models.metrics.expected_cases import totals_of
from lifecourse.models.metrics.ranking import refuse_nan
from lifecourse.models.quadrature import SampledDays, age_grid
from lifecourse.models.risk_sets import cases, time_at_risk
from lifecourse.models.scoring import RateModel, log_hazard_of
from lifecourse.models.tokens import DEATH, OUTCOME_GROUPS, SEXES, is_disease
from lifecourse.models.workers import Map

# The bins of the rate per year, as in Shmatko et al. (Nature, 2025). The first and the last are open.
LOWEST_EDGE, BIN_RATIO, N_BINS = 1e-6, 5, 10
BIN_EDGES = np.array([0, *(LOWEST_EDGE * BIN_RATIO**step for step in range(N_BINS - 1)), np.inf])
# These bound the (moments, outcomes) hazards held at once, and those worked on at once.
PEOPLE_PER_PART, CELLS_IN_CACHE = 256, 2**16
TOTALS = ("diseases", DEATH)
# A year of age with more person-years than these has its sampled days thinned, by up to this factor.
ENOUGH_YEARS, MOST_THINNING = 300, 4
# A piece is kept in proportion to its length plus this, since the short ones after a token can have the highest rates.
_EXTRA_DAYS = 120
# No day that is kept stands for more expected deaths than this, unless it has them alone.
_MOST_DEATHS = 0.1


def thinning_of(batches: Iterable[Histories], design: BandDesign) -> NDArray[np.float64]:
    """(SEXES, years of age): the factors, going by the register that sees the least of that age."""
    grid = age_grid(*design.ages)
    days = np.zeros((len(SEXES), len(OUTCOME_GROUPS), len(grid) - 1))
    for histories in batches:
        spans = time_at_risk(histories)
        for sex, group in np.ndindex(days.shape[:2]):
            starts, ends = (
                ages[histories.sex[spans.person] == sex, group, None] for ages in (spans.starts, spans.ends)
            )
            days[sex, group] += np.diff(grid.clip(starts, ends).sum(axis=0))
    least = days.min(axis=1, where=days > 0, initial=np.inf)
    return np.minimum(least / DAYS_PER_YEAR / ENOUGH_YEARS, MOST_THINNING)


class _Scored(NamedTuple):
    """Some people of one sex."""

    histories: Histories
    sample: SampledDays
    exact_days: NDArray[np.float64]  # (SEXES, years of age, outcomes)
    onsets: NDArray[np.int64]  # the positions of the cases
    outcome: NDArray[np.int64]  # of each case
    at_onset: NDArray[np.float32]  # the log hazard of each case
    log_hazards: NDArray[np.float32]  # (sampled days, outcomes)


class ModelledIncidence:
    """One model's cases, time at risk and expected cases, added up over batches of people."""

    def __init__(
        self, model: RateModel, design: BandDesign, samples_per_year: int = 1, thinning: NDArray | None = None
    ) -> None:
        self._model, self._design, self._grid = model, design, age_grid(*design.ages, samples_per_year)
        shape = (len(SEXES), design.ages[1] - design.ages[0], len(model.outcomes), N_BINS)
        self._cases, self._days, self._expected = np.zeros((3, *shape))
        self._exact_days, self._thinning = np.zeros(shape[:-1]), np.ones(shape[:2]) if thinning is None else thinning
        # (outcomes, TOTALS). A named outcome's token is in neither.
        self._in_total = np.array([(is_disease(name), name == DEATH) for name in model.outcomes], dtype=np.float32)
        self._by_person = [np.zeros((0, len(TOTALS), 2))]  # observed and expected cases

    def add(self, histories: Histories, each: Map = map) -> None:
        for part in each(self._scored, of_one_sex([histories] if self._model.outcomes else [], PEOPLE_PER_PART)):
            if part:
                self._add_part(part)

    def by_age(self) -> pa.Table:
        n_cases, days, expected = self._cases.sum(axis=-1), self._exact_days, self._scaled(self._expected).sum(axis=-1)
        used = days > 0
        sex, year, outcome = np.nonzero(used)
        age = {"age_years": (self._design.ages[0] + year).astype(np.int32)}
        return pa.table(self._names(outcome, sex) | age | _counts(n_cases[used], days[used], expected[used]))

    def by_bin(self) -> pa.Table:
        starts = self._design.edges_years[:-1]
        by_year = (self._cases, self._scaled(self._days), self._scaled(self._expected))
        n_cases, days, expected = (np.add.reduceat(values, starts - starts[0], axis=1) for values in by_year)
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
        by_person = np.concatenate(self._by_person).transpose(1, 2, 0)
        expected = self._scaled(self._expected).sum(axis=(0, 1, 3)) @ self._in_total.reshape(-1, len(TOTALS))
        by_person[:, 1] *= (expected / by_person[:, 1].sum(axis=1).clip(1e-300))[:, None]
        by_total = zip(TOTALS, by_person, strict=True)
        return [{"outcomes": name, **totals_of(*people)} for name, people in by_total if people.any()]

    def _names(self, outcome: NDArray[np.int64], sex: NDArray[np.int64]) -> dict[str, pa.Array]:
        return {"code": pa.array(self._model.outcomes, pa.string()).take(outcome), "sex": pa.array(SEXES).take(sex)}

    def _scaled(self, by_bin: NDArray[np.float64]) -> NDArray[np.float64]:
        """From the time that the sampled days stand for, to the exact time of each sex, year of age and outcome."""
        sampled = self._days.sum(axis=-1)
        return by_bin * (self._exact_days / np.where(sampled > 0, sampled, 1))[..., None]

    def _scored(self, histories: Histories) -> _Scored | None:
        outcomes, spans = self._model.outcomes, time_at_risk(histories)
        sample = SampledDays(histories, spans, outcomes, self._grid, self._design.seed)
        if not len(sample.person):
            return None
        year = self._year(sample.age_days)
        exact_days, factor = sample.total_days(year, self._thinning.shape[1]), self._thinning[histories.sex[0], year]
        outcome, within_ages = histories.indices_in(outcomes), self._design.band_at(histories.age_days) >= 0
        onsets = np.flatnonzero(cases(histories, spans) & (outcome >= 0) & within_ages)
        # One outcome at a time costs less: that of each case, and death on the days that may be left out.
        may_go = np.flatnonzero((factor > 1) & (DEATH in outcomes))
        asked = np.append(outcome[onsets], np.full(len(may_go), self._in_total[:, TOTALS.index(DEATH)].argmax()))
        person = np.append(histories.person[onsets], sample.person[may_go])
        age_days = np.append(histories.age_days[onsets], sample.age_days[may_go])
        own = refuse_nan(log_hazard_of(self._model, asked, histories, person, age_days))

        length = (sample.piece_days + _EXTRA_DAYS) / (DAYS_PER_YEAR + _EXTRA_DAYS)
        chance = np.divide(length, factor, out=np.ones_like(length), where=factor > 1)
        deaths = np.exp(own[len(onsets) :], dtype=np.float64) * sample.piece_days[may_go]
        chance[may_go] = np.maximum(chance[may_go], deaths / _MOST_DEATHS)
        sample = sample.thinned(chance)
        log_hazards = refuse_nan(self._model.log_hazards(histories, sample.person, sample.age_days))
        return _Scored(histories, sample, exact_days, onsets, outcome[onsets], own[: len(onsets)], log_hazards)

    def _add_part(self, part: _Scored) -> None:
        histories, sample, exact_days, onsets, outcome, at_onset, log_hazards = part
        sex = int(histories.sex[0])
        self._exact_days += exact_days
        np.add.at(self._cases[sex], (self._year(histories.age_days[onsets]), outcome, _bin_of(at_onset)), 1)
        by_person = np.zeros((len(histories), len(TOTALS), 2))
        np.add.at(by_person[:, :, 0], histories.person[onsets], self._in_total[outcome])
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
