"""A score's table of predictions, with the notes that go beside it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from lifecourse.assets.build import Build
from lifecourse.assets.comparators.clinical.catalogue import Score
from lifecourse.expectations.suite import Measure
from lifecourse.sql import query

if TYPE_CHECKING:
    import polars as pl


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
        build.write(score.table, "SELECT person_id, horizon_years, '' AS outcome FROM windows LIMIT 0")
        build.note(score.table, reason)
