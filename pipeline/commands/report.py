"""`lifecourse report`."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from lifecourse.assets.engine.manifest import MANIFEST_NAME
from lifecourse.assets.engine.store import files_in
from lifecourse.assets.errors import InputError
from lifecourse.assets.report.page import write_report
from lifecourse.release.load import DESCRIPTION, Release, joined, read_release
from lifecourse.release.overwrite_checks import check_old_report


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
