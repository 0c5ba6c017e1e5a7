"""Visits of any source, the vocabulary, and the examples at a cut-off."""

import csv
import gzip
import hashlib
from collections import defaultdict
from datetime import date, timedelta
from importlib.resources import files

import pytest
from clinics import BLOCKS, clinic_population
from dateutil.relativedelta import relativedelta
from studies import build, events_study, table, write_study

from lifecourse.assets.behrt import examples
from lifecourse.assets.codes.disease_groups import groups_of
from lifecourse.assets.errors import InputError
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study

CUTOFF = date(2017, 6, 30)
ODD = "7100000"
# An old edition's code; one in no block; one day's disease from two registers; a contact still open at the cut-off.
ODD_EVENTS = [
    {"person_id": ODD, "code": code, "date": date.fromisoformat(day), "known_date": date.fromisoformat(known)}
    for code, day, known in (
        ("I84", "2001-01-01", "2001-01-01"),
        ("Z79", "2002-01-01", "2002-01-01"),
        ("J45", "2003-01-01", "2003-01-01"),
        ("J459", "2003-01-01", "2003-01-09"),
        ("K21", "2000-01-01", "2017-07-01"),
        ("M17", "2017-06-20", "2017-06-30"),
    )
]


def population():
    people, events = clinic_population(120)
    return people, ODD_EVENTS + [event for event in events if event["person_id"] != ODD]


def examples_of(study):
    return {row["person_id"]: row for row in table(study, "behrt_examples").iter_rows(named=True)}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = events_study(tmp_path_factory.mktemp("examples"), *population(), {"cutoffs": [CUTOFF]})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(examples, "_ROWS_A_PART", 200)
        build(study, select=["behrt_examples"])
    return study


def test_a_visit_is_what_became_known_on_one_day(study):
    assert table(study, "visits").filter(person_id=ODD).sort("visit").select("known_date", "groups").rows() == [
        (date(2001, 1, 1), ["I80-I89"]),
        (date(2002, 1, 1), ["Z79"]),
        (date(2003, 1, 1), ["J40-J47"]),
        (date(2017, 6, 30), ["M15-M19"]),
        (date(2017, 7, 1), ["K20-K31"]),
    ]
    assert examples_of(study)[ODD]["groups"] == [["I80-I89"], ["Z79"], ["J40-J47"], ["M15-M19"]]


def test_the_examples_equal_a_plain_calculation(study):
    people, events = population()
    days = defaultdict(lambda: defaultdict(set))
    for event in events[len(ODD_EVENTS) :]:
        if event["date"] <= CUTOFF:
            days[event["person_id"]][event["date"]].add(BLOCKS[event["code"]])
    found = examples_of(study)
    assert found.keys() == {ODD, *days}
    for person in (person for person in people if person["person_id"] in days):
        name = person["person_id"]
        visits, row = sorted(days[name].items()), found[name]
        lots = {j: hashlib.md5(f"visit:0:{name}:{j + 1}".encode()).hexdigest() for j in range(1, len(visits))}
        assert row["input_visits"] == min(lots, key=lots.get, default=None)
        assert row["groups"] == [sorted(groups) for _, groups in visits]
        assert row["age_years"] == [relativedelta(day, person["birth_date"]).years for day, _ in visits]
        assert (row["years"], row["centre"]) == ([day.year for day, _ in visits], person["centre"])


def test_neither_other_people_nor_later_records_move_an_example(study, tmp_path):
    people, events = population()
    late = {"code": "C449", "date": date(2011, 1, 1), "known_date": CUTOFF + timedelta(1)}
    events += [{"person_id": person["person_id"], **late} for person in people]
    newcomers, their_events = clinic_population(20, seed=1)
    for row in (*newcomers, *their_events):
        row["person_id"] = "6" + row["person_id"][1:]
    withdrawn = [person["person_id"] for person in people[1:30]]
    (tmp_path / "withdrawn.csv").write_text("\n".join(withdrawn))
    cohort = {"cutoffs": [CUTOFF], "withdrawals": "withdrawn.csv"}
    refreshed = events_study(tmp_path, newcomers + people, their_events + events[::-1], cohort)
    build(refreshed, select=["behrt_examples"])
    kept = {name: row for name, row in examples_of(refreshed).items() if name.startswith("7")}
    assert kept == {name: row for name, row in examples_of(study).items() if name not in withdrawn}


def test_the_vocabulary_is_the_public_list(shared_data):
    with gzip.open(shared_data / "code-maps" / "dxref_2015.csv.gz", "rt", encoding="latin-1") as file:
        published = {row[1].strip("' ") for row in list(csv.reader(file))[3:]}
    assert list(groups_of("ccs")) == sorted(published, key=int)
    assert groups_of("ccs")["98"] == "Essential hypertension"
    assert groups_of("icd10_blocks")["I20-I25"] == "Ischaemic heart diseases"


@pytest.mark.parametrize(
    ("behrt", "expected"),
    [
        ({}, {"mimic", "events", "meds"}),
        ({"cohorts": ["ukb", "denmark"]}, {"ukb", "denmark"}),
        ({"enabled": False}, set()),
    ],
)
def test_which_cohorts_have_behrt_and_that_their_extraction_stays_as_it_is(tmp_path, behrt, expected):
    cohorts = {name: {"source": name, "path": name} for name in ("ukb", "denmark", "mimic", "events", "meds")}
    plan = Plan(load_study(write_study(tmp_path, cohorts, behrt=behrt)))
    assert {key.cohort for key in plan.step_of if key.table == "next_visit"} == expected
    assert {key.cohort for key in plan.step_of if key.table == "visits"} == {"mimic", *expected}
    assert {key.cohort for step in plan.select("model") for key in step.keys if key.table == "visits"} == {"mimic"}


@pytest.mark.parametrize(
    ("behrt", "message"),
    [
        ({"cohorts": "mimik"}, 'behrt.cohorts: there is no cohort "mimik"; choose from mimic'),
        ({"client_share": 10}, "behrt.client_share: .* less than or equal to 1"),
        ({"seeds": []}, "behrt.seeds: .*at least 1"),
        ({"min_visits": [0]}, "behrt.min_visits: .*greater than or equal to 1"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, behrt, message):
    with pytest.raises(InputError, match=message):
        load_study(write_study(tmp_path, {"mimic": {"source": "mimic", "path": "x"}}, behrt=behrt))


def test_the_demo_trains_behrt(tmp_path):
    (tmp_path / "study.toml").write_bytes((files("lifecourse.commands") / "demo.toml").read_bytes())
    assert [key.cohort for key in Plan(load_study(tmp_path)).step_of if key.table == "next_visit"] == ["mimic"]
