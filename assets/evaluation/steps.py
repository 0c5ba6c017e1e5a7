"""The steps of the evaluation: the baseline, each measure of each model, and the tables that unite them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from lifecourse.assets.evaluation.auc import band_design, build_auc, explain_auc, people_scored, scores_everyone
from lifecourse.assets.evaluation.baseline import BASELINE_CODE, build_baseline
from lifecourse.assets.evaluation.longitudinal import build_longitudinal, explain_longitudinal
from lifecourse.assets.evaluation.scorers import Scorer, scorers
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.steps import Key, Step
from lifecourse.assets.study import Study
from lifecourse.expectations.evaluation import AGE_SEX_RATES, AUC, AUC_BANDS, LONGITUDINAL, of_one_model
from lifecourse.expectations.suite import Suite

if TYPE_CHECKING:
    from lifecourse.assets.build import Build

_SHARED_CODE = (
    "assets/split/histories.py",
    "sql/split/history_people.sql",
    "sql/split/history_tokens.sql",
    "assets/code_lists.py",
    "models/histories.py",
    "models/risk_sets.py",
)
_METRIC_CODE = (*_SHARED_CODE, "assets/evaluation", "sql/evaluation", "models/metrics", "models/knots.py")


def evaluation_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    step = partial(Step, cohort, cutoff, "evaluation")
    models = scorers(study, cohort, cutoff)
    design, named = {"bands": band_design(study)}, {"outcomes": named_outcomes(study)}

    def keys(*tables: str) -> tuple[Key, ...]:
        return tuple(Key(cohort, table, cutoff) for table in tables)

    def measure(
        scorer: Scorer, suites: Sequence[Suite], body: Callable, reads: Sequence[str], settings: Mapping[str, object]
    ) -> Step:
        return step(
            tuple(of_one_model(suite, scorer.table) for suite in suites),
            partial(body, scorer),
            inputs=(*scorer.inputs, *keys("sequences", "follow_up", *reads)),
            settings={"model": scorer.name, "seed": scorer.seed, **settings},
            files=scorer.files,
            code=(*_METRIC_CODE, *scorer.code),
            heavy=True,
        )

    def unite(
        suites: tuple[Suite, ...], explain: Callable, reads: Sequence[str], settings: Mapping[str, object]
    ) -> Step:
        parts = {suite.table: [of_one_model(suite, scorer.table).table for scorer in models] for suite in suites}
        inputs = keys(*(table for tables in parts.values() for table in tables), *reads)
        return step(suites, partial(_unite, parts, explain), inputs=inputs, settings=settings, reads_manifests=True)

    baseline_code = (*_SHARED_CODE, *BASELINE_CODE)
    return [
        step(
            (AGE_SEX_RATES,), build_baseline, inputs=keys("sequences", "follow_up"), settings=named, code=baseline_code
        ),
        *(
            measure(m, (AUC, AUC_BANDS), build_auc, (), {**design, "people": people_scored(study, cohort, m)})
            for m in models
        ),
        unite((AUC, AUC_BANDS), explain_auc, (), {**design, "everyone": scores_everyone(study, cohort)}),
        *(
            measure(m, (LONGITUDINAL,), build_longitudinal, ("windows", "labels"), {**named, "people": m.validation})
            for m in models
        ),
        unite((LONGITUDINAL,), explain_longitudinal, ("windows",), named),
    ]


def _unite(parts: Mapping[str, Sequence[str]], explain: Callable[["Build"], None], build: "Build") -> None:
    for table, tables in parts.items():
        build.write(table, " UNION ALL ".join(f"FROM {part}" for part in tables) + " ORDER BY ALL")
    explain(build)
