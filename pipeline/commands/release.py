"""`lifecourse release`."""

import sys
from pathlib import Path

from lifecourse.assets.engine.checksums import sha256
from lifecourse.assets.engine.upkeep import repair_store
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study
from lifecourse.release.bundles import MODELS, WEIGHTS
from lifecourse.release.checklist import CHECKLIST, MODEL_WARNING
from lifecourse.release.export import write_release
from lifecourse.release.rules import Rounding


def release_study(path: Path, with_models: bool) -> None:
    study = load_study(path)
    repair_store(study)
    folder = study.output / "release"
    before = _table_checksums(folder)
    unbuilt = write_release(Plan(study), with_models)
    print(Rounding(study.release.min_count))
    if unbuilt:
        print(f"Note: {len(unbuilt)} tables have not been built, {unbuilt[0]} among them, so the release is partial.")
    if before and before != _table_checksums(folder):
        _warn(
            "This replaces a release with other numbers. If that one has left, tell the output checker: "
            "the difference between two releases can show what neither does."
        )
    if with_models:
        _warn(MODEL_WARNING)
    elif any((folder / MODELS).rglob(WEIGHTS)):
        _warn(
            f"{folder / MODELS} is kept as an earlier release wrote it, so it may not match these tables or this "
            f"min_count. Renew it with --model, or delete it and release again. {MODEL_WARNING}"
        )
    print(f"Release: {folder}\nFor the output checker: {folder / CHECKLIST}\nReport: {folder / 'index.html'}")


def _table_checksums(folder: Path) -> dict[str, str]:
    return {path.name: sha256(path) for path in folder.glob("*.csv") if path.name != CHECKLIST}


def _warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)
