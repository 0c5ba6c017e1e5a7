"""What the full data hold and the demo does not, one made-up patient each."""

from datetime import date

import pytest
from small_files import study_of
from studies import build, dropped, manifest, table

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.steps import delivery_of
from lifecourse.assets.study import load_study

PATIENTS = """subject_id,gender,anchor_age,anchor_year,dod
71001,F,52,2180,
71002,M,91,2150,2150-03-09
71003,F,40,2120,
71004,M,60,2130,2130-01-01
71005,F,70,2140,
71006,M,30,2160,2161-01-01
"""
# 71001 starts before her anchor year, and has one stay inside another. 71002 is an organ donor, with a stay of negative
# length. 71003 was never admitted. 71004 died before his admission. 71005 has only a deathtime, in two stays.
ADMISSIONS = """subject_id,hadm_id,admittime,dischtime,deathtime,race
71001,2,2182-01-01 08:00:00,2182-01-20 10:00:00,,X
71001,1,2179-05-01 08:00:00,2179-05-03 10:00:00,,X
71001,3,2182-01-05 08:00:00,2182-01-06 10:00:00,,X
71002,4,2150-03-09 22:00:00,2150-03-09 20:00:00,2150-03-09 20:00:00,X
71004,5,2130-02-01 08:00:00,2130-02-02 08:00:00,,X
71005,6,2140-02-01 08:00:00,2140-02-09 08:00:00,2140-02-09 08:00:00,X
71005,7,2140-02-02 08:00:00,2140-02-08 08:00:00,2140-02-08 08:00:00,X
71006,8,2160-06-01 08:00:00,2160-06-02 08:00:00,,X
"""
DIAGNOSES = """subject_id,hadm_id,seq_num,icd_code,icd_version
71001,1,2,042    ,9
71001,1,1,E8889,9
71001,1,3,0042,9
71001,1,4,V6441,9
71001,2,1,E8889,10
71001,2,2,U071,10
71001,2,3,C7A00  ,10
71001,2,10,I10,10
71001,2,4,I10,10
71002,4,1,I4811,10
71004,5,1,I10,10
71005,7,1,I10,10
"""
TRANSFERS = """subject_id,hadm_id,careunit,intime,outtime
71001,2,Med/Surg (B),2182-01-10 08:00:00,2182-01-13 08:00:00
71001,2,Unknown,2182-01-01 08:00:00,2182-01-04 08:00:00
71001,2,Neurology,2182-01-04 08:00:00,2182-01-06 08:00:00
71001,2,Neurology,2182-01-06 08:00:00,2182-01-08 08:00:00
71001,2,,2182-01-20 10:00:00,
71001,,Emergency Department,2183-01-01 08:00:00,2183-01-10 08:00:00
71002,4.0,Trauma SICU (TSICU),2150-03-09 22:00:00,2150-03-09 23:00:00
"""


def mimic(folder, changes=(), **settings):
    files = {"patients": PATIENTS, "admissions": ADMISSIONS, "diagnoses_icd": DIAGNOSES, "transfers": TRANSFERS}
    files = {f"hosp/{name}.csv": text for name, text in (files | dict(changes)).items()}
    return study_of(folder, files, "mimic", **settings)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    build(study := mimic(tmp_path_factory.mktemp("traps")), "extract")
    return study


def test_follow_up(study):
    people = table(study, "people").sort("person_id")
    assert people.select("person_id", "birth_date", "entry_date", "exit_date", "death_date").rows() == [
        ("71001", date(2128, 1, 1), date(2179, 5, 1), date(2184, 1, 10), None),
        ("71002", date(2059, 1, 1), date(2150, 3, 9), date(2150, 3, 9), date(2150, 3, 9)),
        ("71005", date(2070, 1, 1), date(2140, 2, 1), date(2140, 2, 8), date(2140, 2, 8)),
        ("71006", date(2130, 1, 1), date(2160, 6, 1), date(2161, 1, 1), date(2161, 1, 1)),
    ]
    assert dropped(study, "raw_people") == {"never admitted": 1}
    assert dropped(study, "people") == {"death or exit before entry": 1}


def test_time_over_a_year_after_a_contact_is_an_absence(study):
    absences = dict(table(study, "people").drop_nulls("absences").select("person_id", "absences").rows())
    assert absences == {"71001": [{"leave_date": date(2180, 5, 2), "return_date": date(2182, 1, 1)}]}


def test_a_code_is_text_with_a_version_and_is_dated_at_discharge(study):
    assert sorted(table(study, "first_occurrences").select("person_id", "code", "date").rows()) == [
        *(("71001", code, date(2179, 5, 3)) for code in ("A03", "B20")),
        *(("71001", code, date(2182, 1, 20)) for code in ("C7A", "E88", "I10", "U07")),
        ("71001", "W19", date(2179, 5, 3)),
        ("71002", "I48", date(2150, 3, 9)),
        ("71005", "I10", date(2140, 2, 8)),
    ]
    assert dropped(study, "diagnoses") == {"ICD-9 with no ICD-10 target": 1, "person not in the cohort": 1}


