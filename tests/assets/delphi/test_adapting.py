"""A study in which `small` adapts the model of `large`, and `third` borrows the result."""

import json
import shutil
from datetime import date
from pathlib import Path

import pytest
from commands import succeed
from delphi_models import published_with_rates
from studies import DELPHI_ALONE, build, table, write_csv, write_study

import lifecourse
from lifecourse.assets.engine.freshness import recipe_of
from lifecourse.assets.engine.manifest import Manifest
from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.store import Store
from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.errors import InputError
from lifecourse.assets.generate.cohort import COHORT
from lifecourse.assets.generate.steps import generate_steps
from lifecourse.assets.generate.student import STUDENT
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study
from lifecourse.models.delphi.bundle import save_bundle
from lifecourse.models.lineage import lineage
from lifecourse.simulator.worlds import Population, World

CUTOFF = date(2019, 1, 1)
SECTIONS = {
    **DELPHI_ALONE,
    "delphi": {"steps": 2, "sizes": [{"layers": 1, "width": 8}]},
    "evaluation": {"gap_months": [0], "subgroups": []},
}
FORMAT_1 = Path(__file__).parents[2] / "formats/1/out/c/delphi"


def cohort(path, **more):
    return {"source": "events", "path": path, "cutoffs": [CUTOFF], "follow_up_end": date(2022, 12, 31), **more}


def cohorts(**of_large):
    return {"large": cohort("large", **of_large), "small": cohort("small", model="large", adapt="finetune")}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapting")
    Population(World(people=1500, diseases=4, death_rate=0.02)).write(folder / "large")
    Population(World(people=600, seed=1, diseases=5, death_rate=0.02)).write(folder / "small")
    build(write_study(folder, cohorts(), **SECTIONS), select=["small/paired_auc", "auc_external", "training_curve"])
    return folder


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "study")


def test_both_models_are_tested_on_the_validation_people_and_against_each_other(built):
    new_code = World(diseases=5).codes[-1]
    aucs = table(built, "auc", "small").filter(sex="both").pivot("model", index="code", values="n_cases")
    assert aucs["delphi"].equals(aucs["age_sex"], check_names=False)
    assert aucs.filter(aucs["delphi"].ne_missing(aucs["delphi_borrowed"]))["code"].to_list() == [new_code]
    deaths = table(built, "longitudinal", "small").filter(population="validation", outcome="death")
    assert len(deaths) == 3 and deaths["n_people"].n_unique() == 1 and deaths["n_people"][0] < 150
    assert len(table(built, "paired_auc", "small").filter(model="delphi", other_model="delphi_borrowed"))
    assert set(table(built, "auc_external", "small")["model"]) == {"delphi_borrowed"}
    large, small = (lifecourse.load_model(built / "out" / name / "delphi") for name in ("large", "small"))
    assert set(small.outcomes) - set(large.outcomes) == {new_code}
    assert small.description["provenance"]["adapted_from"]["weights_sha256"] == large.description["weights_sha256"]


def test_a_released_bundle_still_tells_whom_its_lender_has_seen(folder, tmp_path):
    succeed("release", folder, "--model")
    (description,) = folder.glob("out/release/models/small/delphi/*/model.json")
    own, lender = lineage(json.loads(description.read_text()))
    assert own["people_sketch"] != lender["people_sketch"] and "people_hash" not in description.read_text()
    earlier = cohort(folder / "large", model=description.parent, cutoffs=[date(2016, 1, 1)])
    with pytest.raises(InputError, match="records after 2016-01-01"):
        build(write_study(tmp_path / "other", {"c": earlier}, **SECTIONS), select=["model_overlap"])


def test_a_withdrawal_from_the_lender_reaches_every_model_made_from_it(folder):
    third = {"third": cohort("small", model="small", adapt="recalibrate")}
    build(write_study(folder, cohorts() | third, **SECTIONS), select=["third/delphi"])
    assert len(lineage(lifecourse.load_model(folder / "out/third/delphi").description)) == 3
    write_csv(folder / "gone.csv", [[table(folder, "people", "large")["person_id"][0]]])
    tidy_store(load_study(write_study(folder, cohorts(withdrawals="gone.csv") | third, **SECTIONS)))
    for name in ("small", "third"):
        with pytest.raises(ValueError, match="has withdrawn"):
            lifecourse.load_model(folder / "out" / name / "delphi")


