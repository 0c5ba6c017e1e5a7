import hashlib
import json
import shutil
from dataclasses import replace
from datetime import date

import polars as pl
import pytest
from commands import fail, succeed
from studies import build, dropped, events_study, manifest, random_population, table, write_study
from traces import files_with

import lifecourse
from lifecourse.assets.engine.manifest import digest
from lifecourse.assets.engine.publish import bring_up_to_date
from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.engine.withdrawn import hashes_of
from lifecourse.assets.errors import InputError
from lifecourse.assets.plan import Plan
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
    # What a killed run would have left.
    shutil.copytree(folder / "out" / "c" / "people", folder / "out" / ".staging" / "c.raw_people" / "people")
    holders = "\n".join(files_with(LEAVER, folder / "out"))
    assert all(name in holders for name in ("raw_diagnoses", "cutoff=2016", ".staging", "meds", ".bin"))
    return folder


@pytest.fixture
def study(built, tmp_path):
    folder = shutil.copytree(built, tmp_path / "study")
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
    kept = list(study.parent.glob("out/_history/*/c/delphi/*"))
    assert kept and all((bundle / "WITHDRAWN").exists() for bundle in kept)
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


def left_out(study, cohort="c"):
    build(study, select=["people"])
    return {str(7_100_000 + number) for number in range(60)} - set(table(study, "raw_people", cohort)["person_id"])


def test_someone_left_off_a_new_list_stays_out_until_reinstated(study):
    listed, back = study.with_name("withdrawals.csv"), study.with_name("back.csv")
    listed.write_text(LEAVER)
    assert left_out(study) == {"7100059", LEAVER}
    assert files_with("7100059", study.parent / "out") == []
    assert "on no list now stay out: 1" in " ".join(manifest(study, "c/people")["notes"])

    for ids, refusal in ((LEAVER, "still on a list"), ("7100059\n7100001", "1 of these 2 ids have not withdrawn")):
        back.write_text(ids)
        assert refusal in fail("reinstate", study, "--cohort", "c", "--ids", back)
    back.write_text("07100059")
    assert "reinstated: 1" in succeed("reinstate", study, "--cohort", "c", "--ids", back)
    assert left_out(study) == {LEAVER}


def test_it_holds_for_every_cohort_of_the_extract_under_any_name_and_with_no_list(study):
    same = {"source": "events", "path": "extract", "follow_up_end": date(2022, 12, 31)}
    write_study(study.parent, {"c": {**same, "withdrawals": "withdrawals.csv"}, "second": same})
    assert left_out(study, "second") == {"7100059", LEAVER}
    write_study(study.parent, {"renamed": same})
    assert left_out(study, "renamed") == {"7100059", LEAVER}


def test_trying_every_id_finds_nobody_without_the_key(study):
    study.with_name("withdrawals.csv").write_text(LEAVER)
    build(study, select=["people"])
    key, output = study.with_name("withdrawals.key").read_text(), study.parent / "out"
    stored = b"".join(path.read_bytes() for path in output.rglob("*") if path.is_file())
    keyed = hashlib.sha256((key + LEAVER).encode()).hexdigest()[:32]
    assert keyed in json.loads((output / "_withdrawals" / "c.json").read_text())["hashes"]
    guesses = [key, hashlib.sha256(LEAVER.encode()).hexdigest(), digest([LEAVER]), *hashes_of((LEAVER,), "")]
    assert not [guess for guess in guesses if guess[:16].encode() in stored]


def test_a_lost_key_stops_the_run_and_brings_nobody_back(study):
    study.with_name("withdrawals.csv").write_text(LEAVER)
    study.with_name("withdrawals.key").unlink()
    with pytest.raises(InputError, match=r"withdrawals\.key: this is missing"):
        build(study)
    succeed("reinstate", study, "--cohort", "c", "--all")
    assert left_out(study) == {LEAVER}


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_checkpoint_that_is_written_during_a_withdrawal_does_not_stay(study, is_killed):
    listed, written = study.with_name("withdrawals.csv"), []

    def write_checkpoint(work):
        work.mkdir(parents=True, exist_ok=True)
        (work / "checkpoint").write_text(LEAVER)

    def train(build):
        write_checkpoint(build.work)
        listed.write_text(f"7100059\n{LEAVER}\n")
        tidy_store(load_study(study))  # as another run would
        write_checkpoint(build.work)
        written.append(build.work)
        (build.folder("delphi") / "weights").touch()

    listed.write_text("7100059\n")
    plan = Plan(load_study(study))
    step = replace(plan.step_of[Key("c", "delphi", "2019-01-01")], build=train, settings={})
    with pytest.raises(InputError, match="has changed while this was being built"):
        bring_up_to_date(plan.study, step, plan.step_of | dict.fromkeys(step.keys, step))
    if is_killed:  # it could not clear up after itself
        write_checkpoint(written[0])
        tidy_store(plan.study)
    assert files_with(LEAVER, study.parent / "out") == []


def test_a_missing_list_stops_the_run(study):
    (study.parent / "withdrawals.csv").unlink()
    with pytest.raises(InputError, match="no such list of withdrawals"):
        build(study)


def test_a_cohort_under_its_old_name_loses_the_person_too(study):
    study.write_text(study.read_text().replace("[cohorts.c]", "[cohorts.renamed]"))
    tidy_store(load_study(study))
    assert not files_with(LEAVER, study.parent / "out")
    assert "yours to delete: c\n" in succeed("status", study)
