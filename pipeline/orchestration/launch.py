"""Launching stale steps as Dagster runs, from the command line, with no daemon."""

import logging
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

import dagster as dg

from lifecourse.assets.engine.checksums import sha256
from lifecourse.assets.engine.freshness import FRESH
from lifecourse.assets.engine.step import Step
from lifecourse.assets.engine.store import Store
from lifecourse.assets.engine.warehouse import refresh_warehouse
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study
from lifecourse.orchestration.assets import study_definitions
from lifecourse.orchestration.executors import check_workers
from lifecourse.orchestration.instance import open_instance, register_cutoffs
from lifecourse.orchestration.killed_runs import close_killed_runs
from lifecourse.orchestration.metadata import asset_key
from lifecourse.orchestration.runs import COMMAND_TAG, Run, Wave, next_runs

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_INTERRUPTIONS = (KeyboardInterrupt.__name__, dg.DagsterExecutionInterruptedError.__name__)


def asset_job(study_file: str, version: str, name: str) -> dg.JobDefinition:
    """Called in every process that runs a step. `version` keeps a worker from reusing the job of an older study."""
    return _definitions(study_file, version).resolve_job_def(name)


@lru_cache(maxsize=1)
def _definitions(study_file: str, version: str) -> dg.Definitions:
    return study_definitions(load_study(Path(study_file)))


def launch(plan: Plan, steps: Sequence[Step]) -> list[str]:
    """Build those of the steps that are stale, and return the message of each failure."""
    study = plan.study
    check_workers(study)
    errors: list[str] = []
    with open_instance(study) as instance:
        close_killed_runs(instance, study)
        runs = next_runs(plan, steps)
        while runs:
            register_cutoffs(instance, (key for run in runs for key in run.keys))
            if len(runs) > 1:
                # Not threads: two Dagster runs in one process deadlock as they set up logging.
                with ProcessPoolExecutor(min(len(runs), study.run.workers), get_context("spawn")) as pool:
                    errors += chain.from_iterable(pool.map(partial(_execute_apart, study.file), runs))
            else:
                errors += _execute(study.file, runs[0], instance)
            refresh_warehouse(study)
            if runs[0].place.wave == Wave.FIRST_REPORT and not errors:
                page = plan.store.folder(runs[0].keys[0]) / "index.html"
                print(f"The main results can be read while the rest is built: {page}", flush=True)
            runs = next_runs(plan, steps, after=runs[-1].place)
    freshness = plan.freshness()
    left = [key for step in steps for key in step.keys if freshness.of(key) != FRESH]
    if left and not errors:
        errors.append(
            f"{left[0]} is {freshness.of(left[0]).state} after the run: {freshness.of(left[0]).reason}. Run again."
        )
    return list(dict.fromkeys(errors))


def _execute_apart(study_file: Path, run: Run) -> list[str]:
    with open_instance(load_study(study_file)) as instance:
        return _execute(study_file, run, instance)


def _execute(study_file: Path, run: Run, instance: dg.DagsterInstance) -> list[str]:
    logging.getLogger("dagster").setLevel(logging.CRITICAL)
    study, (_, name, cutoff) = load_study(study_file), run.place
    arguments: tuple = (str(study_file), sha256(study_file), name)
    job = dg.build_reconstructable_job(__name__, asset_job.__name__, arguments, {}, str(Store(study.output).state))
    tags = {COMMAND_TAG: "true", **run.tags} | ({"dagster/partition": cutoff} if cutoff else {})
    with dg.execute_job(job, instance, _QUIET, tags, asset_selection=list(map(asset_key, run.keys))) as result:
        # Dagster catches Ctrl-C, and ends only this run.
        ends = [event.job_failure_data.error for event in result.all_events if event.is_job_failure]
        if any(error and error.cls_name in _INTERRUPTIONS for error in ends):
            raise KeyboardInterrupt
        failures = [event.step_failure_data.user_failure_data for event in result.get_step_failure_events()]
        messages = [failure.description for failure in failures if failure and failure.description]
        if result.success or messages:
            return messages
    return [
        f"{name}: a step ended without a message, as when its process is killed for lack of memory or the disk is "
        "full. `lifecourse ui` shows the run; running again goes on from there."
    ]
