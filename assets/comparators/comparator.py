"""What a comparator declares, and the outcomes that comparators cover."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from lifecourse.assets.engine.step import Step
from lifecourse.assets.split.outcomes import named_outcomes, sex_of_outcome
from lifecourse.assets.study import Study
from lifecourse.models.tokens import DEATH
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build


# The predictions of a comparator that has nobody to score, or cannot run.
NO_ROWS = "SELECT person_id, horizon_years, '' AS outcome FROM windows LIMIT 0"


@dataclass(frozen=True)
class Comparator:
    """Its step writes `predictions_<name>`: empty, with a note that says why, where the cohort lacks its inputs."""

    name: str  # for the `model` column
    step: Step  # several comparators may share one
    is_window_risk: bool = False  # the score is the chance of the outcome in the window, and so can be calibrated
    notice: str | None = None  # to be shown wherever its results are
    is_fitted_elsewhere: bool = False  # to none of these people, so that its risks can tell of none

    @property
    def table(self) -> str:
        return f"predictions_{self.name}"


def compared_outcomes(study: Study) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*named_outcomes(study), DEATH, *study.comparators.outcomes]))


def write_scores(build: "Build", table: str, scores: str) -> None:
    """Write a table of predictions from a query, without the people whose sex cannot have the outcome."""
    outcomes = compared_outcomes(build.study)
    build.set(only_sex=[{"outcome": name, "sex": sex_of_outcome(build.study, name) or ""} for name in outcomes])
    build.view("scores_of_both_sexes", scores)
    build.write(table, query("comparators/of_possible_sex"))
