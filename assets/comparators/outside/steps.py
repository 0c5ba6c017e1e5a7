"""The steps of the outside comparators."""

from lifecourse.assets.comparators.comparator import Comparator
from lifecourse.assets.study import Study


def outside_comparators(study: Study, cohort: str, cutoff: str) -> list[Comparator]:
    return []
