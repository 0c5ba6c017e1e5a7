"""The steps of [explain]: what the cohort's first Delphi model has learned, and the classical checks of that."""

from functools import partial

from lifecourse.assets.delphi.sources import ModelSource, delphi_sources
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.explain.adjustment import adjustment_set
from lifecourse.assets.explain.checks import build_checks
from lifecourse.assets.explain.disease_map import write_map
from lifecourse.assets.explain.shap_tables import people_to_explain, write_record_effects, write_shap
from lifecourse.assets.study import Study
from lifecourse.expectations.explain import (
    DISEASE_MAP,
    DISEASE_NEIGHBOURS,
    EFFECT_CHECKS,
    EFFECT_CHECKS_BY_TIME,
    EFFECT_CURVES,
    RECORD_EFFECTS,
    SHAP_EFFECTS,
    SHAP_EFFECTS_BY_TIME,
    SHAP_VALUES,
)


def explain_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    if not study.explain.enabled:
        return []
    source, step = delphi_sources(study, cohort, cutoff)[0], partial(Step, cohort, cutoff, "evaluation")
    histories = (Key(cohort, "sequences", cutoff), Key(cohort, "follow_up", cutoff))
    shared = {"seed": study.split.seed}
    learned = step(
        (SHAP_EFFECTS, SHAP_EFFECTS_BY_TIME, SHAP_VALUES, RECORD_EFFECTS, DISEASE_MAP, DISEASE_NEIGHBOURS),
        partial(_build_explanations, source),
        inputs=(*source.inputs, *histories, *(Key(cohort, table, cutoff) for table in ("at_risk", "input_records"))),
        settings={**shared, "people": study.explain.people, "among": people_to_explain(source)},
        files=source.files,
        heavy=True,
    )
    checks = step(
        (EFFECT_CHECKS, EFFECT_CHECKS_BY_TIME, EFFECT_CURVES),
        build_checks,
        inputs=(learned.key(SHAP_EFFECTS.table), learned.key(SHAP_EFFECTS_BY_TIME.table), *histories),
        settings={**shared, "pairs": study.explain.pairs, "adjust_for": adjustment_set(study)},
        heavy=True,
    )
    return [learned, checks]


def _build_explanations(source: ModelSource, build: Build) -> None:
    model = source.open(build)
    write_map(model, build)
    write_record_effects(model, build)
    write_shap(model, people_to_explain(source), build)
