"""Launching stale steps as Dagster runs, from the command line, with no daemon."""

import logging
import uuid
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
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


def launch(plan: Plan, steps: Sequence[Step]) -> list[str]:
    """Build those of the steps that are stale, and return the message of each failure."""
    study, command = plan.study, f"command-{uuid.uuid4().hex}"
    logging.getLogger("dagster").setLevel(logging.CRITICAL)
    on_cluster = study.run.executor == "celery"
    if on_cluster:
        check_workers(study)
    errors: list[str] = []
    lock = plan.store.lock(command)
    with lock, open_instance(study) as instance, ThreadPoolExecutor(study.run.workers) as threads:
        close_killed_runs(instance, plan.store)
        execute = partial(_execute, plan, instance, {_COMMAND_TAG: command, _OUTPUT_TAG: str(plan.store.root)})
        for wave in _waves(steps):
            runs = _still_to_build(plan, wave)
            # On one machine, runs side by side would only share its cores.
            for messages in threads.map(execute, runs) if on_cluster else map(execute, runs):
                errors += messages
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
        borrows = any(key.cohort != step.cohort for step in run for key in step.inputs)
        waves[3 if run[0].stage == "report" else 0 if run[0].cutoff is None else 1 + borrows].append(run)
    return [waves[number] for number in sorted(waves)]


def _still_to_build(plan: Plan, wave: list[list[Step]]) -> list[list[Step]]:
    """Leave out what has turned out fresh, and what needs something that has failed."""
    freshness, runs = plan.freshness(), []
    for steps in wave:
        coming: set[Key] = set()
        for step in steps:
            if not freshness.is_fresh(step) and all(k in coming or freshness.of(k) == FRESH for k in step.inputs):
                coming.update(step.keys)
        runs.append([step for step in steps if step.keys[0] in coming])
    return [run for run in runs if run]


def _execute(plan: Plan, instance: dg.DagsterInstance, tags: dict[str, str], steps: list[Step]) -> list[str]:
    study, cutoff = plan.study, steps[0].cutoff
    register_cutoffs(instance, steps)
    job = dg.build_reconstructable_job(
        __name__,
        asset_job.__name__,
        (str(study.file), sha256(study.file), job_name(steps[0])),
        {},
        str(plan.store.state),
    )
    with dg.execute_job(
        job,
        instance,
        run_config=_QUIET,
        tags=tags | ({"dagster/partition": cutoff} if cutoff else {}),
        asset_selection=[asset_key(key) for step in steps for key in step.keys],
    ) as result:
        failures = [event.step_failure_data for event in result.get_step_failure_events()]
        messages = [f.user_failure_data.description for f in failures if f.user_failure_data]
        if not result.success and not any(messages):
            return [
                f"{steps[0].cohort or 'The report'}: a step ended without a message, as when its process is killed for "
                "lack of memory or the disk is full. `lifecourse ui` shows the run; running again goes on from there."
            ]
        return [message for message in messages if message]
