"""What the Dagster UI shows of an asset: its columns, counts, notes and checks. Never a person's values."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import dagster as dg

from lifecourse.assets.engine.freshness import Verdict
from lifecourse.assets.engine.manifest import Manifest
from lifecourse.assets.engine.step import Folder, Key, cutoff_date
from lifecourse.assets.engine.store import Store
from lifecourse.assets.errors import without_values
from lifecourse.expectations.delphi import TRAINING_CURVE
from lifecourse.expectations.suite import Measure, Suite
from lifecourse.orchestration.training_curve import curve_markdown

CHECK = "gate"
VERSION_TAG = "dagster/data_version"

_T = TypeVar("_T")


def asset_key(key: Key) -> dg.AssetKey:
    return dg.AssetKey([key.cohort, key.table] if key.cohort else key.table)


def input_version_tag(parent: dg.AssetKey | None) -> str:
    """Says from which version of its parent an asset was made. With no parent, the start of all such tags."""
    return f"dagster/input_data_version/{parent.to_user_string() if parent else ''}"


def safely(doing: str, action: Callable[[], _T]) -> _T:
    """Any error becomes one that Dagster may store."""
    try:
        return action()
    except Exception as error:
        safe = without_values(error, doing)
    # Raised outside the handler, since Dagster stores the whole chain of errors.
    raise dg.Failure(str(safe), allow_retries=False)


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
    if key.table.startswith(TRAINING_CURVE.table) and (curve := curve_markdown(store.data(key))):
        metadata["curve"] = dg.MetadataValue.md(curve)
    if manifest.notes:
        metadata["notes"] = "\n".join(manifest.notes)
    dropped = [
        {"step": flow.step, "unit": flow.unit, "reason": reason, "count": count}
        for flow in manifest.flows
        for reason, count in flow.dropped.items()
    ]
    return metadata | ({"dropped": table_metadata(dropped)} if dropped else {})


def state_sentence(key: Key, verdict: Verdict) -> str:
    at = f" at {key.cutoff}" if cutoff_date(key.cutoff) else ""
    return f"{verdict.state.capitalize()}{at}: {verdict.reason.rstrip('.')}."


def passed_metadata(manifest: Manifest) -> dict[str, Any]:
    return check_metadata([*manifest.checks, *manifest.drift])


def check_metadata(measures: Sequence[Measure]) -> dict[str, Any]:
    return {
        "expectations": table_metadata([{"rule": m.name, "count": m.count, "allowed": m.allowed} for m in measures])
    }


def table_metadata(rows: Sequence[dict[str, Any]]) -> dg.TableMetadataValue:
    columns = [dg.TableColumn(name, "int" if isinstance(value, int) else "string") for name, value in rows[0].items()]
    return dg.MetadataValue.table([dg.TableRecord(row) for row in rows], dg.TableSchema(columns))
