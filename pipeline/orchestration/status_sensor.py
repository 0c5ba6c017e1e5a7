"""The sensor that keeps the UI up to date: each table's state, the lists of cut-offs, and runs that were killed."""

import time
from pathlib import Path

import dagster as dg
from pydantic import BaseModel

from lifecourse.assets.engine.checksums import signature
from lifecourse.assets.engine.manifest import digest
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.arrival import footprint
from lifecourse.assets.plan import Plan, check_cutoff
from lifecourse.assets.study import load_study
from lifecourse.orchestration.instance import partitions_name, register_cutoffs
from lifecourse.orchestration.killed_runs import UNFINISHED, close_killed_runs
from lifecourse.orchestration.metadata import safely
from lifecourse.orchestration.status import STATUS, Status, report_source

TICK_SECONDS = 9  # so every ten, as the daemon looks for sensors that are due every five
# With no sign of a change, full scans are at least this far apart, and twenty times the last scan's duration.
_LEAST_PAUSE_SECONDS, _PAUSE_FACTOR = 30, 20
# Someone who has just added a cut-off in the UI needs time to launch it.
_UNUSED_CUTOFF_SECONDS = 600


class _Cursor(BaseModel):
    files: str = ""  # their footprint at the last tick
    signs: str = ""  # the files, the study file and the runs at the last look
    shown: str = ""
    summary: str = ""
    next_look: float = 0
    unused_since: dict[str, float] = {}


def status_sensor(study_file: Path) -> dg.SensorDefinition:
    @dg.sensor(
        minimum_interval_seconds=TICK_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Shows on each asset what `lifecourse status` says of it. Launches nothing.",
    )
    def show_status(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        try:
            return dg.SkipReason(safely("looking at the tables", lambda: _tick(context, study_file)))
        except dg.Failure as failure:
            report_source(context.instance, STATUS, digest(failure.description), {"error": failure.description})
            raise

    return show_status


def _tick(context: dg.SensorEvaluationContext, study_file: Path) -> str:
    instance, study = context.instance, load_study(study_file)
    cursor = _Cursor.model_validate_json(context.cursor or "{}")
    close_killed_runs(instance, study)
    under_way = instance.get_run_ids(dg.RunsFilter(statuses=UNFINISHED))
    history = [under_way, instance.get_run_ids(limit=1), signature(study_file)]
    files = footprint(study)
    # Each look at a file that is still being copied would take its checksum anew.
    is_at_rest, cursor.files = files == cursor.files, files
    if (is_at_rest and digest([files, history]) != cursor.signs) or time.time() >= cursor.next_look:
        started, plan = time.time(), Plan(study)
        register_cutoffs(instance, plan.step_of)
        cursor.unused_since = _drop_unused_cutoffs(instance, plan, cursor.unused_since, bool(under_way))
        assert context.repository_def
        graph = context.repository_def.asset_graph
        status = Status(instance, plan, {node.key: set(node.parent_keys) for node in graph.asset_nodes})
        status.show_overview()
        if (shown := digest([status.fingerprint(), history])) != cursor.shown:
            status.show_assets()
        pause = max(_LEAST_PAUSE_SECONDS, _PAUSE_FACTOR * (time.time() - started))
        cursor.signs, cursor.next_look = digest([files, history]), time.time() + pause
        cursor.shown, cursor.summary = shown, status.summary
    context.update_cursor(cursor.model_dump_json())
    return cursor.summary


def _drop_unused_cutoffs(
    instance: dg.DagsterInstance, plan: Plan, unused_since: dict[str, float], is_busy: bool
) -> dict[str, float]:
    """Drop partitions that are neither in the study nor on disk. Returns since when those that are left were so."""
    left = {}
    for cohort in plan.study.cohorts:
        name, used = partitions_name(cohort), {key.cutoff for key in plan.step_of if key.cohort == cohort}
        for cutoff in set(instance.get_dynamic_partitions(name)) - used:
            since = unused_since.get(f"{cohort}/{cutoff}", time.time())
            try:
                check_cutoff(plan.study, cohort, cutoff)
                is_due = not is_busy and time.time() - since > _UNUSED_CUTOFF_SECONDS
            except InputError:
                # A run of it must first say what is wrong.
                is_due = not instance.get_run_ids(
                    dg.RunsFilter(statuses=UNFINISHED, tags={"dagster/partition": cutoff}), limit=1
                )
            if is_due:
                instance.delete_dynamic_partition(name, cutoff)
            else:
                left[f"{cohort}/{cutoff}"] = since
    return left
