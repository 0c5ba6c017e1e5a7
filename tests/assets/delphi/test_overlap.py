"""A bundle is borrowed by cohorts that lie elsewhere, and hold its people or others."""

import json
import shutil
from datetime import date

import numpy as np
import pytest
from commands import succeed
from sklearn.metrics import roc_auc_score
from studies import build, events_study, manifest, random_population, table

from lifecourse.assets.errors import InputError
from lifecourse.models.sketch import overlap, sketch_of

PEOPLE, EVENTS = random_population(2000)
CUTOFF, EARLIER = date(2019, 1, 1), date(2016, 1, 1)
SMALL = {"steps": 2, "sizes": [{"layers": 1, "width": 8}]}
RECORDED = {"records_start": date(2010, 1, 1)}
LATER = "records after 2016-01-01"


def lender(folder, people, events):
    build(events_study(folder, people, events, {**RECORDED, "cutoffs": [CUTOFF]}, delphi=SMALL), "model")
    return folder / "out" / "c" / "delphi" / f"cutoff={CUTOFF}"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lender")
    lender(folder, PEOPLE, EVENTS)
    succeed("release", folder, "--model")
    (description,) = folder.glob("out/release/**/model.json")
    assert "people_hash" not in description.read_text()
    return description.parent


def borrow(folder, bundle, people, events, cutoff, wanted="model_overlap", **sections):
    study = events_study(folder, people, events, {**RECORDED, "cutoffs": [cutoff], "model": bundle}, **sections)
    build(study, select=[wanted])
    return study, set(manifest(study, f"c/model_overlap/cutoff={cutoff}")["cautions"].values())


def renumbered(rows):
    return [{**row, "person_id": f"P{row['person_id']}"} for row in rows]


def subset(rows):
    return [row for row in rows if int(row["person_id"]) % 4 == 0]


@pytest.mark.parametrize(
    ("people", "events"),
    [
        (subset(PEOPLE), subset(EVENTS)),
        (renumbered(PEOPLE), renumbered(EVENTS)),
        (PEOPLE, [{**event, "code": "N18"} for event in EVENTS]),
    ],
    ids=["a subset", "other ids", "other records"],
)
def test_a_bundle_that_has_seen_the_test_window_is_refused(released, tmp_path, people, events):
    with pytest.raises(InputError, match=LATER):
        borrow(tmp_path, released, people, events, EARLIER, "longitudinal_delphi")


def test_other_people_with_the_same_ids_pass_without_a_caution(released, tmp_path):
    study, cautions = borrow(tmp_path, released, *random_population(2000, seed=1), EARLIER)
    assert not cautions and not table(study, "model_overlap")["has_seen_train"].item()


def test_its_training_people_are_not_scored(released, tmp_path):
    study, cautions = borrow(tmp_path / "borrower", released, PEOPLE, EVENTS, CUTOFF, "auc")
    own = shutil.copytree(next(path for path in released.parents if path.name == "out").parent, tmp_path / "own")
    build(own, select=["auc"])
    here, there = (table(s, "auc").select("model", "code", "sex", "gap_months", "n_cases") for s in (study, own))
    assert cautions == {"SAME_PEOPLE"} and len(here) and sorted(here.rows()) == sorted(there.rows())


def test_another_split_of_its_people_is_refused(released, tmp_path):
    with pytest.raises(InputError, match="learned from the validation people"):
        borrow(tmp_path, released, PEOPLE, EVENTS, CUTOFF, split={"seed": 1})


def test_a_small_cohort_is_known_again_and_a_bundle_that_cannot_tell_gives_a_caution(tmp_path):
    few = random_population(40)
    bundle = shutil.copytree(lender(tmp_path / "lender", *few), tmp_path / "bundle")
    with pytest.raises(InputError, match=LATER):
        borrow(tmp_path, bundle, *few, EARLIER)
    description = json.loads((bundle / "model.json").read_text())
    del description["provenance"]["people_sketch"], description["provenance"]["people_hash"]
    (bundle / "model.json").write_text(json.dumps(description))
    assert borrow(tmp_path, bundle, *few, EARLIER)[1] == {"POSSIBLE_OVERLAP"}


@pytest.mark.parametrize(("n_people", "best_guess"), [(1000, 0.66), (400_000, 0.56)])
def test_the_sketch_counts_many_people_and_says_little_of_one(n_people, best_guess):
    members, others = np.random.default_rng(0).integers(0, 2**64, (2, n_people, 2), np.uint64)
    sketch = sketch_of(members.ravel(), "secret")
    for share in (0, 0.5, 1):
        found = overlap(
            sketch, np.concatenate([members[: int(share * n_people)], others[int(share * n_people) :]]).ravel()
        )
        assert abs(found.share - share) < 3 * found.standard_error < 0.25
    evidence = [overlap(sketch, person).share for people in (members, others) for person in people[:1000]]
    assert roc_auc_score([1] * 1000 + [0] * 1000, evidence) < best_guess
