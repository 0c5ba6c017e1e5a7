"""Dividing stale steps into Dagster runs, in the order in which the command line and the sensors launch them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lifecourse.assets.engine.freshness import FRESH
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.plan import Plan

EXTRACT_JOB, REPORT_JOB, REFRESH_JOB, DRIFT_JOB = "extract_all", "report_all", "refresh", "accept_drift"
# On the runs of a refresh that the UI's daemon leads.
REFRESH_TAG = "lifecourse/refresh"
# On the runs that a command launches.
COMMAND_TAG = "lifecourse/command"

# Extraction, then cut-offs with a model of their own, then those that borrow one, then the report.
WAVES = range(4)


class Place(NamedTuple):
    """Runs are launched in this order. Those of one wave need nothing of each other."""

    wave: int
    job: str
    cutoff: str  # empty for a job without partitions


@dataclass(frozen=True)
class Run:
    place: Place
    keys: tuple[Key, ...]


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
        coming: set[Key] = set()
        for step in members:
            if not freshness.is_fresh(step) and all(k in coming or freshness.of(k) == FRESH for k in step.inputs):
                coming.update(step.keys)
        if coming:
            runs.append(Run(place, tuple(sorted(coming, key=str))))
    return runs


def _by_place(steps: Sequence[Step]) -> list[tuple[Place, list[Step]]]:
    """A Dagster run has one job and one partition."""
    runs: dict[tuple[str, str], list[Step]] = defaultdict(list)
    for step in steps:
        runs[job_name(step), step.cutoff or ""].append(step)
    return sorted((Place(_wave(members), *where), members) for where, members in runs.items())


def _wave(members: Sequence[Step]) -> int:
    if members[0].cohort is None:
        return 3
    if members[0].cutoff is None:
        return 0
    return 2 if any(key.cohort != step.cohort for step in members for key in step.inputs) else 1
