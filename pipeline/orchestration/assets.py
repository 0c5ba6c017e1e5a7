"""Each step of a study as a Dagster asset with a blocking check per table."""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import dagster as dg

from lifecourse.assets.engine.build import PROGRESS
from lifecourse.assets.engine.publish import bring_up_to_date
from lifecourse.assets.engine.step import Key, Step, study_cutoffs
from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.engine.warehouse import refresh_warehouse
from lifecourse.assets.errors import InputError, RefusedError, UnexpectedError, without_values
from lifecourse.assets.extract.arrival import wait_until_at_rest, why_not_whole
from lifecourse.assets.plan import Plan, check_cutoff, cohort_steps, cutoff_steps
from lifecourse.assets.report.steps import report_step
from lifecourse.assets.study import Study, load_study
from lifecourse.orchestration.executors import executor_of
from lifecourse.orchestration.extracts import extract_key, extract_spec, extract_version, reads_extract
from lifecourse.orchestration.instance import cutoffs_of
from lifecourse.orchestration.io_manager import IO_MANAGER, TableLoader
from lifecourse.orchestration.metadata import (
    CHECK,
    asset_key,
    check_metadata,
    declared_metadata,
    input_version_tag,
    passed_metadata,
    state_sentence,
    stored_metadata,
)
from lifecourse.orchestration.report_server import REPORT_VARIABLE
from lifecourse.orchestration.runs import (
    COMMAND_TAG,
    EXTRACT_JOB,
    FIRST_REPORT_TAG,
    REFRESH_TAG,
    REPORT_JOB,
    dagster_name,
    job_name,
)

_Result = dg.MaterializeResult | dg.AssetCheckResult

_ABOUT_CHECK = (
    "Passes while the table is fresh at every cut-off and has passed its Great Expectations suite. "
    "Warns when it is stale, and fails when its last build was refused."
)
_ABOUT_JOBS = {
    EXTRACT_JOB: "Reads each cohort's extract, and builds the tables that have no cut-off.",
    REPORT_JOB: "Draws the report: of the main results in the course of a refresh, and whole at its end.",
}
_PROGRESS_SECONDS = 5


def study_definitions(study: Study) -> dg.Definitions:
    """Every cut-off of a cohort has the same steps, so its first stands for all."""
    steps = [
        step
        for cohort in study.cohorts
        for step in (*cohort_steps(study, cohort), *cutoff_steps(study, cohort, study_cutoffs(study, cohort)[0]))
    ]
    # The report reads everything. The graph stays legible with only the arrows that are not implied.
    used = {key for step in steps for key in step.inputs}
    last = [step.keys[0] for step in steps if used.isdisjoint(step.keys)]
    report = report_step(study, steps)
    assets = [*(_asset(study.file, step, step.inputs) for step in steps), _asset(study.file, report, last)]
    members: dict[str, list[Key]] = defaultdict(list)
    for step in (*steps, report):
        members[job_name(step)] += step.keys
    jobs = [
        dg.define_asset_job(
            name,
            list(map(asset_key, keys)),
            description=_ABOUT_JOBS.get(name, f"Builds the models and results of {keys[0].cohort} at a cut-off."),
        )
        for name, keys in members.items()
    ]
    return dg.Definitions(
        [*(extract_spec(study, cohort) for cohort in study.cohorts), *assets],
        jobs=jobs,
        resources={IO_MANAGER: TableLoader(study_file=str(study.file))},
        executor=executor_of(study),
    )


def _asset(study_file: Path, step: Step, inputs: Sequence[Key]) -> dg.AssetsDefinition:
    cohort, table = step.cohort, step.keys[0].table
    partitions = cutoffs_of(cohort) if cohort and step.cutoff else None
    deps = [dg.AssetDep(asset_key(key), partition_mapping=_lent_partition(step, key)) for key in inputs]
    deps += [dg.AssetDep(extract_key(cohort))] if cohort and reads_extract(step) else []
    raw = [dg.AssetDep(asset_key(key)) for key in step.keys if key.table.startswith("raw_")]
    url = None if cohort else os.environ.get(REPORT_VARIABLE)
    specs = [
        dg.AssetSpec(
            asset_key(key),
            deps=deps if key.table.startswith("raw_") else [*deps, *raw],
            description=f"[Open the report]({url}). {output.description}" if url else output.description,
            group_name=dagster_name(cohort, step.feature),
            metadata={"report": dg.MetadataValue.url(url)} if url else declared_metadata(output),
            partitions_def=partitions,
        ).with_io_manager_key(IO_MANAGER)
        for key, output in zip(step.keys, step.outputs, strict=True)
    ]
    # One for all cut-offs: outside a run, Dagster can store only one result for each partition of a check.
    checks = [dg.AssetCheckSpec(CHECK, asset=spec.key, description=_ABOUT_CHECK, blocking=True) for spec in specs]
    name = dagster_name(cohort, "", table) if cohort else table

    @dg.multi_asset(name=name, specs=specs, check_specs=checks, can_subset=True)
    def materialise(context: dg.AssetExecutionContext) -> Iterator[_Result]:
        key = Key(cohort, table, context.partition_key if partitions else None)
        try:
            yield from _results(context, study_file, key)
            return
        except Exception as error:
            safe = without_values(error, str(key))
        yield from _failed_checks(context, key, safe)
        # Raised outside the handler, since Dagster stores the whole chain of errors.
        raise dg.Failure(str(safe), allow_retries=False)

    return materialise


