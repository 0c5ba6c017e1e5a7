"""What a bundle records of named outcomes and of same-day pairs, and what a borrowing study makes of it."""

from collections import defaultdict
from datetime import date

import pytest
from protocol_world import protocol_world
from studies import DELPHI_ALONE, build, events_study, table, write_study

from lifecourse import load_model
from lifecourse.assets.delphi.named_tokens import with_outcomes_of
from lifecourse.assets.study import load_study

CUTOFF = date(2016, 12, 31)
OUTCOMES = {"fatty_liver": "K76.0", "heart_death": {"death_from": "I00-I99"}}
WORLD = protocol_world(290)


def study_of(folder, outcomes):
    return events_study(folder, *WORLD, {"cutoffs": [CUTOFF], "washout_days": 0}, outcomes=outcomes, **DELPHI_ALONE)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    build(study := study_of(tmp_path_factory.mktemp("named"), OUTCOMES), select=["delphi"])
    return study


@pytest.fixture(scope="module")
def model(study):
    return load_model(study.parent / "out" / "c" / "delphi", "cpu")


def test_the_share_of_cases_on_one_day_equals_a_plain_count(study, model):
    first = defaultdict(dict)
    for event in (event for event in WORLD[1] if event["date"] <= CUTOFF):
        first[str(event["person_id"])].setdefault(event["code"], event["date"])
    train = (first[person] for person in table(study, "splits").filter(split="train")["person_id"])
    cases = [own for own in train if "I25" in own and own.get("I21", date.max) >= own["I25"]]
    share = sum(own.get("I21") == own["I25"] for own in cases) / len(cases)
    assert model.share_alone("I25", ["I21", "I25"]) == pytest.approx(1 - share, abs=0.0051)


def test_a_borrowed_token_serves_only_its_own_definition(model, tmp_path):
    def named(outcomes):
        study = load_study(write_study(tmp_path, {"c": {"source": "events", "path": "x"}}, outcomes=outcomes))
        return [token for token in with_outcomes_of(study, model).outcomes if ":" in token]

    assert named(OUTCOMES) == ["death:heart_death", "outcome:fatty_liver"]
    assert named(OUTCOMES | {"fatty_liver": "K76.9"}) == ["death:heart_death"]
    assert named({}) == []


def test_adding_a_union_trains_nothing(study, model):
    assert "delphi" not in build(study_of(study.parent, OUTCOMES | {"mace": ["I21", "death"]}), select=["delphi"])
