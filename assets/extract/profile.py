"""The quality profile of an extract."""

import pyarrow as pa

from lifecourse.assets.build import Build
from lifecourse.assets.extract.code_tables import who_categories
from lifecourse.assets.extract.cohort import WRONG_SEX
from lifecourse.sql import query


def write_quality_profile(build: Build) -> None:
    checks = [(key.table, m) for key in build.step.inputs for m in build.manifest(key).checks]
    counted = [(table, m) for table, m in checks if m.name == WRONG_SEX or m.name.startswith("unreadable")]
    columns = {
        "step": pa.array([table for table, _ in counted], pa.string()),
        "measure": pa.array([m.name for _, m in counted], pa.string()),
        "count": pa.array([m.count for _, m in counted], pa.int64()),
        "out_of": pa.array([m.out_of for _, m in counted], pa.int64()),
    }
    build.db.register("counted", pa.table(columns))
    build.db.register("who_categories", who_categories())
    build.write("quality_profile", query("extract/quality_profile"))
