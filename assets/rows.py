"""Rows gathered in Python, as a table with a suite's columns."""

from collections.abc import Mapping, Sequence

import duckdb
import pyarrow as pa

from lifecourse.expectations.suite import Suite
from lifecourse.sql import identifier


def arrow_schema(suite: Suite) -> pa.Schema:
    nulls = ", ".join(f"NULL::{column.type} AS {identifier(column.name)}" for column in suite.columns)
    with duckdb.connect() as db:
        return db.sql(f"SELECT {nulls}").to_arrow_table().schema


def rows_table(suite: Suite, rows: Sequence[Mapping[str, object]] = ()) -> pa.Table:
    """Absent values and NaN become null."""
    schema = arrow_schema(suite)
    return pa.table([pa.array([row.get(f.name) for row in rows], f.type, from_pandas=True) for f in schema], schema)
