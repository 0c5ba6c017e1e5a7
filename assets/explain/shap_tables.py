"""The tables `shap_values`, `shap_effects`, `shap_effects_by_time` and `record_effects`."""

from typing import TYPE_CHECKING

import pyarrow.parquet as pq

from lifecourse.assets.delphi.overlap import NEW_TO_THE_MODEL
from lifecourse.assets.delphi.sources import ModelSource, person_draw
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.database import scan_parquet
from lifecourse.assets.explain.people import VALUES_SCHEMA, explained_batches, people_at_once
from lifecourse.assets.split.histories import history_batches
from lifecourse.expectations.explain import RECORD_EFFECTS, SHAP_EFFECTS, SHAP_EFFECTS_BY_TIME, SHAP_VALUES
from lifecourse.expectations.suite import Measure
from lifecourse.models.workers import Map
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi

DEFAULT_PEOPLE = 5000
# The published model takes some hundred times as long a person.
DEFAULT_PEOPLE_IF_PUBLISHED = 250
# They are examples, which no mean rests on. Their whole histories, explained exactly, cost the most.
DEFAULT_PEOPLE_IN_VALUES = 500
_YEARS_AHEAD = (0, 1, 5)


def people_to_explain(source: ModelSource) -> str:
    """A SQL condition for those whom the model was not trained on."""
    return NEW_TO_THE_MODEL if source.is_external else source.validation


def write_shap(model: "Delphi", among: str, build: Build) -> None:
    from lifecourse.models.delphi.devices import single_threaded_workers

    asked = build.study.explain.people
    default = DEFAULT_PEOPLE_IF_PUBLISHED if model.is_published else DEFAULT_PEOPLE
    draw = person_draw(f"explain:{build.study.split.seed}")
    build.db.execute(
        f"CREATE TABLE explained AS SELECT person_id, row_number() OVER (ORDER BY {draw}, person_id) AS place "
        f"FROM follow_up WHERE {among} QUALIFY place <= {asked or default}"
    )
    n_people, n_candidates = build.rows("explained"), build.value(f"SELECT count(*) FROM follow_up WHERE {among}")
    if not n_people:
        build.note(SHAP_EFFECTS.table, "There are no SHAP values, as there are no validation people to explain.")
    elif n_people < n_candidates:
        build.note(
            SHAP_EFFECTS.table,
            f"SHAP explains a random {n_people:,} of {n_candidates:,} people. For more, raise people under [explain].",
        )

    with single_threaded_workers(build.threads if model.device.type == "cpu" else 1) as workers:
        _write_values(model, min(n_people, asked or DEFAULT_PEOPLE_IN_VALUES), workers.map, build)
        _write_effects(model, n_people, workers.map, build)


def _first(n_people: int) -> str:
    return f"person_id IN (SELECT person_id FROM explained WHERE place <= {n_people})"


def _write_values(model: "Delphi", n_people: int, map_passes: Map, build: Build) -> None:
    path, done = build.scratch / "values.parquet", 0
    with pq.ParquetWriter(path, VALUES_SCHEMA) as writer:
        for people, rows in explained_batches(build.db, model, _first(n_people), map_passes=map_passes):
            writer.write_table(rows)
            if (done := done + len(people)) < n_people:
                build.progress(f"SHAP values: {done:,} of {n_people:,} people")
    build.write(SHAP_VALUES.table, f"FROM {scan_parquet(path)}")
    n_unbalanced = build.value(query("explain/unbalanced"))
    build.expect(SHAP_VALUES.table, Measure("rates whose SHAP values do not sum to their change", n_unbalanced))


def _write_effects(model: "Delphi", n_people: int, map_passes: Map, build: Build) -> None:
    from lifecourse.models.explain.effects import EffectSums

    sums, where, done = EffectSums(model), _first(n_people), 0
    for _, people in history_batches(build.db, where, people_at_once(build.db, model, where), with_records=False):
        sums.add_people(people, build.study.split.seed, map_passes)
        if (done := done + len(people)) < n_people:
            build.progress(f"SHAP effects: {done:,} of {n_people:,} people")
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
