import shutil
from datetime import date

import polars as pl
import pytest
from commands import fail, succeed
from studies import build, dropped, events_study, random_population, table
from traces import files_with

import lifecourse
from lifecourse.assets.errors import InputError
from lifecourse.assets.store.upkeep import tidy_store
from lifecourse.assets.study import load_study

LEAVER = "7100007"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    (folder / "withdrawals.csv").write_text("7100059\n")
    cohort = {"cutoffs": [date(2019, 1, 1)], "withdrawals": "withdrawals.csv", "export_meds": True}
    study = events_study(folder, *random_population(60), cohort, delphi={"steps": 3, "export_bin": True})
    succeed("run", study)
    succeed("backfill", study, "--cohort", "c", "--cutoff", "2016-01-01", "--until", "model")
    return folder


@pytest.fixture
def study(built, tmp_path):
    folder = shutil.copytree(built, tmp_path / "study")
    # What a killed run would have left.
    shutil.copytree(folder / "out" / "c" / "people", folder / "out" / ".staging" / "c.raw_people" / "people")
    holders = "\n".join(files_with(LEAVER, folder / "out"))
    assert all(name in holders for name in ("raw_diagnoses", "cutoff=2016", ".staging", "meds", ".bin"))
    (folder / "withdrawals.csv").write_text(f"7100059\n{LEAVER}\n")
    return folder / "study.toml"


def bundles(study):
    found = list((study.parent / "out" / "c" / "delphi").iterdir())
    assert len(found) == 2
    return found


def test_a_run_leaves_no_trace_moves_nobody_and_retrains(study):
    before = table(study, "splits").filter(pl.col("person_id") != LEAVER).sort(pl.all())
    assert LEAVER not in succeed("run", study)
    assert files_with(LEAVER, study.parent / "out") == []
    assert table(study, "splits").sort(pl.all()).equals(before)
    assert dropped(study, "raw_people") == {"withdrawn": 2}
    assert all(lifecourse.load_model(bundle) for bundle in bundles(study))
    assert "Everything is up to date" in succeed("run", study)


def test_it_happens_though_the_new_extract_is_refused(study):
    (study.parent / "extract" / "events.csv").write_text("person_id,code,date\n")
    assert "no rows" in fail("run", study)
    assert files_with(LEAVER, study.parent / "out") == []
    assert table(study, "people").height == 58
    for bundle in bundles(study):
        with pytest.raises(ValueError, match="withdrawn"):
            lifecourse.load_model(bundle)


def test_it_reaches_what_the_run_was_not_asked_to_build(study):
    build(study, select=["people"])
    assert files_with(LEAVER, study.parent / "out") == []
    assert all((bundle / "WITHDRAWN").exists() for bundle in bundles(study))


def test_a_damaged_table_that_may_hold_the_id_is_removed(study):
    damaged = study.parent / "out" / "c" / "people" / "data.parquet"
    damaged.write_bytes(b"half a file " + LEAVER.encode())
    tidy_store(load_study(study))
    assert not damaged.exists()


def test_an_id_that_nobody_has_leaves_the_models_usable(study):
    (study.parent / "withdrawals.csv").write_text("7100059\n9999999\n")
    assert "delphi" not in build(study, "model")


def test_a_list_that_has_shrunk_is_warned_of(study, capsys):
    (study.parent / "withdrawals.csv").write_text("")
    tidy_store(load_study(study))
    assert "Anyone left off comes back" in capsys.readouterr().err


def test_a_missing_list_stops_the_run(study):
    (study.parent / "withdrawals.csv").unlink()
    with pytest.raises(InputError, match="no such list of withdrawals"):
        build(study)


def test_a_cohort_under_its_old_name_loses_the_person_too(study):
    study.write_text(study.read_text().replace("[cohorts.c]", "[cohorts.renamed]"))
    tidy_store(load_study(study))
    assert not files_with(LEAVER, study.parent / "out")
    assert "yours to delete: c\n" in succeed("status", study)
