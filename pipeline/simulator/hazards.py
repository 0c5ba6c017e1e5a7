"""The true hazards: their parameters, and the rates that follow from them."""

import json
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

DAYS_PER_YEAR = 365.25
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
    every half-life. interaction: a further lasting ratio once the person has both `cause` and `partner`.
    """

    kind: str
    cause: str
    outcome: str
    ratio: float
    partner: str | None = None


@dataclass(frozen=True)
class Exposure:
    """Who people are and when they are at risk. Each span of ages leaves out its start and includes its end."""

    male: NDArray[np.bool_]
    traits: NDArray[np.float32]  # (people, TRAITS)
    diseases_from_age_days: NDArray[np.int64]
    death_from_age_days: NDArray[np.int64]
    away_from_age_days: NDArray[np.int64]  # nothing happens to a person abroad
    away_until_age_days: NDArray[np.int64]

    def columns(self) -> dict[str, NDArray]:
        named = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "traits"}
        return named | dict(zip(TRAITS, np.ascontiguousarray(self.traits.T), strict=True))

    @classmethod
    def from_columns(cls, columns: dict[str, NDArray]) -> Self:
        named = {field.name: columns[field.name] for field in fields(cls) if field.name != "traits"}
        return cls(traits=np.stack([columns[trait] for trait in TRAITS], axis=1), **named)


@dataclass(frozen=True)
class Hazards:
    outcomes: tuple[str, ...]  # death is last
    baseline_per_day: NDArray[np.float64]  # (female and male, whole years of age, outcomes), with no effect acting
    effects: tuple[Effect, ...]
    half_life_days: float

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

    def rates_per_day(self, exposure: Exposure, onset_age_days: NDArray, age_days: NDArray) -> NDArray[np.float64]:
        """(people, outcomes): each rate just after an age. `onset_age_days` has the same shape, and inf for never."""
        since_days = age_days[:, None] - onset_age_days
        had = since_days >= 0
        left = np.where(had, 0.5 ** (np.maximum(since_days, 0) / self.half_life_days), 0)
        log_ratio = exposure.traits @ self.log_ratios("trait") + had @ self.log_ratios("lasting")
        log_ratio += left @ self.log_ratios("fading")
        for cause, partner, outcome, size in self.interactions:
            log_ratio[:, outcome] += size * (had[:, cause] & had[:, partner])
        at_risk = ~had
        at_risk[:, :-1] &= (age_days >= exposure.diseases_from_age_days)[:, None]
        at_risk[:, -1] &= age_days >= exposure.death_from_age_days
        at_risk[(age_days >= exposure.away_from_age_days) & (age_days < exposure.away_until_age_days)] = False
        return self.baseline_per_day[exposure.male.astype(int), whole_years(age_days)] * np.exp(log_ratio) * at_risk

    def to_json(self) -> str:
        return json.dumps(
            {
                "outcomes": self.outcomes,
                "half_life_days": self.half_life_days,
                "effects": [effect._asdict() for effect in self.effects],
                "baseline_per_day": self.baseline_per_day.tolist(),
            }
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved: dict[str, Any] = json.loads(text)
        effects = tuple(Effect(**effect) for effect in saved["effects"])
        return cls(tuple(saved["outcomes"]), np.array(saved["baseline_per_day"]), effects, saved["half_life_days"])


def whole_years(age_days: NDArray) -> NDArray[np.int64]:
    return np.clip(age_days / DAYS_PER_YEAR, 0, OLDEST_AGE_YEARS).astype(np.int64)
