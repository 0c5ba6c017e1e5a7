"""Checks that a new release or report overwrites nothing that a user made."""

from pathlib import Path

from lifecourse.assets.engine.dictionary import DICTIONARY
from lifecourse.assets.errors import InputError
from lifecourse.assets.report.documents import DOCUMENTS, as_html
from lifecourse.assets.report.page import PAGE_NAME
from lifecourse.release.allowed import SHEETS
from lifecourse.release.bundles import BUNDLE_FILES, MODELS
from lifecourse.release.checklist import CHECKLIST
from lifecourse.release.load import DESCRIPTION

_RELEASED = {DESCRIPTION, DICTIONARY, CHECKLIST, PAGE_NAME, *(f"{name}.csv" for name in SHEETS)}
_LEFT_BY_FILE_BROWSERS = (".ds_store", "thumbs.db", "desktop.ini")


def check_old_release(folder: Path) -> None:
    """Refuse a folder with a user's file: kept, it could leave the enclave unchecked; dropped, it would be lost."""
    if folder.is_symlink() or folder.is_file():
        raise InputError(f"{folder}: a file or a link is where the release goes. Move it away, then release again.")
    for path in sorted(folder.rglob("*")):
        place = path.relative_to(folder).parts
        if len(place) == 2 and path.name in DOCUMENTS:
            is_ours = not _is_edited(path, folder)
        else:
            is_ours = "/".join(place) in _RELEASED or (place[0] == MODELS and path.name in BUNDLE_FILES)
        if not (is_ours or path.is_dir() or path.name.lower() in _LEFT_BY_FILE_BROWSERS):
            raise InputError(
                f"{path}: this file was added or edited, and a new release would delete it. "
                "Move it out of that folder, then release again."
            )


def check_old_report(folder: Path, names: list[str]) -> None:
    """`names` are the files that are about to be written."""
    for path in (folder / name for name in names):
        is_page = path.name == PAGE_NAME
        if path.exists() and ("<title>Lifecourse report" not in _text(path) if is_page else _is_edited(path, folder)):
            raise InputError(
                f"{path}: this file is your own or was edited, and the report would replace it. "
                "Move it, or name another folder with --output."
            )


def _is_edited(document: Path, folder: Path) -> bool:
    """The page holds each text as it was written. Without the page nobody can tell, so the text is taken as edited."""
    return f'<div class="document">{as_html(_text(document))}</div>' not in _text(folder / PAGE_NAME)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
