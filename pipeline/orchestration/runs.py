"""Dividing stale steps into Dagster runs, in the order in which the command line and the sensors launch them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from lifecourse.assets.engine.freshness import FRESH
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.plan import Plan

EXTRACT_JOB, REPORT_JOB, REFRESH_JOB, DRIFT_JOB = "extract_all", "report_all", "refresh", "accept_drift"
# On the runs of a refresh that the UI's daemon leads.
REFRESH_TAG = "lifecourse/refresh"
# On the runs that a command launches.
COMMAND_TAG = "lifecourse/command"
# On a run that draws the report before the secondary steps are built.
FIRST_REPORT_TAG = "lifecourse/first_report"


class Wave(IntEnum):
    EXTRACTION = 0
    OWN_MODELS = 1
    BORROWED_MODELS = 2
    FIRST_REPORT = 3
    SECONDARY = 4
    REPORT = 5


class Place(NamedTuple):
    """Runs are launched in this order. Those of one wave need nothing of each other."""

    wave: Wave
    job: str
    cutoff: str  # empty for a job without partitions


@dataclass(frozen=True)
class Run:
    place: Place
    keys: tuple[Key, ...]

    @property
    def tags(self) -> dict[str, str]:
        return {FIRST_REPORT_TAG: "true"} if self.place.wave == Wave.FIRST_REPORT else {}


def dagster_name(*parts: str | None) -> str:
    return re.sub(r"\W", "_", "_".join(part for part in parts if part is not None))


def cutoff_job(cohort: str | None) -> str:
    return dagster_name(cohort, "at_cutoff")


def job_name(step: Step) -> str:
    """A job's assets have one set of partitions, so each cohort's cut-offs have a job of their own."""
    if step.cutoff:
        return cutoff_job(step.cohort)
    return EXTRACT_JOB if step.cohort else REPORT_JOB


def next_runs(plan: Plan, steps: Sequence[Step], after: Place | None = None) -> list[Run]:
    """What to launch once the run at `after` has ended. Leaves out what is fresh, and what needs a failed step."""
    freshness, runs = plan.freshness(), list[Run]()
    for place, members in _by_place(steps):
        if after and place <= after:
            continue
        # On one machine, runs side by side would only share its cores and its memory.
        if runs and (plan.study.run.executor != "celery" or place.wave > runs[0].place.wave):
            break
        if place.wave == Wave.FIRST_REPORT:
            runs += [Run(place, first.keys)] if (first := plan.first_report()) else []
            continue
        coming: set[Key] = set()
        for step in members:
            if not freshness.is_fresh(step) and all(k in coming or freshness.of(k) == FRESH for k in step.inputs):
                coming.update(step.keys)
        if coming:
            runs.append(Run(place, tuple(sorted(coming, key=str))))
    return runs


def _by_place(steps: Sequence[Step]) -> list[tuple[Place, list[Step]]]:
    """A Dagster run has one job and one partition."""
    runs: dict[tuple[str, str, bool], list[Step]] = defaultdict(list)
    for step in steps:
        runs[job_name(step), step.cutoff or "", step.is_secondary].append(step)
    places = {Place(_wave(members), job, cutoff): members for (job, cutoff, _), members in runs.items()}
    if Place(Wave.REPORT, REPORT_JOB, "") in places:
        places[Place(Wave.FIRST_REPORT, REPORT_JOB, "")] = []
    return sorted(places.items())


def _wave(members: Sequence[Step]) -> Wave:
    if members[0].cohort is None:
        return Wave.REPORT
    if members[0].is_secondary:
        return Wave.SECONDARY
    if members[0].cutoff is None:
        return Wave.EXTRACTION
    borrows = any(key.cohort != step.cohort for step in members for key in step.inputs)
    return Wave.BORROWED_MODELS if borrows else Wave.OWN_MODELS