def test_visits_keep_repeats_and_codes_newer_than_ccs(study):
    visits = table(study, "visits").sort("person_id", "visit").select("person_id", "age_years", "groups").rows()
    assert visits == [
        ("71001", 51, ["2603", "5", "135", "259"]),
        ("71001", 54, ["58", "U071", "43", "98", "98"]),
        ("71002", 91, ["I4811"]),
        ("71005", 70, ["98"]),
    ]
    assert dropped(study, "visits") == {"no diagnosis that is used": 3, "person not in the cohort": 1}


def test_the_centre_is_the_earliest_of_the_longest_single_transfers(study):
    assert dict(table(study, "centres").rows()) == {"71001": "Unknown", "71002": "Trauma SICU (TSICU)"}


def test_ccsr_groups(tmp_path):
    build(study := mimic(tmp_path, groups="ccsr"), select=["visits"])
    assert table(study, "visits").filter(person_id="71005")["groups"].to_list() == [["CIR007"]]


NO_LATER_DEATH = PATIENTS.replace("2161-01-01", "")


@pytest.mark.parametrize(
    ("changes", "is_in_hospital_only"),
    [
        ({"patients": NO_LATER_DEATH}, False),
        ({"patients": NO_LATER_DEATH, "admissions": ADMISSIONS.replace("race", "ethnicity")}, True),
        ({"patients": NO_LATER_DEATH.replace("2150-03-09", "").replace("2130-01-01", "")}, True),
        ({"patients": NO_LATER_DEATH.replace("dod", "other")}, True),
    ],
    ids=["2.0 on", "1.0", "dod empty", "no dod"],
)
def test_the_year_after_the_last_stay_counts_as_that_after_any_other(tmp_path, changes, is_in_hospital_only):
    build(study := mimic(tmp_path, changes), select=["people"])
    assert table(study, "people").filter(person_id="71006")["exit_date"].item() == date(2161, 6, 2)
    assert ("DEATHS_IN_HOSPITAL_ONLY" in manifest(study, "c/people")["cautions"].values()) == is_in_hospital_only


def test_the_other_tables_of_a_full_release_are_not_opened(tmp_path, shared_data):
    listed = (shared_data / "mimic-iv-demo/SHA256SUMS.txt").read_text().split()[1::2]
    needed = (
        "patients",
        "admissions",
        "diagnoses_icd",
        "transfers",
        "prescriptions",
        "procedures",
        "labev",
        "d_lab",
        "omr",
    )
    others = [name for name in listed if ".csv" in name and not name.startswith(tuple(f"hosp/{n}" for n in needed))]
    others += ["ed/diagnosis.csv.gz", "ed/edstays.csv.gz", "note/discharge.csv.gz", "hosp/index.html"]
    study_of(tmp_path, dict.fromkeys(others, b"half a download\0"))
    delivery = delivery_of(load_study(mimic(tmp_path)), "c")
    assert (len(delivery.found), len(delivery.ignored), delivery.passed_over()) == (4, len(others), "")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"diagnoses_icd": DIAGNOSES.replace(",042", ",42").replace(",0042", ",389")}, "lost leading zeros"),
        ({"diagnoses_icd": DIAGNOSES.replace("7100", "7200")}, "unknown person or admission"),
        ({"diagnoses_icd": DIAGNOSES.replace(",10\n", ",9\n")}, "unknown ICD-9 code"),
        ({"transfers": TRANSFERS.replace("7100", "7200")}, "unknown person or admission"),
        ({"admissions": ADMISSIONS.replace("7100", "7200")}, "raw_admissions is refused: rows with unknown person"),
        ({"admissions": ADMISSIONS + ADMISSIONS.partition("\n")[2].replace("08:", "09:")}, "conflicting rows"),
        ({"backup": DIAGNOSES}, "diagnoses that are in several files"),
        ({"../3.1/patients": PATIENTS}, "another release"),
    ],
)
def test_a_planted_fault_is_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        build(mimic(tmp_path, changes), select=["people"])
    assert "00" not in str(refusal.value).replace(str(tmp_path), "").replace("100.0%", "")
    assert not (tmp_path / "out/c/people").exists()


def test_a_cut_off_is_refused_because_dates_are_shifted(tmp_path):
    with pytest.raises(InputError, match="not calendar dates"):
        load_study(mimic(tmp_path, cutoffs=date(2150, 1, 1)))


def test_a_comma_before_three_digits_is_not_taken_for_a_decimal_one(tmp_path):
    labs = "subject_id,itemid,charttime,valuenum\n" + "".join(
        f"71001,{item},2179-05-02 08:00:00,{result}\n" for item, result in ((1, '"1,200"'), (2, 7.5))
    )
    weights = "subject_id,chartdate,result_name,result_value\n" + "".join(
        f"71001,2179-06-01,Weight (Lbs),{result}\n" for result in ('"1,100"', '"150,5"', 90)
    )
    build(study := mimic(tmp_path, {"labevents": labs, "omr": weights}), select=["measurements"])
    assert sorted(table(study, "measurements")["value"]) == [7.5, 90, 150.5, 1200]
