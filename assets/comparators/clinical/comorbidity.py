"""Charlson and Elixhauser, which need only the history.

Neither index has a term for age or sex, the strongest predictors of death. So what is compared is a logistic model of
death on the points, age and sex, fitted on the training people.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.assets.comparators.clinical.catalogue import Score
from lifecourse.assets.comparators.clinical.predictions import AT_CUTOFF, ask_about, write_score
from lifecourse.assets.comparators.examples import landmark_examples
from lifecourse.assets.comparators.predictions import learnable_outcomes
from lifecourse.assets.engine.build import Build
from lifecourse.models.comparators.examples import thin
from lifecourse.models.scores.comorbidity import groups_of_codes, points
from lifecourse.models.tokens import DEATH
from lifecourse.sql import query

_TOO_FEW = "too few training deaths to weigh the index with age and sex"


def write_indices(build: Build, scores: Sequence[Score]) -> None:
    settings = build.study.comparators
    codes = build.db.sql("SELECT DISTINCT least(code, mapped_from) AS code FROM diagnoses").pl()["code"]
    read_as = codes.str.head(3) if settings.comorbidity_codes == "three-character" else codes
    code_groups = pl.DataFrame(
        [codes, *(groups_of_codes(i, read_as, settings.comorbidity_mode) for i in _weights(build))]
    )
    build.db.register("code_groups", code_groups.filter(pl.any_horizontal(pl.col(*_weights(build)) > 0)))
    tested = _with_points(build, AT_CUTOFF)
    log_odds = _log_odds(build, tested, [score.name for score in scores])
    for score in scores:
        rows = tested.select(
            "person_id",
            score=pl.lit(log_odds.get(score.name), pl.Float64),
            why_missing=pl.lit(None if log_odds else _TOO_FEW, pl.String),
            points=pl.col(score.name).cast(pl.Int32),
        )
        write_score(build, score, rows)


def _weights(build: Build) -> dict[str, str]:
    return {"charlson": build.study.comparators.charlson_weights, "elixhauser": "van_walraven"}


def _with_points(build: Build, people: str) -> pl.DataFrame:
    ask_about(build, people)
    groups, hierarchy = (
        build.db.sql(query("comparators/clinical/comorbidity_groups")).pl(),
        build.study.comparators.comorbidity_hierarchy,
    )
    return groups.with_columns(
        pl.Series(index, points(index, groups[index].to_numpy(), weights, hierarchy))
        for index, weights in _weights(build).items()
    )


def _log_odds(build: Build, tested: pl.DataFrame, indices: Sequence[str]) -> dict[str, pl.Series]:
    """Empty where the landmarks hold too few deaths."""
    examples, seed = landmark_examples(build, outcomes={DEATH: Outcome.of_token(DEATH)}), build.study.split.seed
    if not learnable_outcomes(build, examples, slice(None)):
        return {}
    from lifecourse.models.comparators.linear import CONTROLS_PER_CASE, MOST_EXAMPLES, fit_linear

    rows, _ = thin(examples.labels, CONTROLS_PER_CASE, MOST_EXAMPLES, np.random.default_rng(seed))
    build.db.register("chosen", pl.DataFrame({"example": rows}))
    train = _with_points(build, "SELECT person_id, split, start_date AS day FROM examples JOIN chosen USING (example)")
    log_odds = {}
    for index in indices:
        fitted_on, asked = (
            people.select(index, "age", "is_male").cast(pl.Float64).to_numpy() for people in (train, tested)
        )
        model = fit_linear(fitted_on, np.zeros(3, dtype=bool), examples.labels[rows, 0], examples.is_tuning[rows], seed)
        log_odds[index] = pl.Series(model.scores(asked))
    return log_odds
