"""A cohort's synthetic counterpart: writing it, comparing its incidence with the real one, and checking its privacy."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from lifecourse.assets.delphi.sources import ModelSource
from lifecourse.assets.engine.step import Folder
from lifecourse.assets.evaluation.baseline import open_baseline
from lifecourse.assets.generate.sizes import synthetic_people
from lifecourse.assets.generate.trajectories import count_people, limits_of
from lifecourse.assets.split.histories import history_batches
from lifecourse.expectations.generate import SYNTHETIC_RATE_RATIOS, impossible_lives
from lifecourse.models.calendar_time import Calendar

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

# It has no real id, but a model can copy a person, so a withdrawal removes it.
COHORT = Folder("synthetic_cohort", "People drawn from Delphi, as an extract of the source events.", holds_ids=True)
_PROGRESS_SECONDS = 15


def build_cohort(source: ModelSource, scored: str, build: "Build") -> None:
    from lifecourse.assets.generate.extract import SyntheticCohort
    from lifecourse.assets.generate.privacy import Privacy
    from lifecourse.models.generate.enrolment import OLDEST_YEARS
    from lifecourse.models.generate.incidence import IncidenceComparison
    from lifecourse.models.generate.lives import count_faults

    model, settings = source.open_with_its_calendar(build).without_named(), build.study.generate
    n_people = synthetic_people(build.study, count_people(build, "split = 'train'"))
    cohort, privacy = SyntheticCohort(model, n_people, settings.seed), Privacy(build, source, model)
    calendar = _calendar_of(build, model.outcomes)
    incidence, faults = IncidenceComparison(model.outcomes, (0, OLDEST_YEARS), calendar), np.zeros(3, dtype=np.int64)
    done, reported = 0, time.monotonic()
    for lives in cohort.write(build.folder(COHORT.table), build.threads):
        faults += count_faults(lives)
        incidence.add_generated(lives)
        privacy.add(lives)
        done += len(lives)
        if time.monotonic() - reported >= _PROGRESS_SECONDS:
            build.progress(f"{done:,} of {n_people:,} people")
            reported = time.monotonic()
    build.expect(COHORT.table, *impossible_lives(faults.tolist()))
    for text in (*cohort.notes(), *limits_of(model)):
        build.note(COHORT.table, text)
    if not n_people:
        build.note(COHORT.table, "There are no synthetic people, since train is empty. Set people under [generate].")

    for _, real in history_batches(build.db, scored):
        incidence.add_real(real)
    build.write(SYNTHETIC_RATE_RATIOS.table, incidence.rate_ratios())
    if not build.rows(SYNTHETIC_RATE_RATIOS.table):
        build.note(SYNTHETIC_RATE_RATIOS.table, "There is no comparison, since no validation person is at risk.")
    privacy.write()


def _calendar_of(build: "Build", outcomes: Sequence[str]) -> Calendar | None:
    """The baseline's, which is of this cohort also where Delphi is borrowed."""
    baseline = open_baseline(build)
    if not baseline.calendar:
        return None
    calendar = Calendar.flat(len(outcomes), baseline.calendar.last_day)
    column = {name: place for place, name in enumerate(baseline.outcomes)}
    known = [place for place, name in enumerate(outcomes) if name in column]
    calendar.levels[:, known] = baseline.calendar.levels[:, [column[outcomes[place]] for place in known]]
    return calendar
