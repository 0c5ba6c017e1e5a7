"""Each numbered folder was written, from made-up people, by the first release of that format. Never rewrite one."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from behrt_models import visits_of
from commands import fail, succeed
from delphi_models import histories_of
from studies import build, table

import lifecourse
from lifecourse.assets.engine.freshness import is_intact
from lifecourse.assets.engine.store import Store
from lifecourse.models.behrt.bundle import load_bundle

FORMATS = pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda path: path.name)


@FORMATS
def test_a_stored_bundle_gives_the_logits_that_it_gave(folder):
    then = json.loads((folder / "logits.json").read_text())
    logits = lifecourse.load_model(folder / "out" / "c" / "delphi").logits(then["tokens"], then["age_days"])
    np.testing.assert_allclose(logits[-1, 13:], then["last"], atol=1e-4)


@FORMATS
def test_a_stored_study_opens_whole_and_runs_again(folder, tmp_path):
    study = shutil.copytree(folder, tmp_path / "study")
    store = Store(study / "out")
    assert [is_intact(store, key, store.manifest(key)) for key in store.stored_keys("c")] == [True] * 3
    before = table(study, "people").sort("person_id")
    build(study, select=["people"])
    assert table(study, "people").select(before.columns).sort("person_id").equals(before)


@FORMATS
def test_after_any_command_a_stored_table_opens_as_a_folder(folder, tmp_path):
    store = Store(shutil.copytree(folder, tmp_path / "study") / "out")
    before = {key: store.manifest(key) for key in store.stored_keys("c")}
    succeed("status", tmp_path / "study")
    assert pl.read_parquet(store.root / "c" / "people").equals(table(folder, "people"))
    assert {key: store.manifest(key) for key in store.stored_keys("c")} == before


@FORMATS
def test_a_run_keeps_a_stored_model_and_closes_the_folder_to_others(folder, tmp_path):
    study, then = shutil.copytree(folder, tmp_path / "study"), json.loads((folder / "logits.json").read_text())
    for path in (study / "out", *study.glob("out/**/*")):
        path.chmod(0o755)
    os.umask(0o022)
    succeed("run", study, "--until", "model")
    (kept,) = json.loads(succeed("status", study, "--json"))["history"]
    logits = lifecourse.load_model(Path(kept) / "c" / "delphi").logits(then["tokens"], then["age_days"])
    np.testing.assert_allclose(logits[-1, 13:], then["last"], atol=1e-4)
    assert (Path(kept) / "study.toml").read_text().endswith((folder / "study.toml").read_text())
    assert (study / "out" / ".dagster").is_dir()
    assert [path for path in (study / "out", *study.glob("out/**/*")) if path.stat().st_mode & 0o007] == []


def test_a_list_that_the_first_release_applied_is_remembered_and_closes_no_model(tmp_path):
    study = shutil.copytree(Path(__file__).parent / "1", tmp_path / "study")
    (study / "study.toml").write_text(
        (study / "study.toml").read_text().replace("[delphi]", 'withdrawals = "gone.csv"\n[delphi]')
    )
    record = study / "out" / ".state" / "withdrawals" / "c"
    record.parent.mkdir(parents=True)
    # As that release wrote it for a list of 7100003 alone.
    record.write_text('["9d2e33a7fa7fc8987041f5d535616869512b754cfa474b3238640049e253c98a", 1]')
    (study / "gone.csv").write_text("7100004\n")
    assert "leave off someone who was on the last list" in fail("run", study)
    (study / "gone.csv").write_text("7100003\n")
    build(study, select=["people"])
    (study / "gone.csv").write_text("")
    build(study, select=["people"])
    assert "7100003" not in table(study, "people")["person_id"] and not record.exists()
    assert lifecourse.load_model(study / "out" / "c" / "delphi")


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("delphi-*/*")), ids=lambda path: path.name)
def test_a_stored_delphi_gives_the_rates_that_it_gave_with_and_without_dates(folder):
    model, then = lifecourse.load_model(folder), json.loads((folder / "logits.json").read_text())
    np.testing.assert_allclose(model.logits(then["tokens"], then["age_days"])[-1, 13:], then["last"], atol=1e-4)
    *history, (_, age_days) = zip(then["tokens"], then["age_days"], strict=True)
    person = replace(histories_of(history), birth_day=np.float32([then["birth_day"]]))
    np.testing.assert_allclose(
        model.log_hazards(person, np.array([0]), np.float32([age_days]))[0], then["dated"], atol=1e-4
    )


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("behrt-*/*")), ids=lambda path: path.name)
def test_a_stored_behrt_gives_the_logits_that_it_gave(folder):
    person = visits_of([(61, 2010, [0, 3]), (64, 2013, [3, -1, 7]), (65, 2014, [1])], given=2)
    then = json.loads((folder / "logits.json").read_text())
    np.testing.assert_allclose(load_bundle(folder).logits(person)[0], then, atol=1e-4)
