"""Refreshing from the UI: the action, the sensor for a new extract and the schedule.

A refresh is the asset runs that `lifecourse run` would launch, one after another. Its state is in the tags of those
runs, so it goes on after a restart of the UI.
"""

import json
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import dagster as dg
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition as AssetJob

from lifecourse.assets.engine.freshness import recipe_of
from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.store import Store
from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.engine.withdrawals import has_new_withdrawals
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract import drift
from lifecourse.assets.extract.arrival import footprint, why_not_whole
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import Study, load_study
from lifecourse.orchestration.assets import study_definitions
from lifecourse.orchestration.executors import check_workers
from lifecourse.orchestration.extracts import headers_check
from lifecourse.orchestration.instance import register_cutoffs
from lifecourse.orchestration.killed_runs import UNFINISHED, close_killed_runs, watched
from lifecourse.orchestration.metadata import asset_key, input_version_tag, safely
from lifecourse.orchestration.runs import DRIFT_JOB, REFRESH_JOB, REFRESH_TAG, Place, Wave, next_runs
from lifecourse.orchestration.status import ALL_FRESH, REFRESH, STATUS, STATUS_SPEC, STUDY_GROUP
from lifecourse.orchestration.status_sensor import TICK_SECONDS, status_sensor

_RUNNING = dg.DefaultSensorStatus.RUNNING
_REQUEST = "request"  # the other values of REFRESH_TAG are the numbers of waves
_WAVE_TAGS = [str(wave.value) for wave in Wave]
_LAUNCHED = "A refresh was launched for these files."
_Tick = dg.SensorResult | dg.SkipReason


