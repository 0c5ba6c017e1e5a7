"""The steps of the learned comparators: `cox`, those that read the history, and those fitted at recruitment."""

from functools import partial

from lifecourse.assets.comparators.clinical.steps import clinical_settings
from lifecourse.assets.comparators.comparator import Comparator
from lifecourse.assets.comparators.covariates import covariate_inputs
from lifecourse.assets.comparators.examples import example_inputs, landmark_settings
from lifecourse.assets.comparators.learned.cox import COX, build_cox
from lifecourse.assets.comparators.learned.from_history import build_from_history
from lifecourse.assets.comparators.learned.from_recruitment import (
    LINEAR_ALL,
    LINEAR_MODELS,
    build_from_recruitment,
    linear_models,
    skip_without_covariates,
)
from lifecourse.assets.delphi.sources import delphi_sources
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.study import Study
from lifecourse.expectations.comparators import predictions_of
from lifecourse.expectations.learned import COX_HAZARD_RATIOS, RECRUITMENT_AUC

_FROM_HISTORY = {
    "boosting": "The risk in the window, from gradient-boosted trees on the history.",
    "encoder": "The risk in the window, from a transformer classifier of the history.",
}


def learned_comparators(study: Study, cohort: str, cutoff: str) -> list[Comparator]:
    chosen = study.comparators.learned
    return [
        *([_cox(study, cohort, cutoff)] if COX in chosen else ()),
        *_from_history(study, cohort, cutoff, [name for name in _FROM_HISTORY if name in chosen]),
        *(_from_recruitment(study, cohort, cutoff) if "linear" in chosen else ()),
    ]


def _cox(study: Study, cohort: str, cutoff: str) -> Comparator:
    kinds = study.delphi.record_kinds
    step = Step(
        cohort,
        cutoff,
        "evaluation",
        (predictions_of(COX, "The risk in the window by a Cox model, with death competing."), COX_HAZARD_RATIOS),
        build_cox,
        inputs=(*_inputs(cohort, cutoff), *[Key(cohort, "input_records", cutoff)] * bool(kinds)),
        settings={**_shared_settings(study, cohort), "delphi.inputs": kinds},
    )
    return Comparator(COX, step, is_window_risk=True)


def _from_history(study: Study, cohort: str, cutoff: str, names: list[str]) -> list[Comparator]:
    step = Step(
        cohort,
        cutoff,
        "evaluation",
        tuple(predictions_of(name, _FROM_HISTORY[name]) for name in names),
        partial(build_from_history, names),
        inputs=_inputs(cohort, cutoff),
        settings={
            **_shared_settings(study, cohort),
            "delphi.preset": study.delphi.preset,
            "delphi.steps": study.delphi.steps,
        },
        heavy=True,
    )
    return [Comparator(name, step, is_window_risk=True) for name in names]


def _from_recruitment(study: Study, cohort: str, cutoff: str) -> list[Comparator]:
    covariates = covariate_inputs(study, cohort)
    # One empty table says why as well as eight would.
    names = linear_models(study.cohorts[cohort]) if covariates else [LINEAR_ALL]
    described = {name: ", ".join(LINEAR_MODELS[name][1:]).replace("_", " ") for name in names}
    predictions = (predictions_of(n, f"The risk, from age, sex and: {inputs}.") for n, inputs in described.items())
    step = partial(Step, cohort, cutoff, "evaluation", (*predictions, RECRUITMENT_AUC))
    if not covariates:
        skipping = step(skip_without_covariates, inputs=(Key(cohort, "windows", cutoff),))
        return [Comparator(LINEAR_ALL, skipping)]
    delphi = delphi_sources(study, cohort, cutoff)[0]
    fitting = step(
        partial(build_from_recruitment, delphi),
        inputs=(*_inputs(cohort, cutoff), *covariates, *delphi.inputs),
        settings={
            **_shared_settings(study, cohort),
            **clinical_settings(study, cohort),
            "comparators.recruitment_years": study.comparators.recruitment_years,
            "evaluation.min_band_cases": study.evaluation.min_band_cases,
        },
        files=delphi.files,
        heavy=True,
    )
    return [Comparator(name, fitting, is_window_risk=True) for name in names]


def _inputs(cohort: str, cutoff: str) -> tuple[Key, ...]:
    return (*example_inputs(cohort, cutoff), Key(cohort, "sequences", cutoff), Key(cohort, "windows", cutoff))


def _shared_settings(study: Study, cohort: str) -> dict[str, object]:
    return {
        **landmark_settings(study, cohort),
        "comparators.min_training_cases": study.comparators.min_training_cases,
        "delphi.seeds": study.delphi.seeds[0],
    }
