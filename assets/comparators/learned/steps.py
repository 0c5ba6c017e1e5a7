"""The steps of the learned comparators."""

from lifecourse.assets.comparators.comparator import Comparator
from lifecourse.assets.study import Study


def learned_comparators(study: Study, cohort: str, cutoff: str) -> list[Comparator]:
    return []
