"""The keys of [comparators] for the learned comparators."""

from typing import Literal

from pydantic import Field

from lifecourse.assets.settings import Settings, Several

Learned = Literal["boosting", "encoder", "linear"]


class LearnedSettings(Settings):
    learned: Several[Learned] = ("boosting", "encoder", "linear")
    landmarks: int | None = Field(None, ge=1, le=50)
    landmark_years: int = Field(2, ge=1, le=50)
    recruitment_years: int = Field(5, ge=1, le=50)
    min_training_cases: int = Field(20, ge=5)
