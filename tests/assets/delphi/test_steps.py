"""The model stage within the pipeline."""

import json
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from studies import ANY_COVERAGE, build, events_study, manifest, random_population, table, write_study

from lifecourse.assets.delphi.sources import delphi_sources
from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.versions import parsed_code
from lifecourse.assets.errors import InputError
from lifecourse.assets.evaluation.steps import window_steps
from lifecourse.assets.study import load_study
from lifecourse.models.delphi import job, load_model
from lifecourse.models.delphi.vocabulary import read_labels

CUTOFF = date(2020, 6, 30)
BUNDLE = f"c/delphi/cutoff={CUTOFF}"
SMALL = {"steps": 4, "sizes": [{"layers": 1, "width": 8}]}


def study_of(folder, people, events, **delphi):
    return events_study(folder, people, events, {"cutoffs": [CUTOFF]}, delphi={**SMALL, **delphi})


def weights(folder):
    return (folder / "out" / BUNDLE / "weights.safetensors").read_bytes()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    study = study_of(tmp_path_factory.mktemp("trained"), *random_population(400), export_bin=True)
    build(study, "model")
    return study


def test_a_bundle_has_its_provenance_and_nobodys_id(trained):
    folder = trained.parent / "out" / BUNDLE
    text, splits = (folder / "model.json").read_text(), table(trained, "splits")
    description = json.loads(text)
    assert not any(person in text for person in splits["person_id"])
    assert description["training"]["n_people"] == (splits["split"] == "train").sum()
    assert description["training"]["n_tuning_people"] == splits["tuning"].sum()
    sequences = manifest(trained, f"c/sequences/cutoff={CUTOFF}")
    assert description["provenance"]["content_hashes"]["sequences"] == sequences["content_hash"]
    assert np.isfinite(load_model(folder).logits(["female", "I10"], [0, 20_000])).all()
    curve = table(trained, "training_curve")
    assert curve.filter("is_best")["step"].to_list() == [description["training"]["best_step"]]


def test_weights_depend_neither_on_validation_people_nor_on_anything_after_the_cutoff(trained, tmp_path):
    people, events = random_population(400)
    held_out = set(table(trained, "splits").filter(split="validation")["person_id"])
    changed = [{**e, "code": "N18"} if e["date"] > CUTOFF or e["person_id"] in held_out else e for e in events]
    build(study_of(tmp_path, people[::-1], changed[::-1]), "model")
    assert weights(tmp_path) == weights(trained.parent)


def test_the_export_holds_the_sequences_in_the_authors_format(trained):
    folder = trained.parent / "out" / "c" / "delphi_bin" / f"cutoff={CUTOFF}"
    labels, sequences = (
        read_labels(folder / "labels.csv"),
        table(trained, "sequences").join(table(trained, "splits"), on="person_id"),
    )
    for split, name in (("train", "train.bin"), ("validation", "val.bin")):
        rows = np.fromfile(folder / name, "<u4").reshape(-1, 3).tolist()
        expected = sequences.filter(split=split).select("person_id", "age_days", "token").rows()
        assert rows == sorted(rows)
        assert sorted((str(person), age, labels[token + 1]) for person, age, token in rows) == sorted(expected)


def test_the_export_numbers_other_ids_and_counts_codes_outside_the_vocabulary(tmp_path):
    people = [{"person_id": name, "sex": "female", "birth_date": date(1950, 1, 1)} for name in ("007", "7", "b")]
    events = [{"person_id": "b", "code": code, "date": date(2000, 1, 1)} for code in ("I10", "Z99")]
    build(study_of(tmp_path, people, events, export_bin=True), select=["delphi_bin"])
    key = f"c/delphi_bin/cutoff={CUTOFF}"
    assert (tmp_path / "out" / key / "ids.csv").read_text().split() == ["number,person_id", "1,007", "2,7", "3,b"]
    assert manifest(tmp_path, key)["notes"][0].startswith("1 tokens are not in the published vocabulary")


@pytest.mark.parametrize("delphi", [{}, {"preset": "paper", "steps": 2}, {"outcomes_from": "entry"}])
def test_five_people_are_enough_to_run(tmp_path, delphi):
    build(events_study(tmp_path, *random_population(5), delphi=delphi), "model")
    assert "too few people for early stopping" in manifest(tmp_path, "c/delphi/cutoff=none")["notes"][0]


def test_a_sweep_trains_each_size_and_seed_and_can_draw_new_splits(tmp_path):
    sizes = [{"layers": 1, "width": 8}, {"layers": 2, "width": 16}]
    study = study_of(tmp_path, *random_population(200), seeds=[0, 1], sizes=sizes, resplit=True)
    build(study, select=["longitudinal"])
    paths = sorted((tmp_path / "out" / "c").glob("delphi*/*/model.json"))
    assert [path.parts[-3] for path in paths] == ["delphi", "delphi_2x16", "delphi_2x16_seed1", "delphi_seed1"]
    n_people = [json.loads(path.read_text())["training"]["n_people"] for path in paths]
    assert n_people[0] == n_people[1] != n_people[2] == n_people[3]
    rows = table(study, "longitudinal").filter(pl.col("model").str.starts_with("delphi"))
    assert set(rows.select("model", "seed").rows()) == {(m, s) for m in ("delphi", "delphi_2x16") for s in (0, 1)}


