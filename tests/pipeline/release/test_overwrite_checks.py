"""A release or a joined report never takes the place of a user's own work."""

import shutil

import pytest
from commands import fail, succeed
from manual import ROOT

from lifecourse.assets.errors import InputError
from lifecourse.release.export import _swap
from lifecourse.release.overwrite_checks import check_old_release


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    shutil.copy(ROOT / "tests/formats/release-1/release.json", folder)
    return folder


@pytest.fixture(scope="module")
def drawn(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    succeed("report", source, "--output", folder)
    return folder


@pytest.fixture
def folder(drawn, tmp_path):
    return shutil.copytree(drawn, tmp_path / "folder")


def test_a_report_is_drawn_again_beside_other_files(source, folder):
    (folder / "ukb/draft.md").write_text("Mine")
    succeed("report", source, "--output", folder)
    assert (folder / "ukb/draft.md").read_text() == "Mine"


@pytest.mark.parametrize("name", ["index.html", "ukb/methods.md"])
def test_a_report_spares_another_page_and_an_edited_text(source, tmp_path, folder, name):
    if name == "index.html":
        (folder := tmp_path / "site").mkdir()
    with (folder / name).open("a") as file:
        file.write("Mine")
    assert f"{folder / name}: this file is your own or was edited" in fail("report", source, "--output", folder)
    assert (folder / name).read_text("utf-8").endswith("Mine")


@pytest.mark.parametrize("name", ["approval.docx", "mine.csv", "ukb/methods.md", "models/notes.txt", "old/auc.csv"])
def test_a_release_stops_at_a_file_that_it_would_delete(folder, name):
    for ours in ("auc.csv", ".DS_Store", "models/ukb/delphi/model.json", "old/Thumbs.db"):
        (folder / ours).parent.mkdir(parents=True, exist_ok=True)
        (folder / ours).touch()
    check_old_release(folder)
    (folder / name).write_text("Mine")
    with pytest.raises(InputError, match="a new release would delete it"):
        check_old_release(folder)


def test_the_old_release_comes_back_if_the_new_cannot_be_moved(folder, tmp_path):
    with pytest.raises(FileNotFoundError):
        _swap(tmp_path / "gone", folder)
    assert (folder / "index.html").is_file()
