"""`lifecourse release` and `lifecourse report`."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from lifecourse.assets.errors import InputError
from lifecourse.assets.plan import Plan
from lifecourse.assets.release.checklist import CHECKLIST, MODEL_WARNING
from lifecourse.assets.release.reading import DESCRIPTION, Release, joined, read_release
from lifecourse.assets.release.replacing import check_old_report
from lifecourse.assets.release.rules import Rounding
from lifecourse.assets.release.writing import write_release
from lifecourse.assets.report.page import write_report
from lifecourse.assets.store.checksums import sha256
from lifecourse.assets.store.layout import files_in
from lifecourse.assets.store.manifest import MANIFEST_NAME
from lifecourse.assets.store.warehouse import repair_warehouse
from lifecourse.assets.study import load_study


def release_study(path: Path, with_models: bool) -> None:
    study = load_study(path)
    repair_warehouse(study)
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
    print(f"Release: {folder}\nFor the output checker: {folder / CHECKLIST}\nReport: {folder / 'index.html'}")


def report_releases(paths: Sequence[Path], folder: Path) -> None:
    if folder.is_file() or any((folder / name).exists() for name in (DESCRIPTION, MANIFEST_NAME)):
        raise InputError(f"{folder}: a file, a release or a study's own report is there. Name another with --output.")
    releases: list[Release] = []
    for path in paths:
        release = read_release(path)
        if any(release.folder.samefile(other.folder) for other in releases):
            raise InputError(f"{path}: this release is named twice. Name it once.")
        releases.append(release)
    results = joined(releases)
    names = iter(results.cohorts)
    for release in releases:
        print(f"{release.folder}: {', '.join(next(names) for _ in release.results.cohorts)}")
        for remark in release.remarks:
            print(f"Note on {release.folder}: {remark}")
    with TemporaryDirectory() as aside:
        write_report(results, Path(aside))
        files = files_in(Path(aside))
        check_old_report(folder, list(files))
        for name, path in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)
    print(f"Report: {folder / 'index.html'}")


def _table_checksums(folder: Path) -> dict[str, str]:
    return {path.name: sha256(path) for path in folder.glob("*.csv") if path.name != CHECKLIST}


def _warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)
