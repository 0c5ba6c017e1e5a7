"""The [generate] section of the study file."""

from pydantic import Field, field_validator

from lifecourse.assets.settings import Settings

MOST_PEOPLE = 100_000_000
LARGEST_SEED = 2**31 - 1
OLDEST_YEARS = 120


class GenerateSettings(Settings):
    enabled: bool = True
    ages: tuple[int, int] = (60, 80)
    people: int | None = Field(None, ge=1, le=MOST_PEOPLE)
    seed: int = Field(0, ge=0, le=LARGEST_SEED)
    retrain: bool | None = None  # None: where the cohort trains a model of its own

    @field_validator("ages")
    @classmethod
    def _in_order(cls, ages: tuple[int, int]) -> tuple[int, int]:
        if not 0 <= ages[0] < ages[1] <= OLDEST_YEARS:
            raise ValueError(f"give the lower age first, as in [60, 80], and none above {OLDEST_YEARS}")
        return ages
