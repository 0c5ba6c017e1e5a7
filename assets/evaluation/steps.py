"""The steps of the evaluation: the baseline, each measure of each model, and the tables that unite them."""

from functools import partial

from lifecourse.assets.comparators.comparator import compared_outcomes
from lifecourse.assets.comparators.steps import comparators
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.evaluation.band_steps import band_steps
from lifecourse.assets.evaluation.baseline import BASELINE_SUITES, build_baseline
from lifecourse.assets.evaluation.comparison import build_comparison
from lifecourse.assets.evaluation.longitudinal import build_longitudinal
from lifecourse.assets.evaluation.scorers import scorers
from lifecourse.assets.evaluation.window import WINDOW_SUITES, WINDOW_TABLES
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.study import Study
from lifecourse.expectations.evaluation import COMPARATOR_COVERAGE, PAIRED_AUC, of_one_model


def evaluation_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    baseline = Step(
        cohort,
        cutoff,
        "evaluation",
        BASELINE_SUITES,
        build_baseline,
        inputs=(Key(cohort, "sequences", cutoff), Key(cohort, "follow_up", cutoff)),
        settings={"outcomes": named_outcomes(study)},
    )
    return [baseline, *band_steps(study, cohort, cutoff), *window_steps(study, cohort, cutoff)]


def window_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    """Each model's longitudinal test, and the step that puts them and the comparators side by side."""
    step = partial(Step, cohort, cutoff, "evaluation")
    models, others = scorers(study, cohort, cutoff), comparators(study, cohort, cutoff)
    outcomes = {
        "outcomes": named_outcomes(study),
        "compared": compared_outcomes(study),
        "has_index": study.cohorts[cohort].index is not None,
    }

    def keys(*tables: str) -> tuple[Key, ...]:
        return tuple(Key(cohort, table, cutoff) for table in tables)

    window = keys(*WINDOW_TABLES)
    tests = [
        step(
            (*(of_one_model(suite, model.table) for suite in WINDOW_SUITES), model.predictions),
            partial(build_longitudinal, model),
            inputs=(*model.inputs, *keys("sequences", "follow_up"), *window),
            settings={"model": model.name, "seed": model.seed, "people": model.validation, **outcomes},
            files=model.files,
            heavy=True,
        )
        for model in models
    ]
    comparison = step(
        (*WINDOW_SUITES, PAIRED_AUC, COMPARATOR_COVERAGE),
        partial(build_comparison, models, others),
        inputs=(*(key for test in tests for key in test.keys), *window, *keys(*(other.table for other in others))),
        settings={
            "models": [[model.name, model.seed, model.validation] for model in models],
            "comparators": [[other.name, other.is_window_risk, other.notice] for other in others],
            **outcomes,
        },
        reads_manifests=True,
    )
    return [*tests, comparison]
