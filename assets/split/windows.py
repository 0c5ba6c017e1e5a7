"""The outcome windows of the longitudinal test, and what happens in them."""

from collections.abc import Sequence

import pyarrow as pa

from lifecourse.assets.codes.listed import define_one_sex_codes
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.step import Key
from lifecourse.assets.split.onsets import define_onsets
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.study import Study
from lifecourse.sql import query

BOTH_SPLITS = ("train", "validation")


def window_inputs(cohort: str, cutoff: str) -> tuple[Key, ...]:
    """What the queries of windows and labels read."""
    whole = (Key(cohort, table) for table in ("people", "diagnoses", "first_occurrences"))
    return *whole, Key(cohort, "splits", cutoff), Key(cohort, "follow_up", cutoff)


def window_settings(study: Study, cohort: str) -> dict[str, object]:
    evaluation = study.evaluation_of(cohort)
    return {
        "evaluation.horizon_years": evaluation.horizon_years,
        "evaluation.longitudinal_gap_months": evaluation.longitudinal_gap_months,
        "has_index": study.cohorts[cohort].index is not None,
    }


def windows_query(build: Build, splits: Sequence[str]) -> str:
    evaluation = build.study.evaluation_of(build.step.cohort or "")
    build.set(cutoff=build.cutoff, gap_months=evaluation.longitudinal_gap_months, tested_splits=list(splits))
    build.db.register("horizons", pa.table({"horizon_years": pa.array(evaluation.horizon_years, pa.int32())}))
    build.view("spans", query("split/spans"))
    return query("split/windows")


def labels_query(build: Build) -> str:
    """Of the people in `windows`."""
    define_onsets(build, named_outcomes(build.study))
    define_one_sex_codes(build.db, "first_occurrences")
    return query("split/labels")


def write_windows(build: Build) -> None:
    """With index dates the models learn from the windows of `train`, so only the others are tested."""
    build.write("windows", windows_query(build, ["validation"] if build.cohort.index else BOTH_SPLITS))
    if build.cohort.index:
        _caution_short_follow_up(build)
        _caution_washout(build)
    elif build.cutoff:
        _caution_late_cutoff(build)
    else:
        build.note("windows", "There is no longitudinal test, because the cohort has neither a cut-off nor an index.")


def _caution_late_cutoff(build: Build) -> None:
    too_long = "SELECT horizon_years, close_date, data_end_date FROM spans WHERE is_past_follow_up ORDER BY 1"
    for years, closes, ends in build.db.execute(too_long).fetchall():
        build.caution(
            "windows",
            Caution.HORIZON_PAST_FOLLOW_UP,
            f"There is no {years}-year longitudinal test at the cut-off {build.cutoff}: its outcome window closes "
            f"on {closes}, past the end of follow-up on {ends}. Choose an earlier cut-off or a shorter horizon.",
        )


def _caution_short_follow_up(build: Build) -> None:
    for (years,) in build.db.execute("SELECT horizon_years FROM spans WHERE is_past_follow_up ORDER BY 1").fetchall():
        build.caution(
            "windows",
            Caution.HORIZON_PAST_FOLLOW_UP,
            f"There is no {years}-year longitudinal test: nobody is followed that long after their index date. "
            "Give horizon_years under [evaluation] shorter horizons.",
        )


def _caution_washout(build: Build) -> None:
    n_covered, n_people = build.db.execute(query("split/windows_in_washout")).fetchall()[0]
    if n_covered:
        build.caution(
            "windows",
            Caution.INDEX_IN_WASHOUT,
            f"{n_covered:,} of the {n_people:,} people tested are in a wash-out when their window opens, where old "
            "diseases cannot be told from new ones. They count for death alone. To count them for diseases, give "
            'index = "washout_end", or a longitudinal_gap_months that covers the wash-out.',
        )
