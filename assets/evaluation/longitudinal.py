"""The longitudinal test: from `windows` and `labels` to batches for the metric, and what its table cannot say."""

from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from lifecourse.assets.code_lists import CodeRange
from lifecourse.assets.evaluation.baseline import codes_touched
from lifecourse.assets.evaluation.coverage import note_unknown_codes
from lifecourse.assets.evaluation.scorers import Scorer
from lifecourse.assets.evaluation.summary import show_query
from lifecourse.assets.split.histories import history_batches
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.expectations.evaluation import LONGITUDINAL, of_one_model
from lifecourse.models.histories import DEATH, OUTCOME_GROUPS
from lifecourse.models.metrics.longitudinal import CASE, LONGITUDINAL_SCHEMA, PREVALENT, WindowBatch, longitudinal_test
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.build import Build

SUMMARY = "evaluation/longitudinal_summary"
POPULATIONS = ("all", "validation")
# Bounds the (people, outcomes) arrays held at once.
BATCH_PEOPLE = 4096
BATCHES_BETWEEN_REPORTS = 5
CENSORED_SHARE_WORTH_A_NOTE = 0.05

_CATEGORIES = tuple(f"{letter}{number:02}" for letter in ascii_uppercase for number in range(100))


def build_longitudinal(scorer: Scorer, build: "Build") -> None:
    table = of_one_model(LONGITUDINAL, scorer.table).table
    build.db.register("no_results", LONGITUDINAL_SCHEMA.empty_table())
    build.db.execute("CREATE TABLE measured AS SELECT 0 AS horizon_years, * FROM no_results")
    horizons = build.db.execute("SELECT DISTINCT horizon_years FROM labels WHERE label = 'case' ORDER BY 1").fetchall()
    if horizons:
        _measure(build, table, scorer, [horizon for (horizon,) in horizons])
    build.write(table, f"SELECT {scorer.columns}, * FROM measured")
    show_query(build, table, SUMMARY)


def _measure(build: "Build", table: str, scorer: Scorer, horizons: Sequence[int]) -> None:
    model, named = scorer.open(build), named_outcomes(build.study)
    build.set(named=list(named), longest=horizons[-1])
    cases = (
        "SELECT outcome AS token FROM labels WHERE label = 'case' AND horizon_years = getvariable('longest') "
        "AND NOT list_contains(getvariable('named'), outcome)"
    )
    unknown = note_unknown_codes(build, table, scorer.name, model, cases)
    if not model.outcomes:
        return
    codes = sorted({*_CATEGORIES, *model.outcomes, *unknown} - {DEATH})
    members = {name: codes_touched(ranges, codes) for name, ranges in named.items()}
    members = {name: found for name, found in members.items() if found}
    targets = {**{code: [code] for code in model.outcomes}, **members}
    build.db.register(
        "targets", pa.table({"outcome": list(targets), "target": np.arange(len(targets), dtype=np.int32)})
    )
    for horizon in horizons:
        batches = _window_batches(build, scorer, horizon, len(targets))
        build.db.register("results", longitudinal_test(model, batches, targets, POPULATIONS, build.scratch))
        build.db.execute("INSERT INTO measured SELECT ?, * FROM results", [horizon])

    for name, found in members.items():
        if not set(found) & set(model.outcomes):
            _blank(build, name, ("expected_cases", "auc", "ci_low", "ci_high", "average_precision"))
            build.note(table, f'{scorer.name} knows none of the codes of "{name}", so that has counts only.')
        elif not _is_whole_categories(named[name]):
            _blank(build, name, ("expected_cases",))
        elif lacking := sorted(set(found) & unknown):
            build.note(
                table,
                f'{scorer.name} has no rate for {len(lacking)} of the codes seen in "{name}", so it expects too few.',
            )


def _blank(build: "Build", outcome: str, columns: Sequence[str]) -> None:
    build.db.execute(f"UPDATE measured SET {', '.join(f'{c} = NULL' for c in columns)} WHERE outcome = ?", [outcome])


def _is_whole_categories(ranges: Sequence[CodeRange]) -> bool:
    return all(len(codes.low) <= 3 and len(codes.high) <= 3 for codes in ranges)


def _window_batches(build: "Build", scorer: Scorer, horizon: int, n_targets: int) -> Iterator[WindowBatch]:
    db = build.db
    build.set(horizon_years=horizon)
    people_query = query("evaluation/window_people").format(validation=scorer.validation)
    db.execute(f"CREATE OR REPLACE TABLE window_people AS {people_query}")
    db.execute(f"CREATE OR REPLACE TABLE window_labels AS {query('evaluation/window_labels')}")
    start = 0
    for ids, histories in history_batches(db, "person_id IN (SELECT person_id FROM window_people)", BATCH_PEOPLE):
        places = f"place >= {start} AND place < {start + len(ids)}"
        people = db.sql(f"FROM window_people WHERE {places} ORDER BY place").to_arrow_table()
        if not people["person_id"].combine_chunks().equals(ids):
            raise LookupError("the people of windows and of follow_up are out of step")
        labelled = db.execute(f"FROM window_labels WHERE {places}").fetchnumpy()
        labels = np.zeros((len(ids), n_targets), dtype=np.int8)
        labels[labelled["place"] - start, labelled["target"]] = np.where(labelled["is_case"], CASE, PREVALENT)
        yield WindowBatch(
            histories,
            age_days=people["cutoff_age_days"].to_numpy().astype(np.float32),
            gap_days=people["gap_days"][0].as_py(),
            window_days=people["window_days"][0].as_py(),
            observed_days=np.stack([people[f"{group}_days"] for group in OUTCOME_GROUPS], axis=1, dtype=np.float32),
            labels=labels,
            members=np.stack([np.ones(len(ids), dtype=bool), people["is_validation"].to_numpy()], axis=1),
        )
        start += len(ids)
        if start % (BATCHES_BETWEEN_REPORTS * BATCH_PEOPLE) == 0:
            build.progress(f"{horizon}-year window: {start:,} of {build.rows('window_people'):,} people")


def explain_longitudinal(build: "Build") -> None:
    table = LONGITUDINAL.table
    for note in build.manifest(build.step.key("windows")).notes:
        build.note(table, note)
    if not build.rows(table):
        if build.rows("windows"):
            build.note(
                table, "There is no longitudinal test: the window holds no case of a disease that a model knows."
            )
        elif not build.accounts[table].notes:
            build.note(table, "There is no longitudinal test: nobody is followed into an outcome window.")
        return
    for name, ranges in named_outcomes(build.study).items():
        if not _is_whole_categories(ranges):
            build.note(
                table,
                f'"{name}" has codes of four or more characters. Its cases follow those codes, but the models predict '
                "three-character categories: it is ranked by the risk of those, and has no expected cases.",
            )
    censored = build.value(f"SELECT max(n_censored / n_people) FROM {table} WHERE population = 'all'")
    if censored > CENSORED_SHARE_WORTH_A_NOTE:
        build.note(
            table,
            f"For some outcomes, up to {censored:.0%} of the people are seen for only part of the window. They can be "
            "cases but not controls, which raises the average precision. See n_censored.",
        )
    show_query(build, table, SUMMARY)
