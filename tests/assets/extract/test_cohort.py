"""The rules that all sources share, on an `events` extract."""

from datetime import date, timedelta

import pytest
from studies import build, dropped, events_study, manifest, random_population, table

from lifecourse.assets.errors import InputError

ANY_LOSS = {"max_unusable_share": 1}


def test_each_person_is_kept_or_counted_under_one_reason(tmp_path):
    people = [
        ["person_id", "sex", "birth_date", "entry_date", "exit_date", "death_date"],
        ["plain", "F", "1950-01-01", "", "", ""],
        ["plain", "F", "1950-01-01", "", "", ""],
        ["dies", "M", "1950-01-01", "2000-01-01", "", "2010-05-05"],
        ["dies-later", "M", "1950-01-01", "", "", "2023-05-05"],
        ["dies-abroad", "M", "1950-01-01", "", "2005-01-01", "2010-05-05"],
        ["two", "F", "1950-01-01", "", "", ""],
        ["two", "M", "1950-01-01", "", "", ""],
        ["", "F", "1950-01-01", "", "", ""],
        ["sexless", "", "1950-01-01", "", "", ""],
        ["unborn", "F", "", "", "", ""],
        ["backwards", "F", "1950-01-01", "", "", "1949-01-01"],
        ["gone", "F", "1950-01-01", "2000-01-01", "1999-01-01", ""],
        ["too-late", "F", "2023-01-01", "", "", ""],
    ]
    study = events_study(
        tmp_path, people, [{"person_id": "plain", "code": "I10", "date": "2000-01-01"}], quality=ANY_LOSS
    )
    build(study, "extract")
    born, end = date(1950, 1, 1), date(2022, 12, 31)
    columns = ("person_id", "records_start_date", "entry_date", "exit_date", "death_date")
    assert table(study, "people").select(columns).sort("person_id").rows() == [
        ("dies", born, date(2000, 1, 1), date(2010, 5, 5), date(2010, 5, 5)),
        ("dies-abroad", born, born, date(2005, 1, 1), date(2010, 5, 5)),
        ("dies-later", born, born, end, None),
        ("plain", born, born, end, None),
    ]
    assert dropped(study, "people") == {
        "repeat of another row": 1,
        "conflicting rows for one id": 2,
        "no person id": 1,
        "no sex": 1,
        "no birth date": 1,
        "death or entry before birth": 1,
        "death or exit before entry": 1,
        "entry after the end of follow-up": 1,
    }


def test_each_diagnosis_is_kept_or_counted_and_shows_in_the_profile(tmp_path):
    people = [
        ["person_id", "sex", "birth_date", "records_start_date", "death_date"],
        ["a", "female", "1950-01-01", "1977-01-01", "2010-05-05"],
        ["b", "", "1950-01-01", "", ""],
    ]
    events = [
        ["person_id", "code", "date"],
        ["a", "i21.9", "2001-01-01"],
        ["a", "I210", "1970-01-01"],
        ["a", "C4A", "2010-05-05"],
        ["a", "N40", "2001-02-02"],
        ["a", "J45", "2010-07-06"],
        ["a", "J45", "2999-01-01"],
        ["a", "J45", "1949-12-31"],
        ["a", "J45", ""],
        ["a", "4019", "2001-01-01"],
        ["b", "J45", "2001-01-01"],
        ["z", "J45", "2001-01-01"],
        ["", "J45", "2001-01-01"],
    ]
    study = events_study(tmp_path, people, events, quality=ANY_LOSS)
    build(study, "extract")
    assert table(study, "first_occurrences").sort("code").rows() == [
        ("a", "C4A", date(2010, 5, 5), 22039),
        ("a", "I21", date(1970, 1, 1), 7305),
        ("a", "N40", date(2001, 2, 2), 18660),
    ]
    reasons = ["after death or the end of follow-up", "date in the future", "date before birth", "no date"]
    reasons += ["invalid code", "person not in the cohort", "unknown person", "no person id"]
    assert dropped(study, "diagnoses") == dict.fromkeys(reasons, 1)

    profile = table(study, "quality_profile")
    assert dict(profile.filter(section="rows").select("year", "count").rows()) == {1970: 1, 2001: 2, 2010: 1}
    assert profile.filter(measure="date before birth").select("count", "out_of").rows() == [(1, 12)]
    assert profile.filter(section="kept").sort("measure").select("count", "out_of").rows() == [(1, 4), (1, 1)]


