"""Calibration over the time up to the cut-off: rate bins, incidence by age, its totals and its cross-entropy."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lifecourse.assets.engine.build import show_query
from lifecourse.assets.evaluation.auc import band_design, people_scored, scored_batches
from lifecourse.assets.evaluation.scorers import Scorer, in_threads
from lifecourse.assets.split.histories import history_batches
from lifecourse.assets.study import Study
from lifecourse.expectations.bands import CALIBRATION_BANDS, CALIBRATION_TOTALS, INCIDENCE, INCIDENCE_CROSS_ENTROPY
from lifecourse.models.metrics.band_calibration import ModelledIncidence, thinning_of
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

_FROM_QUERIES = (CALIBRATION_BANDS, INCIDENCE, INCIDENCE_CROSS_ENTROPY)
INCIDENCE_SUITES = (*_FROM_QUERIES, CALIBRATION_TOTALS)


def samples_per_year(study: Study) -> int:
    return math.ceil(12 / study.evaluation.calibration_step_months)


def build_incidence(models: Sequence[Scorer], build: "Build") -> None:
    study, cohort = build.study, build.step.cohort or ""
    design, totals = band_design(study, cohort), []
    thinning = {
        where: thinning_of((people for _, people in history_batches(build.db, where, with_records=False)), design)
        for where in {people_scored(study, cohort, scorer) for scorer in models}
    }
    for place, scorer in enumerate(models):
        model, where = scorer.open(build), people_scored(study, cohort, scorer)
        incidence = ModelledIncidence(model, design, samples_per_year(study), thinning[where])
        with in_threads(build, model) as each:
            for histories in scored_batches(build, where):
                incidence.add(histories, each)
        build.db.register(f"by_bin_{place}", incidence.by_bin())
        build.db.register(f"by_age_{place}", incidence.by_age())
        totals += [{"model": scorer.name, "seed": scorer.seed, **row} for row in incidence.totals()]
    for view in ("by_bin", "by_age"):
        parts = (f"SELECT {scorer.columns}, * FROM {view}_{place}" for place, scorer in enumerate(models))
        build.view(view, " UNION ALL ".join(parts))
    build.write_rows(CALIBRATION_TOTALS.table, totals)
    for suite in _FROM_QUERIES:
        build.write(suite.table, query(f"bands/{suite.table}"))
    if not build.rows(INCIDENCE.table):
        low, high = study.evaluation.ages
        build.note(INCIDENCE.table, f"There is no incidence: nobody scored is at risk from {low} to {high} years.")
    show_query(build, CALIBRATION_TOTALS.table, "bands/incidence_summary")
