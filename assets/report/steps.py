"""The report as a step, and the steps of the tables that only it reads."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from lifecourse.assets.delphi.sources import ModelSource, delphi_sources
from lifecourse.assets.engine.step import Folder, Key, Step
from lifecourse.assets.evaluation.scorers import Scorer, scorers
from lifecourse.assets.evaluation.window import WINDOW_TABLES
from lifecourse.assets.report.stated_settings import data_kind, leading_outcomes, own_outcomes, stated_settings
from lifecourse.assets.report.summary_tables.characteristics import build_characteristics, write_predictors
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.study import Study
from lifecourse.expectations.summaries import CALIBRATION_TESTS, CHARACTERISTICS, CUMULATIVE_INCIDENCE, PREDICTORS
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

REPORT = Folder("report", "One page, index.html, with every cohort's results; and their model cards and methods.")


def summary_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    """Table 1 needs no model, so it can be selected before any is trained."""
    step, named = partial(Step, cohort, cutoff, "evaluation"), named_outcomes(study)
    scorer, leading = scorers(study, cohort, cutoff)[0], leading_outcomes(own_outcomes(study), named)

    def keys(*tables: str) -> tuple[Key, ...]:
        return tuple(Key(cohort, table, cutoff) for table in tables)

    histories = keys("follow_up", "sequences", "input_records")
    results = keys(*WINDOW_TABLES, "longitudinal", scorer.predictions.table)
    return [
        step(
            (CHARACTERISTICS,),
            build_characteristics,
            inputs=(Key(cohort, "people"), *keys("splits", "subgroup_members"), *histories),
            settings={"index": study.cohorts[cohort].index},
        ),
        step(
            (PREDICTORS, CUMULATIVE_INCIDENCE, CALIBRATION_TESTS),
            partial(_summarise_delphi, delphi_sources(study, cohort, cutoff)[0], scorer, leading),
            inputs=tuple(dict.fromkeys((*scorer.inputs, *histories, *results))),
            settings={"model": scorer.name, "seed": scorer.seed, "outcomes": named, "leading": leading},
            files=scorer.files,
        ),
    ]


def _summarise_delphi(source: ModelSource, scorer: Scorer, outcomes: list[str], build: "Build") -> None:
    from lifecourse.assets.report.summary_tables.calibration_tests import write_calibration_tests
    from lifecourse.assets.report.summary_tables.risk_groups import write_cumulative_incidence

    population = "validation" if build.cohort.index else "all"
    build.set(model=scorer.name, seed=scorer.seed, outcomes=outcomes, population=population)
    build.view("leading_results", query("report/leading_results"))
    write_predictors(build, source)
    write_cumulative_incidence(build, scorer)
    write_calibration_tests(build)


def report_step(study: Study, steps: Sequence[Step], *, is_preliminary: bool = False) -> Step:
    """It depends on every other step's outputs, since it shows their checks and notes."""
    cohorts = [[name, data_kind(study, name), stated_settings(study, name)] for name in study.cohorts]
    return Step(
        None,
        None,
        "report",
        (replace(REPORT, is_preliminary=is_preliminary),),
        partial(_build, tuple(steps), is_preliminary),
        inputs=tuple(key for step in steps for key in step.keys),
        settings={"cohorts": cohorts, "outcomes": own_outcomes(study)},
        reads_manifests=True,
    )


def _build(steps: Sequence[Step], is_preliminary: bool, build: "Build") -> None:
    from lifecourse.assets.report.load import gather
    from lifecourse.assets.report.page import PAGE_NAME, outside_references, write_report

    folder = build.folder(REPORT.table)
    results = gather(build.study, steps, build.db, only_drawn=True)
    write_report(replace(results, is_preliminary=is_preliminary), folder)
    build.expect(REPORT.table, outside_references((folder / PAGE_NAME).read_text(encoding="utf-8")))
