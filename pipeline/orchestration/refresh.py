"""Keeping a study up to date by itself: one job, and the sensor and schedule that launch it."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import dagster as dg

from lifecourse.assets.errors import InputError, RefusedError, without_values
from lifecourse.assets.extract.arrival import footprint, wait_until_at_rest, why_not_whole
from lifecourse.assets.plan import Plan
from lifecourse.assets.runner import Outcome, build_in_turn
from lifecourse.assets.steps import Key, Step
from lifecourse.assets.store.freshness import recipe_of
from lifecourse.assets.store.manifest import digest
from lifecourse.assets.store.upkeep import tidy_store
from lifecourse.assets.store.withdrawals import has_new_withdrawals
from lifecourse.assets.study import Study, load_study
from lifecourse.orchestration.instance import register_cutoffs
from lifecourse.orchestration.launch import close_killed_runs
from lifecourse.orchestration.metadata import CHECK, asset_key, check_metadata, passed_metadata, stored_metadata

_RUNNING = dg.DefaultSensorStatus.RUNNING


def automation(study: Study) -> dg.Definitions:
    path, settings = study.file, study.refresh

    # One step for all, since a run of assets has one partition and a refresh spans every cut-off.
    @dg.op(description="Builds every stale table and model, of all cohorts and cut-offs.")
    def build_what_is_stale(context: dg.OpExecutionContext) -> None:
        try:
            errors = _refresh(context, path)
        except Exception as error:
            errors = [str(without_values(error, "refresh"))]
        if errors:
            raise dg.Failure("\n".join(errors), allow_retries=False)

    @dg.job(description="Does what `lifecourse run` does.", executor_def=dg.in_process_executor)
    def refresh() -> None:
        build_what_is_stale()

    @dg.sensor(default_status=_RUNNING, description="Offers the study's cut-offs as partitions. Launches nothing.")
    def cutoffs(context: dg.SensorEvaluationContext) -> None:
        plan = Plan(load_study(path))
        register_cutoffs(context.instance, plan.steps)
        close_killed_runs(context.instance, plan.store)

    @dg.sensor(
        job=refresh,
        minimum_interval_seconds=min(30, settings.settle_seconds),
        default_status=_RUNNING if settings.sensor else dg.DefaultSensorStatus.STOPPED,
        description="Launches one refresh when a new extract or list of withdrawals is whole and at rest.",
    )
    def new_extract(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        try:
            return _look(context, load_study(path))
        except Exception as error:
            return dg.SkipReason(str(without_values(error, "looking for a new extract")))

    schedules = [_schedule(study, refresh)] if settings.cron else []
    return dg.Definitions(jobs=[refresh], sensors=[cutoffs, new_extract], schedules=schedules)


def _schedule(study: Study, refresh: dg.JobDefinition) -> dg.ScheduleDefinition:
    def when_stale(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        plan = Plan(load_study(study.file))
        is_fresh = all(map(plan.freshness().is_fresh, plan.steps))
        return dg.SkipReason("Everything is up to date.") if is_fresh else dg.RunRequest()

    try:
        return dg.ScheduleDefinition(
            "scheduled_refresh",
            cron_schedule=study.refresh.cron,
            job=refresh,
            execution_fn=when_stale,
            execution_timezone=study.refresh.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError:
        raise InputError(f'{study.file}: refresh.cron is not a cron schedule. Write one such as "0 2 * * *".') from None


def _look(context: dg.SensorEvaluationContext, study: Study) -> dg.RunRequest | dg.SkipReason:
    """The cursor holds the files' footprint, when it was first seen, and what came of it."""
    now = footprint(study)
    seen, since, verdict = json.loads(context.cursor or "[null, 0, null]")
    if now != seen:
        context.update_cursor(json.dumps([now, time.time(), None]))
        return dg.SkipReason("Files have changed. Waiting until they are at rest.")
    if verdict or time.time() - since < study.refresh.settle_seconds:
        return dg.SkipReason(verdict or "Waiting until the files are at rest.")

    plan = Plan(study)
    reasons = {cohort: _why_not_refresh(plan, cohort) for cohort in study.cohorts}
    is_due = None in reasons.values()
    verdict = "A refresh was launched for these files." if is_due else " ".join(f"{c}: {r}" for c, r in reasons.items())
    context.update_cursor(json.dumps([now, since, verdict]))
    return dg.RunRequest(run_key=digest([now, since])) if is_due else dg.SkipReason(verdict)


def _why_not_refresh(plan: Plan, cohort: str) -> str | None:
    key = Key(cohort, "people")
    try:
        if has_new_withdrawals(plan.study, cohort) and plan.store.stored_keys(cohort):
            return None
        if reason := why_not_whole(plan.study, cohort):
            return reason
        stored = plan.store.manifest(key)
        if stored and stored.recipe.files == recipe_of(plan.store, plan.step_of[key]).files:
            return "Its extract is the one that was read."
    except InputError as error:
        return str(error)
    verdict = plan.freshness().of(key)
    return f"This extract has been refused. {verdict.reason}" if verdict.state == "failed" else None


def _refresh(context: dg.OpExecutionContext, path: Path) -> list[str]:
    study = load_study(path)
    tidy_store(study)
    wait_until_at_rest(study, study.refresh.settle_seconds)
    plan = Plan(study)
    register_cutoffs(context.instance, plan.steps)
    freshness = plan.freshness()
    stale = [step for step in plan.steps if not freshness.is_fresh(step)]
    # Another cohort's extract may have launched this run.
    stalled = {step.keys[0]: reason for step in stale if (reason := _why_stalled(study, step))}
    errors = [f"{key.cohort} was not refreshed: {reason}" for key, reason in stalled.items()]
    for outcome in build_in_turn(plan, stale, held_back=stalled):
        errors += [str(outcome.error)] if outcome.error else []
        for event in _events(plan, outcome):
            context.log_event(event)  # type: ignore[arg-type]  # it takes check results too
    return errors


def _why_stalled(study: Study, step: Step) -> str | None:
    with suppress(InputError):  # the step itself will say what is wrong
        if step.cohort and step.key("people") in step.keys:
            return why_not_whole(study, step.cohort)
    return None


def _events(plan: Plan, outcome: Outcome) -> Iterator[dg.AssetMaterialization | dg.AssetCheckEvaluation]:
    failures = outcome.error.failures if isinstance(outcome.error, RefusedError) else {}
    for key in outcome.step.keys:
        asset, manifest = asset_key(key), plan.store.manifest(key)
        if key.table in failures:
            metadata = check_metadata(failures[key.table])
            yield dg.AssetCheckEvaluation(
                asset, CHECK, False, metadata, description=str(outcome.error), partition=key.cutoff
            )
        elif outcome.was_built and manifest:
            yield dg.AssetMaterialization(
                asset,
                metadata=stored_metadata(plan.store, key, manifest, was_built=True),
                partition=key.cutoff,
                tags={"dagster/data_version": manifest.content_hash, "dagster/data_version_is_user_provided": "true"},
            )
            yield dg.AssetCheckEvaluation(asset, CHECK, True, passed_metadata(manifest), partition=key.cutoff)
