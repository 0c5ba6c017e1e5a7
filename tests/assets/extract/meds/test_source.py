from datetime import date, datetime

import polars as pl
import pytest
from studies import build, dropped, manifest, table, write_study

from lifecourse.assets.errors import InputError

BORN = datetime(1950, 3, 14)


def person(subject, sex, *events):
    """Events are pairs of a year and a code."""
    timed = [(subject, datetime(year, 6, 1, 23, 30), code) for year, code in events]
    return [(subject, None, sex), (subject, BORN, "MEDS_BIRTH"), *timed]


def write(path, rows, schema):
    path.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(rows, schema, orient="row").write_parquet(path)


def meds_study(folder, shards, splits=None, parents=None, **settings):
    root = folder / "meds"
    for name, rows in shards.items():
        write(root / f"{name}.parquet", rows, {"subject_id": pl.Int64, "time": pl.Datetime("us"), "code": pl.String})
    if splits:
        write(root / "metadata/subject_splits.parquet", splits, {"subject_id": pl.Int64, "split": pl.String})
    if parents:
        write(root / "metadata/codes.parquet", parents, {"code": pl.String, "parent_codes": pl.List(pl.String)})
    return write_study(folder, {"c": {"source": "meds", "path": "meds", **settings}})


def test_a_data_set_in_the_spellings_of_several_etls(tmp_path):
    first = person(
        7100001,
        "GENDER//F",
        (2001, "LAB//50912//mg/dL"),
        (2002, "DIAGNOSIS//ICD//10//I219"),
        (2003, "ED//DIAGNOSIS//ICD//9//4019"),
        (2004, "PROCEDURE//ICD//10//B211YZZ"),
        (2005, "DIAGNOSIS//ICD//9//E8889"),
        (2009, "MEDS_DEATH"),
    )
    second = [
        (7100002, BORN, "MIMIC_IV_Gender/M"),
        *person(7100002, "Race/5", (2010, "ICD10CM/E11.9"), (2011, "ICD10PCS/B211YZZ"), (2012, "LOCAL//asthma")),
    ]
    third = person(7100003, "SEX//female", (2013, "icd10//k21.0"), (2014, "DX//M17"), (2015, "VISIT"))
    study = meds_study(
        tmp_path,
        {"data/train/0": first + second, "data/train/1": [], "data/held_out/0": third, "merged/0": first},
        splits=[(7100001, "train"), (7100002, "tuning"), (7100003, "held_out")],
        parents=[("LOCAL//asthma", ["ICD10CM/J45.9"]), ("VISIT", None), ("ICD10PCS/B211YZZ", ["ICD10PCS/B211YZZ"])],
        icd10_prefixes="DX//",
        follow_up="between-events",
    )
    write(
        tmp_path / "meds/tasks/death/0.parquet", [(1, BORN, True)], ["subject_id", "prediction_time", "boolean_value"]
    )
    build(study, select=["attrition"])

    people = table(study, "people").sort("person_id")
    assert people.select("person_id", "sex", "records_start_date", "exit_date", "death_date", "given_split").rows() == [
        ("7100001", "female", date(2001, 6, 1), date(2009, 6, 1), date(2009, 6, 1), "train"),
        ("7100002", "male", date(2010, 6, 1), date(2012, 6, 1), None, "train"),
        ("7100003", "female", date(2013, 6, 1), date(2015, 6, 1), None, "validation"),
    ]
    found = table(study, "first_occurrences").sort("date").select("code", pl.col("date").dt.year()).rows()
    years = (2002, 2003, 2005, 2010, 2012, 2013, 2014)
    assert found == list(zip(["I21", "I10", "W19", "E11", "J45", "K21", "M17"], years, strict=True))
    assert dropped(study, "MEDS events") == {
        "a fact about the person": 7,
        "a drug, procedure or measurement, read as such": 3,
        "another kind of event": 2,
    }
    assert table(study, "procedures").select("system", "code").rows() == [("icd10pcs", "B211YZZ")] * 2
    assert any("first event to their last" in note for note in manifest(study, "c/people")["notes"])


def test_by_default_people_are_followed_for_a_year_after_each_event(tmp_path):
    rows = person(1, "SEX//F", (2001, "ICD10/I10"), (2002, "LAB"), (2006, "ICD10/J45"), (2009, "MEDS_DEATH"))
    rows += person(2, "SEX//M", (2008, "LAB"), (2009, "MEDS_DEATH")) + person(3, "SEX//M", (2010, "LAB"))
    build(study := meds_study(tmp_path, {"data/0": rows}), select=["people"])
    assert table(study, "people").sort("person_id").select("exit_date", "absences").rows() == [
        (date(2007, 6, 1), [{"leave_date": date(2003, 6, 1), "return_date": date(2006, 6, 1)}]),
        (date(2009, 6, 1), None),
        (date(2010, 6, 1), None),
    ]


