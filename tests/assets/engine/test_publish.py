import errno
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow.dataset
import pytest
from studies import READ_TOGETHER, build, content_hashes, events_study, random_population, table, write_csv

from lifecourse.assets.engine.publish import bring_up_to_date
from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.upkeep import repair_store
from lifecourse.assets.errors import InputError, UnexpectedError
from lifecourse.assets.plan import Plan, build_in_turn
from lifecourse.assets.study import load_study

PEOPLE, EVENTS = random_population(60)
COHORT = {"cutoffs": [date(2018, 1, 1)]}
LATER = {"person_id": "7100000", "code": "N18", "date": date(2022, 1, 1)}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    study = events_study(tmp_path_factory.mktemp("built"), PEOPLE, EVENTS, COHORT)
    build(study, "split")
    return study.parent


@pytest.fixture
def study(built, tmp_path):
    return shutil.copytree(built, tmp_path / "a [copy] of it's=folder") / "study.toml"


def verdict(study, *key):
    return Plan(load_study(study)).freshness().of(Key("c", *key))


def manifest_of(folder):
    return folder.parents[1] / "_manifests" / "c" / folder.name / "manifest.json"


def written_at(study):
    return {path: path.stat().st_mtime_ns for path in (study.parent / "out").rglob("*.parquet")}


def build_changed(study, key, body):
    """Build one step with another body."""
    plan = Plan(load_study(study))
    step = plan.step_of[key]
    changed = replace(step, build=lambda build: body(build, step.build), settings={"changed": True})
    bring_up_to_date(plan.study, changed, plan.step_of | dict.fromkeys(step.keys, changed))


def test_a_moved_study_is_fresh_and_its_warehouse_is_repaired(study):
    assert build(study, "split") == set()
    moved = study.parent.rename(study.parent.with_name("moved")) / "study.toml"
    repair_store(load_study(moved))
    with duckdb.connect(moved.parent / "out" / "warehouse.duckdb", read_only=True) as db:
        assert db.sql("SELECT count(*) FROM c.raw_people").fetchall() == [(60,)]
        assert db.sql("SELECT cutoff, count(*) FROM c.splits GROUP BY ALL").fetchall() == [(date(2018, 1, 1), 60)]


def test_every_reader_opens_a_tables_folder(built):
    for name, columns in (("people", []), ("splits", ["cutoff"])):
        folder, rows = built / "out" / "c" / name, table(built, name)
        opened = [
            pl.read_parquet(folder),
            pd.read_parquet(folder),
            pyarrow.dataset.dataset(folder, partitioning="hive").to_table().to_pandas(),
            duckdb.sql("FROM read_parquet(?)", params=[str(folder)]).pl(),
        ]
        for found in opened:
            assert list(found.columns) == [*rows.columns, *columns]
            assert sorted(found["person_id"]) == sorted(rows["person_id"])


def test_reordered_rows_rewrite_no_table(study):
    before = written_at(study)
    write_csv(study.parent / "extract" / "events.csv", EVENTS[::-1])
    assert verdict(study, "people").reason == "the file events.csv has changed"
    assert verdict(study, "sequences", "2018-01-01").state == "stale"
    assert build(study, "split") == READ_TOGETHER
    assert written_at(study) == before


def test_a_setting_makes_stale_only_what_it_bears_on(study):
    study.write_text(study.read_text() + "[evaluation]\nhorizon_years = [1, 2]\n")
    assert verdict(study, "labels", "2018-01-01").reason == "the setting evaluation.horizon_years has changed"
    assert build(study, "split") == {"windows", "labels"}


