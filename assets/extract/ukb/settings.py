"""The settings of a UK Biobank cohort."""

from datetime import date

from lifecourse.assets.extract.settings import Cohort
from lifecourse.assets.settings import Day, Several


class UkbCohort(Cohort):
    cutoffs: Several[Day] = (date(2020, 6, 30),)
