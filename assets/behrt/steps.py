"""The steps of [behrt] at a cut-off."""

from lifecourse.assets.behrt.examples import examples_step, has_behrt
from lifecourse.assets.steps import Step
from lifecourse.assets.study import Study


def behrt_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    return [examples_step(study, cohort, cutoff)] if has_behrt(study, cohort) else []
