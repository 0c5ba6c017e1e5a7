from datetime import date

from studies import build, events_study, table

BIRTH, CUTOFF = date(1950, 1, 1), date(2020, 1, 1)


def age(year):
    return (date(year, 1, 1) - BIRTH).days


def test_each_register_sees_a_person_from_entry_to_its_own_end(tmp_path):
    person = {"sex": "female", "birth_date": BIRTH, "entry_date": date(2010, 1, 1)}
    people = [
        {**person, "person_id": "a", "cancer_end_date": date(2016, 1, 1)},
        {**person, "person_id": "b", "death_date": date(2012, 1, 1), "cancer_end_date": date(2009, 1, 1)},
    ]
    study = events_study(tmp_path, people, [{"person_id": "a", "code": "I10", "date": CUTOFF}], {"cutoffs": [CUTOFF]})
    build(study, select=["at_risk"])
    assert sorted(table(study, "at_risk").select("person_id", "register", "from_age_days", "to_age_days").rows()) == [
        ("a", "cancer", age(2010), age(2016)),
        ("a", "death", age(2010), age(2020)),
        ("a", "hospital", age(2010), age(2020)),
        ("b", "death", age(2010), age(2012)),
        ("b", "hospital", age(2010), age(2012)),
    ]


def test_nobody_is_at_risk_of_a_disease_once_deaths_are_no_longer_recorded(tmp_path):
    people = [{"person_id": "a", "sex": "female", "birth_date": BIRTH, "entry_date": date(2010, 1, 1)}]
    ends = {"death": date(2018, 1, 1), "cancer": date(2016, 1, 1)}
    cohort = {"cutoffs": [CUTOFF], "register_ends": ends}
    study = events_study(tmp_path, people, [{"person_id": "a", "code": "I10", "date": date(2021, 6, 1)}], cohort)
    build(study, select=["at_risk", "labels"])
    spans = dict(table(study, "at_risk").select("register", "to_age_days").rows())
    assert spans == {"cancer": age(2016), "death": age(2018), "hospital": age(2018)}
    assert table(study, "windows").select("hospital_days", "cancer_days", "death_days").rows() == [(0, 0, 0)]
    assert table(study, "labels").is_empty()


def test_nobody_is_at_risk_between_two_registrations(tmp_path):
    person = {"person_id": "a", "sex": "female", "birth_date": BIRTH}
    people = [
        {**person, "records_start_date": date(2000, 1, 1), "exit_date": date(2005, 1, 1)},
        {**person, "records_start_date": date(2010, 1, 1)},
    ]
    study = events_study(tmp_path, people, [{"person_id": "a", "code": "I10", "date": CUTOFF}], {"cutoffs": [CUTOFF]})
    build(study, select=["at_risk"])
    spans = table(study, "at_risk").group_by("from_age_days", "to_age_days").len()
    assert sorted(spans.rows()) == [(age(2000), age(2005), 3), (age(2010), age(2020), 3)]
