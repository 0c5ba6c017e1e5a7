"""The tables `shap_values`, `shap_effects`, `shap_effects_by_time` and `record_effects`."""

from typing import TYPE_CHECKING

import pyarrow.parquet as pq

from lifecourse.assets.delphi.overlap import NEW_TO_THE_MODEL
from lifecourse.assets.delphi.sources import ModelSource, person_draw
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.database import scan_parquet
from lifecourse.assets.explain.people import VALUES_SCHEMA, explained_batches
from lifecourse.expectations.explain import RECORD_EFFECTS, SHAP_EFFECTS, SHAP_EFFECTS_BY_TIME, SHAP_VALUES
from lifecourse.expectations.suite import Measure
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi

DEFAULT_PEOPLE = 5000
# The published model takes some hundred times as long a person.
DEFAULT_PEOPLE_IF_PUBLISHED = 250
_YEARS_AHEAD = (0, 1, 5)


def people_to_explain(source: ModelSource) -> str:
    """A SQL condition for those whom the model was not trained on."""
    return NEW_TO_THE_MODEL if source.is_external else source.validation


def write_shap(model: "Delphi", among: str, build: Build) -> None:
    from lifecourse.models.explain.effects import EffectSums
    from lifecourse.models.explain.moments import draw_moments
    from lifecourse.models.explain.shap import explain

    default = DEFAULT_PEOPLE_IF_PUBLISHED if model.network.shape.is_published else DEFAULT_PEOPLE
    draw = person_draw(f"explain:{build.study.split.seed}")
    build.db.execute(
        f"CREATE TABLE explained AS SELECT person_id FROM follow_up WHERE {among} "
        f"ORDER BY {draw}, person_id LIMIT {build.study.explain.people or default}"
    )
    n_people, n_candidates = build.rows("explained"), build.value(f"SELECT count(*) FROM follow_up WHERE {among}")
    if not n_people:
        build.note(SHAP_EFFECTS.table, "There are no SHAP values, as there are no validation people to explain.")
    elif n_people < n_candidates:
        build.note(
            SHAP_EFFECTS.table,
            f"SHAP explains a random {n_people:,} of {n_candidates:,} people. For more, raise people under [explain].",
        )

    sums, path, done = EffectSums(model.vocabulary, model.outcomes), build.scratch / "values.parquet", 0
    with pq.ParquetWriter(path, VALUES_SCHEMA) as writer:
        for people, rows in explained_batches(build.db, model, "person_id IN (FROM explained)"):
            for moments in draw_moments(people, model.outcomes, build.study.split.seed):
                sums.add(explain(model, moments.known, moments.age_days), moments)
            writer.write_table(rows)
            done += len(people)
            if done < n_people:
                build.progress(f"SHAP: {done:,} of {n_people:,} people")
    build.write(SHAP_VALUES.table, f"FROM {scan_parquet(path)}")
    n_unbalanced = build.value(query("explain/unbalanced"))
    build.expect(SHAP_VALUES.table, Measure("rates whose SHAP values do not sum to their change", n_unbalanced))
    build.write(SHAP_EFFECTS.table, sums.rows(by_time=False))
    build.write(SHAP_EFFECTS_BY_TIME.table, sums.rows(by_time=True))


def write_record_effects(model: "Delphi", build: Build) -> None:
    """These effects add up on the log scale, so they are read from the model and need no SHAP."""
    rows = []
    if effects := model.record_effects:
        counts = "SELECT token, count(DISTINCT person_id) FROM input_records GROUP BY token"
        n_people = dict(build.db.execute(counts).fetchall())
        rows = [
            {
                "token": token,
                "outcome": model.vocabulary[outcome],
                "contrast": contrast,
                "years_ahead": years,
                "n_people": n_people.get(token, 0),
                "rate_ratio": ratio,
            }
            for years in _YEARS_AHEAD
            for token, outcome, contrast, ratio in effects.rate_ratios(years)
        ]
        text = "shap_effects leaves out drugs, procedures and measurements; record_effects has theirs."
        build.note(SHAP_EFFECTS.table, text)
    build.write_rows(RECORD_EFFECTS.table, rows)
