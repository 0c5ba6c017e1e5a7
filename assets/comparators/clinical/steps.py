"""The steps of the clinical comparators."""

from lifecourse.assets.comparators.comparator import Comparator
from lifecourse.assets.study import Study


def clinical_comparators(study: Study, cohort: str, cutoff: str) -> list[Comparator]:
    return []
