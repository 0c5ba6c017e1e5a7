"""A world in which a drug and a wandering measurement drive two diseases, with the best risks that its records allow.

The measurement is an Ornstein-Uhlenbeck process, read without error at random visits. The drug is started and stopped
at random, and prescribed in every month of use. Other drugs and measurements have no effect. Time moves in months.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.simulator.columns import NEVER, dates, day, pick
from lifecourse.simulator.hazards import DAYS_PER_YEAR

BY_DRUG, BY_MEASUREMENT, UNRELATED = "K25", "E11", ("I21", "J45", "M17", "F32")
DRUG, MEASUREMENT = "M01AE01", "hba1c"
OPENS, MONTH_DAYS = date(2005, 1, 1), 30
_MONTH_YEARS = MONTH_DAYS / DAYS_PER_YEAR
_DRIFT_YEARS, _VISITS_A_YEAR = 4.0, 1.0
_STARTS_A_YEAR, _STOPS_A_YEAR = 0.06, 0.25
_MEAN, _SD = 40.0, 6.0
# Rates per year at age 60, and their ratios per decade.
_DISEASE, _DEATH = (0.012, 1.5), (0.008, 2.5)
_FUTURES = 64


@dataclass(frozen=True)
class WanderingWorld:
    people: int = 4_000
    seed: int = 0
    months: int = 180
    drug_ratio: float = 4.0  # while it is taken
    ratio_per_sd: float = 2.2  # of the true value
    useless: int = 5  # drugs, and as many measurements

    @property
    def end(self) -> date:
        return date.fromordinal(OPENS.toordinal() + self.months * MONTH_DAYS)


class WanderingPopulation:
    """`people` and `events` have the columns of an `events` extract. Arrays are (months, people)."""

    def __init__(self, world: WanderingWorld) -> None:
        self.world, self._rng, self._opens = world, np.random.default_rng(world.seed), day(OPENS.isoformat())
        rng, size = self._rng, world.people
        self._birth = self._opens - rng.integers(45 * 365, 70 * 365, size)
        self._takes, self._level = self._course(rng, size)
        self._visits = rng.random((world.months, size)) < _VISITS_A_YEAR * _MONTH_YEARS
        ages = self._age_years(np.arange(world.months)[:, None] + 0.5)
        self._onsets = {
            code: self._onset(self._monthly_hazard(code, ages, self._takes, self._level))
            for code in (BY_DRUG, BY_MEASUREMENT, *UNRELATED, "death")
        }
        self.people = pl.DataFrame(
            {
                "person_id": pl.Series(7_100_000 + np.arange(size)).cast(pl.String),
                "sex": pick(("female", "male"), rng.random(size) < 0.5),
                "birth_date": dates(self._birth),
                "records_start_date": dates(np.full(size, self._opens)),
                "death_date": dates(self._onsets["death"]),
            }
        )
        self.events = pl.concat(self._rows(), how="diagonal").sort("person_id", "date", "code")

    def best_risk(self, code: str, month: int, months: int) -> NDArray[np.float64]:
        """Over so many months, for those alive and free of it, from the records up to that month's first day."""
        rng, size = np.random.default_rng(0), self.world.people
        last_visit = np.where(self._visits[: month + 1], np.arange(month + 1)[:, None], -1).max(axis=0)
        kept = np.exp(-(month - last_visit) * _MONTH_YEARS / _DRIFT_YEARS) * (last_visit >= 0)
        noise = rng.standard_normal((_FUTURES, size))
        level = kept * self._level[last_visit, np.arange(size)] + np.sqrt(1 - kept**2) * noise
        takes, free, risk = np.broadcast_to(self._takes[month], level.shape), np.ones(level.shape), np.zeros(size)
        for later in range(month, month + months):
            age = self._age_years(later + 0.5)
            falls_ill, dies = (self._monthly_hazard(name, age, takes, level) for name in (code, "death"))
            leaves = free * -np.expm1(-falls_ill - dies)
            risk += (leaves * falls_ill / (falls_ill + dies)).mean(axis=0)
            free, (takes, level) = free - leaves, _a_month_on(rng, takes, level)
        return risk

    def _course(self, rng: np.random.Generator, size: int) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
        states = [(rng.random(size) < _STARTS_A_YEAR / (_STARTS_A_YEAR + _STOPS_A_YEAR), rng.standard_normal(size))]
        while len(states) < self.world.months:
            states.append(_a_month_on(rng, *states[-1]))
        return np.stack([takes for takes, _ in states]), np.stack([level for _, level in states])

    def _age_years(self, month: NDArray | float) -> NDArray[np.float64]:
        return (self._opens + month * MONTH_DAYS - self._birth) / DAYS_PER_YEAR

    def _monthly_hazard(self, code: str, age_years: NDArray, takes: NDArray, level: NDArray) -> NDArray[np.float64]:
        at_60, per_decade = _DEATH if code == "death" else _DISEASE
        hazard = at_60 * _MONTH_YEARS * per_decade ** ((age_years - 60) / 10)
        if code == BY_DRUG:
            return hazard * np.where(takes, self.world.drug_ratio, 1)
        return hazard * self.world.ratio_per_sd**level if code == BY_MEASUREMENT else hazard

    def _onset(self, hazards: NDArray[np.float64]) -> NDArray[np.int64]:
        """On a day after the first of its month."""
        month = (hazards.cumsum(axis=0) < self._rng.standard_exponential(self.world.people)).sum(axis=0)
        days = self._opens + month * MONTH_DAYS + self._rng.integers(1, MONTH_DAYS + 1, len(month))
        return np.where(month < self.world.months, days, NEVER)

    def _rows(self) -> list[pl.DataFrame]:
        def rows(person: NDArray, on: NDArray, value: NDArray | None = None, **texts: str) -> pl.DataFrame:
            columns = {"person_id": self.people["person_id"].gather(person), "date": dates(on), "value": value}
            frame = pl.DataFrame(columns, schema_overrides={"value": pl.Float64})
            is_alive = on <= self._onsets["death"][person]
            return frame.filter(is_alive).with_columns(**{name: pl.lit(text) for name, text in texts.items()})

        parts = []
        for code in (BY_DRUG, BY_MEASUREMENT, *UNRELATED):
            person = np.flatnonzero(self._onsets[code] < NEVER)
            parts.append(rows(person, self._onsets[code][person], code=code, kind="diagnosis", system="icd10"))
        for number in range(1 + self.world.useless):
            takes, level = self._course(self._rng, self.world.people) if number else (self._takes, self._level)
            drug, test = (f"V{number:02}AA01", f"test{number}") if number else (DRUG, MEASUREMENT)
            month, person = np.nonzero(takes)
            parts.append(rows(person, self._opens + month * MONTH_DAYS, code=drug, kind="drug", system="atc"))
            month, person = np.nonzero(self._visits)
            value = (_MEAN + _SD * level[month, person]).round(1)
            parts.append(
                rows(person, self._opens + month * MONTH_DAYS, value, code=test, kind="measurement", system="lab")
            )
        return parts


def _a_month_on(rng: np.random.Generator, takes: NDArray, level: NDArray) -> tuple[NDArray, NDArray]:
    changes = rng.random(takes.shape) < np.where(takes, _STOPS_A_YEAR, _STARTS_A_YEAR) * _MONTH_YEARS
    kept = np.exp(-_MONTH_YEARS / _DRIFT_YEARS)
    return takes ^ changes, kept * level + np.sqrt(1 - kept**2) * rng.standard_normal(level.shape)
