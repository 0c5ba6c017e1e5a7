"""The longitudinal test of a model with rates for every disease, and the notes on its limits."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.assets.comparators.comparator import compared_outcomes, write_scores
from lifecourse.assets.engine.build import show_query
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.evaluation.scorers import Scorer, in_threads, note_unknown_codes
from lifecourse.assets.evaluation.window import (
    WINDOW_SUITES,
    ResultRows,
    horizons_with_cases,
    open_window,
    populations,
)
from lifecourse.assets.split.histories import history_batches
from lifecourse.assets.split.outcomes import named_outcomes, sex_of_outcome
from lifecourse.expectations.evaluation import LONGITUDINAL, LONGITUDINAL_TOTALS, of_one_model
from lifecourse.models.metrics.expected_cases import DiseaseTotals
from lifecourse.models.metrics.longitudinal import WindowBatch, longitudinal_test
from lifecourse.models.tokens import DEATH, is_named
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

SUMMARY = "evaluation/longitudinal_summary"
# Bounds the (people, outcomes) arrays held at once.
BATCH_PEOPLE = 4096
BATCHES_BETWEEN_REPORTS = 5
# Of a named outcome's cases. A risk that lacks no more than this is still the outcome's.
MOST_MISSED_SHARE = 0.02


def build_longitudinal(scorer: Scorer, build: "Build") -> None:
    table, results = of_one_model(LONGITUDINAL, scorer.table).table, ResultRows()
    build.db.execute("CREATE TABLE predicted (person_id TEXT, horizon_years INTEGER, outcome TEXT, score DOUBLE)")
    if horizons := horizons_with_cases(build):
        _measure(build, table, scorer, horizons, results)
    for suite in WINDOW_SUITES:
        build.write(of_one_model(suite, scorer.table).table, results.table(suite))
    write_scores(build, scorer.predictions.table, "FROM predicted")
    show_query(build, table, SUMMARY)


def _measure(build: "Build", table: str, scorer: Scorer, horizons: Sequence[int], results: ResultRows) -> None:
    model, named = scorer.open(build), named_outcomes(build.study)
    build.set(named=list(named), longest=horizons[-1])
    cases = (
        "SELECT outcome AS token FROM labels WHERE label = 'case' AND horizon_years = getvariable('longest') "
        "AND NOT list_contains(getvariable('named'), outcome)"
    )
    unknown = note_unknown_codes(build, table, scorer.name, model, cases)
    if not model.outcomes:
        return
    known = set(model.outcomes)
    seen = [
        token for (token,) in build.db.execute("SELECT DISTINCT token FROM sequences WHERE is_named(token)").fetchall()
    ]
    members = {name: outcome.tokens(known | unknown) for name, outcome in named.items()}
    members = {name: found for name, found in members.items() if found}
    targets = {**{code: [code] for code in model.outcomes if not is_named(code)}, **members}
    build.db.register(
        "targets", pa.table({"outcome": list(targets), "target": np.arange(len(targets), dtype=np.int32)})
    )
    ranked_only, counted_only = set(), set()
    for name, found in members.items():
        if known.isdisjoint(found):
            counted_only.add(name)
            build.note(table, f'{scorer.name} knows none of the codes of "{name}", so that has counts only.')
        elif not named[name].has_risk(known, seen):
            ranked_only.add(name)
            build.caution(
                table,
                Caution.OUTCOME_WITH_LONG_CODES,
                f'{scorer.name} was trained on no case of "{name}" as it is defined here. It ranks that by the risk of '
                "whole diseases or of any death, and has no expected cases.",
            )
        elif (missed := _share_missed(build, named[name], known)) > MOST_MISSED_SHARE:
            ranked_only.add(name)
            build.caution(
                table,
                Caution.OUTCOME_WITH_LONG_CODES,
                f'{scorer.name} has no rate for any code that {missed:.0%} of the training people with "{name}" have. '
                "It ranks that by the risk of the other codes, and has no expected cases. Set adapt to give it those.",
            )

    compared = set(compared_outcomes(build.study)) - counted_only
    only_sex = {target: sex_of_outcome(build.study, target) for target in targets}
    for horizon in horizons:
        window, people = open_window(build, horizon), populations(build, scorer.validation)
        batches = _window_batches(build, horizon, len(targets))
        about = {"model": scorer.name, "seed": scorer.seed, "horizon_years": horizon}
        totals = DiseaseTotals([target != DEATH and target not in named for target in targets], list(people.values()))
        with in_threads(build, model) as each:
            tests = longitudinal_test(
                model,
                window,
                batches,
                targets,
                only_sex,
                people,
                totals,
                build.scratch,
                ranked_only,
                counted_only,
                each,
            )
            for test in tests:
                for population, measures in test.measures.items():
                    results.add_measures({**about, "population": population, "outcome": test.target}, measures)
                if test.target in compared:
                    build.db.register("risks", pa.table({"place": np.arange(len(test.risk)), "score": test.risk}))
                    rows = "SELECT person_id, horizon_years, ?, score FROM window_people JOIN risks USING (place)"
                    build.db.execute(f"INSERT INTO predicted {rows}", [test.target])
        for population, row in zip(people, totals.rows(), strict=True):
            if row["n_cases"] or row["expected_cases"]:
                results.add(LONGITUDINAL_TOTALS, {**about, "population": population, **row})


def _share_missed(build: "Build", outcome: Outcome, known: set[str]) -> float:
    """Of the training people with an outcome, those who have it only by codes that a model lacks.

    The window's own cases must not decide this, or a ratio would be withheld just where the forecast was too low.
    """
    codes = build.db.execute("SELECT DISTINCT token FROM sequences WHERE NOT is_named(token)").fetchall()
    build.set(members=outcome.tokens(known.union(code for (code,) in codes)), known=sorted(known))
    return float(build.value(query("evaluation/share_missed")))


def _window_batches(build: "Build", horizon: int, n_targets: int) -> Iterator[WindowBatch]:
    db = build.db
    db.execute(f"CREATE OR REPLACE TABLE window_labels AS {query('evaluation/window_labels')}")
    start = 0
    for ids, histories in history_batches(db, "person_id IN (SELECT person_id FROM window_people)", BATCH_PEOPLE):
        places = f"place >= {start} AND place < {start + len(ids)}"
        people = db.sql(f"SELECT person_id FROM window_people WHERE {places} ORDER BY place").to_arrow_table()
        if not people["person_id"].combine_chunks().equals(ids):
            raise LookupError("the people of windows and of follow_up are out of step")
        labelled = db.execute(f"FROM window_labels WHERE {places}").fetchnumpy()
        onset_day = np.zeros((len(ids), n_targets), dtype=np.int32)
        onset_day[labelled["place"] - start, labelled["target"]] = labelled["onset_day"]
        yield WindowBatch(histories, onset_day)
        start += len(ids)
        if start % (BATCHES_BETWEEN_REPORTS * BATCH_PEOPLE) == 0:
            build.progress(f"{horizon}-year window: {start:,} of {build.rows('window_people'):,} people")
    db.execute("DROP TABLE window_labels")


def explain_longitudinal(build: "Build") -> None:
    table = LONGITUDINAL.table
    for made in ("windows", "subgroup_members"):
        for note in build.manifest(build.step.key(made)).notes:
            build.note(table, note)
    if not build.rows(table):
        if build.rows("windows"):
            build.note(
                table, "There is no longitudinal test: the window holds no case of a disease that a model knows."
            )
        elif not build.accounts[table].notes:
            build.note(table, "There is no longitudinal test: nobody is followed into an outcome window.")
        return
    build.set(everyone="validation" if build.cohort.index else "all")
    unweighted = "n_cases > 0 AND observed_risk IS NULL AND population = getvariable('everyone')"
    if build.value(f"SELECT bool_or({unweighted}) FROM {table}"):
        build.caution(
            table,
            Caution.NOBODY_SEEN_TO_THE_END,
            "For some outcomes nobody is seen to the end of the window, so they have no weighted measures and no "
            "calibration. Choose an earlier cut-off or a shorter horizon.",
        )
    show_query(build, table, SUMMARY)
