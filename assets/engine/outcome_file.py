"""A study's named outcomes, kept beside each model that it has trained.

The file is no part of the model's recipe, so naming a union of diseases trains nothing, and `predict` still gives it.
"""

import json

from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.store import Store
from lifecourse.assets.study import Study

OUTCOMES_NAME = "outcomes.json"


def write_outcomes(study: Study, key: Key) -> None:
    store, outcomes = Store(study.output), [each.named(name).to_json() for name, each in study.outcomes.items()]
    path, text = store.folder(key) / OUTCOMES_NAME, json.dumps({"outcomes": outcomes}, indent=1) + "\n"
    if not outcomes:
        path.unlink(missing_ok=True)
    elif path.with_name("model.json").exists() and not (path.exists() and path.read_bytes() == text.encode()):
        store.write_text(path, text)


def refresh_outcomes(study: Study) -> None:
    store = Store(study.output)
    for key in (key for cohort in study.cohorts for key in store.stored_keys(cohort)):
        if (store.folder(key) / "model.json").exists():
            with store.lock("publish"):
                write_outcomes(study, key)
