"""The true hazards: their parameters, and the rates that follow from them."""

import json
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lifecourse.simulator.recording import Recording

DAYS_PER_YEAR = 365.25
ACUTE_HALF_LIFE_DAYS = 14
OLDEST_AGE_YEARS = 110  # rates stay as they are from here on

# Fixed for life. Those up to `south_asian` are 0 or 1, and the rest standard normal.
TRAITS = (
    *("bmi_low", "bmi_high", "smoking_mid", "smoking_high", "smoking_former", "alcohol_low", "alcohol_high"),
    *("south_asian", "deprivation", "blood_pressure", "lipids", "glycaemia", "liver", "kidney"),
    *("prs_cvd", "prs_alzheimer", "prs_diabetes", "prs_breast", "prs_bowel", "prs_prostate"),
)


class Effect(NamedTuple):
    """A rate ratio on an outcome.

    trait: per unit of a trait. lasting: from a disease's onset on. fading: at onset, after which its logarithm halves
    every half-life. acute: the same, but in weeks. interaction: a further lasting ratio once the person has both
    `cause` and `partner`.
    """

    kind: str
    cause: str
    outcome: str
    ratio: float
    partner: str | None = None


@dataclass(frozen=True)
class PeopleAtRisk:
    """Who people are, when they are at risk and what records them. A span of ages has its end and not its start."""

    male: NDArray[np.bool_]
    traits: NDArray[np.float32]  # (people, TRAITS)
    birth_day: NDArray[np.int64]  # since 1970-01-01
    seen_from_age_days: NDArray[np.int64]
    death_from_age_days: NDArray[np.int64]
    away_from_age_days: NDArray[np.int64]  # nothing happens to a person abroad
    away_until_age_days: NDArray[np.int64]
    reach_before: NDArray[np.float64]  # see recording.py
    reach_changes_age_days: NDArray[np.int64]
    reach_after: NDArray[np.float64]

    @classmethod
    def of(cls, **given: NDArray) -> Self:
        """What is not given is 0: people are seen and may die from birth, never leave, and have no GP records."""
        zeros: NDArray = np.zeros(len(given["male"]), np.int64)
        return cls(**{field.name: zeros for field in fields(cls)} | given)

    def reach(self, person: NDArray, age_days: NDArray) -> NDArray[np.float64]:
        is_before = age_days < self.reach_changes_age_days[person]
        return np.where(is_before, self.reach_before[person], self.reach_after[person])

    def is_away(self, person: NDArray, age_days: NDArray) -> NDArray[np.bool_]:
        return (age_days >= self.away_from_age_days[person]) & (age_days < self.away_until_age_days[person])

    def columns(self) -> dict[str, NDArray]:
        named = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "traits"}
        return named | dict(zip(TRAITS, np.ascontiguousarray(self.traits.T), strict=True))

    @classmethod
    def from_columns(cls, columns: dict[str, NDArray]) -> Self:
        named = {name: values for name, values in columns.items() if name not in TRAITS}
        return cls.of(traits=np.stack([columns[trait] for trait in TRAITS], axis=1), **named)


@dataclass(frozen=True)
class Hazards:
    outcomes: tuple[str, ...]  # death is last
    baseline_per_day: NDArray[np.float64]  # (female and male, whole years of age, outcomes), with no effect acting
    effects: tuple[Effect, ...]
    half_life_days: float
    recording: Recording

    def log_ratios(self, kind: str) -> NDArray[np.float32]:
        """(traits or outcomes, outcomes): what each cause adds to each log rate."""
        causes = TRAITS if kind == "trait" else self.outcomes
        table = np.zeros((len(causes), len(self.outcomes)), dtype=np.float32)
        for effect in self.effects:
            if effect.kind == kind:
                table[causes.index(effect.cause), self.outcomes.index(effect.outcome)] += np.log(effect.ratio)
        return table

    @cached_property
    def interactions(self) -> list[tuple[int, int, int, float]]:
        """The places of the cause, the partner and the outcome, and the log ratio."""
        place = self.outcomes.index
        return [
            (place(effect.cause), place(effect.partner), place(effect.outcome), float(np.log(effect.ratio)))
            for effect in self.effects
            if effect.partner is not None
        ]

    def recording_factor(self, exposure: PeopleAtRisk, person: NDArray, outcome: NDArray, age_days: NDArray) -> NDArray:
        is_seen = age_days >= exposure.seen_from_age_days[person]
        day = exposure.birth_day[person] + age_days
        return self.recording.factor(outcome, day, exposure.reach(person, age_days), is_seen)

    def rates_per_day(self, exposure: PeopleAtRisk, onset_age_days: NDArray, age_days: NDArray) -> NDArray[np.float64]:
        """(people, outcomes): each rate of onset just after an age. `onset_age_days` is alike, with inf for never."""
        since_days = age_days[:, None] - onset_age_days
        had = since_days >= 0
        log_ratio = exposure.traits @ self.log_ratios("trait") + had @ self.log_ratios("lasting")
        since_days = np.maximum(since_days, 0)
        log_ratio += (had * np.exp2(-since_days / self.half_life_days)) @ self.log_ratios("fading")
        log_ratio += (had * np.exp2(-np.floor(since_days) / ACUTE_HALF_LIFE_DAYS)) @ self.log_ratios("acute")
        for cause, partner, outcome, size in self.interactions:
            log_ratio[:, outcome] += size * (had[:, cause] & had[:, partner])
        person = np.arange(len(age_days))
        at_risk = ~had & ~exposure.is_away(person, age_days)[:, None]
        at_risk[:, -1] &= age_days >= exposure.death_from_age_days
        found = self.recording_factor(exposure, person[:, None], np.arange(len(self.outcomes)), age_days[:, None])
        baseline = self.baseline_per_day[exposure.male.astype(int), whole_years(age_days)]
        return baseline * np.exp(log_ratio) * found * at_risk

    def to_json(self) -> str:
        return json.dumps(
            {
                "outcomes": self.outcomes,
                "half_life_days": self.half_life_days,
                "effects": [effect._asdict() for effect in self.effects],
                "recording": {name: values.tolist() for name, values in vars(self.recording).items()},
                "baseline_per_day": self.baseline_per_day.tolist(),
            }
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved: dict[str, Any] = json.loads(text)
        effects = tuple(Effect(**effect) for effect in saved["effects"])
        outcomes = tuple(saved["outcomes"])
        recording = Recording.steady(len(outcomes))  # all that format 1 had
        if "recording" in saved:
            recording = Recording(**{name: np.array(values) for name, values in saved["recording"].items()})
        return cls(outcomes, np.array(saved["baseline_per_day"]), effects, saved["half_life_days"], recording)


def whole_years(age_days: NDArray) -> NDArray[np.int64]:
    return np.clip(age_days / DAYS_PER_YEAR, 0, OLDEST_AGE_YEARS).astype(np.int64)
