"""The steps that cut a cohort at a cut-off."""

from datetime import date
from functools import partial

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.database import count_fates
from lifecourse.assets.engine.rows import attrition_table
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.extract.eligibility import note_short_codes
from lifecourse.assets.split.assumptions import expect_what_rates_need
from lifecourse.assets.split.at_risk import expect_time_to_train_on, write_at_risk
from lifecourse.assets.split.input_records import record_inputs, write_input_records
from lifecourse.assets.split.onsets import define_named_tokens
from lifecourse.assets.split.outcome_checks import check_outcomes
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.split.splits import assign_splits, split_settings, write_splits
from lifecourse.assets.split.subgroups import subgroups_step
from lifecourse.assets.split.washout import write_follow_up
from lifecourse.assets.split.windows import labels_query, window_inputs, window_settings, write_windows
from lifecourse.assets.study import Study
from lifecourse.expectations.records import INPUT_RECORDS
from lifecourse.expectations.split import AT_RISK, CUTOFF_ATTRITION, FOLLOW_UP, LABELS, SEQUENCES, SPLITS, WINDOWS
from lifecourse.sql import query


def split_steps(study: Study, cohort: str, cutoff: str, for_prediction: bool = False) -> list[Step]:
    """A prediction estimates no rate, so it needs neither a wash-out nor time at risk."""
    washout_days = 0 if for_prediction else study.cohorts[cohort].washout_days
    trains = not for_prediction and study.cohorts[cohort].fits_delphi
    people, diagnoses = Key(cohort, "people"), Key(cohort, "diagnoses")
    return [
        Step(
            cohort,
            cutoff,
            "split",
            (SPLITS, FOLLOW_UP, SEQUENCES, INPUT_RECORDS, AT_RISK, CUTOFF_ATTRITION),
            partial(_cut, washout_days=washout_days, trains=trains, for_prediction=for_prediction),
            inputs=(people, diagnoses, *record_inputs(cohort)),
            settings={
                **split_settings(study, cohort),
                "evaluation.ages": study.evaluation_of(cohort).ages,
                "index": study.cohorts[cohort].index,
                "washout_days": washout_days,
                "trains": trains,
                "outcomes": named_outcomes(study),
                "assume_no": study.cohorts[cohort].assume_no,
            },
        ),
        Step(
            cohort,
            cutoff,
            "split",
            (WINDOWS, LABELS),
            _label,
            inputs=window_inputs(cohort, cutoff),
            settings={**window_settings(study, cohort), "outcomes": named_outcomes(study)},
        ),
        subgroups_step(study, cohort, cutoff),
    ]


def _cut(build: Build, washout_days: int | None, trains: bool, for_prediction: bool) -> None:
    # Where everybody enters in the future, each person's dates are shifted, and a trend over the years would be false.
    is_shifted = not build.cutoff and build.value("SELECT min(entry_date) > current_date FROM people")
    build.set(has_calendar=build.cohort.has_calendar and not is_shifted)
    assign_splits(build, build.cutoff or date.max)
    build.view("seen_diagnoses", query("split/seen_diagnoses"))
    if not for_prediction:
        check_outcomes(build)
    define_named_tokens(build, named_outcomes(build.study))
    build.write("sequences", query("split/sequences"))
    build.view("observed", query("split/observed"))
    write_follow_up(build, washout_days)
    write_splits(build)
    write_at_risk(build)
    if not for_prediction:
        expect_what_rates_need(build)
    if trains:
        expect_time_to_train_on(build)

    n_seen, fates = count_fates(build.db, "seen_diagnoses")
    n_diseases = build.value("SELECT count(*) FROM sequences WHERE is_disease(token)")
    fates["repeat of a three-character code"] = n_seen - n_diseases
    build.count("sequences", "sequences", "rows", build.rows("diagnoses"), n_diseases, fates)
    write_input_records(build)
    build.write("cutoff_attrition", attrition_table(flow for a in build.accounts.values() for flow in a.flows))


def _label(build: Build) -> None:
    write_windows(build)
    outcomes = named_outcomes(build.study)
    if build.cutoff or build.cohort.index:
        note_short_codes(build, "windows", {name: each.codes for name, each in outcomes.items()}, "diagnoses")
    build.write("labels", labels_query(build))
