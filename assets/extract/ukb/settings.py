"""The settings of a UK Biobank cohort."""

from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from lifecourse.assets.extract.settings import Cohort
from lifecourse.assets.settings import Day, Settings, Several, parse_day, setting_name

Origin = Literal["first_occurrences", "cancers", "death_causes", "hospital"]


class ByNation(Settings):
    england: Day
    scotland: Day
    wales: Day


class RegisterEnds(Settings):
    """UK Biobank's censoring dates. A single date stands for all three nations."""

    hospital: ByNation | None = None
    cancer: ByNation | None = None
    death: ByNation | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _one_for_all(cls, given: Any) -> Any:
        return given if isinstance(given, dict | None) else dict.fromkeys(ByNation.model_fields, parse_day(given))


class UkbCohort(Cohort):
    cutoffs: Several[Day] = (date(2020, 6, 30),)
    register_ends: RegisterEnds = RegisterEnds()
    diagnoses: Several[Origin] = Field(("first_occurrences", "cancers", "death_causes"), min_length=1)

    @field_validator("diagnoses", mode="before")
    @classmethod
    def _in_any_spelling(cls, given: Any) -> Any:
        return sorted({setting_name(str(name)) for name in (given if isinstance(given, list | tuple) else [given])})

    @model_validator(mode="after")
    def _every_register_ends(self) -> Self:
        open_ended = [register for register, ends in self.register_ends if ends is None]
        if not self.follow_up_end and 0 < len(open_ended) < len(RegisterEnds.model_fields):
            raise ValueError(f"register_ends has no date for {' or '.join(open_ended)}; add it, or give follow_up_end")
        return self
