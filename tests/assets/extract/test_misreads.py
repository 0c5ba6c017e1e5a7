"""From files to tables, in each source: what would otherwise make people seem healthier than they are."""

from datetime import date, datetime

import danish_delivery
import polars as pl
import pytest
from small_files import study_of
from studies import build, dropped, table

from lifecourse.assets.errors import InputError

END = date(2022, 12, 31)
ANY_LOSS = {"max_unusable_share": 1}


def rows(study, name, *columns):
    return sorted(" ".join(map(str, row)) for row in table(study, name).select("person_id", *columns).iter_rows())


def built(folder, files, source, select=("attrition",), **settings):
    lines = {name: "\n".join(text.split()) + "\n" for name, text in files.items()}
    build(study := study_of(folder, lines, source, **settings), select=select)
    return study


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    people = """person_id,sex,birth_date,exit_date,death_date
        p1,F,1950-01-01,, p3,M,1950-01-01,,20210400 year,M,1950,,2021 dead,F,1950-01-01,,2015-03-09
        left,F,1950-01-01,2015-03-09,"""
    diagnoses = """person_id,code,code_2,icd_version,status,kind,date
        p1,J189,I10,10,,,2016-03-04 p1,E8889,,9,,,2003-05-06 p1,E8889,,ICD-10-CM,,,2004-01-01 p1,38.9,,9,,,2005-01-01
        p1,401,,9,,,2002-01-01 p1,C509,,10,suspected,,2010-01-01 p1,A10BA02,,10,,drug,2010-01-01 p1,K21,,10,,,2023-01-02
        year,P07,,10,,,1950-02-02 year,I21,,10,,,2021-11-20 p3,J45,,10,,,2021
        dead,I214,,10,,,2015-03-10 dead,J45,,10,,,2015-06-01 left,I63,,10,,,2015-03-12 left,J45,,10,,,2015-04-01"""
    files = {"people.csv": people, "events.csv": diagnoses}
    return built(tmp_path_factory.mktemp("events"), files, "events", follow_up_end=END, columns={"refuted": "status"})


def test_events_each_code_is_read_in_its_version(events):
    codes = table(events, "first_occurrences").filter(person_id="p1").sort("date", "code")["code"].to_list()
    assert codes == ["I10", "W19", "E88", "A41", "J18"]
    assert dropped(events, "raw_diagnoses") == {"refuted, suspected or deleted": 1}


def test_events_partial_dates_fit_the_rest_of_a_life(events):
    assert rows(events, "people", "birth_date", "death_date")[-2:] == [
        "p3 1950-01-01 2021-04-15",
        "year 1950-02-02 2021-11-20",
    ]
    assert "p3 J45 2021-04-15 2021-12-31" in rows(events, "diagnoses", "code", "date", "known_date")


def test_events_a_record_just_after_death_or_exit_is_kept(events):
    kept = rows(events, "diagnoses", "code", "date", "known_date")
    assert kept[:2] == ["dead I214 2015-03-09 2015-03-10", "left I63 2015-03-09 2015-03-12"]
    assert dropped(events, "diagnoses") == {"after death or the end of follow-up": 3}


PEOPLE = "person_id,sex,birth_date,death_date,died a,F,1950-01-01,,0 b,M,1950-01-01,2020-01-01,1"
EVENTS = "person_id,code,date a,I10,2016-03-04"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"people.csv": PEOPLE + " c,F,1950-01-01,,1"}, "died or left on a day that is missing"),
        ({"people.csv": PEOPLE + " c,F,1950-01-01,9999-12-31,1"}, "died or left on a day that is missing"),
        ({"events.csv": "person_id,code,date,system a,G30,2016-03-04,2"}, "a coding system with no name"),
        (
            {
                "events.csv": EVENTS + " a,4019,2001-01-01 a,E8889,2001-01-01",
            },
            "may be ICD-9 or ICD-10",
        ),
        ({"events.csv": EVENTS + " b,I10,2022-01-01" * 11}, "over a year after death"),
    ],
    ids=range(5),
)
def test_events_that_are_refused(tmp_path, files, cause):
    files = {"people.csv": PEOPLE, "events.csv": EVENTS, **files}
    with pytest.raises(InputError, match=cause):
        built(tmp_path, files, "events", follow_up_end=END, quality={"max_unusable_share": 0})


def test_a_person_whose_death_cannot_be_read_is_never_followed_alive(tmp_path):
    files = {"people.csv": PEOPLE + " c,F,1950-01-01,unknown,", "events.csv": EVENTS}
    study = built(tmp_path, files, "events", follow_up_end=END, quality=ANY_LOSS)
    assert rows(study, "people") == ["a", "b"]
    assert dropped(study, "people") == {"a death, entry or exit with no readable date": 1}


