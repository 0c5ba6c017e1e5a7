"""A cohort's AUCs beside those from elsewhere: the lending cohort's, and published ones."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from lifecourse.assets.delphi.overlap import has_seen_train
from lifecourse.assets.delphi.sources import ModelSource
from lifecourse.assets.engine.database import scan_parquet
from lifecourse.assets.engine.step import Key
from lifecourse.assets.evaluation.published import read_published
from lifecourse.assets.study import Study
from lifecourse.expectations.bands import AUC_EXTERNAL, AUC_PUBLISHED
from lifecourse.expectations.evaluation import AUC
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

_PUBLISHED_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("publication", "variant", "code", "sex"), pa.string()),
        "gap_months": pa.int32(),
        "published_auc": pa.float64(),
    }
)


def internal_auc(borrowed: ModelSource) -> Key:
    (bundle,) = borrowed.inputs
    return Key(bundle.cohort, AUC.table, bundle.cutoff)


def are_other_people(study: Study, cohort: str, borrowed: ModelSource) -> bool:
    return study.cohorts[cohort].path != study.cohorts[internal_auc(borrowed).cohort or ""].path


def build_external(borrowed: Sequence[ModelSource], build: "Build") -> None:
    internal = internal_auc(borrowed[0])
    build.view("internal_auc", f"FROM {scan_parquet(build.path(internal))}")
    build.set(
        lender=internal.cohort,
        borrowed=[source.name for source in borrowed],
        are_other_people=are_other_people(build.study, build.step.cohort or "", borrowed[0])
        and not has_seen_train(build),
    )
    build.write(AUC_EXTERNAL.table, query("bands/auc_external"))
    if not build.rows(AUC_EXTERNAL.table):
        build.note(AUC_EXTERNAL.table, f"No disease has an AUC by the same rule both here and in {internal.cohort}.")


def build_published(build: "Build") -> None:
    settings = build.study.evaluation
    tables = {name: read_published(path, settings.gap_months[0]) for name, path in settings.published_auc.items()}
    rows = [
        dict(zip(_PUBLISHED_SCHEMA.names, (name, *key, auc), strict=True))
        for name, table in tables.items()
        for key, auc in table.aucs.items()
    ]
    build.db.register("published", pa.Table.from_pylist(rows, _PUBLISHED_SCHEMA))
    build.write(AUC_PUBLISHED.table, query("bands/auc_published"))
    counts = f"SELECT publication, count(DISTINCT code) FROM {AUC_PUBLISHED.table} GROUP BY publication"
    joined = dict(build.db.execute(counts).fetchall())
    for name, table in tables.items():
        n_codes = len({key.code for key in table.aucs})
        text = f"{name}: {joined.get(name, 0):,} of its {n_codes:,} codes have an AUC here for the same sex and gap."
        if table.n_other_rows:
            text += f" {table.n_other_rows:,} rows are left out, as they are not for one three-character code."
        build.note(AUC_PUBLISHED.table, text)
