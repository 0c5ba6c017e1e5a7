"""Cases and time at risk, counted by the same rules in real and in generated people."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.models.calendar_time import Calendar
from lifecourse.models.generate.history_edits import birthday, occurrences
from lifecourse.models.generate.recording_clock import RecordingClock
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.records import ragged_rows
from lifecourse.models.risk_sets import can_have, time_at_risk
from lifecourse.models.tokens import OUTCOME_GROUPS, SEXES, outcome_group

BAND_YEARS = 5


class Tally:
    """Arrays of (levels, bands, outcomes). A band runs from after one of the `edges_years` up to the next.

    With a calendar, a day counts for as much as its year's level of recording: as so many days at the latest level.
    """

    def __init__(
        self, outcomes: Sequence[str], edges_years: Sequence[int], n_levels: int = 1, calendar: Calendar | None = None
    ) -> None:
        self.outcomes, self.edges_years = tuple(outcomes), np.array(edges_years)
        self._calendar, self._can_have = calendar, can_have(outcomes)
        self._group = np.array([outcome_group(outcome) for outcome in outcomes], dtype=np.int64)
        shape = (n_levels, len(edges_years) - 1, len(outcomes))
        (self.cases, self.people), self.days = np.zeros((2, *shape), dtype=np.int64), np.zeros(shape)
        # Whatever diseases they have had: (levels, bands, OUTCOME_GROUPS).
        self.followed_people, self.followed_days = np.zeros((2, *shape[:2], len(OUTCOME_GROUPS)), dtype=np.int64)

    def add(self, histories: Histories, level: NDArray[np.int64] | None = None) -> None:
        level = np.zeros(len(histories), dtype=np.int64) if level is None else level
        spans, n_levels = time_at_risk(histories), len(self.cases)
        person, cell = spans.person, level * len(SEXES) + histories.sex
        patient, outcome, onset = occurrences(histories, self.outcomes)
        is_possible = self._can_have[histories.sex[patient], outcome]
        patient, outcome, onset = patient[is_possible], outcome[is_possible], onset[is_possible]
        # Each diagnosis meets each span of its person.
        offsets, span = ragged_rows(spans.offsets, patient)
        row = np.repeat(np.arange(len(patient)), np.diff(offsets))
        own, onsets = (span, self._group[outcome[row]]), onset[row]

        def by_group(cells: NDArray[np.int64], values: NDArray) -> NDArray:
            sums = [np.bincount(cells, column, n_levels * len(SEXES)) for column in values.T]
            return np.stack(sums, axis=1).reshape(n_levels, len(SEXES), -1)

        def by_outcome(rows: NDArray[np.int64], values: NDArray | None = None) -> NDArray:
            places = level[patient[rows]] * len(self.outcomes) + outcome[rows]
            return np.bincount(places, values, n_levels * len(self.outcomes)).reshape(n_levels, -1)

        for band in range(len(self.edges_years) - 1):
            low, high = map(birthday, self.edges_years[band : band + 2])
            opens = np.maximum(spans.starts, low)
            closes = np.maximum(np.minimum(spans.ends, high), opens)
            first_open = np.minimum.reduceat(np.where(closes > opens, opens, np.inf), spans.offsets[:-1])
            people = by_group(cell, np.isfinite(first_open)).astype(np.int64)
            days = by_group(cell[person], closes - opens)
            self.followed_people[:, band] += people.sum(axis=1)
            self.followed_days[:, band] += days.sum(axis=1).astype(np.int64)

            first_open = first_open[patient, self._group[outcome]]
            had_it = by_outcome(np.flatnonzero(np.isfinite(first_open) & (onset <= first_open)))
            self.people[:, band] += (people[..., self._group] * self._can_have).sum(axis=1) - had_it
            self.cases[:, band] += by_outcome(row[(opens[own] < onsets) & (onsets <= closes[own])])
            leaves = np.clip(onsets, opens[own], closes[own])
            days, lost = days[..., self._group], (closes[own] - leaves).astype(np.float64)
            if self._calendar:
                born = histories.birth_day[person, None]
                clock = RecordingClock(self._calendar, self._group, cell[person], n_levels * len(SEXES))
                days = (clock.sums(born + closes) - clock.sums(born + opens)).reshape(days.shape)
                born = born[span, 0]
                lost = clock.of(born + closes[own], outcome[row]) - clock.of(born + leaves, outcome[row])
            self.days[:, band] += ((days * self._can_have).sum(axis=1) - by_outcome(row, lost)).round(3)


class IncidenceComparison:
    """Real and generated people by sex and five-year band.

    Generated people with no dates have the latest level of recording. Give the real people's calendar to match them.
    """

    def __init__(self, outcomes: Sequence[str], ages: tuple[int, int], calendar: Calendar | None = None) -> None:
        low, high = ages
        edges = [low, *range(low - low % BAND_YEARS + BAND_YEARS, high, BAND_YEARS), high]
        self._real, self._generated = (Tally(outcomes, edges, len(SEXES), each) for each in (calendar, None))
        self._at_any_age = Tally(outcomes, ages)

    def add_real(self, histories: Histories) -> None:
        self._real.add(histories, histories.sex)
        self._at_any_age.add(histories)

    def add_generated(self, histories: Histories) -> None:
        self._generated.add(histories, histories.sex)

    def by_band(self) -> pa.Table:
        real, generated = self._real, self._generated
        used = (real.days > 0) | (generated.days > 0)
        sex, band, outcome = np.nonzero(used)
        return pa.table(
            {
                "code": pa.array(real.outcomes, pa.string()).take(outcome),
                "sex": pa.array(SEXES).take(sex),
                "band_start_years": real.edges_years[band].astype(np.int32),
                "n_people": real.people[used],
                **rate_columns(real.cases[used], real.days[used], generated.cases[used], generated.days[used]),
            }
        )

    def rate_ratios(self) -> pa.Table:
        """Mantel-Haenszel's, with the variance of Greenland and Robins (Biometrics, 1985)."""
        real, generated = self._real, self._generated
        days = np.maximum(real.days + generated.days, 1)
        real_share, generated_share = real.days / days, generated.days / days
        above, below, spread = (
            terms.sum(axis=(0, 1))
            for terms in (
                generated.cases * real_share,
                real.cases * generated_share,
                (generated.cases + real.cases) * real_share * generated_share,
            )
        )
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            ratio = above / below
            margin = np.exp(NormalDist().inv_cdf(0.975) * np.sqrt(spread / (above * below)))
            low, high = ratio / margin, ratio * margin
        columns = {
            "code": pa.array(real.outcomes, pa.string()),
            "n_people": self._at_any_age.people[0, 0],
            "n_cases": real.cases.sum(axis=(0, 1)),
            "n_generated": generated.cases.sum(axis=(0, 1)),
            "rate_ratio": pa.array(ratio, mask=below == 0),
            "ci_low": pa.array(low, mask=~np.isfinite(margin)),
            "ci_high": pa.array(high, mask=~np.isfinite(margin)),
        }
        return pa.table(columns).filter(columns["n_people"] > 0)


def rate_columns(cases: NDArray, days: NDArray, n_generated: NDArray, generated_days: NDArray) -> dict[str, object]:
    return {
        "n_cases": cases,
        "n_generated": n_generated,
        "person_years": days / DAYS_PER_YEAR,
        "generated_person_years": generated_days / DAYS_PER_YEAR,
        "rate_per_year": quotient(cases * DAYS_PER_YEAR, days),
        "generated_rate_per_year": quotient(n_generated * DAYS_PER_YEAR, generated_days),
    }


def quotient(above: NDArray, below: NDArray) -> pa.Array:
    return pa.array(above / np.maximum(below, 1), mask=below == 0)
