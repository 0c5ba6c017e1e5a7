"""The comparators of a cohort."""

from lifecourse.assets.comparators.clinical.steps import clinical_comparators
from lifecourse.assets.comparators.comparator import Comparator
from lifecourse.assets.comparators.learned.steps import learned_comparators
from lifecourse.assets.comparators.outside.steps import outside_comparators
from lifecourse.assets.engine.step import Step
from lifecourse.assets.study import Study


def comparators(study: Study, cohort: str, cutoff: str) -> list[Comparator]:
    """None without calendar dates or an index, since they are all judged in the longitudinal test."""
    if not study.cohorts[cohort].is_tested_in_windows:
        return []
    families = (clinical_comparators, learned_comparators, outside_comparators)
    return [comparator for family in families for comparator in family(study, cohort, cutoff)]


def comparator_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    return list({comparator.step.keys: comparator.step for comparator in comparators(study, cohort, cutoff)}.values())
