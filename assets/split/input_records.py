"""Drugs, procedures and measurements as they were known at a cut-off, with their repeats thinned."""

from lifecourse.assets.codes.record_tokens import RECORD_TABLES
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.database import count_fates
from lifecourse.assets.engine.step import Key
from lifecourse.sql import query


def record_inputs(cohort: str) -> tuple[Key, ...]:
    return tuple(Key(cohort, table) for table in (*RECORD_TABLES.values(), "record_codes"))


def write_input_records(build: Build) -> None:
    """Call it once there are `followed` and `splits`."""
    n_in = sum(map(build.rows, RECORD_TABLES.values()))
    if not n_in:
        build.write_rows("input_records")
        return
    numbered = "SELECT *, dense_rank() OVER (ORDER BY token)::INTEGER AS token_id FROM record_codes"
    build.db.execute(f"CREATE TABLE numbered_codes AS {numbered}")
    build.view("seen_records", query("split/seen_records"))
    build.write("input_records", query("split/input_records"))
    n_seen, fates = count_fates(build.db, "seen_records")
    n_out = build.rows("input_records")
    fates["repeat within a day, or 30 days for drugs and procedures"] = n_seen - n_out
    build.count("input_records", "input_records", "rows", n_in, n_out, fates)
