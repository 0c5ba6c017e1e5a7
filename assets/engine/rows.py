"""Rows gathered in Python, as tables."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import duckdb
import pyarrow as pa

from lifecourse.assets.engine.manifest import Flow
from lifecourse.expectations.suite import Suite

# To ask DuckDB takes a connection for each.
_USUAL_TYPES = {
    "VARCHAR": pa.string(),
    "BOOLEAN": pa.bool_(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "DATE": pa.date32(),
}
_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("step", "unit", "reason")]
    + [(name, pa.int64()) for name in ("count", "step_number", "n_in", "n_out")]
)


def arrow_schema(suite: Suite) -> pa.Schema:
    return pa.schema([(column.name, _arrow_type(column.type)) for column in suite.columns])


@cache
def _arrow_type(sql_type: str) -> pa.DataType:
    if sql_type in _USUAL_TYPES:
        return _USUAL_TYPES[sql_type]
    with duckdb.connect(config={"threads": 1}) as db:
        return db.sql(f"SELECT NULL::{sql_type}").to_arrow_table().schema[0].type


def rows_table(suite: Suite, rows: Sequence[Mapping[str, object]] = ()) -> pa.Table:
    """Absent values and NaN become null."""
    schema = arrow_schema(suite)
    return pa.table([pa.array([row.get(f.name) for row in rows], f.type, from_pandas=True) for f in schema], schema)


def attrition_table(flows: Iterable[Flow]) -> pa.Table:
    rows = [
        (flow.step, flow.unit, reason, count, number, flow.n_in, flow.n_out)
        for number, flow in enumerate(flows, 1)
        for reason, count in (flow.dropped or {"nothing dropped": 0}).items()
    ]
    return pa.Table.from_pylist([dict(zip(_SCHEMA.names, row, strict=True)) for row in rows], _SCHEMA)
