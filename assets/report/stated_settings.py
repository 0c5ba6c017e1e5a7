"""The study's settings as a report states them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.assets.settings.comparators import ClinicalSettings, LearnedSettings
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.study import Study
from lifecourse.models.tokens import DEATH

DataKind = Literal["real", "simulated", "synthetic"]

_SECTIONS = ("split", "delphi", "evaluation", "explain", "generate", "behrt")
# How a run is carried out says nothing of the method, and paths and addresses can name a user or a host.
_NOT_METHOD = {
    *("path", "model", "ignore", "encoding", "date_order", "day_numbers", "id_digits", "withdrawals"),
    *("ignore_columns", "time_zone", "columns", "values"),
    *("export_meds", "export_bin", "device", "processes"),
}


def stated_settings(study: Study, cohort: str) -> dict[str, Any]:
    sections = {"cohort": study.cohorts[cohort], **{name: getattr(study, name) for name in _SECTIONS}}
    settings = {name: section.model_dump(exclude=_NOT_METHOD) for name, section in sections.items()}
    settings["evaluation"] |= study.evaluation_of(cohort).model_dump(
        include={"horizon_years", "longitudinal_gap_months"}
    )
    settings["evaluation"]["longitudinal_ages"] = study.evaluation_of(cohort).ages
    settings["subgroups"] = {name: rules.model_dump() for name, rules in study.subgroups.items()}
    settings["comparators"] = study.comparators.model_dump(
        include={*ClinicalSettings.model_fields, *LearnedSettings.model_fields, "outcomes"}
    )
    settings["outcomes"] = {name: _stated(outcome) for name, outcome in named_outcomes(study).items()}
    return to_jsonable_python(_without_paths(settings))


def own_outcomes(study: Study) -> list[str]:
    return list(dict.fromkeys((*study.outcomes, *study.comparators.outcomes)))


def leading_outcomes(own: Sequence[str], named: Iterable[str]) -> list[str]:
    """Those that the findings are about. The built-in outcomes stand in for a study that names none."""
    return list(dict.fromkeys((*own, DEATH, *(() if own else named))))


def data_kind(study: Study, name: str) -> DataKind:
    cohort = study.cohorts[name]
    return "synthetic" if cohort.is_synthetic else "simulated" if cohort.is_simulated else "real"


def _stated(outcome: Outcome) -> Any:
    """Its list of codes, or its definition in words if it has more than that."""
    return outcome.codes if outcome == Outcome(outcome.name, outcome.codes) else outcome.in_words()


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_paths(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_paths(item) for item in value]
    return "a file" if isinstance(value, Path) else value
