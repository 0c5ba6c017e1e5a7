"""Each release-N is the simulated demo's release in that format, cut to a few rows a table. Never rewrite one."""

import csv
import shutil
from pathlib import Path

import pytest
from commands import fail, succeed
from report_pages import Page
from studies import build

from lifecourse.release.load import read_release

FORMATS = pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("release-*")), ids=lambda path: path.name)


def as_read(text, value):
    if value is None or isinstance(value, bool):
        return {"": None, "true": True, "false": False}[text]
    return text.removeprefix("'") if isinstance(value, str) else float(text)


@FORMATS
def test_a_stored_release_gives_every_cell_that_it_holds(folder):
    release = read_release(folder)
    assert not release.remarks
    assert release.results.tables.keys() == {path.stem for path in folder.glob("*.csv")}
    for name, rows in release.results.tables.items():
        with (folder / f"{name}.csv").open(encoding="utf-8", newline="") as file:
            for written, read in zip(csv.DictReader(file), rows.to_dicts(), strict=True):
                assert {column: as_read(text, read[column]) for column, text in written.items()}.items() <= read.items()


@FORMATS
def test_a_stored_release_is_drawn(folder, tmp_path):
    succeed("report", folder, "--output", tmp_path)
    page = Page(tmp_path)
    assert "19,955 people" in page.text and "Simulated data" in page.text
    assert "I21" in page.rows("AUC of every disease")["code"]


def test_a_study_of_the_first_format_is_brought_up_to_date_and_released(tmp_path):
    study = shutil.copytree(Path(__file__).parent / "1", tmp_path / "study")
    assert "Run `lifecourse run`" in fail("release", study)
    build(study)
    succeed("release", study)
    assert "Who was studied" in Page(study / "out/report").text
    assert len(read_release(study).results.tables["population"]) > 0
