"""The worlds of benchmarks/validity.py, from their files to the results of a briefly trained Delphi."""

import importlib
from pathlib import Path

import pytest
from worlds import World

SMALL_MODEL = (
    "[delphi]\nsteps = 40\nsizes = [{ layers = 1, width = 16 }]\n[evaluation]\ngap_months = [0]\n[run]\nthreads = 1"
)


@pytest.fixture
def validity(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "benchmarks")
    return importlib.import_module("validity")


def missed(figures, n_figures):
    figures = list(figures)
    assert len(figures) == n_figures
    return [figure for figure in figures if not figure.is_met]


@pytest.mark.parametrize(
    ("name", "people", "n_figures"), [("survivors", 20_000, 5), ("late_register", 10_000, 3), ("drift", 16_000, 5)]
)
def test_the_way_of_recording_makes_up_no_number(validity, tmp_path, name, people, n_figures):
    figures = validity.WORLDS[name](tmp_path, World(people, diseases=8, rate=0.02), SMALL_MODEL)
    assert not missed(figures, n_figures)


def test_danger_after_a_heart_attack_is_told_from_the_years_that_follow(validity, tmp_path):
    figures = validity.heart_attacks(tmp_path, World(20_000, diseases=2, death_rate=0.02), SMALL_MODEL, asked=8)
    assert not missed(figures, 12)


def test_real_risks_barely_move_in_a_day_and_the_deaths_are_expected(validity, tmp_path, shared_data):
    assert not missed(validity.nafld(tmp_path, shared_data / "nafld", SMALL_MODEL, asked=15), 4)