def test_mimic_maps_icd9_and_keeps_a_stay_that_ends_after_death(tmp_path):
    files = {
        "patients.csv": "subject_id,gender,anchor_age,anchor_year,dod 1,F,70,2150,2150-03-09 2,M,60,2150,",
        "admissions.csv": """subject_id,hadm_id,admittime,dischtime,deathtime,hospital_expire_flag
            1,10,2150-03-01T08:00,2150-03-10T06:30,2150-03-09T23:10,1 1,11,2156-03-01T08:00,2156-03-02T08:00,,0
            2,20,2150-05-01T08:00,2150-05-04T08:00,,1""",
        "diagnoses_icd.csv": """subject_id,hadm_id,icd_code,icd_version
            1,10,I214,10 1,11,J45909,10 2,20,4019;E8889,9""",
    }
    study = built(tmp_path, files, "mimic", select=("attrition", "visits"))
    assert rows(study, "first_occurrences", "code", "date") == [
        "1 I21 2150-03-09",
        "2 I10 2150-05-04",
        "2 W19 2150-05-04",
    ]
    assert rows(study, "visits", "year") == ["1 2150", "2 2150"]
    assert rows(study, "people", "death_date") == ["1 2150-03-09", "2 2150-05-04"]


UKB = "eid,31-0.0,34-0.0,53-0.0"


def test_ukb_reads_joined_names_lists_late_records_and_hospital_codes(tmp_path):
    main = f"""{UKB},40000-0.0_x,40001-0.0,40005-0.0,40006-0.0,41270-0.0,41280-0.0,41271-0.0,41281-0.0
        7100001,0,1950,2008-05-06,2015-03,J189;I10,2015-03-20,C509,E119,2010-06-30T23:00:00Z,4019,1995-01-01"""
    study = built(tmp_path, {"main.csv": main}, "ukb", follow_up_end=END)
    assert rows(study, "diagnoses", "code", "date") == [
        *("7100001 C509 2015-03-15", "7100001 E119 2010-07-01"),
        *("7100001 I10 1995-01-01", "7100001 I10 2015-03-15", "7100001 J189 2015-03-15"),
    ]


@pytest.mark.parametrize(
    ("names", "cells", "cause"),
    [
        ("40000-0.0", "dead", "unreadable values of field 40000"),
        ("40000-0.0,40001-0.0", ",I219", "died or left on a day that is missing"),
        ("40000-0.0_x,40000-0.0_y", ",2015-01-01", "40000-0.0_x and 40000-0.0_y are one field"),
        ("basket2_p40000_i0", "2015-01-01", "basket2_p40000_i0 may hold field 40000"),
    ],
)
def test_ukb_that_is_refused(tmp_path, names, cells, cause):
    main = f"{UKB},131286-0.0,{names} 7100001,0,1950,2008-05-06,2010-01-01,{cells}"
    with pytest.raises(InputError, match=cause):
        built(tmp_path, {"main.csv": main}, "ukb", follow_up_end=END)


def test_denmark_from_r_with_every_status_of_cpr(tmp_path):
    def r(day):
        return (date.fromisoformat(day) - date(1970, 1, 1)).days

    statuses = ["01,", "03,", f"05,{r('2019-01-01')}", "07,", "20,", "30,", "50,", "60,", f"90,{r('2017-11-01')}"]
    people = [f"00710000{n},K,1950,3,{status}" for n, status in enumerate(statuses, 1)]
    files = {
        **dict.fromkeys(danish_delivery.FILES),
        "t_person.csv": " ".join(["v_pnr_encrypted,c_kon,d_fodaar,d_fodmaaned,c_status,d_status_hen_start", *people]),
        "lpr_adm2017.csv": "cpr_encrypted,recnum,d_inddto 007100001,1,17472 007100009,2,17472 007100005,3,17472",
        "lpr_diag2017.csv": "recnum,c_diag,c_diagtype 1,DJ189+DI109,A 2,DI214,A 3,DI109,A",
        "udland_hist.csv": f"""v_pnr_encrypted,c_annkor,d_udrejse_dato,d_indrejse_dato
            007100002,,{r("2000-01-01")},{r("2001-01-01")} 007100001,A,{r("2000-01-01")},""",
    }
    study = danish_delivery.extract(tmp_path, files)
    assert danish_delivery.rows(study, "people", "birth_date", "exit_date") == [
        *("1 1950-03-01 2022-12-31", "2 1950-03-01 2022-12-31", "3 1950-03-01 2019-01-01", "9 1950-03-01 2017-11-01")
    ]
    absences = table(study, "people").drop_nulls("absences").select("person_id", "absences").rows()
    assert absences == [("007100002", [{"leave_date": date(2000, 1, 1), "return_date": date(2001, 1, 1)}])]
    assert danish_delivery.rows(study, "diagnoses", "code", "date") == [
        *("1 I109 2017-11-02", "1 J189 2017-11-02", "9 I214 2017-11-01")
    ]
    assert sum(dropped(study, "raw_people").values()) == 5


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"t_person.csv": "v_pnr,c_kon,d_foddato,c_status 007100001,M,1940-01-01,død"}, "values of c_status"),
        ({"lpr_adm.csv": "pnr,recnum,d_inddto 007100001,1,9500 007100002,2,15000"}, 'before 1994.*day_numbers = "r"'),
    ],
    ids=range(2),
)
def test_denmark_that_is_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        danish_delivery.extract(tmp_path, files)


