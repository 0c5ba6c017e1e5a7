"""Launching stale steps as Dagster runs, from the command line, with no daemon."""

import logging
import uuid
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

import dagster as dg
from filelock import Timeout

from lifecourse.assets.plan import Plan
from lifecourse.assets.steps import Key, Step
from lifecourse.assets.store.checksums import sha256
from lifecourse.assets.store.freshness import FRESH
from lifecourse.assets.store.layout import Store
from lifecourse.assets.study import load_study
from lifecourse.orchestration.assets import job_name, study_definitions
from lifecourse.orchestration.executors import check_workers
from lifecourse.orchestration.instance import open_instance, register_cutoffs
from lifecourse.orchestration.metadata import asset_key

# Names the lock that a command holds while it lives, and the output folder in which that lock lies.
_COMMAND_TAG, _OUTPUT_TAG = "lifecourse/command", "lifecourse/output"
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def asset_job(study_file: str, version: str, name: str) -> dg.JobDefinition:
    """Called in every process that runs a step. `version` keeps a worker from reusing the job of an older study."""
    return study_definitions(load_study(Path(study_file))).resolve_job_def(name)


@dataclass(frozen=True)
class _Run:
    job: str
    cutoff: str | None
    keys: tuple[Key, ...]


def launch(plan: Plan, steps: Sequence[Step]) -> list[str]:
    """Build those of the steps that are stale, and return the message of each failure."""
    study, command = plan.study, f"command-{uuid.uuid4().hex}"
    if study.run.executor == "celery":
        check_workers(study)
    errors: list[str] = []
    lock = plan.store.lock(command)
    with lock, open_instance(study) as instance:
        close_killed_runs(instance, plan.store)
        register_cutoffs(instance, steps)
        execute = partial(_execute, study.file, {_COMMAND_TAG: command, _OUTPUT_TAG: str(plan.store.root)})
        for wave in _waves(steps):
            runs = _still_to_build(plan, wave)
            # On one machine, runs side by side would only share its cores.
            if study.run.executor == "celery" and len(runs) > 1:
                # Not threads: two Dagster runs in one process deadlock as they set up logging.
                with ProcessPoolExecutor(min(len(runs), study.run.workers), get_context("spawn")) as pool:
                    errors += chain.from_iterable(pool.map(execute, runs))
            else:
                errors += chain.from_iterable(map(execute, runs))
    Path(lock.lock_file).unlink(missing_ok=True)
    freshness = plan.freshness()
    left = [key for step in steps for key in step.keys if freshness.of(key) != FRESH]
    if left and not errors:
        errors.append(
            f"{left[0]} is {freshness.of(left[0]).state} after the run: {freshness.of(left[0]).reason}. Run again."
        )
    return list(dict.fromkeys(errors))


def close_killed_runs(instance: dg.DagsterInstance, store: Store) -> None:
    """A killed command's run would stay under way for ever, and hold a place in the UI's queue."""
    unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
    for run in instance.get_runs(dg.RunsFilter(statuses=unfinished, tags={_OUTPUT_TAG: str(store.root)})):
        lock = store.lock(run.tags[_COMMAND_TAG])
        with suppress(Timeout):
            with lock.acquire(timeout=0):
                instance.report_run_failed(run, "The command that started this run was killed.")
            Path(lock.lock_file).unlink(missing_ok=True)


def _waves(steps: Sequence[Step]) -> list[list[list[Step]]]:
    """A Dagster run has one partition. Runs within a wave need nothing of each other."""
    runs: dict[tuple[str | None, ...], list[Step]] = defaultdict(list)
    for step in steps:
        runs[job_name(step), step.cutoff].append(step)
    waves = defaultdict(list)
    for run in runs.values():
        waves[_wave_of(run)].append(run)
    return [waves[number] for number in sorted(waves)]


def _wave_of(run: Sequence[Step]) -> int:
    """Extraction, then cut-offs with a model of their own, then those that borrow one, then the report."""
    if run[0].stage == "report":
        return 3
    if run[0].cutoff is None:
        return 0
    return 2 if any(key.cohort != step.cohort for step in run for key in step.inputs) else 1


def _still_to_build(plan: Plan, wave: list[list[Step]]) -> list[_Run]:
    """Leave out what has turned out fresh, and what needs something that has failed."""
    freshness, runs = plan.freshness(), []
    for steps in wave:
        coming: set[Key] = set()
        for step in steps:
            if not freshness.is_fresh(step) and all(k in coming or freshness.of(k) == FRESH for k in step.inputs):
                coming.update(step.keys)
        if coming:
            runs.append(_Run(job_name(steps[0]), steps[0].cutoff, tuple(sorted(coming, key=str))))
    return runs


def _execute(study_file: Path, tags: dict[str, str], run: _Run) -> list[str]:
    logging.getLogger("dagster").setLevel(logging.CRITICAL)
    study = load_study(study_file)
    arguments: tuple = (str(study_file), sha256(study_file), run.job)
    job = dg.build_reconstructable_job(__name__, asset_job.__name__, arguments, {}, str(Store(study.output).state))
    tags = tags | ({"dagster/partition": run.cutoff} if run.cutoff else {})
    with (
        open_instance(study) as instance,
        dg.execute_job(job, instance, _QUIET, tags, asset_selection=list(map(asset_key, run.keys))) as result,
    ):
        failures = [event.step_failure_data.user_failure_data for event in result.get_step_failure_events()]
        messages = [failure.description for failure in failures if failure and failure.description]
        if result.success or messages:
            return messages
    return [
        f"{run.job}: a step ended without a message, as when its process is killed for lack of memory or the disk is "
        "full. `lifecourse ui` shows the run; running again goes on from there."
    ]
