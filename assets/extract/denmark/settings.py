"""The settings of a Danish cohort."""

from datetime import date
from typing import Literal

from lifecourse.assets.extract.settings import Cohort
from lifecourse.assets.settings import Day, Several, StudyPath


class DenmarkCohort(Cohort):
    cutoffs: Several[Day] = (date(2016, 1, 1),)
    day_numbers: Literal["sas", "excel"] | None = "sas"
    icd8_map: StudyPath | None = None
