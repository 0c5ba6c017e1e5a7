"""The steps that cut a cohort at a cut-off."""

from datetime import date
from functools import partial

import pyarrow as pa

from lifecourse.assets.codes.lists import one_sex_ranges, ranges_table
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.rows import attrition_table
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.extract.eligibility import note_short_codes
from lifecourse.assets.split.assumptions import expect_what_rates_need
from lifecourse.assets.split.at_risk import expect_time_to_train_on, write_at_risk
from lifecourse.assets.split.input_records import record_inputs, write_input_records
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.split.washout import write_follow_up
from lifecourse.assets.study import Study
from lifecourse.expectations.records import INPUT_RECORDS
from lifecourse.expectations.split import AT_RISK, CUTOFF_ATTRITION, FOLLOW_UP, LABELS, SEQUENCES, SPLITS, WINDOWS
from lifecourse.sql import query


def split_steps(study: Study, cohort: str, cutoff: str, for_prediction: bool = False) -> list[Step]:
    """A prediction estimates no rate, so it needs neither a wash-out nor time at risk."""
    washout_days = 0 if for_prediction else study.cohorts[cohort].washout_days
    trains = not for_prediction and study.cohorts[cohort].model is None
    people, diagnoses, evaluation = Key(cohort, "people"), Key(cohort, "diagnoses"), study.evaluation
    return [
        Step(
            cohort,
            cutoff,
            "split",
            (SPLITS, FOLLOW_UP, SEQUENCES, INPUT_RECORDS, AT_RISK, CUTOFF_ATTRITION),
            partial(_cut, washout_days=washout_days, trains=trains, for_prediction=for_prediction),
            inputs=(people, diagnoses, *record_inputs(cohort)),
            settings={
                "split.seed": study.split.seed,
                "split.validation_share": study.split.validation_share,
                "evaluation.ages": evaluation.ages,
                "washout_days": washout_days,
                "trains": trains,
                "assume_no": study.cohorts[cohort].assume_no,
            },
        ),
        Step(
            cohort,
            cutoff,
            "split",
            (WINDOWS, LABELS),
            _label,
            inputs=(
                people,
                diagnoses,
                Key(cohort, "first_occurrences"),
                *(Key(cohort, table, cutoff) for table in ("splits", "follow_up")),
            ),
            settings={
                "evaluation.horizon_years": evaluation.horizon_years,
                "evaluation.longitudinal_gap_months": evaluation.longitudinal_gap_months,
                "outcomes": named_outcomes(study),
            },
        ),
    ]


def _cut(build: Build, washout_days: int | None, trains: bool, for_prediction: bool) -> None:
    split = build.study.split
    build.set(cutoff=build.cutoff or date.max, seed=split.seed, validation_share=split.validation_share)
    build.set(ages=list(build.study.evaluation.ages), has_calendar=build.cohort.has_calendar)
    build.view("followed", query("split/followed"))
    build.sift("splits", query("split/splits"), n_in=build.rows("people"), unit="people")
    build.view("seen_diagnoses", query("split/seen_diagnoses"))
    build.write("sequences", query("split/sequences"))
    build.view("observed", query("split/observed"))
    write_follow_up(build, washout_days)
    write_at_risk(build)
    if not for_prediction:
        expect_what_rates_need(build)
    if trains:
        expect_time_to_train_on(build)

    fates = dict(build.db.execute("SELECT drop_reason, count(*) FROM seen_diagnoses GROUP BY ALL").fetchall())
    n_diseases = build.value("SELECT count(*) FROM sequences WHERE length(token) = 3")
    fates["repeat of a three-character code"] = fates.pop(None, 0) - n_diseases
    build.count("sequences", "sequences", "rows", build.rows("diagnoses"), n_diseases, fates)
    write_input_records(build)
    build.write("cutoff_attrition", attrition_table(flow for a in build.accounts.values() for flow in a.flows))


def _label(build: Build) -> None:
    evaluation = build.study.evaluation
    build.set(cutoff=build.cutoff or date(1900, 1, 1), gap_months=evaluation.longitudinal_gap_months)
    build.db.register("horizons", pa.table({"horizon_years": pa.array(evaluation.horizon_years, pa.int32())}))
    build.db.register("outcome_ranges", ranges_table(named_outcomes(build.study)))
    build.db.register("one_sex_ranges", one_sex_ranges())
    build.view("spans", query("split/spans"))
    if build.cutoff is None:
        build.note("windows", "There is no longitudinal test, because the cohort has no cut-off.")
    else:
        too_long = "SELECT horizon_years, close_date, data_end_date FROM spans WHERE close_date > data_end_date"
        for years, closes, ends in build.db.execute(f"{too_long} ORDER BY 1").fetchall():
            build.caution(
                "windows",
                Caution.HORIZON_PAST_FOLLOW_UP,
                f"There is no {years}-year longitudinal test at the cut-off {build.cutoff}: its outcome window closes "
                f"on {closes}, past the end of follow-up on {ends}. Choose an earlier cut-off or a shorter horizon.",
            )
        note_short_codes(build, "windows", named_outcomes(build.study), "diagnoses")
    build.write("windows", query("split/windows"))
    build.write("labels", query("split/labels"))
