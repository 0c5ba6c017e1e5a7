"""Whom the clinical scores are worked out for, and each score's table of predictions."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from lifecourse.assets.comparators.clinical.catalogue import Score
from lifecourse.assets.comparators.comparator import NO_ROWS
from lifecourse.assets.engine.build import Build
from lifecourse.expectations.suite import Measure
from lifecourse.sql import query

if TYPE_CHECKING:
    import polars as pl


# With index dates `windows` lacks the training people, on whom imputations are fitted.
AT_CUTOFF = "SELECT person_id, split, prediction_date AS day FROM splits WHERE longitudinal"


def ask_about(build: Build, people: str) -> None:
    """`people` is a query for person_id, split and day. Leaves the views `asked` and `known_diagnoses`."""
    build.view("asked", people)
    build.view("known_diagnoses", query("comparators/clinical/known_diagnoses"))


def write_score(build: Build, score: Score, scored: "pl.DataFrame") -> None:
    """`scored` has person_id, score and why_missing for every tested person."""
    build.db.register("scored", scored)
    build.set(outcome=score.outcome)
    build.write(score.table, query("comparators/clinical/predictions"))
    build.expect(score.table, Measure("people lost or doubled", abs(build.rows(score.table) - build.rows("windows"))))
    reasons = "SELECT why_missing, count(*) FROM scored WHERE score IS NULL GROUP BY 1 ORDER BY 2 DESC, 1"
    if counts := dict(build.db.execute(reasons).fetchall()):
        listed = "; ".join(f"{count:,} with {reason}" for reason, count in counts.items())
        build.note(
            score.table, f"{score.title} leaves out {sum(counts.values()):,} of {len(scored):,} people: {listed}."
        )
    if score.notice:
        build.note(score.table, score.notice)


def skip(build: Build, scores: Iterable[Score], reason: str) -> None:
    for score in scores:
        build.write(score.table, NO_ROWS)
        build.note(score.table, reason)
