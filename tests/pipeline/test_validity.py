"""The worlds of benchmarks/validity.py, from their files to the results of a briefly trained Delphi."""

import importlib
import json
from pathlib import Path

import polars as pl
import pytest
from recipes import nafld_cohort
from studies import build, manifest_paths, table, write_study
from worlds import World

SMALL_MODEL = """
[delphi]
steps = 40
sizes = [{ layers = 1, width = 16 }]
[evaluation]
gap_months = [0]
subgroups = []
[run]
threads = 1
"""
# Enough to choose what the Cox models adjust for. Those are fitted to everybody.
FEW_EXPLAINED = "people = 400" + SMALL_MODEL


@pytest.fixture
def validity(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "benchmarks")
    return importlib.import_module("validity")


def missed(figures, n_figures):
    figures = list(figures)
    assert len(figures) == n_figures
    return [figure for figure in figures if not figure.is_met]


@pytest.mark.parametrize(
    ("name", "people", "n_figures"), [("survivors", 20_000, 6), ("late_register", 10_000, 3), ("drift", 16_000, 5)]
)
def test_the_way_of_recording_makes_up_no_number(validity, tmp_path, name, people, n_figures):
    figures = validity.WORLDS[name](tmp_path, World(people, diseases=8, rate=0.02), FEW_EXPLAINED)
    assert not missed(figures, n_figures)


def test_danger_after_a_heart_attack_is_told_from_the_years_that_follow(validity, tmp_path):
    figures = validity.heart_attacks(tmp_path, World(20_000, diseases=2, death_rate=0.02), FEW_EXPLAINED, asked=8)
    assert not missed(figures, 13)


def test_real_risks_barely_move_in_a_day_and_the_deaths_are_expected(validity, tmp_path, shared_data):
    assert not missed(validity.nafld(tmp_path, shared_data / "nafld", SMALL_MODEL, asked=15), 4)


def test_real_people_with_exits_of_their_own_get_no_caution_about_their_records(tmp_path, shared_data):
    (extract := tmp_path / "extract").mkdir()
    for name in ("nafld1", "nafld2", "nafld3"):
        rows = pl.read_csv(shared_data / f"nafld/{name}.csv.gz", infer_schema=False)
        rows.filter(pl.col("id").cast(int) <= 2000).write_csv(extract / f"{name}.csv")
    cohort = nafld_cohort(shared_data, path=extract, calendar=True)
    build(study := write_study(tmp_path, {"c": cohort}), select=["at_risk"])
    assert table(study, "people").height > 1900
    manifests = [json.loads(path.read_text()) for path in manifest_paths(tmp_path / "out").values()]
    assert manifests and not [name for manifest in manifests for name in manifest["cautions"].values()]
