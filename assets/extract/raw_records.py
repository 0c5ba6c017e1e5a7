"""Writing `raw_records` for registers of hundreds of millions of rows, of which many are dropped by design."""

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.database import count_fates
from lifecourse.sql import literal, query


def write_raw_records(build: Build, rows: str, n_in: int, everybody: str) -> None:
    """`rows` is a query with a `drop_reason`, and `everybody` a table of all the extract's people.

    `Build.sift` counts what it drops row by row, so the reasons are first counted together.
    """
    if not n_in:
        return
    placed = f"(\n{query('extract/placed_records').format(rows=rows, everybody=everybody)})"
    n_out, dropped = count_fates(build.db, placed)
    build.count("raw_records", "files of records", "rows", n_in, n_out, dropped)
    build.sift("raw_records", f"FROM {placed} WHERE drop_reason IS NULL", n_in=n_out)


def name_measurements(build: Build, system: str, names: str) -> None:
    """`names` is a query of `code` and `name`."""
    build.write_rows("record_codes")  # a stand-in, which the shared rules fill before the names are read
    tokens = f"(FROM record_codes WHERE system = {literal(system)})"
    build.view("source_code_names", f"SELECT token AS code, name FROM ({names}) JOIN {tokens} USING (code)")
