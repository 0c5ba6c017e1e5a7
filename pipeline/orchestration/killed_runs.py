"""Marking runs whose process has died as failed. Dagster would keep them running for ever, each blocking the queue."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import dagster as dg
from filelock import Timeout

from lifecourse.assets.engine.store import Store
from lifecourse.assets.study import Study
from lifecourse.orchestration.runs import DRIFT_JOB, EXTRACT_JOB, REFRESH_JOB, REPORT_JOB, cutoff_job

_Status = dg.DagsterRunStatus
_STARTED = [_Status.NOT_STARTED, _Status.STARTING, _Status.STARTED, _Status.CANCELING]
UNFINISHED = [_Status.QUEUED, *_STARTED]

_OUTPUT_TAG = "lifecourse/output"
_UI_JOB = "__ASSET_JOB"  # behind the UI's "Materialize"
# A run holds no lock while its process starts, or in its last moment.
_LONGEST_START_SECONDS = 300


def watched(executor: dg.ExecutorDefinition, store: Store) -> dg.ExecutorDefinition:
    """The same executor, holding a lock for as long as it leads a run. The system frees the lock of a dead process."""
    create = executor.executor_creation_fn
    assert create
    return dg.ExecutorDefinition(
        executor.name,
        executor.config_schema,  # type: ignore[arg-type]  # as Dagster's own `configured` passes it
        executor.get_requirements,
        lambda context: _Watched(create(context), store),
        executor.description,
    )


class _Watched(dg.Executor):
    def __init__(self, inner: dg.Executor, store: Store) -> None:
        self._inner, self._store = inner, store

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        run_id = plan_context.run_id
        plan_context.instance.add_run_tags(run_id, {_OUTPUT_TAG: str(self._store.root)})
        lock = self._store.lock(f"run-{run_id}")
        try:
            with lock:
                self._store.write_text(_mark(self._store, run_id), "")
                try:
                    yield from self._inner.execute(plan_context, execution_plan)
                finally:
                    _mark(self._store, run_id).unlink(missing_ok=True)
        finally:
            Path(lock.lock_file).unlink(missing_ok=True)

    @property
    def retries(self) -> Any:
        return self._inner.retries

    def __getattr__(self, name: str) -> Any:
        """Celery's loop asks the run's executor for its settings."""
        return getattr(self._inner, name)


def close_killed_runs(instance: dg.DagsterInstance, study: Study) -> None:
    store = Store(study.output)
    for record in instance.get_run_records(dg.RunsFilter(statuses=_STARTED)):
        run = record.dagster_run
        if (mark := _mark(store, run.run_id)).exists():
            lock = store.lock(f"run-{run.run_id}")
            with suppress(Timeout):
                with lock.acquire(timeout=0):
                    if mark.exists():  # else it has just ended
                        instance.report_run_failed(run, "The process of this run was killed.")
                        mark.unlink()
                Path(lock.lock_file).unlink(missing_ok=True)
        elif _is_ours(run, study):
            events = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
            last_sign = events[0].timestamp if events else record.create_timestamp.timestamp()
            if time.time() - last_sign > _LONGEST_START_SECONDS:
                instance.report_run_failed(run, "No process is working on this run.")


def _mark(store: Store, run_id: str) -> Path:
    """There while the run's lock is held, and left behind by a kill."""
    return store.state / "runs" / run_id


def _is_ours(run: dg.DagsterRun, study: Study) -> bool:
    """Whether this study launched the run. An instance can also hold other studies' runs, and the user's own."""
    if run.tags.get(_OUTPUT_TAG, str(study.output)) != str(study.output):
        return False
    if run.job_name == _UI_JOB:
        return any(key.path[0] in (*study.cohorts, "report", REFRESH_JOB) for key in run.asset_selection or ())
    return run.job_name in (EXTRACT_JOB, REPORT_JOB, REFRESH_JOB, DRIFT_JOB, *map(cutoff_job, study.cohorts))
