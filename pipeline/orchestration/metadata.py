"""What the Dagster UI shows of an asset: its columns, counts, notes and checks. Never a person's values."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from lifecourse.assets.steps import Folder, Key
from lifecourse.assets.store.layout import Store
from lifecourse.assets.store.manifest import Manifest
from lifecourse.expectations.suite import Measure, Suite

CHECK = "gate"


def asset_key(key: Key) -> dg.AssetKey:
    return dg.AssetKey([key.cohort, key.table] if key.cohort else key.table)


def declared_metadata(output: Suite | Folder) -> dict[str, Any]:
    if isinstance(output, Folder):
        return {}
    columns = [
        dg.TableColumn(c.name, c.type, c.description, dg.TableColumnConstraints(nullable=c.nullable))
        for c in output.columns
    ]
    return {"dagster/column_schema": dg.TableSchema(columns)}


def stored_metadata(store: Store, key: Key, manifest: Manifest, was_built: bool) -> dict[str, Any]:
    metadata: dict[str, Any] = {
        "path": dg.MetadataValue.path(store.folder(key) if manifest.rows is None else store.data(key)),
        "work": "built" if was_built else "none: it was fresh",
    }
    if manifest.rows is not None:
        metadata["dagster/partition_row_count" if key.cutoff else "dagster/row_count"] = manifest.rows
    if manifest.summary:
        metadata["summary"] = dg.MetadataValue.md(manifest.summary)
    if manifest.notes:
        metadata["notes"] = "\n".join(manifest.notes)
    dropped = [
        {"step": flow.step, "unit": flow.unit, "reason": reason, "count": count}
        for flow in manifest.flows
        for reason, count in flow.dropped.items()
    ]
    return metadata | ({"dropped": _table(dropped)} if dropped else {})


def passed_metadata(manifest: Manifest) -> dict[str, Any]:
    return check_metadata([*manifest.checks, *manifest.drift])


def check_metadata(measures: Sequence[Measure]) -> dict[str, Any]:
    return {"expectations": _table([{"rule": m.name, "count": m.count, "allowed": m.allowed} for m in measures])}


def _table(rows: Sequence[dict[str, Any]]) -> dg.TableMetadataValue:
    columns = [dg.TableColumn(name, "int" if isinstance(value, int) else "string") for name, value in rows[0].items()]
    return dg.MetadataValue.table([dg.TableRecord(row) for row in rows], dg.TableSchema(columns))
