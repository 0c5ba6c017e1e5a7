"""What a comparator declares, and the outcomes that comparators cover."""

from dataclasses import dataclass

from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.steps import Step
from lifecourse.assets.study import Study
from lifecourse.models.histories import DEATH


@dataclass(frozen=True)
class Comparator:
    """Its step writes `predictions_<name>`: empty, with a note that says why, where the cohort lacks its inputs."""

    name: str  # for the `model` column
    step: Step  # several comparators may share one
    is_window_risk: bool = False  # the score is the chance of the outcome in the window, and so can be calibrated
    notice: str | None = None  # to be shown wherever its results are

    @property
    def table(self) -> str:
        return f"predictions_{self.name}"


def compared_outcomes(study: Study) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*named_outcomes(study), DEATH, *study.comparators.outcomes]))
