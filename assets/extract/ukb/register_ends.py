"""When each register stops seeing the people of each nation."""

import pyarrow as pa

from lifecourse.assets.build import Build
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.ukb.settings import ByNation, UkbCohort
from lifecourse.sql import query


def ends_by_nation(cohort: UkbCohort) -> pa.Table:
    """A row for each nation, and one for people of no known nation, who get the earliest of its dates."""
    columns = {"nation": pa.array([*ByNation.model_fields, None], pa.string())}
    for register, ends in cohort.register_ends:
        days = [min(day, cohort.follow_up_end or day) for _, day in ends] if ends else []
        columns[f"{register}_end_date"] = pa.array([*days, min(days)] if days else [None] * 4, pa.date32())
    return pa.table(columns)


def check_register_ends(build: Build, cohort: UkbCohort) -> None:
    """Past the end of a register everybody seems well, so it must not be followed for longer than it has records."""
    build.set(follow_up_end=cohort.follow_up_end)
    early = [
        f"{register} records{f' of {nation.title()}' if nation else ''} thin out around {last:%Y-%m}"
        for register, nation, last in build.db.execute(query("extract/ukb/early_ends")).fetchall()
    ]
    if not early:
        return
    remedy = "Give UK Biobank's censoring dates for this release under the setting register_ends"
    if not cohort.follow_up_end and not cohort.register_ends.death:
        raise InputError(
            f"{cohort.path}: its registers do not end together: {'; '.join(early)}. "
            f"{remedy}, or a date that all of them reach as follow_up_end."
        )
    build.note("people", f"Rates may be too low at the end of follow-up: {'; '.join(early)}. {remedy}.")
