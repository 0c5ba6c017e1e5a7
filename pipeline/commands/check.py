"""`lifecourse check`."""

from collections import defaultdict
from pathlib import Path

from lifecourse.assets.comparators.outside.endpoint import need_client_package
from lifecourse.assets.engine.step import study_cutoffs
from lifecourse.assets.engine.upkeep import repair_store
from lifecourse.assets.engine.withdrawn import read_withdrawals
from lifecourse.assets.errors import InputError, listed
from lifecourse.assets.extract.code_systems import review_maps
from lifecourse.assets.extract.sample_check import check_sample
from lifecourse.assets.extract.steps import delivery_of, side_files, source_of
from lifecourse.assets.files.headers import Found
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import Study, load_study
from lifecourse.commands.durations import duration_lines

_MOST_LISTED = 14


def check_study(path: Path) -> None:
    study = load_study(path)
    repair_store(study)
    faults = []
    for cohort in study.cohorts:
        try:
            _check_cohort(study, cohort)
        except InputError as error:
            faults.append(str(error))
        print(flush=True)
    if faults:
        raise InputError("\nError: ".join(faults))
    steps = Plan(study).steps
    for step in steps:  # each finds a borrowed model, or a comparator's file, that is not there
        if step.stage == "evaluation":
            step.files()
    if study.comparators.language_models:
        need_client_package()
    if study.refresh.cron:
        from lifecourse.orchestration.refresh import ui_definitions

        ui_definitions(study)  # only Dagster knows which schedules it takes
    for line in duration_lines(study, steps):
        print(line)
    print("The headers are in order, and so is a sample of the rows. `lifecourse run` checks them all.")


def _check_cohort(study: Study, cohort: str) -> None:
    settings = study.cohorts[cohort]
    kind = ", synthetic" * settings.is_synthetic + ", simulated" * settings.is_simulated
    print(f"{cohort}: {settings.source}{kind}, in {settings.path}")
    delivery, others = delivery_of(study, cohort), side_files(study, cohort)
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for found in delivery.found:
        alike[found.kind.name, *_columns(found)].append(found.file.name)
    for (kind, used, unused), names in alike.items():
        print(
            f"  Taken for {kind}: {listed(names, _MOST_LISTED)}\n    Reads {used}"
            + (f"\n    Ignores {unused}" if unused else "")
        )
    for role, file in others.items():
        print(f"  Also reads {role}: {file}")
    if settings.withdrawals:
        print(f"  People who have withdrawn: {len(read_withdrawals(settings)):,}")
    ignored = defaultdict(list)
    for name, why in delivery.ignored.items():
        ignored[why].append(name)
    for why, names in ignored.items():
        print(f"  Ignored ({why}): {listed(names, _MOST_LISTED)}")
    for gap in (*source_of(study, cohort).review(settings, delivery), *review_maps(settings)):
        print(f"  {gap}")
    without = "none, as each person has an index date" if settings.index else "none, so there is no longitudinal test"
    print(f"  Cut-offs: {', '.join(study_cutoffs(study, cohort)) if settings.cutoffs else without}")
    for remark in check_sample(study, cohort, source_of(study, cohort), delivery):
        print(f"  {remark}")


def _columns(found: Found) -> tuple[str, str]:
    names = found.header.names
    used = [
        names[place] if names[place].lower() == field.name else f"{names[place]} as {field.name}"
        for place, field in sorted(found.columns.items())
    ]
    unused = [name for place, name in enumerate(names) if name and place not in found.columns]
    return listed(used, _MOST_LISTED), listed(unused, _MOST_LISTED)
