"""The steps of the outside comparators: one for each that the study names."""

from collections.abc import Sequence
from functools import partial

from lifecourse.assets.comparators.clinical.steps import clinical_comparators
from lifecourse.assets.comparators.comparator import Comparator, compared_outcomes
from lifecourse.assets.comparators.examples import example_inputs, landmark_settings
from lifecourse.assets.comparators.learned.steps import learned_comparators
from lifecourse.assets.comparators.outside.autoprognosis import (
    covariate_columns,
    skip_without_covariates,
    write_autoprognosis,
)
from lifecourse.assets.comparators.outside.given import prediction_files, write_given
from lifecourse.assets.comparators.outside.language_model import event_in_words, write_answers
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.engine.withdrawn import withdrawals_version
from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.comparators import AutoPrognosis, GivenPredictions, LanguageModel
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.study import Study
from lifecourse.expectations.comparators import predictions_of


def outside_comparators(study: Study, cohort: str, cutoff: str) -> list[Comparator]:
    settings = study.comparators
    _refuse_taken_names(study, cohort, cutoff)
    comparators = []
    for name, given in settings.predictions.items():
        if cohort == _cohort_of(study, name, given):
            comparators.append(_given(study, cohort, cutoff, name, given))
    for name, model in settings.language_models.items():
        if cohort in _cohorts(study, f"language_models.{name}", model.cohorts):
            comparators.append(_language_model(study, cohort, cutoff, name, model))
    if settings.autoprognosis and cohort in _cohorts(study, "autoprognosis", settings.autoprognosis.cohorts):
        comparators.append(_autoprognosis(study, cohort, cutoff, settings.autoprognosis))
    return comparators


def _given(study: Study, cohort: str, cutoff: str, name: str, given: GivenPredictions) -> Comparator:
    outcomes, own = compared_outcomes(study), study.cohorts[cohort]
    _outcomes(study, f"predictions.{name}", [given.outcome] if given.outcome else ())
    default_time = own.cutoffs[0] if len(own.cutoffs) == 1 else None

    step = Step(
        cohort,
        cutoff,
        "evaluation",
        (predictions_of(name, "Predictions from a file that the study names."),),
        partial(write_given, given, outcomes, default_time),
        inputs=(Key(cohort, "raw_people"), Key(cohort, "windows", cutoff)),
        settings={
            f"comparators.predictions.{name}": given.model_dump(exclude={"path", "cohort", "fitted_elsewhere"}),
            "outcomes": outcomes,
            "default prediction time": None if given.prediction_time else default_time,
            "evaluation.horizon_years": study.evaluation_of(cohort).horizon_years,
            "quality.max_unusable_share": study.quality.max_unusable_share,
            **own.model_dump(
                include={"ignore_columns", "encoding", "date_order", "day_numbers", "time_zone", "id_digits"}
            ),
        },
        files=partial(prediction_files, given),
        withdrawals=partial(withdrawals_version, study, cohort),
    )
    return Comparator(name, step, is_window_risk=given.scores == "risk", is_fitted_elsewhere=given.fitted_elsewhere)


def _language_model(study: Study, cohort: str, cutoff: str, name: str, model: LanguageModel) -> Comparator:
    outcomes = _outcomes(study, f"language_models.{name}", model.outcomes)
    events = {outcome: event_in_words(outcome, named_outcomes(study)) for outcome in outcomes}
    deciding = model.model_dump(include={"model", "url", "people", "seed", "years", "max_tokens"})
    step = Step(
        cohort,
        cutoff,
        "evaluation",
        (predictions_of(name, "The probability that a language model gives, when told the history at the cut-off."),),
        partial(write_answers, model, events),
        inputs=(Key(cohort, "people"), Key(cohort, "sequences", cutoff), Key(cohort, "windows", cutoff)),
        settings={f"comparators.language_models.{name}": deciding, "outcomes": events},
    )
    return Comparator(name, step)


def _autoprognosis(study: Study, cohort: str, cutoff: str, settings: AutoPrognosis) -> Comparator:
    outcomes, windows = _outcomes(study, "autoprognosis", settings.outcomes), Key(cohort, "windows", cutoff)
    suite = predictions_of("autoprognosis", "The probability from AutoPrognosis, on age, sex and the covariates.")
    step = partial(Step, cohort, cutoff, "evaluation", (suite,))
    if not study.cohorts[cohort].has_recruitment:
        return Comparator("autoprognosis", step(skip_without_covariates, inputs=(windows,)))
    fitting = step(
        partial(write_autoprognosis, settings, outcomes),
        inputs=(*example_inputs(cohort, cutoff), Key(cohort, "covariates"), windows),
        settings={
            **landmark_settings(study, cohort),
            "comparators.landmarks": 1,
            "comparators.min_training_cases": study.comparators.min_training_cases,
            "comparators.autoprognosis": settings.model_dump(exclude={"python", "cohorts", "covariates"}),
            "covariates": [column.name for column in covariate_columns(settings, study.file)],
        },
        heavy=True,
    )
    return Comparator("autoprognosis", fitting)


def _refuse_taken_names(study: Study, cohort: str, cutoff: str) -> None:
    names = [*study.comparators.predictions, *study.comparators.language_models]
    families = (clinical_comparators, learned_comparators) if names else ()
    taken = {"age_sex", "autoprognosis", *(each.name for family in families for each in family(study, cohort, cutoff))}
    for name in names:
        if name in taken or name.startswith("delphi") or names.count(name) > 1:
            raise InputError(f'{study.file}: comparators: the name "{name}" is that of another model. Choose another.')


def _cohorts(study: Study, section: str, chosen: Sequence[str]) -> list[str]:
    tested = [name for name, cohort in study.cohorts.items() if cohort.is_tested_in_windows]
    return _chosen_from(tested, chosen, f"{study.file}: comparators.{section}", "cohort with a calendar or an index")


def _cohort_of(study: Study, name: str, given: GivenPredictions) -> str:
    cohorts = _cohorts(study, f"predictions.{name}", [given.cohort] if given.cohort else ())
    if len(cohorts) > 1:
        raise InputError(
            f"{study.file}: comparators.predictions.{name}: say whose predictions these are, "
            f"with cohort = one of {', '.join(cohorts)}."
        )
    return cohorts[0]


def _outcomes(study: Study, section: str, chosen: Sequence[str]) -> list[str]:
    return _chosen_from(compared_outcomes(study), chosen, f"{study.file}: comparators.{section}", "compared outcome")


def _chosen_from(known: Sequence[str], chosen: Sequence[str], place: str, kind: str) -> list[str]:
    """All, if none is chosen."""
    spelled = {name.strip().lower(): name for name in known}
    if unknown := [name for name in chosen if name.strip().lower() not in spelled]:
        raise InputError(f'{place}: "{unknown[0]}" is no {kind}. Choose from {", ".join(known)}.')
    return list(dict.fromkeys(spelled[name.strip().lower()] for name in chosen)) or list(known)