def test_deaths_long_after_the_last_event_are_unseen_and_no_fault(tmp_path):
    rows = [row for n in range(30) for row in person(n, "SEX//F", (2001, "ICD10/I10"), (2009, "MEDS_DEATH"))]
    build(study := meds_study(tmp_path, {"data/0": rows + person(30, "SEX//M", (2010, "LAB"))}), select=["people"])
    assert table(study, "people").drop_nulls("death_date")["exit_date"].to_list() == [date(2002, 6, 1)] * 30


@pytest.mark.parametrize("has_marks", [True, False])
def test_what_is_recorded_in_a_stay_is_known_when_it_ends(tmp_path, has_marks):
    """Each event has its day of May 2010, its code and the id of its stay."""
    events = [(1, "DRUG//A", None), (3, "DRUG//B", 7), (4, "ICD10/I10", 7), (9, "ICD10/E11", 7), (10, "DRUG//C", None)]
    events += [(21, "DRUG//D", 8)]
    marks = [(2, "ED_REGISTRATION"), (4, "ED_OUT"), (4, "HOSPITAL_ADMISSION//URGENT"), (9, "HOSPITAL_DISCHARGE//HOME")]
    events += [(*mark, None) for mark in (*marks, (20, "HOSPITAL_ADMISSION"))] * has_marks
    rows = [(*row, None) for row in person(1, "SEX//F")] + [(1, datetime(2010, 5, d), *rest) for d, *rest in events]
    study = meds_study(tmp_path, {}, follow_up_end=date(2020, 1, 1))
    write(tmp_path / "meds/data/0.parquet", rows, ["subject_id", "time", "code", "hadm_id"])
    build(study, select=["people"])
    known = pl.concat(table(study, name)["code", "known_date"] for name in ("drugs", "diagnoses"))
    # A stay with no discharge is open, for a year.
    last = "2011-05-20" if has_marks else "2010-05-21"
    in_stay = dict.fromkeys(("B", "I10", "E11"), "2010-05-09")
    assert dict(known.cast(str).rows()) == {"A": "2010-05-01", **in_stay, "C": "2010-05-10", "D": last}


PLAIN = person(7100001, "SEX//F", (2002, "ICD10/I10"), (2003, "ICD9CM/250.00")) + person(7100002, "SEX//M")


def test_with_an_end_of_follow_up_people_are_followed_from_birth(tmp_path):
    splits = [(7100001, "fold_1"), (7100002, "Test")]
    study = meds_study(tmp_path, {"data/0": PLAIN}, splits, follow_up_end=date(2020, 1, 1), held_out="test")
    build(study, select=["people"])
    assert table(study, "people").sort("person_id").select("entry_date", "exit_date", "given_split").rows() == [
        (BORN.date(), date(2020, 1, 1), "train"),
        (BORN.date(), date(2020, 1, 1), "validation"),
    ]
    assert table(study, "diagnoses")["code"].sort().to_list() == ["E119", "I10"]


@pytest.mark.parametrize(
    ("rows", "splits", "cause"),
    [
        (PLAIN, [(7100001, "train"), (7100001, "held_out")], "subjects in several splits"),
        (PLAIN, [(7100001, "train"), (7100002, "test")], "setting held_out"),
        (person(7100001, "SEX//F", (2002, "I10")), None, "setting icd10_prefixes"),
        (person(7100001, "RACE//X", (2002, "ICD10/I10")), None, "no subject has an event for their sex"),
        ([row for row in PLAIN if row[1] != BORN], None, "MEDS_BIRTH"),
        ([], None, "no rows"),
    ],
)
def test_what_cannot_be_used_is_refused(tmp_path, rows, splits, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        build(meds_study(tmp_path, {"data/0": rows}, splits), select=["people"])
    assert "71000" not in str(refusal.value)


def test_a_subject_with_conflicting_or_untimed_facts_is_dropped(tmp_path):
    odd = [*person(1, "SEX//F"), (1, None, "SEX//M"), *person(2, "SEX//F", (1960, "MEDS_BIRTH"))]
    odd += [*person(3, "SEX//F", (2002, "ICD10/I10")), (3, None, "MEDS_DEATH")]
    study = meds_study(tmp_path, {"data/0": PLAIN + odd + person(4, "SEX//M")})
    with pytest.raises(InputError, match="died or left on a day that is missing"):
        build(study, select=["attrition"])
    study.write_text(f"{study.read_text()}\n[quality]\nmax_unusable_share = 1\n")
    build(study, select=["attrition"])
    untimed = "a death, entry or exit with no readable date"
    assert dropped(study, "people") == {"no sex": 1, "no birth date": 1, untimed: 1}
