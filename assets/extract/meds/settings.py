"""The settings of a cohort in MEDS."""

from typing import ClassVar, Literal

from lifecourse.assets.extract.settings import Cohort
from lifecourse.assets.settings import Several


class MedsCohort(Cohort):
    trains_behrt_by_default: ClassVar[bool] = True

    icd9: Literal["map", "drop"] = "map"
    icd10_prefixes: Several[str] = ()
    held_out: Several[str] = ()
    follow_up: Literal["after-events", "between-events", "from-birth"] | None = None