@pytest.mark.parametrize("teacher", ["large", "small"])
def test_a_withdrawal_from_the_lender_reaches_synthetic_people_and_their_student(folder, teacher):
    """The two folders are stand-ins with the recipes of the real ones, for a borrowed and for an adapted teacher."""
    store, made_from = Store(folder / "out"), Key(teacher, "delphi", str(CUTOFF))
    for output in (COHORT, STUDENT):
        key, source = Key("small", output.table, str(CUTOFF)), store.manifest(made_from)
        recipe = source.recipe.model_copy(update={"inputs": {str(made_from): source.content_hash}})
        own = {"recipe": recipe, "is_model": output.is_model, "holds_ids": output.holds_ids}
        store.write_manifest(key, source.model_copy(update=own))
        made_from = key
    for gone, is_reached in (("9999999", False), (table(folder, "people", "large")["person_id"][0], True)):
        write_csv(folder / "gone.csv", [[gone]])
        tidy_store(load_study(write_study(folder, cohorts(withdrawals="gone.csv"), **SECTIONS)))
        assert (store.folder(key) / "WITHDRAWN").exists() == is_reached
        assert store.folder(Key("small", COHORT.table, str(CUTOFF))).exists() != is_reached


def test_a_mark_on_a_bundle_that_is_borrowed_by_path_reaches_synthetic_people_and_their_student(tmp_path):
    """The two folders are stand-ins, with the files and inputs that the real steps declare."""
    lender = shutil.copytree(next(FORMAT_1.iterdir()), tmp_path / "lender")
    Population(World(people=100)).write(tmp_path / "small")
    study = load_study(write_study(tmp_path, {"c": cohort("small", model="lender")}, generate={"retrain": True}))
    build(study.file, select=["people"])
    store, steps = Store(study.output), generate_steps(study, "c", str(CUTOFF))
    people, student = (Key("c", output.table, str(CUTOFF)) for output in (COHORT, STUDENT))
    for key, output in ((people, COHORT), (student, STUDENT)):
        recipe = recipe_of(store, next(step for step in steps if key in step.keys))
        own = {"recipe": recipe, "is_model": output.is_model, "holds_ids": output.holds_ids}
        store.write_manifest(key, Manifest(rows=None, checksums={}, content_hash=output.table, checks=[], **own))
    tidy_store(study)
    assert store.folder(people).exists() and not (store.folder(student) / "WITHDRAWN").exists()
    (lender / "WITHDRAWN").touch()
    tidy_store(study)
    assert not store.folder(people).exists() and (store.folder(student) / "WITHDRAWN").exists()


def test_format_1_is_recalibrated_and_follows_a_mark_on_its_lender(built, tmp_path):
    def adapt(model, way):
        build(write_study(tmp_path, {"c": cohort(built / "small", model=model, adapt=way)}), select=["delphi"])

    save_bundle(published_with_rates([0.01] * 4), tmp_path / "published")
    with pytest.raises(InputError, match=r"published recipe.*Remove `adapt`"):
        adapt("published", "recalibrate")
    lender = shutil.copytree(next(FORMAT_1.iterdir()), tmp_path / "lender")
    with pytest.raises(InputError, match=r'format 1.*adapt = "recalibrate"'):
        adapt(lender, "finetune")
    adapt(lender, "recalibrate")
    assert set(World(diseases=5).codes) < set(lifecourse.load_model(tmp_path / "out/c/delphi").outcomes)
    (lender / "WITHDRAWN").touch()
    with pytest.raises(InputError, match="has withdrawn"):
        adapt(lender, "recalibrate")
    with pytest.raises(ValueError, match="has withdrawn"):
        lifecourse.load_model(tmp_path / "out/c/delphi")


@pytest.mark.parametrize(
    ("large", "message"),
    [({"adapt": "finetune"}, "name one with model"), ({"adapt": "finetune", "model": "small"}, "trained first")],
)
def test_adapting_needs_a_model_that_is_trained_first(tmp_path, large, message):
    with pytest.raises(InputError, match=message):
        Plan(load_study(write_study(tmp_path, cohorts(**large))))
