"""The AUC by sex and age band: who is scored, and what the tables leave out."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from lifecourse.assets.delphi.overlap import NEW_TO_THE_MODEL, has_seen_train
from lifecourse.assets.delphi.sources import delphi_sources
from lifecourse.assets.engine.build import show_query
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.step import NO_CUTOFF
from lifecourse.assets.evaluation.baseline import BASELINE, open_baseline_for_everyone
from lifecourse.assets.evaluation.scorers import Scorer, in_threads, note_unknown_codes
from lifecourse.assets.evaluation.subgroups import groupings_of
from lifecourse.assets.split.histories import history_batches
from lifecourse.assets.study import Study
from lifecourse.expectations.bands import AUC_CHAPTERS, AUC_SUBGROUPS, SUBGROUP_TESTS
from lifecourse.expectations.evaluation import AUC, AUC_BANDS, of_one_model
from lifecourse.models.histories import Histories
from lifecourse.models.metrics.band_auc import band_auc
from lifecourse.models.metrics.band_design import BandDesign
from lifecourse.sql import identifier, query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

SUMMARY = "evaluation/auc_summary"
MODEL_SUITES = (AUC, AUC_BANDS, AUC_SUBGROUPS, SUBGROUP_TESTS)  # in the order of BandAuc


def scores_everyone(study: Study, cohort: str) -> bool:
    """Whether all people are scored. `model_overlap` can still restrict that to the validation people."""
    return delphi_sources(study, cohort, NO_CUTOFF)[0].is_external


def _is_everyone_scored(build: "Build") -> bool:
    return scores_everyone(build.study, build.step.cohort or "") and not has_seen_train(build)


def people_scored(study: Study, cohort: str, scorer: Scorer) -> str:
    return NEW_TO_THE_MODEL if scores_everyone(study, cohort) else scorer.validation


def band_design(study: Study, cohort: str) -> BandDesign:
    settings = study.evaluation
    return BandDesign(
        settings.ages,
        settings.gap_months,
        settings.min_band_cases,
        study.split.seed,
        settings.min_subgroup_band_cases,
        authors_rule=study.delphi.preset == "paper" or study.cohorts[cohort].uses_authors_auc,
    )


def scored_batches(build: "Build", where: str) -> Iterator[Histories]:
    n_people, done = build.value(f"SELECT count(*) FROM follow_up WHERE {where}"), 0
    for _, histories in history_batches(build.db, where):
        if done:
            build.progress(f"{done:,} of {n_people:,} people")
        yield histories
        done += len(histories)


def build_auc(scorer: Scorer, build: "Build") -> None:
    is_in_sample = scorer.name == BASELINE and _is_everyone_scored(build)
    model = open_baseline_for_everyone(build) if is_in_sample else scorer.open(build)
    where = people_scored(build.study, build.step.cohort or "", scorer)
    design = band_design(build.study, build.step.cohort or "")
    groupings = groupings_of(build, where, of_one_model(AUC_SUBGROUPS, scorer.table).table)
    with in_threads(build, model) as each:
        result = band_auc(model, lambda: scored_batches(build, where), design, groupings, each)
    for suite, rows in zip(MODEL_SUITES, result, strict=True):
        build.db.register("measured", rows)
        gap = "" if "gap_months" in rows.column_names else f", {design.gap_months[0]}::INTEGER AS gap_months"
        build.write(of_one_model(suite, scorer.table).table, f"SELECT {scorer.columns}, *{gap} FROM measured")

    compared = set(result.subgroups["grouping_name"].to_pylist())
    if too_few := [grouping.name for grouping in groupings if grouping.name not in compared]:
        build.note(
            of_one_model(AUC_SUBGROUPS, scorer.table).table,
            f"There are no subgroups by {', '.join(too_few)}: no disease has two subgroups with "
            f"{design.min_subgroup_band_cases} or more cases in each of two bands.",
        )
    table = of_one_model(AUC, scorer.table).table
    tokens = f"SELECT token FROM sequences SEMI JOIN (FROM follow_up WHERE {where}) USING (person_id)"
    note_unknown_codes(build, table, scorer.name, model, tokens)
    show_query(build, table, SUMMARY)


def unite_auc(models: Sequence[Scorer], build: "Build") -> None:
    for suite in MODEL_SUITES:
        parts = (f"FROM {identifier(of_one_model(suite, scorer.table).table)}" for scorer in models)
        build.write(suite.table, " UNION ALL ".join(parts) + " ORDER BY ALL")
    _write_chapters(build)
    explain_auc(build)
    show_query(build, SUBGROUP_TESTS.table, "bands/subgroup_summary")


def _write_chapters(build: "Build") -> None:
    from lifecourse.assets.codes.names import chapter_name

    codes = [code for (code,) in build.db.execute(f"SELECT DISTINCT code FROM {AUC.table}").fetchall()]
    schema = pa.schema({"code": pa.string(), "chapter": pa.string()})
    build.db.register("chapters", pa.table([codes, list(map(chapter_name, codes))], schema=schema))
    build.write(AUC_CHAPTERS.table, query("bands/auc_chapters"))


def explain_auc(build: "Build") -> None:
    settings = build.study.evaluation
    everyone = _is_everyone_scored(build)
    if not build.rows(AUC.table):
        build.note(
            AUC.table,
            f"There is no AUC: no disease that a model knows has a control and {settings.min_band_cases} or more cases "
            f"among the {'' if everyone else 'validation '}people of one sex and age band from "
            f"{settings.ages[0]} to {settings.ages[1]} years. In a small cohort, lower min_band_cases or widen ages "
            "under [evaluation].",
        )
    elif everyone:
        build.note(AUC.table, "Delphi is borrowed, so everyone is scored.")
    if band_design(build.study, build.step.cohort or "").authors_rule:
        build.caution(
            AUC.table,
            Caution.AUTHORS_SAMPLING,
            "Cases and controls follow the rule of Shmatko et al., so that these AUCs can be set beside theirs. "
            "It counts years before entry, and its controls never get the disease and have a later token.",
        )
    show_query(build, AUC.table, SUMMARY)