@pytest.mark.parametrize(
    ("harm", "state"),
    [
        (lambda folder: (folder / "data.parquet").unlink(), "missing"),
        (shutil.rmtree, "missing"),
        (lambda folder: manifest_of(folder).unlink(), "stale"),
        (lambda folder: manifest_of(folder).write_text("{"), "stale"),
        (lambda folder: (folder / "data.parquet").write_bytes(b"PAR1"), "stale"),
        (lambda folder: pl.DataFrame({"person_id": ["1"]}).write_parquet(folder / "data.parquet"), "stale"),
    ],
)
def test_a_table_harmed_by_hand_is_not_read_and_is_mended(study, harm, state):
    output = study.parent / "out"
    before, rows = content_hashes(output), table(study, "first_occurrences").sort(pl.all())
    harm(output / "c" / "first_occurrences")
    assert verdict(study, "first_occurrences").state == state
    plan = Plan(load_study(study))
    with pytest.raises(InputError, match="cannot be built from c/first_occurrences"):
        bring_up_to_date(plan.study, plan.step_of[Key("c", "labels", "2018-01-01")], plan.step_of)
    assert build(study, "split") == {"first_occurrences"}
    assert content_hashes(output) == before
    assert table(study, "first_occurrences").sort(pl.all()).equals(rows)


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ([["person_id", "code", "date"]], "no rows"),
        ([{**event, "person_id": "9" + event["person_id"]} for event in EVENTS], "unknown person"),
        ([{**event, "code": "4019"} for event in EVENTS], "invalid code"),
        ([{**event, "date": date(1901, 1, 1)} for event in EVENTS], "date before birth"),
    ],
)
def test_a_refused_extract_leaves_every_table_and_blocks_what_follows(study, events, cause):
    before = written_at(study)
    write_csv(study.parent / "extract" / "events.csv", events)
    with pytest.raises(InputError, match=f"events.csv: .*{cause}"):
        build(study, "split")
    assert written_at(study) == before
    assert not list((study.parent / "out" / ".staging").iterdir())
    assert verdict(study, "diagnoses").state == "failed"
    plan = Plan(load_study(study))
    with pytest.raises(InputError, match=f"which is failed: .*{cause}"):
        bring_up_to_date(plan.study, plan.step_of[Key("c", "first_occurrences")], plan.step_of)

    write_csv(study.parent / "extract" / "events.csv", EVENTS)
    assert build(study, "split") == set()


def test_a_file_that_changes_while_it_is_read_is_not_published(study):
    def read_while_copying(build, read):
        read(build)
        write_csv(study.parent / "extract" / "events.csv", [*EVENTS, LATER])

    before = written_at(study)
    with pytest.raises(InputError, match=r"events\.csv has changed while this was being built"):
        build_changed(study, Key("c", "people"), read_while_copying)
    assert written_at(study) == before


def test_a_file_that_is_cut_short_while_it_is_read_is_not_blamed_on_its_content(study):
    def read_while_copying(build, read):
        (study.parent / "extract" / "events.csv").write_text("person_")
        read(build)

    with pytest.raises(InputError, match="changed while this was being built"):
        build_changed(study, Key("c", "people"), read_while_copying)


def test_an_extract_replaced_between_steps_gives_one_message(study):
    plan = Plan(load_study(study))
    write_csv(study.parent / "extract" / "events.csv", [*EVENTS, LATER])
    errors = [next(build_in_turn(plan, [step])).error for step in plan.select("model") if step.inputs]
    (message,) = set(map(str, errors))
    assert len(errors) > 4 and "events.csv has changed. Files were replaced" in message


def test_an_analyst_with_the_warehouse_open_blocks_nothing(study):
    build(study, "split")
    hold = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); db.sql('CREATE TABLE t (a INT)'); print(); input()"
    warehouse = study.parent / "out" / "warehouse.duckdb"
    with subprocess.Popen(
        [sys.executable, "-uc", hold, warehouse], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as analyst:
        analyst.stdout.readline()
        study.write_text(study.read_text().replace("[2018-01-01]", "[2018-01-01, 2019-01-01]"))
        build(study, "split")
        with duckdb.connect(warehouse, read_only=True) as db:
            assert db.sql("SELECT count(DISTINCT cutoff) FROM c.splits").fetchall() == [(2,)]
        analyst.communicate(b"\n")


@pytest.mark.parametrize("last_file", ["data.parquet", "manifest.json"])
def test_a_disk_that_fills_while_publishing_gives_a_message_and_the_next_run_mends_it(study, monkeypatch, last_file):
    write_csv(study.parent / "extract" / "events.csv", [*EVENTS, LATER])
    move = Path.replace

    def move_until_full(source, target):
        if target.parts[-2:] == ("diagnoses", last_file):
            raise OSError(errno.ENOSPC, "No space left on device")
        return move(source, target)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="disk of the output folder is full"):
        patch.setattr(Path, "replace", move_until_full)
        build(study, "split")
    assert table(study, "diagnoses").height in (len(EVENTS), len(EVENTS) + 1)
    build(study, "split")
    assert "N18" in table(study, "first_occurrences")["code"]


def test_a_library_error_is_told_without_its_message_or_its_chain(study):
    with pytest.raises(UnexpectedError) as caught:
        build_changed(
            study, Key("c", "centres"), lambda build, _: build.value("SELECT min(person_id)::DATE FROM people")
        )
    assert "ConversionException" in str(caught.value)
    assert "7100000" not in str(caught.value)
    assert caught.value.__context__ is None and caught.value.__cause__ is None


def test_the_output_of_a_newer_release_is_left_alone(study):
    path = manifest_of(study.parent / "out" / "c" / "people")
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 99}))
    with pytest.raises(InputError, match="newer Lifecourse"):
        build(study, "split")