def ui_definitions(study: Study) -> dg.Definitions:
    """The study's assets and jobs, and what only the UI and its daemon need."""
    path, settings, built = study.file, study.refresh, study_definitions(study)
    asset_jobs = list(built.jobs or ())
    here = watched(dg.in_process_executor, Store(study.output))
    about = "Builds every table that is not fresh, and no other. The sensor `build_stale` launches its runs."

    @dg.multi_asset(specs=[dg.AssetSpec(REFRESH, deps=[STATUS], description=about, group_name=STUDY_GROUP)])
    def request_refresh(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        safely("refresh", lambda: tidy_store(load_study(path)))
        _request(context)
        return dg.MaterializeResult(tags={input_version_tag(STATUS): ALL_FRESH})

    @dg.op
    def accept_refused_extracts(context: dg.OpExecutionContext) -> None:
        cohorts = safely(DRIFT_JOB, lambda: _accept_drift(Plan(load_study(path))))
        context.log.info(f"Any drift in today's files of {', '.join(cohorts)} is accepted.")
        _request(context)

    @dg.job(
        name=DRIFT_JOB,
        executor_def=here,
        description="Accepts the drift of each refused extract, and refreshes. Read its failed check first.",
    )
    def accept_drift() -> None:
        accept_refused_extracts()

    @dg.sensor(
        jobs=asset_jobs,
        minimum_interval_seconds=min(30, settings.settle_seconds),
        default_status=_RUNNING if settings.sensor else dg.DefaultSensorStatus.STOPPED,
        description="Starts a refresh when a new extract or list of withdrawals is whole and at rest.",
    )
    def new_extract(context: dg.SensorEvaluationContext) -> _Tick:
        return safely("looking for a new extract", lambda: _look_for_extract(context, load_study(path)))

    @dg.sensor(
        jobs=asset_jobs,
        minimum_interval_seconds=TICK_SECONDS,
        default_status=_RUNNING,
        description="Launches the next run of a refresh when the last has ended. Without it, no refresh gets further.",
    )
    def build_stale(context: dg.SensorEvaluationContext) -> _Tick:
        return safely("refresh", lambda: _continue_refresh(context, load_study(path)))

    refresh = dg.define_asset_job(REFRESH_JOB, [REFRESH], description=about, executor_def=here)
    automation = dg.Definitions(
        [STATUS_SPEC, request_refresh],
        asset_checks=[headers_check(study, cohort) for cohort in study.cohorts],
        jobs=[refresh, accept_drift],
        sensors=[status_sensor(path), new_extract, build_stale],
        schedules=[_schedule(study, refresh)] if settings.cron else [],
    )
    return dg.Definitions.merge(built, automation)


def _request(context: dg.AssetExecutionContext | dg.OpExecutionContext) -> None:
    context.instance.add_run_tags(context.run.run_id, {REFRESH_TAG: _REQUEST})
    context.log.info("The sensor build_stale now launches runs for whatever is not fresh. They appear under Runs.")


def _accept_drift(plan: Plan) -> list[str]:
    """Only of files that a run has refused, so that nobody accepts what they have not seen."""
    freshness = plan.freshness()
    refused = [cohort for cohort in plan.study.cohorts if freshness.of(Key(cohort, "people")).state == "failed"]
    if not refused:
        raise InputError("No run has refused today's extracts, so there is nothing to accept. Launch the job refresh.")
    for cohort in refused:
        drift.accept_drift(plan.study, cohort, recipe_of(plan.store, plan.step_of[Key(cohort, "people")]).files)
    return refused


def _schedule(study: Study, refresh: AssetJob) -> dg.ScheduleDefinition:
    def when_stale() -> dg.RunRequest | dg.SkipReason:
        plan = Plan(load_study(study.file))
        is_fresh = all(map(plan.freshness().is_fresh, plan.steps))
        return dg.SkipReason("Everything is up to date.") if is_fresh else dg.RunRequest()

    try:
        return dg.ScheduleDefinition(
            "scheduled_refresh",
            cron_schedule=study.refresh.cron,
            job=refresh,
            execution_fn=lambda context: safely("the schedule", when_stale),
            execution_timezone=study.refresh.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description="Starts a refresh if any table is not fresh.",
        )
    except dg.DagsterInvalidDefinitionError:
        raise InputError(f'{study.file}: refresh.cron is not a cron schedule. Write one such as "0 2 * * *".') from None


def _continue_refresh(context: dg.SensorEvaluationContext, study: Study) -> _Tick:
    """The cursor holds the last request and the last run that have been acted on."""
    instance = context.instance
    close_killed_runs(instance, study)
    if _is_refreshing(instance):
        return dg.SkipReason("A run of the refresh is under way.")
    request, last = _latest_runs(instance)
    now = [run and run.run_id for run in (request, last)]
    # A new deployment has no cursor, and must not act on the old requests in its history.
    before = datetime.now(UTC) - timedelta(minutes=5)
    seen = json.loads(context.cursor or "null") or [run and run.run_id for run in _latest_runs(instance, before)]
    tick: _Tick = dg.SkipReason("No refresh is under way.")
    if now[0] != seen[0] and request:
        tick = _launch(context, Plan(study))
    elif now[1] != seen[1] and last and last.status != dg.DagsterRunStatus.CANCELED:
        place = Place(Wave(int(last.tags[REFRESH_TAG])), last.job_name, last.tags.get("dagster/partition", ""))
        tick = _launch(context, Plan(study), place)
    context.update_cursor(json.dumps(now))
    return tick


def _latest_runs(instance: dg.DagsterInstance, before: datetime | None = None) -> list[dg.DagsterRun | None]:
    """The last run that asked for a refresh, and the last that was part of one."""
    filters = (dg.RunsFilter(tags={REFRESH_TAG: tags}, updated_before=before) for tags in ([_REQUEST], _WAVE_TAGS))
    return [next(iter(instance.get_runs(wanted, limit=1)), None) for wanted in filters]


def _is_refreshing(instance: dg.DagsterInstance) -> bool:
    return bool(instance.get_run_ids(dg.RunsFilter(statuses=UNFINISHED, tags={REFRESH_TAG: [_REQUEST, *_WAVE_TAGS]})))


def _launch(context: dg.SensorEvaluationContext, plan: Plan, after: Place | None = None) -> _Tick:
    runs = next_runs(plan, plan.steps, after)
    if not runs:
        return dg.SkipReason("Nothing is left that can be built.")
    keys = [key for run in runs for key in run.keys]
    assert context.repository_def
    if new := next((key for key in keys if not context.repository_def.asset_graph.has(asset_key(key))), None):
        raise InputError(f'{plan.study.file}: the UI does not know {new} yet. Press "Reload definitions".')
    check_workers(plan.study)
    register_cutoffs(context.instance, keys)
    return dg.SensorResult(
        [
            dg.RunRequest(
                job_name=run.place.job,
                partition_key=run.place.cutoff or None,
                asset_selection=list(map(asset_key, run.keys)),
                tags={REFRESH_TAG: str(run.place.wave.value), **run.tags},
            )
            for run in runs
        ]
    )


def _look_for_extract(context: dg.SensorEvaluationContext, study: Study) -> _Tick:
    """The cursor holds the files' footprint, when it was first seen, and what came of it."""
    now = footprint(study)
    seen, since, verdict = json.loads(context.cursor or "[null, 0, null]")
    # A run that was killed at its start has not applied the withdrawals.
    is_undone = verdict == _LAUNCHED and not _is_refreshing(context.instance) and _has_withdrawals_to_apply(study)
    if now != seen or is_undone:
        context.update_cursor(json.dumps([now, time.time(), None]))
        return dg.SkipReason("Files have changed. Waiting until they are at rest.")
    if verdict or time.time() - since < study.refresh.settle_seconds:
        return dg.SkipReason(verdict or "Waiting until the files are at rest.")

    plan = Plan(study)
    reasons = {cohort: _why_not_refresh(plan, cohort) for cohort in study.cohorts}
    is_due = None in reasons.values() or _has_withdrawals_to_apply(study)
    verdict = _LAUNCHED if is_due else " ".join(f"{cohort}: {reason}" for cohort, reason in reasons.items())
    tick = _launch(context, plan) if is_due else dg.SkipReason(verdict)
    context.update_cursor(json.dumps([now, since, verdict]))
    return tick


def _has_withdrawals_to_apply(study: Study) -> bool:
    for cohort in study.cohorts:
        with suppress(InputError):  # an unreadable list shows on the cohort's extract
            if has_new_withdrawals(study, cohort) and Store(study.output).stored_keys(cohort):
                return True
    return False


def _why_not_refresh(plan: Plan, cohort: str) -> str | None:
    key = Key(cohort, "people")
    try:
        if reason := why_not_whole(plan.study, cohort):
            return reason
        stored = plan.store.manifest(key)
        if stored and stored.recipe.files == recipe_of(plan.store, plan.step_of[key]).files:
            return "Its extract is the one that was read."
    except InputError as error:
        return str(error)
    verdict = plan.freshness().of(key)
    return f"This extract has been refused. {verdict.reason}" if verdict.state == "failed" else None
