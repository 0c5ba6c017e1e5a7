"""Charlson and Elixhauser, which need only the history."""

from collections.abc import Sequence

import polars as pl

from lifecourse.assets.build import Build
from lifecourse.assets.comparators.clinical.catalogue import Score
from lifecourse.assets.comparators.clinical.writing import write_score
from lifecourse.models.scores.comorbidity import groups_of_codes, points
from lifecourse.sql import query


def write_indices(build: Build, scores: Sequence[Score]) -> None:
    settings = build.study.comparators
    weights = {"charlson": settings.charlson_weights, "elixhauser": "van_walraven"}
    codes = build.db.sql("SELECT DISTINCT code FROM diagnoses").pl()["code"]
    read_as = codes.str.head(3) if settings.comorbidity_codes == "three-character" else codes
    code_groups = pl.DataFrame([codes, *(groups_of_codes(i, read_as, settings.comorbidity_mode) for i in weights)])
    build.db.register("code_groups", code_groups.filter(pl.any_horizontal(pl.col(*weights) > 0)))
    people = build.db.sql(query("comparators/clinical/comorbidity_groups")).pl()
    for score in scores:
        total = points(score.name, people[score.name].to_numpy(), weights[score.name], settings.comorbidity_hierarchy)
        write_score(
            build, score, people.select("person_id", score=pl.Series(total), why_missing=pl.lit(None, pl.String))
        )
