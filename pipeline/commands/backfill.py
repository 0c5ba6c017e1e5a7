"""`lifecourse backfill`."""

import uuid
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from dateutil.relativedelta import relativedelta

from lifecourse.assets.engine.step import NO_CUTOFF, STAGES, Stage, study_cutoffs
from lifecourse.assets.engine.store import Store, remove_folder
from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.errors import InputError
from lifecourse.assets.plan import Plan, check_cutoff
from lifecourse.assets.settings.base import parse_day
from lifecourse.assets.study import Study, load_study
from lifecourse.commands.run import build_steps

MAX_CUTOFFS = 600


def chosen_cutoffs(listed: Sequence[str], first: str | None, last: str | None, every_months: int) -> list[str]:
    if (first is None) != (last is None) or not (listed or first):
        raise InputError("Name the cut-offs with --cutoff DATE, or give a range with both --from DATE and --to DATE.")
    cutoffs = {NO_CUTOFF if text.lower() == NO_CUTOFF else _day("--cutoff", text).isoformat() for text in listed}
    if first and last:
        start, end = _day("--from", first), _day("--to", last)
        if end < start:
            raise InputError(f"--to {end} is before --from {start}. Swap them.")
        span = relativedelta(end, start)
        # Each is counted from the start, so that 31 January gives 28 February and then 31 March.
        months = range(0, 12 * span.years + span.months + 1, every_months)
        cutoffs |= {(start + relativedelta(months=step)).isoformat() for step in months}
    if len(cutoffs) > MAX_CUTOFFS:
        raise InputError(f"That is {len(cutoffs):,} cut-offs, and the limit is {MAX_CUTOFFS}. Raise --every-months.")
    return sorted(cutoffs)


def backfill_study(path: Path, cohort: str, cutoffs: Sequence[str], until: Stage | None) -> None:
    study = _study_with(path, cohort)
    tidy_store(study)
    for cutoff in cutoffs:
        check_cutoff(study, cohort, cutoff)
    plan = Plan(study, {cohort: cutoffs})
    wanted = [
        step
        for step in plan.step_of.values()
        if step.cohort == cohort
        and step.cutoff in (None, *cutoffs)
        and STAGES.index(step.stage) <= STAGES.index(until or "evaluation")
    ]
    build_steps(plan, plan.with_inputs(wanted))

    plan = Plan(study)
    freshness, report = plan.freshness(), plan.steps[-1]
    if until is None and not freshness.unready_input(report) and not freshness.is_fresh(report):
        build_steps(plan, [report])
    _tell_of_old_report(study)


def remove_cutoffs(path: Path, cohort: str, cutoffs: Sequence[str]) -> None:
    study = _study_with(path, cohort)
    store = Store(study.output)
    if listed := set(cutoffs) & set(study_cutoffs(study, cohort)):
        raise InputError(f"{study.file}: {min(listed)} is a cut-off of {cohort}. Take it out of cutoffs there first.")
    keys = [key for key in store.stored_keys(cohort) if key.cutoff in cutoffs]
    if keys:
        # Moved aside first, so that a kill leaves no half of a bundle.
        bin_folder = store.staging / f"removed-{uuid.uuid4().hex}"
        bin_folder.mkdir(parents=True)
        with store.lock("publish"), store.lock(bin_folder.name):
            for number, key in enumerate(keys):
                store.folder(key).replace(bin_folder / str(number))
                remove_folder(store.table_manifest_path(key).parent)
            remove_folder(bin_folder)
    tidy_store(study)
    _remove_partitions(study, cohort, cutoffs)
    print(f"Removed {len(keys)} tables and models of {cohort}.")
    _tell_of_old_report(study)


def _remove_partitions(study: Study, cohort: str, cutoffs: Sequence[str]) -> None:
    from lifecourse.orchestration.instance import open_instance, partitions_name

    with open_instance(study) as instance:
        for cutoff in cutoffs:
            instance.delete_dynamic_partition(partitions_name(cohort), cutoff)


def _tell_of_old_report(study: Study) -> None:
    plan = Plan(study)
    if not plan.freshness().is_fresh(plan.steps[-1]):
        print("Note: the report is not up to date. `lifecourse run` builds what it lacks, and draws it.")


def _day(flag: str, text: str) -> date:
    try:
        return parse_day(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}.") from None


def _study_with(path: Path, cohort: str) -> Study:
    study = load_study(path)
    study.check_cohort(cohort)
    return study
