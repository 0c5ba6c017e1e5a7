"""The trained models of a release, without their rare codes and exact counts."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import NormalDist
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from lifecourse.assets.delphi.same_day import FEWEST_TIES, same_day_shares
from lifecourse.assets.delphi.sources import delphi_sources, open_model
from lifecourse.assets.engine.database import scan_parquet
from lifecourse.assets.engine.step import NO_CUTOFF, Key, Step
from lifecourse.assets.errors import InputError
from lifecourse.assets.plan import Plan
from lifecourse.assets.report.results import RELEASED_FROM
from lifecourse.release.facts import protected_description
from lifecourse.release.rules import Rounding
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.models.delphi.record_features import Scale

MODELS = "models"  # their folder in a release
BUNDLE_FILES = DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


def write_bundles(plan: Plan, steps: Sequence[Step], db: DuckDBPyConnection, rounding: Rounding, folder: Path) -> None:
    store = plan.store
    for key in (key for step in steps for key in step.keys):
        manifest, target = store.manifest(key), folder / MODELS / str(key)
        if not manifest or not manifest.is_model:
            continue
        if key.table.startswith("delphi") and WEIGHTS in manifest.checksums:
            _write_delphi(plan, key, db, rounding, target)
        elif key.table == "behrt":  # its disease groups are those of public lists
            # Only what passed the gate, and no file that a user has put beside it.
            for name in (name for name in manifest.checksums if Path(name).name in BUNDLE_FILES):
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(store.folder(key) / name, target / name)
    descriptions = list((folder / MODELS).rglob(DESCRIPTION))
    if not descriptions:
        raise InputError(f"{plan.study.file}: this study has trained no model. Release it without --model.")
    for path in descriptions:
        description = protected_description(json.loads(path.read_bytes()), rounding)
        path.write_bytes(json.dumps(description, indent=1).encode() + b"\n")


def _write_delphi(plan: Plan, key: Key, db: DuckDBPyConnection, rounding: Rounding, folder: Path) -> None:
    """Write the model without rare codes. A code that one man has would disclose him, and its rate his sex and age."""
    from lifecourse.models.delphi.bundle import save_bundle

    sources = delphi_sources(plan.study, key.cohort or "", key.cutoff or NO_CUTOFF)
    validation = next(source.validation for source in sources if key in source.inputs)
    tables = {
        name: scan_parquet(plan.store.data(Key(key.cohort, name, key.cutoff)))
        for name in ("sequences", "input_records", "follow_up")
    }
    common = query("release/common_codes").format(
        **tables, validation=validation, largest_hidden=rounding.largest_hidden
    )
    whole, n_people = open_model(plan.store.folder(key), "cpu"), dict(db.execute(common).fetchall())
    fewest, scales = rounding.largest_hidden + 1, dict(whole.record_effects.scales if whole.record_effects else {})
    for name in scales.keys() & whole.record_names:
        scales[name] = _coarser_scale(scales[name], n_people.get(name, 0), fewest)
    emptied = {name for name, scale in scales.items() if not scale.values}
    model = whole.without(({*whole.outcomes, *whole.record_names} - n_people.keys()) | emptied)
    if effects := model.record_effects:
        model = replace(model, record_effects=replace(effects, scales={name: scales[name] for name in effects.scales}))
    provenance = model.description["provenance"]
    if fewest > FEWEST_TIES and (shares := provenance.get("same_day")):
        for name in ("sequences", "follow_up"):
            db.execute(f"CREATE OR REPLACE TEMP VIEW {name} AS FROM {tables[name]}")
        shown = same_day_shares(db, f"NOT ({validation})", model.vocabulary, fewest)
        provenance["same_day"] = {token: shown[token] for token in shares if token in shown}
    provenance[RELEASED_FROM] = whole.description["weights_sha256"]
    save_bundle(model, folder)


def _coarser_scale(scale: "Scale", n_people: int, fewest: int) -> "Scale":
    """Only quantiles with `fewest` people between them, and beyond each end. A score tells the share below it."""
    from lifecourse.models.delphi.record_features import PEOPLE_BEYOND, Scale

    share_below = NormalDist().cdf
    # The scale of an adapted model may rest on the lender's people, who were at least this many.
    n_measured = max(n_people, PEOPLE_BEYOND / share_below(-max(map(abs, scale.scores))))
    kept, n_before = Scale([], []), 0.0
    for value, score in zip(*scale, strict=True):
        n_below = n_measured * share_below(score)
        if min(n_below - n_before, n_measured - n_below) >= fewest:
            kept.values.append(value)
            kept.scores.append(score)
            n_before = n_below
    return kept
