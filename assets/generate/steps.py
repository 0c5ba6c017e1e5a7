"""The steps of [generate]. They use a cohort's first Delphi."""

from functools import partial

from lifecourse.assets.delphi.overlap import NEW_TO_THE_MODEL
from lifecourse.assets.delphi.sources import delphi_sources
from lifecourse.assets.delphi.training import TRAINING_VERSION
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.evaluation.auc import band_design, scores_everyone
from lifecourse.assets.evaluation.baseline import BASELINE_TABLES
from lifecourse.assets.generate.cohort import COHORT, build_cohort
from lifecourse.assets.generate.sizes import most_synthetic_people, most_trajectories
from lifecourse.assets.generate.student import STUDENT, score_student, train_student
from lifecourse.assets.generate.trajectories import TRAJECTORY_SUITES, build_trajectories
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.study import Study
from lifecourse.expectations.evaluation import AUC
from lifecourse.expectations.generate import SYNTHETIC_AUC, SYNTHETIC_PRIVACY, SYNTHETIC_RATE_RATIOS


def generate_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    settings = study.generate
    if not settings.enabled:
        return []
    source = delphi_sources(study, cohort, cutoff)[0]
    scored = NEW_TO_THE_MODEL if scores_everyone(study, cohort) else source.validation
    step = partial(Step, cohort, cutoff, "evaluation", heavy=True)

    def keys(*tables: str) -> tuple[Key, ...]:
        return tuple(Key(cohort, table, cutoff) for table in ("sequences", "follow_up", *tables))

    draws = {"seed": settings.seed, "people": scored}
    steps = [
        step(
            TRAJECTORY_SUITES,
            partial(build_trajectories, source, scored),
            inputs=(*source.inputs, *keys(*BASELINE_TABLES)),
            settings={
                **draws,
                "ages": settings.ages,
                "most": most_trajectories(study),
                "earlier": named_outcomes(study),
            },
            files=source.files,
        ),
        step(
            (COHORT, SYNTHETIC_RATE_RATIOS, SYNTHETIC_PRIVACY),
            partial(build_cohort, source, scored),
            inputs=(*source.inputs, *keys(*BASELINE_TABLES)),
            settings={**draws, "size": settings.people, "most": most_synthetic_people(study)},
            files=source.files,
        ),
    ]
    if settings.retrain or (settings.retrain is None and study.cohorts[cohort].model is None):
        variant = study.delphi.variants[0]
        recipe = study.delphi.model_dump(include={"preset", "steps", "outcomes_from"})
        training = step(
            (STUDENT,),
            train_student,
            inputs=(Key(cohort, COHORT.table, cutoff),),
            settings={**recipe, "size": str(variant.size), "seed": variant.seed},
            training_version=TRAINING_VERSION,
        )
        testing = step(
            (SYNTHETIC_AUC,),
            partial(score_student, source, scored),
            inputs=(*source.inputs, *keys(STUDENT.table, AUC.table)),
            settings={"bands": band_design(study, cohort), "people": scored},
            files=source.files,
        )
        steps += [training, testing]
    return steps
