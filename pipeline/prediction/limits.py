"""When a person has no risk of an outcome, and why."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lifecourse.assets.errors import InputError
from lifecourse.models.generate.enrolment import Enrolment
from lifecourse.models.histories import DAYS_PER_YEAR

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi

# The first that holds is given.
REASONS = (
    "has had the disease",
    "only the other sex can have it",
    "may have had it: a diagnosis lacks is_main or source",
    "age outside those of training",
    "horizon ends too far past the ages of training",
)
YEARS_PAST_TRAINING = 5
_OLDEST_ENROLLED_YEARS = 100


def trained_ages(model: "Delphi") -> tuple[float, float] | None:
    """The years of age between which its people were followed, or None if the model does not say."""
    try:
        if ages := model.description.get("training", {}).get("ages_years"):
            low, high = map(float, ages)
            return low, high
        stored = model.description.get("provenance", {}).get("enrolment")
        return _enrolled_ages(Enrolment.from_json(stored)) if stored else None
    except (ValueError, TypeError, AttributeError):
        raise InputError("The ages in the bundle's model.json are damaged. Copy the bundle again.") from None


def _enrolled_ages(enrolment: Enrolment) -> tuple[float, float]:
    """For bundles of format 1. The oldest at entry need not be the longest followed, and an enrolment ignores death."""
    entry, followed = enrolment.entry_years, enrolment.followed_years
    oldest = max(max(entry) + np.median(followed), np.median(entry) + max(followed))
    return math.floor(min(entry)), min(math.ceil(oldest), _OLDEST_ENROLLED_YEARS)


def age_limits_days(ages_years: tuple[float, float] | None) -> tuple[float, float]:
    return (ages_years[0] * DAYS_PER_YEAR, ages_years[1] * DAYS_PER_YEAR) if ages_years else (0, 1e9)


def reasons_for_none(
    has_had: NDArray[np.bool_],
    is_other_sex: NDArray[np.bool_],
    age_days: NDArray,
    years: float,
    ages_years: tuple[float, float] | None,
) -> NDArray[np.int64]:
    """(people, outcomes): places in REASONS, or -1 where there is a risk. `has_had` is surely, and then perhaps."""
    (youngest, oldest), age = age_limits_days(ages_years), age_days[:, None]
    is_too_far = age + (years - YEARS_PAST_TRAINING) * DAYS_PER_YEAR > oldest
    holds = (has_had[0], is_other_sex, has_had[1], (age < youngest) | (age > oldest), is_too_far)
    return np.select(holds, range(len(REASONS)), -1)
