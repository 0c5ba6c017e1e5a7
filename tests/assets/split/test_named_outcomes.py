"""Outcomes as protocols define them, on a table small enough to read."""

from datetime import date

import polars as pl
import pytest
from studies import build, events_study, table, write_study

from lifecourse.assets.errors import InputError
from lifecourse.assets.study import load_study

CUTOFF, BORN = date(2015, 12, 31), date(1950, 1, 1)
DEATHS = {"fatal": "2016-02-01", "other": "2016-03-01", "early": "2014-05-05", "sole": "2016-04-01"}
# person, code, date, source, is_main, known_date
RECORDS = """
    long K76.0 2012-01-01 hospital 1
    short K76.9 2012-01-01 hospital 1
    short K76.0 2016-01-11 gp 0
    twice E11 2010-01-01 gp 0
    twice E11 2010-01-10 gp 0
    twice E11 2010-03-01 hospital 1
    once E11 2010-01-01 gp 0
    slow E11 2005-01-01 gp 0
    slow E11 2015-12-20 gp 0
    slow E11 2016-01-30 gp 0
    coded E11 2015-11-01 hospital 0 2016-02-01
    coded E11 2015-12-15 gp 0
    side I21 2016-01-06 hospital 0
    side I21 2016-01-21 hospital 1
    fatal I25 2016-02-01 death 1
    other C34 2016-03-01 death 1
    other I25 2016-03-01 death 0
    early I21 2014-05-05 death 1
    sole I50 2016-04-01 death -
    man C50.9 2013-01-01 hospital 1
    man C56.1 2013-01-01 hospital 1
"""
OUTCOMES = {
    "liver": "K76.0",
    "liver_in_hospital": {"codes": "K76", "sources": "Hospital"},
    "diabetes": {"codes": "E11", "second_record_days": [30, 730]},
    "infarction": {"codes": "I21", "main_only": True},
    "mace": ["I21", "I63-I64", "death"],
    "heart_death": {"death_from": "I00-I99"},
    "any_heart_death": {"death_from": "I25", "any_cause": True},
    "both": {"codes": "I21", "death_from": "I25"},
    "ovary": "C56.1",
    "mixed": ["C50.9", "K76.9"],
    "dementia": "G30",
}


def study_of(folder, outcomes, records=RECORDS):
    names = ("person_id", "code", "date", "source", "is_main", "known_date")
    events = [dict(zip(names, line.split(), strict=False)) for line in records.strip().splitlines()]
    people = [
        {
            "person_id": name,
            "sex": "male" if name == "man" else "female",
            "birth_date": BORN,
            "death_date": DEATHS.get(name),
        }
        for name in dict.fromkeys(event["person_id"] for event in events)
    ]
    cohort = {"cutoffs": [CUTOFF], "washout_days": 0}
    return events_study(folder, people, events, cohort, outcomes=outcomes, evaluation={"longitudinal_gap_months": 0})


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = study_of(tmp_path_factory.mktemp("outcomes"), OUTCOMES)
    build(study, select=["labels"])
    return study


def test_labels(study):
    found = {name: {} for name in OUTCOMES}
    for person, outcome, day in table(study, "labels").select("person_id", "outcome", "onset_day").rows():
        found.get(outcome, {})[person] = day or "had it"
    assert found == {
        "liver": {"long": "had it", "short": 11},
        "liver_in_hospital": {"long": "had it", "short": "had it"},
        "diabetes": {"twice": "had it", "slow": 30, "coded": "had it"},
        "infarction": {"side": 21},
        "mace": {"side": 6, "fatal": 32, "other": 61, "sole": 92},
        "heart_death": {"fatal": 32, "sole": 92},
        "any_heart_death": {"fatal": 32, "other": 61},
        "both": {"side": 6, "fatal": 32},
        "ovary": {},
        "mixed": {"short": "had it", "man": "had it"},
        "dementia": {},
    }


def test_models_get_a_token_only_for_what_is_no_union_and_was_known(study):
    named = table(study, "sequences").filter(pl.col("token").str.contains(":"))
    days = {
        (person, token): date.fromordinal(BORN.toordinal() + age).isoformat() for person, age, token, _ in named.rows()
    }
    assert days == {
        ("long", "outcome:liver"): "2012-01-01",
        ("long", "outcome:liver_in_hospital"): "2012-01-01",
        ("short", "outcome:liver_in_hospital"): "2012-01-01",
        ("short", "outcome:mixed"): "2012-01-01",
        ("man", "outcome:mixed [cancer]"): "2013-01-01",
        ("twice", "outcome:diabetes"): "2010-03-01",
        ("early", "outcome:infarction"): "2014-05-05",
        ("early", "death:heart_death"): "2014-05-05",
    }


@pytest.mark.parametrize(
    ("outcome", "cause"),
    [
        ({"codes": "I21", "main_only": True}, "does not say which diagnoses are main"),
        ({"codes": "I21", "sources": "hosptial"}, "no diagnosis from hosptial"),
        ({"codes": "I21", "second_record_days": 1}, "only the first record"),
        ({"death_from": "I21"}, "which cause of death is the underlying"),
    ],
)
def test_a_rule_that_the_extract_cannot_apply_is_refused(tmp_path_factory, outcome, cause):
    folder = tmp_path_factory.getbasetemp() / "bare"  # one extraction serves them all
    records = "once I21 2010-01-01 hospital\nfatal I21 2016-02-01 death\nfatal J18 2016-02-01 death"
    with pytest.raises(InputError, match=cause):
        build(study_of(folder, {"own": outcome}, records), select=["sequences"])


@pytest.mark.parametrize(
    "outcomes",
    [
        {"own": {"codes": ["I21", "death"], "death_from": "I21"}},
        {"own": {"main_only": True, "codes": "death"}},
        {"own": {"codes": "I21", "second_record_days": [730, 30]}},
        {"own": {"codes": "I21", "second_record_days": True}},
        {"own": {"code": "I21"}},
        {"own": {}},
        {'"snomed:1"': "I21"},
        {"Death": "I21"},
        {'"own [male]"': "I21"},
    ],
)
def test_a_definition_that_is_not_clear_is_refused(tmp_path, outcomes):
    with pytest.raises(InputError, match="outcomes"):
        load_study(write_study(tmp_path, {"c": {"source": "events", "path": "x"}}, outcomes=outcomes))
