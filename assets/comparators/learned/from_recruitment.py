"""The linear models: fitted on the years after recruitment, judged there, and applied again at the cut-off.

A cohort with no visit of recruitment starts from its index dates, or else `recruitment_years` before the cut-off.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.assets.comparators.covariates import NO_COVARIATES
from lifecourse.assets.comparators.examples import examples_from, outcome_definitions
from lifecourse.assets.comparators.learned import recruitment_auc
from lifecourse.assets.comparators.learned.delphi_logits import delphi_logits
from lifecourse.assets.comparators.learned.measurements import (
    WHAT_A_GROUP_NEEDS,
    Floats,
    Measurements,
    list_recruits,
    most_missing_share,
    read_measurements,
)
from lifecourse.assets.comparators.learned.own_horizon import risk_score_rows
from lifecourse.assets.comparators.learned.recruitment_auc import LIVER_DISEASE, MARKER_OUTCOMES, TABLE
from lifecourse.assets.comparators.predictions import (
    NO_WINDOW,
    learnable_outcomes,
    note_short_follow_up,
    note_too_few,
    scaled_rows,
    skip,
    write_predictions,
)
from lifecourse.assets.comparators.window_examples import window_examples, window_lengths
from lifecourse.assets.delphi.sources import ModelSource
from lifecourse.assets.settings.cohort import Cohort
from lifecourse.models.comparators.examples import NEITHER, Examples
from lifecourse.models.histories import DAYS_PER_YEAR
from lifecourse.models.scoring import RateModel
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build
    from lifecourse.models.comparators.linear import Linear

_MEASURED = ("polygenic", "biomarkers", "health_rating")
LINEAR_ALL = "linear_all"
LINEAR_MODELS = {
    **{f"linear_{group}": ("age_sex", group) for group in (*_MEASURED, "delphi")},
    **{f"linear_delphi_{group}": ("age_sex", "delphi", group) for group in _MEASURED},
    LINEAR_ALL: ("age_sex", "delphi", *_MEASURED),
}
_INPUTS = {**LINEAR_MODELS, "liver": ("liver",)}
_IN_ANY_COHORT = {"age_sex", "delphi", "biomarkers"}
_PENALISED = ("polygenic", "biomarkers", "liver")

Models = dict[tuple[str, str], "Linear"]  # by name and outcome


@dataclass(frozen=True)
class _People:
    """Recruits at some age: that of recruitment, or of the cut-off."""

    groups: Mapping[str, Floats]
    logits: Mapping[str, Floats]

    @classmethod
    def at(
        cls, measurements: Measurements, recruit: NDArray, age_days: NDArray, logits: Mapping[str, Floats]
    ) -> "_People":
        age_sex = np.column_stack([age_days / DAYS_PER_YEAR, measurements.is_male[recruit]]).astype(np.float64)
        return cls({"age_sex": age_sex, **{name: part[recruit] for name, part in measurements.groups.items()}}, logits)

    def parts(self, name: str, outcome: str) -> list[Floats]:
        return [self.logits[outcome][:, None] if group == "delphi" else self.groups[group] for group in _INPUTS[name]]

    def scores(self, model: "Linear", name: str, outcome: str) -> Floats:
        return model.scores(np.hstack(self.parts(name, outcome)))


def linear_models(cohort: Cohort) -> list[str]:
    """Polygenic scores and a health rating come only from a visit of recruitment."""
    return [name for name, groups in LINEAR_MODELS.items() if cohort.has_recruitment or {*groups} <= _IN_ANY_COHORT]


def skip_without_covariates(build: "Build") -> None:
    _skip_all(build, [LINEAR_ALL], NO_COVARIATES)


def build_from_recruitment(source: ModelSource, build: "Build") -> None:
    settings, compared = build.study.comparators, outcome_definitions(build.study)
    outcomes = {**MARKER_OUTCOMES, **compared}
    build.set(recruitment_years=settings.recruitment_years)
    in_windows = window_examples(build, compared, landmarks=1)
    list_recruits(build)
    examples = examples_from(build, query("comparators/learned/recruitment_starts"), outcomes)
    rows = build.db.sql("SELECT recruit, is_train FROM examples JOIN recruits USING (person_id) ORDER BY example")
    recruit, is_train = (np.asarray(column) for column in rows.fetchnumpy().values())
    learnable = learnable_outcomes(build, examples, is_train)
    windows = f"the {settings.recruitment_years}-year windows from recruitment"
    if not learnable:
        too_few = f"the training people have under {settings.min_training_cases} cases or controls in {windows}"
        _skip_all(build, linear_models(build.cohort), too_few)
        return

    delphi, measurements = source.open(build), read_measurements(build)
    logits = delphi_logits(build, delphi, "examples", examples.age_days, outcomes)
    recruits = _People.at(measurements, recruit, examples.age_days, logits)
    models = _fit(build, recruits, examples, is_train, learnable)
    measured = {name: values[recruit] for name, values in measurements.measured.items()}
    scores = {
        **{("delphi", outcome): values for outcome, values in logits.items()},
        **{key: recruits.scores(model, *key) for key, model in models.items()},
        **recruitment_auc.marker_scores(build, measured, examples, is_train),
    }
    is_male = measurements.is_male
    judged = list(
        recruitment_auc.judged(build, scores, examples, ~is_train, is_male[recruit], settings.recruitment_years)
    )
    recruitment_auc.write_recruitment_auc(build, [*judged, *risk_score_rows(build, delphi, is_male)], outcomes)
    note_too_few(build, TABLE, "Fitting", [outcome for outcome in outcomes if outcome not in learnable], windows)
    del recruits, measured, scores

    (ids, at_cutoff), (_, scaling) = (_people_of(build, table, delphi, measurements) for table in ("tested", "scaling"))
    lengths, learnable = window_lengths(build), [o for o in learnable if o in in_windows.survivals]
    for name in linear_models(build.cohort):
        if reason := _lacking_input(build, name, at_cutoff) or (None if len(ids) else NO_WINDOW):
            skip(build, name, reason)
            continue
        own, risks = [o for o in learnable if (name, o) in models], []
        for outcome in own:
            scales = in_windows.risk_scales(outcome, scaling.scores(models[name, outcome], name, outcome), lengths)
            risks += scaled_rows(ids, outcome, at_cutoff.scores(models[name, outcome], name, outcome), scales)
        write_predictions(build, name, risks)
        note_short_follow_up(build, name, [in_windows.survivals[o] for o in own], max(lengths.values()))
        note_too_few(build, f"predictions_{name}", name, [o for o in compared if o not in learnable], windows)
        if unknown := [o for o in compared if o in learnable and o not in own]:
            build.note(
                f"predictions_{name}", f"{name} is skipped for {', '.join(unknown)}, which Delphi does not know."
            )


def _people_of(build: "Build", table: str, delphi: RateModel, measurements: Measurements) -> tuple[pa.Array, _People]:
    people = build.db.sql(f"SELECT person_id, recruit, age_days FROM {table} ORDER BY person_id").to_arrow_table()
    age_days = people["age_days"].to_numpy().astype(np.float32)
    logits = delphi_logits(build, delphi, table, age_days, outcome_definitions(build.study))
    return people["person_id"].combine_chunks(), _People.at(
        measurements, people["recruit"].to_numpy(), age_days, logits
    )


def _fit(
    build: "Build", people: _People, examples: Examples, is_train: NDArray[np.bool_], outcomes: Sequence[str]
) -> Models:
    from threadpoolctl import threadpool_limits

    from lifecourse.models.comparators.linear import fit_linear

    models = {}
    for name in (*linear_models(build.cohort), "liver"):
        groups = _INPUTS[name]
        if reason := _lacking_input(build, name, people):
            build.note(TABLE, f"{name} is skipped: {reason}.")
            continue
        with threadpool_limits(build.threads):
            for outcome in outcomes:
                if (name == "liver" and outcome != LIVER_DISEASE) or (
                    "delphi" in groups and outcome not in people.logits
                ):
                    continue
                parts = people.parts(name, outcome)
                is_penalised = np.repeat([group in _PENALISED for group in groups], [part.shape[1] for part in parts])
                labels = np.where(is_train, examples.labels[:, examples.outcomes.index(outcome)], np.int8(NEITHER))
                models[name, outcome] = fit_linear(
                    np.hstack(parts), is_penalised, labels, examples.is_tuning, build.study.delphi.seeds[0]
                )
    return models


def _lacking_input(build: "Build", name: str, people: _People) -> str | None:
    for group in _INPUTS[name]:
        if group in WHAT_A_GROUP_NEEDS and group not in people.groups:
            return (
                f"it needs {WHAT_A_GROUP_NEEDS[group]} for {1 - most_missing_share(build):.0%} of the training people"
            )
    return None


def _skip_all(build: "Build", names: Sequence[str], reason: str) -> None:
    for name in names:
        skip(build, name, reason)
    build.write_rows(TABLE)
    build.note(TABLE, f"There is no comparison at recruitment: {reason}.")
