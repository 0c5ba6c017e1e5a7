"""The pages that a reader follows from top to bottom, followed in the same way."""

import re
from pathlib import Path

import polars as pl
from commands import succeed
from manual import ROOT, blocks, commands_in
from studies import random_population, table, write_csv


def follow(page, capsys):
    """Save each file under the name in its first line, run the code, and return what the commands printed."""
    printed = []
    for language, text in blocks(ROOT / "docs" / page):
        if language in ("toml", "sql"):
            Path(text.splitlines()[0].lstrip("#- ")).write_text(text, encoding="utf-8")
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
    assert len(results) == 5 * 2 * 2  # models, populations and cut-offs
    assert "heart_attack" in (output / "report/index.html").read_text(encoding="utf-8")
    assert (output / "release/index.html").is_file()
    assert set(pl.read_csv(output / "release/auc.csv")["cutoff"]) == {"2016-12-31", "2019-12-31"}


def test_from_omop_to_a_report(tmp_path, monkeypatch, shared_data, capsys):
    (tmp_path / "my-study").mkdir()
    (tmp_path / "my-study/cdm").symlink_to(shared_data / "omop-synthea")
    monkeypatch.chdir(tmp_path)
    _, extraction, _ = follow("from-omop.md", capsys)
    assert "derived from the records" in extraction
    assert "OMOP Common Data Model" in (tmp_path / "my-study/out/report/index.html").read_text(encoding="utf-8")


def test_a_register_of_ones_own_through_sql(tmp_path, monkeypatch, capsys):
    people, events = random_population(200)
    events = [event for event in events if event["date"].year >= 2010]
    extract = tmp_path / "my-study/extract"
    rows = [
        [p["person_id"], 1 + (p["sex"] == "female"), p["birth_date"].year, p["death_date"], "NY"[number < 7]]
        for number, p in enumerate(people)
    ]
    write_csv(extract / "population.csv", [["pid", "gender", "born", "died", "opted_out"], *rows])
    for year in range(2010, 2023):
        rows = [[e["person_id"], e["date"], e["date"], e["code"], "", "Z000"] for e in events if e["date"].year == year]
        write_csv(extract / f"stays_{year}.csv", [["pid", "admitted", "discharged", "dx1", "dx2", "dx3"], *rows])
    labs = pl.DataFrame(events).select(pid="person_id", taken="date", test=pl.lit("crp"), result=5, unit=pl.lit("mg/L"))
    labs.write_parquet(extract / "labs.parquet")
    monkeypatch.chdir(tmp_path)
    follow("from-sql.md", capsys)

    study = tmp_path / "my-study/study.toml"
    kept = [event for event in events if event["person_id"] >= people[7]["person_id"]]
    assert (len(table(study, "diagnoses")), len(table(study, "measurements"))) == (2 * len(kept), len(kept))
    assert "opted out" in (tmp_path / "my-study/out/report/index.html").read_text(encoding="utf-8")
