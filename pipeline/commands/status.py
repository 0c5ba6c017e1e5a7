"""`lifecourse status`."""

import json
from collections import Counter
from pathlib import Path

from lifecourse.assets.engine.history import snapshots
from lifecourse.assets.engine.upkeep import repair_store
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study
from lifecourse.commands.notes import stored_notes


def print_status(path: Path, as_json: bool) -> None:
    study = load_study(path)
    repair_store(study)
    plan = Plan(study)
    freshness = plan.freshness()
    keys = sorted(
        (key for step in plan.steps for key in step.keys), key=lambda k: (not k.cohort, k.cohort, k.cutoff or "")
    )
    rows = {key: manifest.rows for key in keys if (manifest := plan.store.manifest(key))}
    notes = sorted(stored_notes(plan.store, plan.steps), key=lambda note: not note.caution)
    history = [str(snapshot.root) for snapshot in snapshots(plan.store)]
    if as_json:
        tables = [{**vars(key), **vars(freshness.of(key)), "rows": rows.get(key)} for key in keys]
        more = {"left_over": plan.left_over(), "notes": [note._asdict() for note in notes], "history": history}
        print(json.dumps({"tables": tables, **more}, indent=1))
        return
    width, told = max(len(str(key)) for key in keys), set()
    for key in keys:
        verdict = freshness.of(key)
        count = "" if rows.get(key) is None else f"{rows[key]:,} rows"
        is_repeat = verdict.state == "failed" and verdict.reason in told
        told.add(verdict.reason)
        print(
            f"{key!s:{width}}  {verdict.state:7}  {count:>16}  {'as above' if is_repeat else verdict.reason}".rstrip()
        )
    for note in notes:
        print(note)
    print(", ".join(f"{n} {state}" for state, n in Counter(freshness.of(key).state for key in keys).most_common()))
    for folder in history:
        print(f"Earlier models and results: {folder}")
    if left_over := plan.left_over():
        print(f"No longer part of the study, so never refreshed, and yours to delete: {', '.join(left_over)}")
