"""The steps of [generate]."""

from lifecourse.assets.steps import Step
from lifecourse.assets.study import Study


def generate_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    return []
