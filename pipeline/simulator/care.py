"""What is measured and prescribed when a person is seen, in no source's codes.

None of it acts on a life. It reveals the traits and diseases that do, so its true effects are theirs.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.simulator.hazards import DAYS_PER_YEAR, TRAITS, PeopleAtRisk
from lifecourse.simulator.outcomes import CODES


class Sign(NamedTuple):
    """A marker's median, or the odds that a drug is prescribed, and what multiplies them."""

    kind: str
    name: str
    usual: float
    trait: str | None
    per_trait: float
    diseases: tuple[str, ...]
    with_disease: float
    spread: float = 0.0  # of the logarithm of a marker, from one test to the next


# Markers are in mmHg, mmol/L, mmol/mol, umol/L and U/L.
SIGNS = (
    Sign("measurement", "systolic", 135, "blood_pressure", 1.11, ("I10",), 1.05, 0.06),
    Sign("measurement", "cholesterol", 5.5, "lipids", 1.15, (), 1, 0.1),
    Sign("measurement", "hba1c", 35, "glycaemia", 1.09, ("E10", "E11"), 1.4, 0.05),
    Sign("measurement", "creatinine", 72, "kidney", 1.13, ("N18",), 1.4, 0.08),
    Sign("measurement", "alt", 21, "liver", 1.28, ("K70", "K74", "K76"), 1.35, 0.33),
    Sign("drug", "simvastatin", 0.02, "lipids", 3, ("E78", "I21", "I25"), 50),
    Sign("drug", "ramipril", 0.02, "blood_pressure", 3, ("I10",), 50),
    Sign("drug", "metformin", 0.002, "glycaemia", 2, ("E11",), 1000),
    Sign("drug", "nicotine", 0.002, "smoking_high", 200, (), 1),
    Sign("drug", "levothyroxine", 0.002, None, 1, ("E03",), 2000),
    Sign("drug", "paracetamol", 0.15, None, 1, (), 1),
)
# Diseases that may be operated on when a hospital finds them.
OPERATED = ("I21", "K80", "H25", "M16", "M17", "K40")
SHARE_OPERATED = 0.6

_SHARE_MEASURED = 0.6
_CHECK_UPS_A_YEAR = 0.2


def check_ups(rng: np.random.Generator, people: int, first_day: int, last_day: int) -> tuple[NDArray, NDArray]:
    """The person and day of each, at a steady rate. The caller keeps those on which the person is followed."""
    counts = rng.poisson(_CHECK_UPS_A_YEAR * (last_day - first_day) / DAYS_PER_YEAR, people)
    return np.repeat(np.arange(people), counts), rng.integers(first_day, last_day, counts.sum())


def draw_care(
    rng: np.random.Generator, exposure: PeopleAtRisk, onset_day: NDArray, person: NDArray, day: NDArray
) -> pl.DataFrame:
    """`contact` (a place in `person` and `day`), `kind`, `name` and `value`. `onset_day` is (people, diseases)."""
    parts = []
    for sign in SIGNS:
        level = np.full(len(person), float(sign.usual))
        if sign.trait:
            level *= sign.per_trait ** exposure.traits[person, TRAITS.index(sign.trait)].astype(np.float64)
        if sign.diseases:
            first_onset = onset_day[:, [CODES.index(code) for code in sign.diseases]].min(axis=1)
            level[first_onset[person] <= day] *= sign.with_disease
        is_drug = sign.kind == "drug"
        contact = np.flatnonzero(rng.random(len(person)) < (level / (1 + level) if is_drug else _SHARE_MEASURED))
        value = None if is_drug else pl.Series(level[contact] * np.exp(rng.normal(0, sign.spread, len(contact))))
        rows = pl.DataFrame({"contact": contact})
        parts.append(rows.with_columns(kind=pl.lit(sign.kind), name=pl.lit(sign.name), value=pl.lit(value, pl.Float64)))
    return pl.concat(parts).sort("contact", maintain_order=True)


def true_signs(codes: pl.DataFrame) -> pl.DataFrame:
    """What each of a source's records reveals. `codes` has `name`, `system` and `code`."""
    rows = [
        (sign.kind, sign.name, cause, float(ratio))
        for sign in SIGNS
        for cause, ratio in ((sign.trait, sign.per_trait), *((code, sign.with_disease) for code in sign.diseases))
        if cause
    ]
    causes = pl.DataFrame(rows, ["kind", "name", "cause", "ratio"], orient="row")
    return causes.join(codes, "name", maintain_order="left_right").select(
        "kind", "system", "code", "name", "cause", "ratio"
    )
