"""Marking federated models after a withdrawal. They are kept outside the store, so each is registered in it."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from lifecourse.assets.engine.manifest import digest
from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.store import WITHDRAWN_MARK, Store, remove_folder
from lifecourse.assets.study import Study

DEFAULT_FOLDER, MODEL_FOLDER, SPLIT_NAME = "federation", "model", "split.json"
WITHDRAWN_TEXT = (
    "Someone who trained this federated model has withdrawn. Tell the coordinator, whose copy and those of the other "
    "sites are not marked, and begin a new federation."
)


def register_federation(store: Store, output: Path, examples: Key) -> None:
    """Record a federation's folder and the examples that it trains on. Call it before any weights leave the site."""
    way, manifest = store.way_to(output), store.manifest(examples)
    store.write_text(store.withdrawals / "federations" / (examples.cohort or "") / digest(way), way)
    Store(output).write_text(_trained_on(output), json.dumps({str(examples): manifest and manifest.content_hash}))


def flag_federations(study: Study, cohort: str, may_hold_withdrawn: Callable[[Mapping[str, str] | None], bool]) -> None:
    """Flag the federations that may have trained on a withdrawn person, and delete their checkpoints.

    `may_hold_withdrawn` gets the content hashes of a federation's training data, or None if they are unknown.
    """
    for output in _outputs(study, cohort):
        inputs = json.loads(_trained_on(output).read_bytes()) if _trained_on(output).exists() else None
        is_of_another = inputs and not any(name.startswith(f"{cohort}/") for name in inputs)
        if not is_of_another and may_hold_withdrawn(inputs):
            Store(output).write_text(_flag(output), "")
            remove_folder(Store(output).work)


def mark_federations(study: Study) -> None:
    """Mark the model of each flagged federation. This is a step of its own, as the model can arrive after the flag."""
    for output in _outputs(study, "*"):
        mark = output / MODEL_FOLDER / WITHDRAWN_MARK
        if _flag(output).exists() and mark.parent.is_dir() and not mark.exists():
            Store(output).write_text(mark, f"{WITHDRAWN_TEXT}\n")


def _outputs(study: Study, cohorts: str) -> list[Path]:
    """The folders of the federations that have sent weights, which a site's split file shows.

    Release 0.1.0 registered no folders, so the default one is always included.
    """
    store = Store(study.output)
    ways = (path.read_text(encoding="utf-8") for path in store.withdrawals.glob(f"federations/{cohorts}/*"))
    outputs = {(study.file.parent / DEFAULT_FOLDER).resolve(), *((store.root / way).resolve() for way in ways)}
    return sorted(output for output in outputs if (output / SPLIT_NAME).exists())


def _trained_on(output: Path) -> Path:
    return Store(output).state / "trained_on.json"


def _flag(output: Path) -> Path:
    return Store(output).state / "withdrawn"
