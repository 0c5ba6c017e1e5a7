"""Examples to learn from: people at a date, and their outcomes in a window that closes by the cut-off."""

from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING

import numpy as np

from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.assets.comparators.comparator import compared_outcomes
from lifecourse.assets.engine.step import Key
from lifecourse.assets.split.onsets import define_onsets
from lifecourse.assets.split.outcomes import outcome_of
from lifecourse.assets.split.windows import window_settings
from lifecourse.assets.study import Study
from lifecourse.models.comparators.examples import NEITHER, Examples
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

# Shmatko et al. take three excerpts. Delphi learns from all earlier years, so by default its rivals get more.
_LANDMARKS = {"paper": 3, "auto": 6}

Definitions = Mapping[str, Outcome]


def example_inputs(cohort: str, cutoff: str) -> tuple[Key, ...]:
    of_cutoff = (Key(cohort, table, cutoff) for table in ("splits", "follow_up", "at_risk"))
    return Key(cohort, "people"), Key(cohort, "diagnoses"), *of_cutoff


def landmark_settings(study: Study, cohort: str) -> dict[str, object]:
    return {
        "comparators.landmarks": _landmarks(study),
        "comparators.landmark_years": study.comparators.landmark_years,
        "evaluation.ages": study.evaluation.ages,
        **window_settings(study, cohort),
        "outcomes": outcome_definitions(study),
    }


def outcome_definitions(study: Study) -> dict[str, Outcome]:
    return {name: outcome_of(study, name) for name in compared_outcomes(study)}


def landmark_examples(build: "Build", landmarks: int | None = None, outcomes: Definitions | None = None) -> Examples:
    """The `train` people at their index dates, or at dates before the cut-off."""
    set_landmarks(build, landmarks, 0, build.value("SELECT max(gap_days + window_days) FROM windows"))
    starts = query("comparators/learned/index_starts" if build.cohort.index else "comparators/learned/landmark_starts")
    return examples_from(build, starts, outcomes or outcome_definitions(build.study))


def set_landmarks(build: "Build", landmarks: int | None, gap_days: int, window_days: int) -> None:
    """The variables of the queries for the starts of examples."""
    study = build.study
    build.set(landmarks=landmarks or _landmarks(study), landmark_years=study.comparators.landmark_years)
    build.set(ages=list(study.evaluation.ages), gap_days=gap_days, window_days=window_days)


def define_examples(build: "Build", starts: str, outcomes: Definitions) -> None:
    """Make the table `examples` and the views `example_fates` and `example_labels`.

    `starts` is a query for person_id, start_date and close_date.
    """
    build.set(cutoff=build.cutoff or date.max)
    build.view("starts", starts)
    define_onsets(build, outcomes, build.cutoff)
    build.db.execute(f"CREATE OR REPLACE TABLE examples AS {query('comparators/learned/examples')}")
    build.view("example_fates", query("comparators/learned/example_fates"))
    build.view("example_labels", query("comparators/learned/example_labels"))


def examples_from(build: "Build", starts: str, outcomes: Definitions) -> Examples:
    """The column `example` of the tables of `define_examples` is the row in the result."""
    db = build.db
    define_examples(build, starts, outcomes)
    rows = db.sql("SELECT person, age_days, tuning FROM examples ORDER BY example").fetchnumpy()
    labels = np.full((len(rows["person"]), len(outcomes)), NEITHER, dtype=np.int8)
    for column, outcome in enumerate(outcomes):
        labelled = db.execute("SELECT example, is_case FROM example_labels WHERE outcome = ?", [outcome]).fetchnumpy()
        labels[labelled["example"], column] = labelled["is_case"]
    person, age_days = np.asarray(rows["person"]), np.asarray(rows["age_days"], dtype=np.float32)
    return Examples(tuple(outcomes), person, age_days, np.asarray(rows["tuning"]), labels)


def _landmarks(study: Study) -> int:
    return study.comparators.landmarks or _LANDMARKS[study.delphi.preset]
