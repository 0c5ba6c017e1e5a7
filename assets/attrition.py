"""The table of what each step dropped."""

from collections.abc import Iterable

import pyarrow as pa

from lifecourse.assets.store.manifest import Flow

_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("step", "unit", "reason")]
    + [(name, pa.int64()) for name in ("count", "step_number", "n_in", "n_out")]
)


def attrition_table(flows: Iterable[Flow]) -> pa.Table:
    rows = [
        (flow.step, flow.unit, reason, count, number, flow.n_in, flow.n_out)
        for number, flow in enumerate(flows, 1)
        for reason, count in (flow.dropped or {"nothing dropped": 0}).items()
    ]
    return pa.Table.from_pylist([dict(zip(_SCHEMA.names, row, strict=True)) for row in rows], _SCHEMA)
