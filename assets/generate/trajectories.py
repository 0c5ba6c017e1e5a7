"""One generated life for each real person, from birth and from their own history, against what really happened."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.assets.codes.lists import CodeRange
from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.assets.delphi.sources import ModelSource, person_draw
from lifecourse.assets.engine.build import show_query
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.evaluation.baseline import BASELINE, open_baseline
from lifecourse.assets.generate.sizes import most_trajectories
from lifecourse.assets.split.histories import read_histories
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.expectations.generate import (
    ALL_DISEASES,
    GENERATED_BURDEN,
    GENERATED_HITS,
    GENERATED_INCIDENCE,
    GENERATED_RATE_RATIOS,
    impossible_lives,
)
from lifecourse.expectations.suite import Suite
from lifecourse.models.histories import Histories
from lifecourse.models.risk_sets import eve_of_records
from lifecourse.models.tokens import DEATH

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build
    from lifecourse.models.delphi.model import Delphi


TRAJECTORY_SUITES = (GENERATED_INCIDENCE, GENERATED_RATE_RATIOS, GENERATED_HITS, GENERATED_BURDEN)
_EARLIER = (Outcome("cancer", (CodeRange("C00", "C97"),)), Outcome("diabetes", (CodeRange("E10", "E14"),)))


def build_trajectories(source: ModelSource, scored: str, build: "Build") -> None:
    most = most_trajectories(build.study)
    model, people = source.open(build).without_named(), some_people(build, scored, most)
    if people is None:
        for suite in TRAJECTORY_SUITES:
            write_empty(build, suite, "No life is generated, since there are no validation people.")
        return
    experiments = _Experiments(build, model, people)
    by_start = {"birth": experiments.from_birth(), "history": experiments.from_history()}
    for place, suite in enumerate((GENERATED_INCIDENCE, GENERATED_RATE_RATIOS)):
        build.write(suite.table, _united("start", {start: tables[place] for start, tables in by_start.items()}))
    table = GENERATED_INCIDENCE.table
    build.expect(table, *impossible_lives(experiments.faults.tolist()))
    if (n_scored := count_people(build, scored)) > most:
        build.note(
            table,
            f"Lives are generated for a random {most:,} of the {n_scored:,} people scored, and compared with theirs. "
            "For more, set trajectories under [generate].",
        )
    for text in limits_of(model):
        build.note(table, text)
    show_query(build, GENERATED_RATE_RATIOS.table, "generate/rate_ratio_summary")


def limits_of(model: "Delphi") -> list[str]:
    if model.network.shape.is_published:
        return ["The published recipe has no censoring or late entry, so generated incidence is not calibrated."]
    limits = []
    if model.record_names:
        limits.append("Generated lives have no drugs, procedures or measurements, and rest on diagnoses alone.")
    if model.description.get("settings", {}).get("outcomes_from") == "entry":
        limits.append(
            Caution.EXTRAPOLATED_LIVES.saying(
                "The model has learned no effects from the time before entry, so there diseases come by age and sex."
            )
        )
    return limits


def write_empty(build: "Build", suite: Suite, why: str) -> None:
    build.write_rows(suite.table)
    build.note(suite.table, why)


class _Experiments:
    """A generated person has the real one's dates, wash-out and absences, and is followed as they would be if alive."""

    def __init__(self, build: "Build", model: "Delphi", people: Histories) -> None:
        from lifecourse.models.generate.enrolment import potential_ends

        self.build, self.model, self.people = build, model, people
        self.ages, self.seed = build.study.generate.ages, build.study.generate.seed
        self.ends = potential_ends(people, self.seed)
        self.faults = np.zeros(3, dtype=np.int64)

    def from_birth(self) -> tuple[pa.Table, pa.Table]:
        from lifecourse.models.generate import lives
        from lifecourse.models.generate.history_edits import birthday, followed_until
        from lifecourse.models.generate.incidence import IncidenceComparison

        def generate(batch: NDArray[np.int64]) -> tuple[Histories, Histories]:
            real, ends = self.people.take(batch), np.minimum(self.ends[batch], birthday(self.ages[1]))
            starts, seed = eve_of_records(real), 3 * self.seed
            generated = lives.continued(self.model, lives.sex_alone(real), starts, ends.max(axis=1), seed)
            return real, followed_until(generated, ends)

        incidence = IncidenceComparison(self.model.outcomes, (0, self.ages[1]))
        for real, generated in lives.in_batches(self.model, len(self.people), self.build.threads, generate):
            self.faults += lives.count_faults(generated)
            incidence.add_real(real)
            incidence.add_generated(generated)
        return incidence.by_band(), incidence.rate_ratios()

    def from_history(self) -> tuple[pa.Table, pa.Table]:
        """Also writes the hits and the burden."""
        from lifecourse.models.generate import lives
        from lifecourse.models.generate.history_edits import birthday, followed_until
        from lifecourse.models.generate.incidence import IncidenceComparison
        from lifecourse.models.generate.outlook import Burden, Hits

        build, model, baseline = self.build, self.model, open_baseline(self.build)
        start, until = map(birthday, self.ages)
        is_seen = (self.people.records_start_age_days <= start) & (start < self.people.end_age_days.max(axis=1))
        chosen = np.flatnonzero(is_seen)

        def generate(batch: NDArray[np.int64]) -> tuple[NDArray[np.int64], Histories, Histories, Histories]:
            real = self.people.take(chosen[batch])
            known = lives.known_at(real, start)
            return chosen[batch], real, known, lives.continued(model, known, start, until, 3 * self.seed + 1)

        diseases = sorted(set(model.outcomes).intersection(baseline.outcomes or model.outcomes) - {DEATH})
        outcomes = (*_EARLIER, *named_outcomes(build.study).values())
        earlier = {outcome.name: outcome.tokens(self.people.names) for outcome in outcomes if outcome.codes}
        incidence, burden = (
            IncidenceComparison(model.outcomes, self.ages),
            Burden(model.outcomes, self.ages, earlier, ALL_DISEASES),
        )
        hits = {name: Hits(diseases, self.ages) for name in ("delphi", BASELINE)}
        for batch, real, known, whole in lives.in_batches(model, len(chosen), build.threads, generate):
            followed = followed_until(whole, self.ends[batch])
            self.faults += lives.count_faults(whole)
            incidence.add_real(real)
            incidence.add_generated(followed)
            burden.add(known, real, followed, whole)
            hits["delphi"].add(real, followed)
            if baseline.outcomes:
                plain = lives.continued_by_age_and_sex(baseline, known, start, until, 3 * self.seed + 2)
                hits[BASELINE].add(real, followed_until(plain, self.ends[batch]))

        build.write(GENERATED_HITS.table, _united("model", {name: found.table() for name, found in hits.items()}))
        build.write(GENERATED_BURDEN.table, burden.table())
        for suite in () if len(chosen) else (GENERATED_HITS, GENERATED_BURDEN):
            build.note(
                suite.table,
                f"No life is generated from a history, since nobody scored is followed at {self.ages[0]} years. "
                "Change ages under [generate].",
            )
        return incidence.by_band(), incidence.rate_ratios()


def _united(column: str, tables: dict[str, pa.Table]) -> pa.Table:
    return pa.concat_tables(rows.append_column(column, pa.repeat(name, len(rows))) for name, rows in tables.items())


def count_people(build: "Build", where: str) -> int:
    return int(build.value(f"SELECT count(*) FROM follow_up WHERE {where}"))


def some_people(build: "Build", where: str, most: int) -> Histories | None:
    """At most `most` people: a random sample, fixed by their ids."""
    drawn = f"SELECT person_id FROM follow_up WHERE {where} ORDER BY {person_draw('generate')}, person_id LIMIT {most}"
    return read_histories(build.db, f"person_id IN ({drawn})")
