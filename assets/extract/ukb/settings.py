"""The settings of a UK Biobank cohort."""

from datetime import date
from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator

from lifecourse.assets.extract.settings import Cohort
from lifecourse.assets.settings import Day, Several, setting_name

Origin = Literal["first_occurrences", "cancers", "death_causes", "hospital"]


class UkbCohort(Cohort):
    has_nations: ClassVar[bool] = True
    has_covariates: ClassVar[bool] = True

    cutoffs: Several[Day] = (date(2020, 6, 30),)
    diagnoses: Several[Origin] = Field((), min_length=1)  # by default, as `with_origins` says

    @field_validator("diagnoses", mode="before")
    @classmethod
    def _in_any_spelling(cls, given: Any) -> Any:
        return sorted({setting_name(str(name)) for name in (given if isinstance(given, list | tuple) else [given])})