def test_the_threshold_is_the_studys_and_the_message_says_by_how_much(tmp_path):
    people, events = random_population(100)
    events = events[:396] + [{**event, "code": "??"} for event in events[:4]]
    build(events_study(tmp_path / "default", people, events), select=["people"])
    with pytest.raises(InputError, match=r"invalid code: 4 of 400 \(1.0%\), where at most 2 may be"):
        build(events_study(tmp_path / "strict", people, events, quality={"max_unusable_share": 0.005}))


def test_swapped_sexes_are_refused(tmp_path):
    people, events = random_population(100)
    sex = {person["person_id"]: person["sex"] for person in people}
    swapped = [{**event, "code": "C61" if sex[event["person_id"]] == "female" else "O80"} for event in events]
    with pytest.raises(InputError, match=r"wrong sex.*\(100.0%\)"):
        build(events_study(tmp_path, people, swapped))


def test_ids_that_lost_their_zeros_in_one_file_name_the_setting_that_mends_them(tmp_path):
    people, events = random_population(30)
    people[0] = {**people[0], "person_id": "0000123"}
    events = [{**e, "person_id": "123"} if e["person_id"] == "7100000" else e for e in events]
    with pytest.raises(InputError, match="id_digits"):
        build(events_study(tmp_path, people, events))
    study = events_study(tmp_path, people, events, {"id_digits": 7})
    build(study, "extract")
    assert "0000123" in table(study, "diagnoses")["person_id"]


def test_without_the_setting_follow_up_ends_at_the_last_date_unless_that_is_a_stray(tmp_path):
    people, events = random_population(299)
    last = max(*(event["date"] for event in events), *(p["death_date"] for p in people if p["death_date"]))
    study = events_study(tmp_path / "a", people, events, {"follow_up_end": None})
    build(study, select=["people"])
    assert table(study, "people")["exit_date"].max() == last
    assert str(last) in manifest(study, "c/people")["notes"][0]

    stray = {**events[0], "date": last + timedelta(500)}
    with pytest.raises(InputError, match="follow_up_end = 2022-12-31"):
        build(events_study(tmp_path / "b", people, [*events, stray], {"follow_up_end": None}))


def test_each_eligibility_rule_is_a_line_of_the_attrition(tmp_path):
    people = [
        ["person_id", "sex", "birth_date", "records_start_date", "death_date"],
        ["turns-40", "F", "1970-01-01", "", ""],
        ["cancer-later", "F", "1950-01-01", "2005-01-01", ""],
        ["cancer-not-yet-known", "F", "1950-01-01", "", ""],
        ["dead", "F", "1950-01-01", "", "2010-01-01"],
        ["arrives-later", "F", "1950-01-01", "2010-01-02", ""],
        ["man", "M", "1950-01-01", "", ""],
        ["39", "F", "1970-01-02", "", ""],
        ["turns-70", "F", "1940-01-01", "", ""],
        ["short", "F", "1950-01-01", "2005-01-02", ""],
        ["cancer", "F", "1950-01-01", "", ""],
        ["other-diabetes", "F", "1950-01-01", "", ""],
    ]
    events = [
        ["person_id", "code", "date", "known_date"],
        *([row[0], "E11.9", "2009-01-01", ""] for row in people[1:-1]),
        ["other-diabetes", "E11.2", "2009-01-01", ""],
        ["cancer", "C50.9", "2010-01-01", ""],
        ["cancer-later", "C50.9", "2010-01-02", ""],
        ["cancer-not-yet-known", "C50.9", "2009-12-01", "2010-02-01"],
    ]
    (tmp_path / "diabetes.csv").write_text("code,name\nE11.9,without complications\n")
    rules = {"on": date(2010, 1, 1), "sex": "female", "ages": [40, 70], "min_history_years": 5}
    rules |= {"without": "C00-C97", "having": "diabetes.csv"}
    study = events_study(tmp_path, people, events, {"eligibility": rules})
    build(study, "extract")
    kept = table(study, "people")
    assert set(kept["person_id"]) == {"turns-40", "cancer-later", "cancer-not-yet-known"}
    assert set(kept["entry_date"]) == {date(2010, 1, 1)}
    assert dropped(study, "people") == {
        "eligibility: not followed on the day": 2,
        "eligibility: sex": 1,
        "eligibility: age": 2,
        "eligibility: history too short": 1,
        "eligibility: has an excluded disease": 1,
        "eligibility: lacks a required disease": 1,
    }