def test_a_loss_that_is_not_finite_fails_the_gate_and_keeps_the_last_bundle(tmp_path, monkeypatch):
    population = random_population(60)
    build(study_of(tmp_path, *population), "model")
    before, auto_plan = weights(tmp_path), job.auto_plan
    monkeypatch.setattr(
        job, "auto_plan", lambda *counts, **more: replace(auto_plan(*counts, **more), learning_rate=1e4)
    )
    with pytest.raises(InputError, match="losses that are not finite"):
        build(study_of(tmp_path, *population, steps=10), "model")
    assert weights(tmp_path) == before


def sources_of(folder, model):
    cohorts = {
        "one": {"source": "ukb", "path": "a"},
        "two": {"source": "ukb", "path": "b", "cutoffs": [date(2010, 1, 1), CUTOFF]},
        "mimic": {"source": "mimic", "path": "c"},
        "borrower": {"source": "denmark", "path": "d", "model": model},
    }
    return delphi_sources(load_study(write_study(folder, cohorts)), "borrower", "2016-01-01")


@pytest.mark.parametrize(
    ("model", "lender", "cutoff"),
    [
        ("one", "one", "2020-06-30"),
        ("two/2010-01-01", "two", "2010-01-01"),
        (" two\\30 June 2015/", "two", "2015-06-30"),
        ("mimic/none", "mimic", "none"),
        ("mimic", "mimic", "none"),
    ],
)
def test_a_borrowed_model_is_one_partition(tmp_path, model, lender, cutoff):
    (source,) = sources_of(tmp_path, model)
    assert source.inputs == (Key(lender, "delphi", cutoff),)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("three/2020-06-30", "neither a cohort"),
        ("", "neither a cohort"),
        ("borrower", "borrows one itself"),
        ("two", "several cut-offs"),
        ("one/none", "trained at a cut-off"),
        ("one/2020-13-01", "not a date"),
        ("mimic/2020-06-30", "no calendar"),
    ],
)
def test_a_model_that_names_nothing_is_refused(tmp_path, model, message):
    with pytest.raises(InputError, match=message):
        sources_of(tmp_path, model)


def test_a_model_file_is_found_beside_the_study_with_its_labels(tmp_path):
    (tmp_path / "one").mkdir()
    for name in ("ckpt.pt", "labels.csv", "train.bin"):
        (tmp_path / "one" / name).touch()
    (source,) = sources_of(tmp_path, "one/ckpt.pt")
    assert {path.name for path in source.files().values()} == {"ckpt.pt", "labels.csv"}
    assert not source.inputs


def test_a_users_file_beside_a_model_neither_retrains_it_nor_is_lost(tmp_path):
    people, events = random_population(50)
    build(study_of(tmp_path, people, events), "model")
    (tmp_path / "out" / BUNDLE / "notes.txt").write_text("mine")
    assert not build(tmp_path, "model")
    assert "delphi" in build(study_of(tmp_path, people, events, steps=5), "model")
    assert (tmp_path / "out" / BUNDLE / "notes.txt").read_text() == "mine"


def test_a_subgroup_that_borrows_its_extracts_model_is_scored_on_validation_people_and_no_earlier(tmp_path):
    study_of(tmp_path, *random_population(400))
    whole = {"source": "events", "path": "extract", "cutoffs": [CUTOFF], "follow_up_end": date(2022, 12, 31)}
    women = {**whole, "eligibility": {"sex": "female"}, "model": f"c/{CUTOFF}"}
    sections = {"delphi": SMALL, "evaluation": {"min_band_cases": 1}, "quality": ANY_COVERAGE}
    study = write_study(tmp_path, {"c": whole, "women": women}, **sections)
    build(study, select=["auc"])
    among_all, alone = (table(study, "auc", name).filter(model="delphi", sex="female") for name in ("c", "women"))
    assert len(alone) and alone.select("code", "n_cases").equals(among_all.select("code", "n_cases"))

    write_study(tmp_path, {"c": whole, "women": {**women, "cutoffs": [date(2015, 1, 1)]}}, **sections)
    with pytest.raises(InputError, match="trained on later records of the same extract"):
        build(study, select=["auc"])


def test_other_inputs_make_the_scores_of_a_model_from_a_file_stale(tmp_path):
    def version(**delphi):
        cohort = {"source": "events", "path": "x", "cutoffs": [CUTOFF], "model": "lent"}
        study = load_study(write_study(tmp_path, {"c": cohort}, delphi=delphi))
        return parsed_code().version_of(window_steps(study, "c", str(CUTOFF))[0])

    (tmp_path / "lent").mkdir()
    assert version() == version(steps=5) != version(inputs=["diagnosis"])
