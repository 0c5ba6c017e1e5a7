"""The step that gives the clinical scores to the people of the longitudinal test."""

from lifecourse.assets.build import Build
from lifecourse.assets.comparators.clinical.catalogue import chosen_scores
from lifecourse.assets.comparators.clinical.settings import ClinicalSettings
from lifecourse.assets.comparators.clinical.writing import skip
from lifecourse.assets.comparators.comparator import Comparator
from lifecourse.assets.steps import Key, Step
from lifecourse.assets.study import Study
from lifecourse.expectations.comparators import predictions_of
from lifecourse.sql import query


def clinical_comparators(study: Study, cohort: str, cutoff: str) -> list[Comparator]:
    scores = chosen_scores(study.comparators)
    if not scores:
        return []
    tables = ["diagnoses"]
    if study.cohorts[cohort].source == "ukb" and any(score.answers for score in scores):
        tables += ["people", "covariates"]
    settings = {f"comparators.{name}": getattr(study.comparators, name) for name in ClinicalSettings.model_fields}
    step = Step(
        cohort,
        cutoff,
        "evaluation",
        tuple(predictions_of(s.name, f"{s.title}: {s.meaning}. {s.notice or ''}".strip()) for s in scores),
        _score,
        inputs=(Key(cohort, "windows", cutoff), *(Key(cohort, table) for table in tables)),
        settings={**settings, "split.seed": study.split.seed},
    )
    return [
        Comparator(score.name, step, notice=score.notice, is_fitted_elsewhere=bool(score.answers)) for score in scores
    ]


def _score(build: Build) -> None:
    scores = chosen_scores(build.study.comparators)
    if not build.rows("windows"):
        skip(build, scores, "The clinical scores are skipped, because nobody is in the longitudinal test.")
        return
    build.set(cutoff=build.cutoff)
    build.view("known_diagnoses", query("comparators/clinical/known_diagnoses"))

    if indices := [score for score in scores if not score.answers]:
        from lifecourse.assets.comparators.clinical.comorbidity import write_indices

        write_indices(build, indices)

    risks = [score for score in scores if score.answers]
    if risks and build.cohort.source == "ukb":
        from lifecourse.assets.comparators.clinical.risks import write_risks

        write_risks(build, risks)
    else:
        titles = ", ".join(score.title for score in risks)
        skip(build, risks, f"Skipped, because only a UK Biobank cohort has the covariates: {titles}.")
