"""The `train` people in windows like those of the longitudinal test, from which comparators learn their risks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.assets.comparators.examples import Definitions, define_examples, set_landmarks
from lifecourse.assets.split.histories import history_batches
from lifecourse.models.comparators.survival import Survival
from lifecourse.models.histories import Histories, cut_at
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build
    from lifecourse.models.comparators.risk_scale import RiskScale

# Bounds the records held at once.
_BATCH_PEOPLE = 8192

Excerpts = tuple[Histories, NDArray[np.float32]]  # histories, and the ages at which they end


@dataclass(frozen=True)
class WindowExamples:
    """The rows of the table `sampled`, which has person_id, and the `day` of the prediction."""

    person: NDArray[np.int64]  # the place among these people, in order of id
    age_days: NDArray[np.float32]  # at the prediction
    is_tuning: NDArray[np.bool_]
    survivals: dict[str, Survival]  # of the outcomes that anyone is at risk of; `example` is a row here

    def risk_scales(self, outcome: str, log_odds: NDArray, lengths: Mapping[int, int]) -> dict[int, "RiskScale"]:
        """For each horizon, from a model's log odds for these rows."""
        from lifecourse.models.comparators.risk_scale import fit_risk_scale

        survival = self.survivals[outcome]
        own, is_tuning = log_odds[survival.example], self.is_tuning[survival.example]
        return {years: fit_risk_scale(own, survival, is_tuning, days) for years, days in lengths.items()}

    def excerpts(self, build: "Build") -> Iterator[Excerpts]:
        first = 0
        for _, histories in history_batches(build.db, "person_id IN (SELECT person_id FROM sampled)", _BATCH_PEOPLE):
            rows = slice(*np.searchsorted(self.person, [first, first + len(histories)]))
            yield cut_at(histories.take(self.person[rows] - first), self.age_days[rows]), self.age_days[rows]
            first += len(histories)


def window_lengths(build: "Build") -> dict[int, int]:
    """The days of each horizon that is tested."""
    return dict(build.db.execute("SELECT DISTINCT horizon_years, window_days FROM windows ORDER BY 1").fetchall())


def window_examples(build: "Build", outcomes: Definitions, landmarks: int | None = None) -> WindowExamples:
    """Their gap is that of the test, and their length that of its longest horizon."""
    db, gap_days = build.db, build.value("SELECT coalesce(max(gap_days), 0) FROM windows")
    window_days = max(window_lengths(build).values(), default=0)
    set_landmarks(build, landmarks, gap_days, window_days)
    define_examples(build, query(f"comparators/learned/{'index' if build.cohort.index else 'window'}_starts"), outcomes)
    back = "0" if build.cohort.index else "(getvariable('cutoff') - close_date) // getvariable('window_days')"
    rows = db.sql(f"SELECT person, age_days, tuning, {back} AS back FROM examples ORDER BY example").fetchnumpy()
    draw, survivals = np.random.default_rng(build.study.delphi.seeds[0]).random(len(rows["person"])), {}
    for outcome in outcomes:
        build.set(outcome=outcome)
        fates = "SELECT example, last_day, fate FROM example_fates WHERE outcome = getvariable('outcome') ORDER BY 1"
        example, last_day, fate = db.sql(fates).fetchnumpy().values()
        if len(example):
            survivals[outcome] = Survival.sampled(
                example, last_day, fate, rows["back"][example], draw[example], window_days
            )

    kept = np.unique(np.concatenate([np.zeros(0, np.int64), *(each.example for each in survivals.values())]))
    db.register("kept_examples", pa.table({"example": kept}))
    db.execute(
        "CREATE OR REPLACE TABLE sampled AS SELECT person_id, start_date - getvariable('gap_days')::INTEGER AS day "
        "FROM examples SEMI JOIN kept_examples USING (example)"
    )
    return WindowExamples(
        np.unique(rows["person"][kept], return_inverse=True)[1],
        (rows["age_days"][kept] - gap_days).astype(np.float32),
        rows["tuning"][kept],
        {name: replace(each, example=kept.searchsorted(each.example)) for name, each in survivals.items()},
    )


def tested_excerpts(build: "Build") -> Iterator[tuple[pa.Array, Excerpts]]:
    """The ids of the people of the longitudinal test, and what was known of them at their prediction."""
    ages = "SELECT any_value(cutoff_age_days) AS age_days FROM windows GROUP BY person_id ORDER BY person_id"
    waiting = np.asarray(build.db.sql(ages).fetchnumpy()["age_days"], dtype=np.float32)
    for ids, histories in history_batches(build.db, "person_id IN (SELECT person_id FROM windows)", _BATCH_PEOPLE):
        age_days, waiting = np.split(waiting, [len(ids)])
        yield ids, (cut_at(histories, age_days), age_days)