def test_a_rule_that_drops_nobody_still_has_its_line(tmp_path):
    rule = {"on": date(2005, 1, 1), "without": "Q00-Q99"}
    study = events_study(tmp_path, *random_population(20), {"eligibility": rule})
    build(study, "extract")
    assert dropped(study, "people") == {
        "eligibility: has an excluded disease": 0,
        "eligibility: not followed on the day": 0,
    }


def notes_on_people(folder, people, events, **cohort):
    study = events_study(folder, people, events, cohort)
    build(study, select=["people"])
    return " ".join(manifest(study, "c/people")["notes"])


def test_an_exit_in_the_future_stands_for_none(tmp_path):
    people, events = random_population(50)
    notes_on_people(tmp_path, [{**person, "exit_date": "2099-12-31"} for person in people], events, follow_up_end=None)
    last = max(day for day in (*(e["date"] for e in events), *(p["death_date"] for p in people)) if day)
    assert table(tmp_path, "people")["exit_date"].max() == last


def test_lifestyle_with_no_date_is_told(tmp_path):
    people, events = random_population(20)
    told = notes_on_people(tmp_path, [{**person, "smoking": "high"} for person in people], events)
    assert "20 people have bmi, smoking or alcohol but neither" in told


def test_a_rule_on_earlier_disease_needs_a_day_where_entry_is_birth(tmp_path):
    with pytest.raises(InputError, match=r"enters at birth.*on = "):
        notes_on_people(tmp_path, *random_population(20), eligibility={"without": "I10"})


def test_a_contact_that_is_still_open_is_not_known_at_a_cutoff(tmp_path):
    people = [{"person_id": "1", "sex": "F", "birth_date": "1950-01-01"}]
    events = [
        {"person_id": "1", "code": code, "date": "2010-01-01", "known_date": known}
        for code, known in (("I10", "9999-12-31"), ("J45", ""))
    ]
    study = events_study(tmp_path, people, events, {"cutoffs": [date(2015, 1, 1)]})
    build(study, select=["sequences"])
    assert set(table(study, "sequences")["token"]) == {"female", "J45"}


@pytest.mark.parametrize(("rule", "is_told"), [("I10.9", True), (["I10", "I10.9"], False), ("I21.9", False)])
def test_a_rule_of_full_codes_is_told_of_diagnoses_too_short_for_it(tmp_path, rule, is_told):
    people, events = random_population(20)
    n_short = sum(event["code"] == "I10" for event in events)
    told = notes_on_people(tmp_path, people, events, eligibility={"on": date(2010, 1, 1), "without": rule})
    assert (f'"eligibility.without" has codes of four or more characters, so {n_short} diagnoses' in told) == is_told


def test_a_rule_on_earlier_disease_is_refused_where_next_to_none_is_known_at_entry(tmp_path):
    people, events = random_population(20)
    cohort = {"records_start": date(1985, 1, 1), "eligibility": {"without": "I10"}}
    with pytest.raises(InputError, match=r"sees next to nothing\. Give it a day"):
        build(events_study(tmp_path, people, events, cohort), select=["people"])
    build(
        study := events_study(tmp_path, people, events, cohort | {"records_start": date(2010, 1, 1)}), select=["people"]
    )
    ill = {event["person_id"] for event in events if event["code"] == "I10" and event["date"] <= date(2010, 1, 1)}
    assert ill and set(table(study, "people")["person_id"]) == {person["person_id"] for person in people} - ill
