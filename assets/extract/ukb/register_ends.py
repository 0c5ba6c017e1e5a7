"""When each register stops seeing the people of each nation."""

import pyarrow as pa

from lifecourse.assets.extract.settings import ByNation
from lifecourse.assets.extract.ukb.settings import UkbCohort


def ends_by_nation(cohort: UkbCohort) -> pa.Table:
    """A row for each nation, and one for people of no known nation, who get the earliest of its dates."""
    columns = {"nation": pa.array([*ByNation.model_fields, None], pa.string())}
    for register, ends in cohort.register_ends:
        days = [min(day, cohort.follow_up_end or day) for _, day in ends] if ends else []
        columns[f"{register}_end_date"] = pa.array([*days, min(days)] if days else [None] * 4, pa.date32())
    return pa.table(columns)
