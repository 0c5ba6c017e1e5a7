"""The steps of [generate]. They use a cohort's first Delphi."""

from functools import partial

from lifecourse.assets.evaluation.auc import band_design, scores_everyone
from lifecourse.assets.evaluation.baseline import BASELINE_CODE
from lifecourse.assets.generate.cohort import COHORT, build_cohort
from lifecourse.assets.generate.student import STUDENT, build_student
from lifecourse.assets.generate.trajectories import TRAJECTORY_SUITES, build_trajectories
from lifecourse.assets.model.sources import delphi_sources
from lifecourse.assets.model.steps import TRAINING_CODE
from lifecourse.assets.split.histories import HISTORY_CODE
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.steps import Key, Step
from lifecourse.assets.study import Study
from lifecourse.expectations.evaluation import AGE_SEX_RATES, AUC
from lifecourse.expectations.generate import SYNTHETIC_AUC, SYNTHETIC_PRIVACY, SYNTHETIC_RATE_RATIOS


def generate_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    settings = study.generate
    if not settings.enabled:
        return []
    source = delphi_sources(study, cohort, cutoff)[0]
    scored = "true" if scores_everyone(study, cohort) else source.validation
    step = partial(Step, cohort, cutoff, "evaluation", heavy=True)

    def keys(*tables: str) -> tuple[Key, ...]:
        return tuple(Key(cohort, table, cutoff) for table in ("sequences", "follow_up", *tables))

    def code(*names: str) -> tuple[str, ...]:
        return (*(f"assets/generate/{name}.py" for name in names), "expectations/generate.py", *HISTORY_CODE)

    drawing_code = ("models/generate", "assets/generate/reading.py", *BASELINE_CODE, *source.code)
    steps = [
        step(
            TRAJECTORY_SUITES,
            partial(build_trajectories, source, scored),
            inputs=(*source.inputs, *keys(AGE_SEX_RATES.table)),
            settings={"ages": settings.ages, "seed": settings.seed, "people": scored, "earlier": named_outcomes(study)},
            files=source.files,
            code=(*code("trajectories"), "assets/code_lists.py", *drawing_code),
        ),
        step(
            (COHORT, SYNTHETIC_RATE_RATIOS, SYNTHETIC_PRIVACY),
            partial(build_cohort, source, scored),
            inputs=(*source.inputs, *keys(AGE_SEX_RATES.table)),
            settings={"size": settings.people, "seed": settings.seed, "people": scored},
            files=source.files,
            code=(*code("cohort", "extract", "privacy", "trajectories"), "models/metrics/delong.py", *drawing_code),
        ),
    ]
    if settings.retrain or (settings.retrain is None and study.cohorts[cohort].model is None):
        variant = study.delphi.variants[0]
        recipe = study.delphi.model_dump(include={"preset", "steps", "outcomes_from"})
        metric_code = ("assets/evaluation/auc.py", "models/metrics/band_auc.py", "models/metrics/ranking.py")
        steps.append(
            step(
                (STUDENT, SYNTHETIC_AUC),
                partial(build_student, source, scored),
                inputs=keys(COHORT.table, AUC.table),
                settings={
                    **recipe,
                    "size": str(variant.size),
                    "seed": variant.seed,
                    "bands": band_design(study),
                    "people": scored,
                },
                code=tuple(
                    dict.fromkeys((*code("student"), "sql/generate", *metric_code, *source.code, *TRAINING_CODE))
                ),
            )
        )
    return steps
