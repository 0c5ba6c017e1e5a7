"""The steps of [behrt]."""

from lifecourse.assets.steps import Step
from lifecourse.assets.study import Study


def behrt_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    return []
