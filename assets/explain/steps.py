"""The steps of [explain]."""

from lifecourse.assets.steps import Step
from lifecourse.assets.study import Study


def explain_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    return []
