"""The report as a step. It reads every other step's outputs, for their checks and notes if for nothing else."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from lifecourse.assets.steps import Folder, Step
from lifecourse.assets.study import Study

if TYPE_CHECKING:
    from lifecourse.assets.build import Build

REPORT = Folder("report", "One page, index.html, with the findings, cohort flow and checks of every cohort.")


def report_step(study: Study, steps: Sequence[Step]) -> Step:
    cohorts = [
        [name, cohort.source, cohort.is_simulated, cohort.model is None] for name, cohort in study.cohorts.items()
    ]
    return Step(
        None,
        None,
        "report",
        (REPORT,),
        partial(_build, tuple(steps)),
        inputs=tuple(key for step in steps for key in step.keys),
        settings={"cohorts": cohorts, "evaluation": study.evaluation.model_dump()},
        reads_manifests=True,
    )


def _build(steps: Sequence[Step], build: "Build") -> None:
    from lifecourse.assets.report.page import outside_references, render_page

    page = render_page(build, steps)
    (build.folder(REPORT.table) / "index.html").write_text(page, encoding="utf-8", newline="\n")
    build.expect(REPORT.table, outside_references(page))
