"""Which unit a patient belongs to, and which codes each of their stays is given."""

import numpy as np
from numpy.typing import NDArray

from lifecourse.simulator.outcomes import DISEASES

# Each unit with the diseases that lead there, from the largest unit to the smallest.
UNITS = {
    "Medicine": "lung",
    "Medicine/Cardiology": "heart",
    "Med/Surg": "gut",
    "Neurology": "mind",
    "Hematology/Oncology": "cancer",
    "Transplant": "metabolic",
    "Med/Surg/Trauma": "joints",
    "Cardiac Surgery": "heart",
    "Medical Intensive Care Unit (MICU)": "lung",
    "Psychiatry": "mind",
    "Vascular": "heart",
    "Med/Surg/GYN": "pelvis",
    "Hematology/Oncology Intermediate": "cancer",
    "Surgical Intensive Care Unit (SICU)": "gut",
    "Medical/Surgical Intensive Care Unit (MICU/SICU)": "metabolic",
    "Coronary Care Unit (CCU)": "heart",
    "Trauma SICU (TSICU)": "joints",
    "Neuro Stepdown": "mind",
    "PACU": "apart",
    "Unknown": "apart",
}

# Set so that a visit has about 16 CCS groups, 57% of them carried over, as in the MIMIC-IV demo.
_LASTING_COMPANIONS, _PASSING_COMPANIONS, _CODED_AGAIN = 8.4, 7.0, 0.745
_IS_CHRONIC = np.array([disease.chronic for disease in DISEASES])


def home_units(rng: np.random.Generator, had: NDArray[np.bool_]) -> NDArray[np.int64]:
    """(people,), from the (people, diseases) that they have at their first admission."""
    treats = np.array([[disease.system == system for system in UNITS.values()] for disease in DISEASES], np.float32)
    count = had.astype(np.float32) @ treats
    share = count / np.maximum(had.sum(axis=1, keepdims=True), 1)
    score = 2.0 * (count > 0) + 4 * share - np.log(np.arange(1, len(UNITS) + 1))
    return (score + rng.gumbel(size=score.shape)).argmax(axis=1)


def coded_at_stays(
    rng: np.random.Generator,
    person: NDArray[np.int64],
    discharge_day: NDArray[np.int64],
    unit: NDArray[np.int64],
    onset_day: NDArray[np.int32],
    companions: int,
) -> NDArray[np.bool_]:
    """(stays, diseases then companions). Stays are in order of person and time, and each person has one."""
    is_first = np.diff(person, prepend=-1) != 0
    previous = np.where(is_first, discharge_day - 365, np.roll(discharge_day, 1))
    had = onset_day[person] <= discharge_day[:, None]
    is_new = onset_day[person] > previous[:, None]
    diseases = had & (is_new | (_IS_CHRONIC & (rng.random(had.shape, dtype=np.float32) < _CODED_AGAIN)))

    # The hospital is the same in every simulation: each companion goes with a few diseases and a few units.
    fixed = np.random.default_rng(0)
    commonness = -0.8 * np.log(1 + fixed.permutation(companions)).astype(np.float32)
    by_disease = np.float32(1.6) * (fixed.random((len(DISEASES), companions)) < 0.03)
    by_unit = np.float32(2.0) * (fixed.random((len(UNITS), companions)) < 0.06)
    lasts = np.arange(companions) % 5 < 2
    weight = np.exp(commonness + np.minimum(had.astype(np.float32) @ by_disease + by_unit[unit], 4))

    def drawn(weights: NDArray, expected: float) -> NDArray[np.bool_]:
        chance = -np.expm1(-expected * weights / weights.sum(axis=1, keepdims=True))
        return rng.random(chance.shape, dtype=np.float32) < chance

    has_for_good = drawn(weight[is_first] * lasts, _LASTING_COMPANIONS)[np.cumsum(is_first) - 1]
    has_for_good &= rng.random(has_for_good.shape, dtype=np.float32) < _CODED_AGAIN
    return np.concatenate([diseases, has_for_good | drawn(weight * ~lasts, _PASSING_COMPANIONS)], axis=1)
