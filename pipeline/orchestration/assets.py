"""Each step of a study as a Dagster asset with a blocking check per table."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import dagster as dg

from lifecourse.assets.errors import InputError, RefusedError, UnexpectedError, without_values
from lifecourse.assets.plan import Plan, check_cutoff, cohort_steps, cutoff_steps, study_cutoffs
from lifecourse.assets.report.steps import report_step
from lifecourse.assets.steps import Key, Step
from lifecourse.assets.store.publish import bring_up_to_date
from lifecourse.assets.store.upkeep import tidy_store
from lifecourse.assets.study import Study, load_study
from lifecourse.orchestration.executors import executor_of
from lifecourse.orchestration.instance import cutoffs_of
from lifecourse.orchestration.metadata import (
    CHECK,
    asset_key,
    check_metadata,
    declared_metadata,
    passed_metadata,
    stored_metadata,
)

_Result = dg.MaterializeResult | dg.AssetCheckResult


def job_name(step: Step) -> str:
    """A job's assets have one set of partitions, so each cohort's cut-offs have a job of their own."""
    if step.cutoff:
        return _name(step.cohort, "at_cutoff")
    return "extract_all" if step.cohort else f"{step.stage}_all"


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
    members: dict[str, list[dg.AssetKey]] = defaultdict(list)
    for step in (*steps, report):
        members[job_name(step)] += map(asset_key, step.keys)
    jobs = [dg.define_asset_job(name, keys) for name, keys in members.items()]
    return dg.Definitions(assets, jobs=jobs, executor=executor_of(study))


def _asset(study_file: Path, step: Step, inputs: Sequence[Key]) -> dg.AssetsDefinition:
    partitions = cutoffs_of(step.cohort) if step.cohort and step.cutoff else None
    deps = [dg.AssetDep(asset_key(key), partition_mapping=_lent_partition(step, key)) for key in inputs]
    raw = [dg.AssetDep(asset_key(key)) for key in step.keys if key.table.startswith("raw_")]
    specs = [
        dg.AssetSpec(
            asset_key(key),
            deps=deps if key.table.startswith("raw_") else [*deps, *raw],
            description=output.description,
            group_name=_name(step.cohort, step.stage),
            metadata=declared_metadata(output),
            partitions_def=partitions,
        )
        for key, output in zip(step.keys, step.outputs, strict=True)
    ]
    about = "Its Great Expectations suite, run before anything is published."
    checks = [
        dg.AssetCheckSpec(CHECK, asset=spec.key, description=about, blocking=True, partitions_def=partitions)
        for spec in specs
    ]
    cohort, table = step.cohort, step.keys[0].table

    @dg.multi_asset(name=_name(cohort, "", table), specs=specs, check_specs=checks, can_subset=True)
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
    tidy_store(study)
    if first.cohort in study.cohorts and first.cutoff:
        check_cutoff(study, first.cohort or "", first.cutoff)
    plan = Plan(study, {first.cohort: [first.cutoff]} if first.cohort and first.cutoff else None)
    if first not in plan.step_of:
        raise InputError(f"{study.file}: the study no longer has {first}. Reload the definitions in the UI.")
    step = plan.step_of[first]
    was_built = bring_up_to_date(study, step, plan.step_of)
    for key in step.keys:
        manifest, asset = plan.store.manifest(key), asset_key(key)
        if manifest is None:
            raise InputError(f"{plan.store.folder(key)}: it was removed just after it was built. Run again.")
        metadata = stored_metadata(plan.store, key, manifest, was_built)
        if asset in context.selected_asset_keys:
            yield dg.MaterializeResult(
                asset_key=asset, metadata=metadata, data_version=dg.DataVersion(manifest.content_hash)
            )
        if dg.AssetCheckKey(asset, CHECK) in context.selected_asset_check_keys:
            yield dg.AssetCheckResult(
                passed=True, asset_key=asset, check_name=CHECK, metadata=passed_metadata(manifest)
            )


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


def _name(cohort: str | None, *rest: str) -> str:
    return re.sub(r"\W", "_", "_".join((cohort, *rest)) if cohort else rest[-1])
