"""The steps of the measures by sex and age band."""

from collections.abc import Iterator, Sequence
from functools import partial

from lifecourse.assets.delphi.sources import delphi_sources
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.evaluation.auc import (
    MODEL_SUITES,
    band_design,
    build_auc,
    people_scored,
    scores_everyone,
    unite_auc,
)
from lifecourse.assets.evaluation.incidence import INCIDENCE_SUITES, build_incidence, samples_per_year
from lifecourse.assets.evaluation.other_aucs import are_other_people, build_external, build_published, internal_auc
from lifecourse.assets.evaluation.scorers import Scorer, scorers
from lifecourse.assets.evaluation.subgroups import subgroup_tables
from lifecourse.assets.study import Study
from lifecourse.expectations.bands import AUC_CHAPTERS, AUC_EXTERNAL, AUC_PUBLISHED
from lifecourse.expectations.evaluation import AUC, of_one_model


def band_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    models = scorers(study, cohort, cutoff)
    measured = [_auc_step(study, cohort, cutoff, scorer) for scorer in models]
    united = Step(
        cohort,
        cutoff,
        "evaluation",
        (*MODEL_SUITES, AUC_CHAPTERS),
        partial(unite_auc, models),
        inputs=tuple(key for step in measured for key in step.keys),
        settings={"bands": band_design(study, cohort), "everyone": scores_everyone(study, cohort)},
        reads_manifests=True,
    )
    return [*measured, united, _incidence_step(study, cohort, cutoff, models), *_comparisons(study, cohort, cutoff)]


def _histories(cohort: str, cutoff: str) -> tuple[Key, Key]:
    return Key(cohort, "sequences", cutoff), Key(cohort, "follow_up", cutoff)


def _auc_step(study: Study, cohort: str, cutoff: str, scorer: Scorer) -> Step:
    grouped_by = (Key(cohort, table) for table in subgroup_tables(study, cohort))
    return Step(
        cohort,
        cutoff,
        "evaluation",
        tuple(of_one_model(suite, scorer.table) for suite in MODEL_SUITES),
        partial(build_auc, scorer),
        inputs=(*scorer.inputs, *_histories(cohort, cutoff), *grouped_by),
        settings={
            "model": scorer.name,
            "seed": scorer.seed,
            "bands": band_design(study, cohort),
            "people": people_scored(study, cohort, scorer),
            "subgroups": study.evaluation.subgroups,
        },
        files=scorer.files,
        heavy=True,
    )


def _incidence_step(study: Study, cohort: str, cutoff: str, models: Sequence[Scorer]) -> Step:
    return Step(
        cohort,
        cutoff,
        "evaluation",
        INCIDENCE_SUITES,
        partial(build_incidence, models),
        inputs=(*(key for scorer in models for key in scorer.inputs), *_histories(cohort, cutoff)),
        settings={
            "models": [(scorer.name, scorer.seed, people_scored(study, cohort, scorer)) for scorer in models],
            "ages": study.evaluation.ages,
            "seed": study.split.seed,
            "samples_per_year": samples_per_year(study),
        },
        files=lambda: {name: path for scorer in models for name, path in scorer.files().items()},
        heavy=True,
    )


def _comparisons(study: Study, cohort: str, cutoff: str) -> Iterator[Step]:
    step, auc = partial(Step, cohort, cutoff, "evaluation"), Key(cohort, AUC.table, cutoff)
    borrowed = [
        source for source in delphi_sources(study, cohort, cutoff) if any(key.cohort != cohort for key in source.inputs)
    ]
    if borrowed:
        yield step(
            (AUC_EXTERNAL,),
            partial(build_external, borrowed),
            inputs=(auc, internal_auc(borrowed[0])),
            settings={"are_other_people": are_other_people(study, cohort, borrowed[0])},
        )
    if published := study.evaluation.published_auc:
        yield step(
            (AUC_PUBLISHED,),
            build_published,
            inputs=(auc,),
            settings={"publications": sorted(published), "gap_months": study.evaluation.gap_months[0]},
            files=lambda: {name: path for name, path in published.items() if path.is_file()},
        )
