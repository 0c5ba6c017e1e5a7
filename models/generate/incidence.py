"""Cases and time at risk, counted by the same rules in real and in generated people."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.models.generate.editing import birthday, occurrences
from lifecourse.models.histories import DAYS_PER_YEAR, OUTCOME_GROUPS, SEXES, Histories, outcome_group
from lifecourse.models.risk_sets import at_risk_spans

BAND_YEARS = 5


class Tally:
    """Arrays of (levels, bands, outcomes). A band runs from after one of the `edges_years` up to the next."""

    def __init__(self, outcomes: Sequence[str], edges_years: Sequence[int], n_levels: int = 1) -> None:
        self.outcomes, self.edges_years = tuple(outcomes), np.array(edges_years)
        self._group = np.array([outcome_group(outcome) for outcome in outcomes], dtype=np.int64)
        shape = (n_levels, len(edges_years) - 1, len(outcomes))
        self.cases, self.people, self.days = np.zeros((3, *shape), dtype=np.int64)
        # Whatever diseases they have had: (levels, bands, OUTCOME_GROUPS).
        self.followed_people, self.followed_days = np.zeros((2, *shape[:2], len(OUTCOME_GROUPS)), dtype=np.int64)

    @property
    def person_years(self) -> NDArray[np.float64]:
        return self.days / DAYS_PER_YEAR

    def add(self, histories: Histories, level: NDArray[np.int64] | None = None) -> None:
        level = np.zeros(len(histories), dtype=np.int64) if level is None else level
        starts, ends = at_risk_spans(histories)
        person, outcome, onset = occurrences(histories, self.outcomes)
        group, n_levels = self._group[outcome], len(self.cases)

        def by_group(values: NDArray) -> NDArray[np.int64]:
            return np.stack([np.bincount(level, column, n_levels) for column in values.T], axis=1).astype(np.int64)

        def by_outcome(values: NDArray) -> NDArray[np.int64]:
            sums = np.bincount(level[person] * len(self.outcomes) + outcome, values, n_levels * len(self.outcomes))
            return sums.reshape(n_levels, -1).astype(np.int64)

        for band in range(len(self.edges_years) - 1):
            low, high = map(birthday, self.edges_years[band : band + 2])
            opens = np.maximum(starts, low)
            closes = np.maximum(np.minimum(ends, high), opens)
            people, days = by_group(closes > opens), by_group(closes - opens)
            self.followed_people[:, band] += people
            self.followed_days[:, band] += days
            opens, closes = opens[person, group], closes[person, group]
            self.cases[:, band] += by_outcome((opens < onset) & (onset <= closes))
            self.people[:, band] += people[:, self._group] - by_outcome((onset <= opens) & (opens < closes))
            self.days[:, band] += days[:, self._group] - by_outcome(closes - np.clip(onset, opens, closes))


class Incidence:
    """Real and generated people by sex and five-year band."""

    def __init__(self, outcomes: Sequence[str], ages: tuple[int, int]) -> None:
        low, high = ages
        edges = [low, *range(low - low % BAND_YEARS + BAND_YEARS, high, BAND_YEARS), high]
        self._real, self._generated = (Tally(outcomes, edges, len(SEXES)) for _ in range(2))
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
