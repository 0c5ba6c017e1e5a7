import shutil
from datetime import date, timedelta

import pytest
from commands import fail, succeed
from studies import build, content_hashes, events_study, manifest, random_population, table

from lifecourse.assets.errors import InputError

PEOPLE, _EVENTS = random_population(400)
EVENTS = [{**event, "source": "cancer" if event["code"] == "C449" else "hospital"} for event in _EVENTS]


def without_people(ids):
    return [p for p in PEOPLE if p["person_id"] not in ids], [e for e in EVENTS if e["person_id"] not in ids]


FEWER_PEOPLE = without_people({person["person_id"] for person in PEOPLE[:20]})


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    study = events_study(tmp_path_factory.mktemp("built"), PEOPLE, EVENTS)
    build(study, select=["people"])
    return study.parent


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "study")


@pytest.mark.parametrize(
    ("people", "events", "message"),
    [
        (*FEWER_PEOPLE, r"people lost: 20 of 400 \(5.0%\), where at most 4 may be"),
        ([{**p, "birth_date": p["birth_date"] - timedelta(400)} for p in PEOPLE], EVENTS, "another sex or birth date"),
        ([{**p, "death_date": None} for p in PEOPLE], EVENTS, "deaths undone"),
        (PEOPLE, [e for e in EVENTS if e["source"] != "cancer"], "sources gone: 1 of 2"),
        (PEOPLE, [{**e, "code": "I11"} if e["code"] == "I10" else e for e in EVENTS], "history rewritten"),
        (PEOPLE, [*EVENTS, *(e for e in EVENTS if e["date"].year == 2012)], "changed by over a fifth: 1 of"),
    ],
)
def test_a_suspicious_extract_is_blocked(folder, people, events, message):
    before = content_hashes(folder / "out")
    with pytest.raises(InputError, match=f"drift: .*{message}.*--accept-drift"):
        build(events_study(folder, people, events), select=["people"])
    assert content_hashes(folder / "out") == before


def test_new_people_later_records_and_a_few_corrections_pass(folder):
    people, events = without_people({"7100001", "7100002"})
    people.append({"person_id": "1", "sex": "male", "birth_date": date(1990, 1, 1)})
    events += [{"person_id": p["person_id"], "code": "N18", "date": date(2023, 5, 1)} for p in people]
    study = events_study(folder, people, events, {"follow_up_end": date(2023, 12, 31)})
    build(study, select=["people"])
    assert table(study, "people").height == 399


def test_a_narrower_study_of_the_same_files_is_no_drift(folder):
    study = events_study(folder, PEOPLE, EVENTS, {"eligibility": {"sex": "female"}})
    build(study, select=["people"])
    assert set(table(study, "people")["sex"]) == {"female"}


def test_the_flag_accepts_one_extract_and_no_later_one(folder):
    study = events_study(folder, *FEWER_PEOPLE)
    assert "people lost" in fail("run", study, "--select", "people")
    succeed("run", study, "--select", "people", "--accept-drift")
    assert table(study, "people").height == 380
    recorded = manifest(study, "c/people")["drift"][0]
    assert (recorded["name"], recorded["count"]) == ("drift: people lost (accepted)", 20)
    events_study(folder, *without_people({person["person_id"] for person in PEOPLE[:40]}))
    assert "people lost: 20 of 380" in fail("run", study, "--select", "people")


def test_an_older_delivery_is_blocked_though_it_agrees_on_the_years_it_covers(tmp_path):
    alive = [{**person, "death_date": None} for person in PEOPLE]
    build(events_study(tmp_path, alive, EVENTS, {"follow_up_end": None}), select=["people"])
    older = [event for event in EVENTS if event["date"].year <= 2016]
    with pytest.raises(InputError, match="follow-up ends over a month earlier"):
        build(events_study(tmp_path, alive, older, {"follow_up_end": None}), select=["people"])
    build(events_study(tmp_path, alive, older, {"follow_up_end": date(2016, 12, 31)}), select=["people"])


def test_a_comparison_that_cannot_be_made_is_told(folder):
    (folder / "out" / "c" / "diagnoses" / "data.parquet").unlink()
    study = events_study(folder, *FEWER_PEOPLE)
    build(study, select=["people"])
    assert "not checked for drift" in " ".join(manifest(study, "c/people")["notes"])
