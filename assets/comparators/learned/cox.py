"""`cox`: a Cox model of each compared outcome, on what Delphi reads, and the table of its hazard ratios."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lifecourse.assets.comparators.examples import outcome_definitions
from lifecourse.assets.comparators.predictions import (
    NO_WINDOW,
    note_short_follow_up,
    note_too_few,
    risk_rows,
    skip,
    write_predictions,
)
from lifecourse.assets.comparators.window_examples import (
    WindowExamples,
    tested_excerpts,
    window_examples,
    window_lengths,
)
from lifecourse.expectations.learned import COX_HAZARD_RATIOS
from lifecourse.models.comparators.survival import CASE
from lifecourse.models.histories import Histories
from lifecourse.models.tokens import DEATH

if TYPE_CHECKING:
    from scipy import sparse

    from lifecourse.assets.engine.build import Build
    from lifecourse.models.comparators.cox import Cox
    from lifecourse.models.comparators.predictors import Predictors

COX = "cox"
_Z = NormalDist().inv_cdf(0.975)


def build_cox(build: "Build") -> None:
    if not build.rows("windows"):
        skip(build, COX, NO_WINDOW)
        build.write_rows(COX_HAZARD_RATIOS.table)
        return
    outcomes = outcome_definitions(build.study)
    examples, fewest = window_examples(build, outcomes), build.study.comparators.min_training_cases
    is_case = {name: survival.fate == CASE for name, survival in examples.survivals.items()}
    learnable = [name for name, cases in is_case.items() if min(cases.sum(), (~cases).sum()) >= fewest]
    if learnable:
        _fit_and_predict(build, examples, learnable)
    else:
        write_predictions(build, COX)
        build.write_rows(COX_HAZARD_RATIOS.table)
    lacking = [name for name in outcomes if name not in learnable]
    for table in (f"predictions_{COX}", COX_HAZARD_RATIOS.table):
        note_too_few(build, table, COX, lacking, "windows like those of the test")


def _fit_and_predict(build: "Build", examples: WindowExamples, outcomes: list[str]) -> None:
    from lifelines.exceptions import ConvergenceError, ConvergenceWarning
    from threadpoolctl import threadpool_limits

    from lifecourse.models.comparators.cox import fit_cox
    from lifecourse.models.comparators.predictors import Known, Predictors

    def known_of(histories: Histories, age_days: NDArray[np.float32]) -> Known:
        # A forecast from a cut-off carries no trend of the calendar on.
        return Known.of(histories if build.cohort.index else histories.undated(), age_days, kinds)

    kinds = build.study.delphi.record_kinds
    known = Known.joined([known_of(*excerpts) for excerpts in examples.excerpts(build)])
    predictors = Predictors.of(known)
    matrix, models, ratios = predictors.matrix(known), dict[str, "Cox"](), list[dict[str, object]]()
    # Death is first, since its terms are those of the death that competes with each other outcome.
    for outcome in sorted(outcomes, key=lambda name: name != DEATH):
        survival = examples.survivals[outcome]
        own, of_death = matrix[survival.example], models[DEATH].outcome if DEATH in models else None
        try:
            # The matrices are small, so more threads would mostly wait for each other.
            with threadpool_limits(1):
                models[outcome] = fit_cox(own, predictors.terms, survival, of_death)
        except (ConvergenceError, ConvergenceWarning):
            for table in (f"predictions_{COX}", COX_HAZARD_RATIOS.table):
                build.note(table, f"{COX} is skipped for {outcome}: its fit did not converge.")
            continue
        ratios += _ratio_rows(outcome, models[outcome], predictors, own, examples)
        build.progress(f"cox, {outcome}: {len(models[outcome].outcome.columns)} terms")
    build.write_rows(COX_HAZARD_RATIOS.table, ratios)

    lengths, rows = window_lengths(build), []
    for ids, excerpts in tested_excerpts(build):
        matrix = predictors.matrix(known_of(*excerpts))
        for years, days in lengths.items():
            rows += risk_rows(ids, years, {outcome: model.risks(matrix, days) for outcome, model in models.items()})
    write_predictions(build, COX, rows)
    note_short_follow_up(build, COX, [examples.survivals[outcome] for outcome in models], max(lengths.values()))


def _ratio_rows(
    outcome: str, model: "Cox", predictors: "Predictors", matrix: "sparse.csc_array", examples: WindowExamples
) -> Iterator[dict[str, object]]:
    hazard, survival, terms = model.outcome, examples.survivals[outcome], predictors.terms
    for column, log_ratio, variance in zip(hazard.columns, hazard.log_ratios, hazard.variances, strict=True):
        term, has_it = terms[column], matrix[:, [column]].indices
        scale = predictors.scales[term.predictor] if term.form == "value" else None
        yield {
            "outcome": outcome,
            "predictor": term.predictor,
            "term": term.form,
            "per": scale and float(f"{np.exp(scale.unit) if scale.is_log else scale.unit:.3g}"),
            "is_log": bool(scale and scale.is_log),
            "n_people": len(np.unique(examples.person[survival.example[has_it]])),
            "n_cases": np.count_nonzero(survival.fate[has_it] == CASE),
            "hazard_ratio": np.exp(log_ratio),
            "ci_low": np.exp(log_ratio - _Z * variance**0.5),
            "ci_high": np.exp(log_ratio + _Z * variance**0.5),
        }
