"""The settings of a MIMIC-IV cohort."""

from typing import ClassVar, Literal

from lifecourse.assets.behrt.vocabulary import Grouping
from lifecourse.assets.extract.settings import Cohort


class MimicCohort(Cohort):
    has_calendar: ClassVar[bool] = False
    has_admissions: ClassVar[bool] = True
    trains_behrt_by_default: ClassVar[bool] = True
    after_reading: ClassVar[frozenset[str]] = Cohort.after_reading | {"groups"}

    icd9: Literal["map", "drop"] = "map"
    groups: Literal["ccs", "ccsr"] = "ccs"

    @property
    def grouping(self) -> Grouping:
        return self.groups
