"""The pages that a reader follows from top to bottom, followed in the same way."""

import re
from pathlib import Path

import polars as pl
from commands import succeed
from manual import ROOT, blocks, commands_in
from studies import random_population, write_csv


def follow(page, capsys):
    """Save each study file under the name in its first line, run the code, and return what the commands printed."""
    printed = []
    for language, text in blocks(ROOT / "docs" / page):
        if language == "toml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text, encoding="utf-8")
        elif language == "sh":
            assert len(commands_in(text)) == len(text.splitlines())
            printed += [succeed(*arguments) for arguments in commands_in(text)]
        else:
            capsys.readouterr()
            exec(text, {})
            shown = capsys.readouterr().out
            assert all(promised in shown for promised in re.findall(r"^ *# (.*)", text, re.MULTILINE)), shown
    return printed


def test_the_tutorial(tmp_path, monkeypatch, shared_data, capsys):
    (tmp_path / "mimic-iv-demo").symlink_to(shared_data / "mimic-iv-demo")
    monkeypatch.chdir(tmp_path)
    _, _, status, run, rerun, _ = follow("tutorial.md", capsys)
    assert "the setting icd9 has changed" in status
    assert "Caution on " in run
    assert "There is no longitudinal test" in succeed("status", "study.toml")
    assert "Everything is up to date" in rerun
    assert (tmp_path / "out/release/index.html").is_file()


def test_a_study_of_ones_own_registry(tmp_path, monkeypatch, capsys):
    people, events = random_population(1200)
    people = [{**person, "records_start_date": "2010-01-01"} for person in people]
    for name, rows in (("patients", people), ("diagnoses", events)):
        write_csv(tmp_path / "my-study/extract" / f"{name}.csv", rows)
    monkeypatch.chdir(tmp_path)
    follow("own-data.md", capsys)
    output = tmp_path / "my-study/out"
    results = pl.read_parquet(output / "registry/longitudinal/**/*.parquet").filter(outcome="heart_attack")
    assert len(results) == 4 * 2 * 2  # models, populations and cut-offs
    assert "heart_attack" in (output / "report/index.html").read_text(encoding="utf-8")
    assert (output / "release/index.html").is_file()
    assert set(pl.read_csv(output / "release/auc.csv")["cutoff"]) == {"2016-12-31", "2019-12-31"}