def _results(context: dg.AssetExecutionContext, study_file: Path, first: Key) -> Iterator[_Result]:
    # Read again, so that an edit of the study file counts without a reload of the UI.
    study = load_study(study_file)
    tidy_store(study, with_warehouse=False)
    if first.cohort in study.cohorts and first.cutoff:
        check_cutoff(study, first.cohort or "", first.cutoff)
    plan = Plan(study, {first.cohort: [first.cutoff]} if first.cohort and first.cutoff else None)
    if first not in plan.step_of:
        raise InputError(f"{study.file}: the study no longer has {first}. Reload the definitions in the UI.")
    step = plan.step_of[first]
    if FIRST_REPORT_TAG in context.run.tags:
        step = plan.first_report() or step
    extract_of = first.cohort if reads_extract(step) else None
    if extract_of and REFRESH_TAG in context.run.tags:
        _wait_for_whole_extract(context, study, extract_of)
    with _progress_in_log(context):
        was_built = bring_up_to_date(study, step, plan.step_of)
    if COMMAND_TAG not in context.run.tags:  # a command does so once for the whole run
        refresh_warehouse(study)
    for key in step.keys:
        manifest, asset = plan.store.manifest(key), asset_key(key)
        if manifest is None:
            raise InputError(f"{plan.store.folder(key)}: it was removed just after it was built. Run again.")
        if asset in context.selected_asset_keys:
            # Dagster would note the extract that the sensor saw last, which may not be the one that was read.
            read = {input_version_tag(extract_key(extract_of)): extract_version(manifest.recipe)} if extract_of else {}
            yield dg.MaterializeResult(
                asset_key=asset,
                metadata=stored_metadata(plan.store, key, manifest, was_built),
                data_version=dg.DataVersion(manifest.content_hash),
                tags=read,
            )
        if dg.AssetCheckKey(asset, CHECK) in context.selected_asset_check_keys:
            result = partial(dg.AssetCheckResult, asset_key=asset, check_name=CHECK)
            if manifest.is_preliminary:
                why = state_sentence(key, plan.freshness().of(key))
                yield result(passed=False, severity=dg.AssetCheckSeverity.WARN, description=why)
            else:
                yield result(passed=True, metadata=passed_metadata(manifest))


def _wait_for_whole_extract(context: dg.AssetExecutionContext, study: Study, cohort: str) -> None:
    """A refresh may have been started by the clock, or by another cohort's extract."""
    context.log.info(f"The extract is read once no file has changed for {study.refresh.settle_seconds} seconds.")
    wait_until_at_rest(study, study.refresh.settle_seconds)
    reason = None
    with suppress(InputError):  # the step itself will say what is wrong
        reason = why_not_whole(study, cohort)
    if reason:
        raise InputError(f"{cohort} was not refreshed: {reason}")


@contextmanager
def _progress_in_log(context: dg.AssetExecutionContext) -> Iterator[None]:
    """So that a long step does not look like a hang. Each line is a write to a database, so some are left out."""

    class Forward(logging.Handler):
        due = time.monotonic() + _PROGRESS_SECONDS

        def emit(self, record: logging.LogRecord) -> None:
            if time.monotonic() >= self.due:
                self.due = time.monotonic() + _PROGRESS_SECONDS
                context.log.info(record.getMessage())

    PROGRESS.addHandler(handler := Forward())
    try:
        yield
    finally:
        PROGRESS.removeHandler(handler)


def _failed_checks(
    context: dg.AssetExecutionContext, first: Key, error: InputError | UnexpectedError
) -> Iterator[_Result]:
    if not isinstance(error, RefusedError):
        return
    selected = sorted(check.asset_key for check in context.selected_asset_check_keys)
    failed = {asset_key(Key(first.cohort, table)): measures for table, measures in error.failures.items()}
    # Tables that are built together are refused together.
    for asset in [asset for asset in selected if asset in failed] or selected:
        metadata = check_metadata(failed[asset]) if asset in failed else {}
        yield dg.AssetCheckResult(
            passed=False, asset_key=asset, check_name=CHECK, description=str(error), metadata=metadata
        )


def _lent_partition(step: Step, key: Key) -> dg.PartitionMapping | None:
    is_lent = step.cohort and key.cohort != step.cohort
    return dg.SpecificPartitionsPartitionMapping([key.cutoff]) if is_lent and key.cutoff else None
