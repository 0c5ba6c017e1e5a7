"""The step that gives the clinical scores to the people of the longitudinal test."""

from lifecourse.assets.comparators.clinical.catalogue import Score, chosen_scores
from lifecourse.assets.comparators.clinical.predictions import skip
from lifecourse.assets.comparators.comparator import Comparator
from lifecourse.assets.comparators.covariates import NO_COVARIATES, covariate_inputs
from lifecourse.assets.comparators.examples import example_inputs, landmark_settings
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.settings.comparators import ClinicalSettings
from lifecourse.assets.study import Study
from lifecourse.expectations.comparators import POINTS, predictions_of
from lifecourse.expectations.suite import Suite


def clinical_comparators(study: Study, cohort: str, cutoff: str) -> list[Comparator]:
    scores = chosen_scores(study.comparators)
    if not scores:
        return []
    inputs = [Key(cohort, "windows", cutoff), *example_inputs(cohort, cutoff)]
    if any(score.answers for score in scores):
        inputs += covariate_inputs(study, cohort)
    step = Step(
        cohort,
        cutoff,
        "evaluation",
        tuple(map(_suite, scores)),
        _score,
        inputs=tuple(inputs),
        settings={
            **clinical_settings(study, cohort),
            **landmark_settings(study, cohort),
            "comparators.min_training_cases": study.comparators.min_training_cases,
        },
    )
    return [
        Comparator(score.name, step, notice=score.notice, is_fitted_elsewhere=bool(score.answers)) for score in scores
    ]


def clinical_settings(study: Study, cohort: str) -> dict[str, object]:
    settings = {f"comparators.{name}": getattr(study.comparators, name) for name in ClinicalSettings.model_fields}
    return {**settings, "split.seed": study.split.seed, "covariates": study.cohorts[cohort].covariates}


def _suite(score: Score) -> Suite:
    description = f"{score.title}: {score.meaning}. {score.notice or ''}".strip()
    return predictions_of(score.name, description, *(() if score.answers else [POINTS]))


def _score(build: Build) -> None:
    scores = chosen_scores(build.study.comparators)
    if not build.rows("windows"):
        skip(build, scores, "The clinical scores are skipped, because nobody is in the longitudinal test.")
        return
    n_other, n_all = build.db.execute(
        "SELECT count(*) FILTER (least(code, mapped_from) >= 'a'), count(*) FROM diagnoses"
    ).fetchall()[0]
    unread = (
        f"{n_other:,} of the {n_all:,} diagnoses are not in ICD-10, and no score reads those. Map them with code_maps."
    )
    if 20 * (n_all - n_other) < n_all:
        skip(build, scores, f"The clinical scores are skipped: {unread}")
        return
    for score in scores if 20 * n_other > n_all else ():
        build.caution(score.table, Caution.SCORE_WITHOUT_CONDITIONS, unread)

    if indices := [score for score in scores if not score.answers]:
        from lifecourse.assets.comparators.clinical.comorbidity import write_indices

        write_indices(build, indices)

    risks = [score for score in scores if score.answers]
    if risks and covariate_inputs(build.study, build.step.cohort or ""):
        from lifecourse.assets.comparators.clinical.risks import write_risks

        write_risks(build, risks)
    else:
        titles = ", ".join(score.title for score in risks)
        skip(build, risks, f"Skipped, because {NO_COVARIATES}: {titles}.")
