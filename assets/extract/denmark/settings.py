"""The settings of a Danish cohort."""

import re
from datetime import date
from typing import Any, ClassVar, Literal, get_args

from pydantic import Field, field_validator

from lifecourse.assets.extract.files.options import DayOrigin
from lifecourse.assets.extract.settings import Cohort
from lifecourse.assets.settings import Day, Several, StudyPath

# Main, secondary, underlying, referral, temporary, complication, add-on.
DiagnosisType = Literal["A", "B", "G", "H", "M", "C", "+"]
DIAGNOSIS_TYPES: tuple[str, ...] = get_args(DiagnosisType)


class DenmarkCohort(Cohort):
    usual_day_numbers: ClassVar[DayOrigin | None] = "sas"

    cutoffs: Several[Day] = (date(2016, 1, 1),)
    icd8_map: StudyPath | None = None
    short_icd8: Literal["pad", "drop"] | None = None
    diagnosis_types: tuple[DiagnosisType, ...] = Field(("A", "B", "G"), min_length=1)

    @field_validator("diagnosis_types", mode="before")
    @classmethod
    def _letters(cls, given: Any) -> Any:
        texts = given if isinstance(given, list | tuple) else [given]
        return sorted({letter for text in texts for letter in re.findall(r"[^\s,;]+", str(text).upper())})
