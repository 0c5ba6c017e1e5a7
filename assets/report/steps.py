"""The report as a step. It depends on every other step's outputs, since it shows their checks and notes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from lifecourse.assets.engine.step import Folder, Step
from lifecourse.assets.report.stated_settings import data_kind, stated_settings
from lifecourse.assets.study import Study

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

REPORT = Folder("report", "One page, index.html, with every cohort's results; and their model cards and methods.")


def report_step(study: Study, steps: Sequence[Step], *, is_preliminary: bool = False) -> Step:
    cohorts = [[name, data_kind(study, name), stated_settings(study, name)] for name in study.cohorts]
    return Step(
        None,
        None,
        "report",
        (replace(REPORT, is_preliminary=is_preliminary),),
        partial(_build, tuple(steps), is_preliminary),
        inputs=tuple(key for step in steps for key in step.keys),
        settings={"cohorts": cohorts},
        reads_manifests=True,
    )


def _build(steps: Sequence[Step], is_preliminary: bool, build: "Build") -> None:
    from lifecourse.assets.report.load import gather
    from lifecourse.assets.report.page import PAGE_NAME, outside_references, write_report

    folder = build.folder(REPORT.table)
    results = gather(build.study, steps, build.db, only_drawn=True)
    write_report(replace(results, is_preliminary=is_preliminary), folder)
    build.expect(REPORT.table, outside_references((folder / PAGE_NAME).read_text(encoding="utf-8")))
