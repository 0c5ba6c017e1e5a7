"""Runs that fail in each reader, on faults whose library errors quote a person's row."""

import csv
import gzip

import polars as pl
import pytest
from commands import cli
from studies import events_study, random_population, write_study
from traces import files_with

from lifecourse.simulator import simulate

SECRET = "8765432"


def with_a_cut_row(path):
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt") as file:
        text = file.read()
    separator = csv.Sniffer().sniff(text.splitlines()[0], ",;\t").delimiter
    with opener(path, "wt") as file:
        file.write(text + separator.join([SECRET] * 2) + "\n")


def simulated(source, pattern):
    def prepare(folder):
        simulate(source, folder, 60, 0)
        with_a_cut_row(min(path for path in folder.rglob("*.*") if pattern in path.name.lower()))
        return folder / "study.toml"

    return prepare


def events(folder):
    study = events_study(folder, *random_population(30))
    with_a_cut_row(folder / "extract" / "events.csv")
    return study


def meds(folder):
    (folder / "meds" / "data").mkdir(parents=True)
    rows = {"subject_id": [int(SECRET)] * 30, "time": [f"born {SECRET}"] * 30, "code": ["MEDS_BIRTH"] * 30}
    pl.DataFrame(rows).write_parquet(folder / "meds" / "data" / "0.parquet")
    return write_study(folder, {"c": {"source": "meds", "path": "meds"}})


def delphi_bin(folder):
    (folder / "bins").mkdir(parents=True)
    (folder / "bins" / "labels.csv").write_text("Padding\nNo event\nFemale\nMale\n")
    for name in ("train.bin", "val.bin"):
        (folder / "bins" / name).write_bytes(int(SECRET).to_bytes(4, "little") * 3)
    return write_study(folder, {"c": {"source": "delphi-bin", "path": "bins"}})


def unforeseen(folder, monkeypatch):
    def quote_a_row(build):
        build.value(f"SELECT '{SECRET}x'::INTEGER")

    monkeypatch.setattr("lifecourse.assets.extract.steps.check_drift", quote_a_row)
    return events_study(folder, *random_population(30))


def assert_fails_without_the_id(study):
    result = cli("run", study)
    assert result.status == 1 and "Error: " in result.output
    assert SECRET not in result.output
    assert files_with("STEP_FAILURE", study.parent / "out" / ".dagster")
    assert files_with(SECRET, study.parent / "out") == []


@pytest.mark.parametrize(
    "prepare",
    [
        simulated("ukb", ".tab"),
        simulated("denmark", "lpr_adm"),
        simulated("mimic", "admissions"),
        events,
        meds,
        delphi_bin,
    ],
    ids=["ukb", "denmark", "mimic", "events", "meds", "delphi-bin"],
)
def test_a_failing_reader_leaves_no_id(tmp_path, prepare):
    assert_fails_without_the_id(prepare(tmp_path / "study"))


def test_nor_does_an_error_that_nobody_foresaw(tmp_path, monkeypatch):
    assert_fails_without_the_id(unforeseen(tmp_path, monkeypatch))