def meds(folder, *codes):
    events = [(None, "SEX//F"), (datetime(1950, 1, 1), "MEDS_BIRTH"), (datetime(2015, 3, 9, 8), "MEDS_DEATH")]
    events += [(datetime(2015, 3, 1), "VISIT"), *((datetime(2015, 3, 10, 6), code) for code in codes)]
    study = study_of(folder, {"data/README": ""}, "meds")
    frame = pl.DataFrame(events, ["time", "code"], orient="row").with_columns(subject_id=1)
    frame.write_parquet(folder / "extract/data/0.parquet")
    build(study, select=["diagnoses"])
    return study


def test_meds_maps_icd9_and_reads_lists_and_other_systems(tmp_path):
    study = meds(tmp_path, "DIAGNOSIS//ICD//9//4019", "ICD10CM/J18.9,N17.9", "DIAGNOSIS//Read2//G30z.")
    assert rows(study, "diagnoses", "code", "date") == [
        f"1 {code} 2015-03-09" for code in ("I10", "J189", "N179", "read2:G30z.")
    ]


def test_meds_with_half_its_diagnoses_in_no_system_is_refused(tmp_path):
    with pytest.raises(InputError, match="no known coding system: 1 of 2"):
        meds(tmp_path, "ICD10CM/I10", "DIAGNOSIS//22298006")


def test_the_real_meds_demo_keeps_nearly_all_its_records(tmp_path, shared_data):
    build(study := study_of(tmp_path, {}, "meds", path=shared_data / "meds-mimic-demo"), select=["attrition"])
    assert len(table(study, "raw_diagnoses")) == 4506
    assert len(table(study, "diagnoses")) >= 0.97 * 4506
    assert (len(table(study, "people")), table(study, "people")["death_date"].count()) == (100, 31)

    events = pl.read_parquet(shared_data / "meds-mimic-demo/data/**/*.parquet", columns=["code", "numeric_value"])
    raw = table(study, "raw_records")

    def count(pattern):
        return events["code"].str.contains(pattern).sum()

    assert len(raw.filter(system="icd9")) + len(raw.filter(system="icd10")) == count("^PROCEDURE//ICD") == 722
    assert len(raw.filter(kind="procedure")) == count("^(PROCEDURE//(ICD|START)|HCPCS)//")
    assert len(raw.filter(code="Atorvastatin")) == count(
        "^MEDICATION//(START//Atorvastatin|Atorvastatin//(Delayed )?Administered)$"
    )
    creatinine = events.filter(code="LAB//50912//mg/dL")["numeric_value"].drop_nulls()
    assert raw.filter(code="50912")["value"].sum() == pytest.approx(creatinine.sum())
    stays = pl.read_csv(shared_data / "mimic-iv-demo/hosp/admissions.csv.gz", try_parse_dates=True).select(
        pl.col("admittime", "dischtime").dt.date(), person_id=pl.col("subject_id").cast(str)
    )
    in_stay = raw.join(stays, "person_id").filter(pl.col("date").is_between("admittime", "dischtime"))
    assert len(in_stay) > len(raw) / 2 and (in_stay["known_date"] >= in_stay["dischtime"]).all()
    assert (in_stay["known_date"] == in_stay["dischtime"]).mean() > 0.9
    assert len(raw.filter(code="sbp")) == count("^Blood Pressure$")
    for kind in ("drug", "procedure", "measurement"):
        n_raw = len(raw.filter(kind=kind))
        lost = dropped(study, f"{kind}s")
        assert n_raw == len(table(study, f"{kind}s")) + sum(lost.values())
        assert sum(lost.values()) - lost.get("a result that is no number", 0) < 0.05 * n_raw
