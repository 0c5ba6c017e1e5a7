"""The settings of a cohort in MEDS."""

from lifecourse.assets.extract.settings import Cohort


class MedsCohort(Cohort):
    pass
