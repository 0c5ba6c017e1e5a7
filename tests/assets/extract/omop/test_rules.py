"""Small made-up databases, each with the habits of some real ETL."""

from datetime import date

import polars as pl
import pytest
from omop_files import Cdm
from studies import build, dropped, manifest, table

from lifecourse.assets.errors import InputError, RefusedError
from lifecourse.commands.check import check_study

ENROLLED = ("2000-01-01", "2020-12-31")
DAY = "2010-05-05"


def codes(study, name="diagnoses", *columns):
    """By person, whose ids here say what each case is about."""
    found = {}
    for person, *rest in table(study, name).sort("code")["person_id", *(columns or ["code"])].rows():
        found.setdefault(person, []).append(rest[0] if len(rest) == 1 else tuple(rest))
    return found


def with_people(cdm):
    named = {row["person_id"] for rows in cdm.tables.values() for row in rows if "person_id" in row}
    for person in sorted(named - {row["person_id"] for row in cdm.tables.get("person", ())}):
        cdm.person(person, [1950], ENROLLED)
    return cdm


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    """With a vocabulary, as Athena delivers it."""
    cdm = Cdm()
    cdm.person("year", [1950], ENROLLED, birth_datetime="1950-01-01 00:00:00", care_site_id=1)
    cdm.person(
        "month", [1950, 3], ("2000-01-01", "2005-12-31"), ("2004-01-01", "2004-02-01"), ("2006-01-01", "2020-12-31")
    )
    cdm.person("day", [1950, 3, 9], ("2000-01-01", "2003-06-30"), ("2008-01-01", "2015-12-31"), care_site_id=2)
    cdm.person("newborn", [2010], ("2010-02-03", "2020-12-31"), sex=None, gender_source_value="M", care_site_id=3)
    cdm.person("unseen", [1950])
    for id, name in ((1, "North"), (2, "Clinic"), (3, "Clinic")):
        cdm.add("care_site", care_site_id=id, care_site_name=name)

    infarct, diabetes, kidney, pain = (cdm.concept(n, "SNOMED", 100 + n, f'Finding "{n}') for n in range(1, 5))
    for id, code, targets in ((11, "I21.9", [infarct]), (12, "I21.0", [infarct]), (13, "E11.22", [diabetes, kidney])):
        cdm.concept(id, "ICD10CM", code)
        for target in targets:
            cdm.add("concept_relationship", concept_id_1=id, concept_id_2=target, relationship_id="Maps to")
    cdm.visit(1, "billed", DAY, "2010-05-20", 9201)
    cdm.visit(1, "billed", DAY, "2010-05-20", 9201)
    for concept in (diabetes, kidney):
        cdm.record(
            "condition", "billed", DAY, concept, "dx7", 13, visit_occurrence_id=1, condition_status_concept_id=32902
        )
    cdm.record(
        "condition", "billed", DAY, 0, "E8889", cdm.concept(14, "ICD9CM", "E888.9"), condition_status_concept_id=32908
    )
    cdm.record("condition", "suspected", DAY, infarct, "I21.9", 11, condition_status_concept_id=32899)
    cdm.record("condition", "suspected", DAY, infarct, "I21.9", 11, condition_status_source_value="Ruled out")
    for concept in (infarct, kidney):
        cdm.record("condition", "problem list", DAY, concept, "some words")
    cdm.record("condition", "read", DAY, pain, "H331.", cdm.concept(15, "Read", "H331."))
    cdm.record("condition", "unmapped", DAY, 0, "bad knee")
    cdm.record("observation", "moved", DAY, 0, "Z85.3", cdm.concept(16, "ICD10CM", "Z85.3", domain="Observation"))
    cdm.record("measurement", "moved", DAY, 0, "R73.9", cdm.concept(17, "ICD10CM", "R73.9", domain="Measurement"))
    cdm.record("observation", "moved", DAY, 0, "G0438")
    for day, cause in (("2012-03-04", 11), ("2012-03-06", 0)):
        cdm.add("death", person_id="dead", death_date=day, cause_concept_id=0, cause_source_concept_id=cause)

    tablet = cdm.concept(21, "RxNorm", "999", domain="Drug")
    for id, name in ((22, "amlodipine"), (23, "valsartan")):
        cdm.concept(id, "RxNorm", 1000 + id, name, "Drug", "Ingredient")
        cdm.add("concept_ancestor", ancestor_concept_id=id, descendant_concept_id=tablet)
    cdm.record("drug", "two in one", DAY, tablet, "00078048815")
    cdm.record("drug", "atc", DAY, tablet, "C09DB01")
    cdm.record("drug", "atc", DAY)
    operation = cdm.concept(24, "SNOMED", "555", domain="Procedure")
    cdm.record(
        "procedure", "billed", DAY, operation, "B211YZZ", cdm.concept(25, "ICD10PCS", "B211YZZ"), visit_occurrence_id=1
    )
    hdl, bmi = (
        cdm.concept(26, "LOINC", "2085-9", domain="Measurement"),
        cdm.concept(27, "LOINC", "39156-5", domain="Observation"),
    )
    cdm.concept(8753, "UCUM", "mmol/L", domain="Unit")
    cdm.record("measurement", "lab", DAY, hdl, value_as_number=1.25, unit_concept_id=8753, unit_source_value="mg/dl")
    cdm.record("measurement", "lab", DAY, hdl, value_source_value="48,5", unit_concept_id=0, unit_source_value="mg/dl")
    cdm.record("measurement", "lab", DAY, hdl, value_source_value="haemolysed")
    cdm.record("observation", "lab", DAY, bmi, value_as_number=31, unit_concept_id=9531)

    folder = tmp_path_factory.mktemp("mapped")
    concepts = pl.DataFrame([{name: str(cell) for name, cell in row.items()} for row in cdm.tables.pop("concept")])
    study = with_people(cdm).study(folder)
    (folder / "cdm/vocabulary").mkdir()
    concepts.write_csv(folder / "cdm/vocabulary/CONCEPT.csv", separator="\t", quote_style="never")
    build(study, until="extract")
    return study


def test_births_periods_and_centres(mapped):
    people = {row["person_id"]: row for row in table(mapped, "people").to_dicts()}
    assert [people[id]["birth_date"] for id in ("year", "month", "day", "newborn")] == [
        date(1950, 7, 1),
        date(1950, 3, 1),
        date(1950, 3, 9),
        date(2010, 2, 3),
    ]
    assert people["newborn"]["sex"] == "male"
    assert (people["month"]["exit_date"], people["month"]["absences"]) == (date(2020, 12, 31), None)
    assert people["day"]["absences"] == [{"leave_date": date(2003, 6, 30), "return_date": date(2008, 1, 1)}]
    assert (people["day"]["records_start_date"], people["day"]["exit_date"]) == (date(2000, 1, 1), date(2015, 12, 31))
    assert people["dead"]["death_date"] == people["dead"]["exit_date"] == date(2012, 3, 4)
    assert [people[id]["centre"] for id in ("year", "day", "newborn", "month")] == [
        "North",
        "Clinic (2)",
        "Clinic (3)",
        None,
    ]
    assert dropped(mapped, "raw_people") == {"never observed": 1}


def test_diagnoses_by_the_vocabulary(mapped):
    assert codes(mapped) == {
        "billed": ["E1122", "W19XXXA"],
        "problem list": ["I21", "snomed:103"],
        "read": ["snomed:104"],
        "unmapped": ["local:bad knee"],
        "moved": ["R739", "Z853"],
        "dead": ["I219"],
    }
    about = codes(mapped, "diagnoses", "source", "known_date", "is_main")
    assert about["billed"] == [("inpatient", date(2010, 5, 20), True), ("other", date(2010, 5, 20), False)]
    assert about["dead"] == [("death", date(2012, 3, 4), True)]
    assert dropped(mapped, "raw_diagnoses") == {
        "preliminary, suspected or refuted": 2,
        "repeat of a code for another standard concept": 1,
    }
    assert dict(table(mapped, "code_names").rows())["snomed:103"] == 'Finding "3'


def test_drugs_procedures_and_measurements(mapped):
    assert codes(mapped, "drugs", "system", "code") == {
        "two in one": [("rxnorm", "1022"), ("rxnorm", "1023")],
        "atc": [("atc", "C09DB01")],
    }
    assert dict(table(mapped, "code_names").rows())["drug:rxnorm:1023"] == "valsartan"
    assert codes(mapped, "procedures", "system", "code", "known_date") == {
        "billed": [("icd10pcs", "B211YZZ", date(2010, 5, 20))]
    }
    assert sorted(codes(mapped, "measurements", "code", "value", "unit")["lab"]) == [
        ("2085-9", 1.25, "mmol/L"),
        ("2085-9", 48.5, "mg/dl"),
        ("39156-5", 31, "kg/m2"),
    ]
    assert dropped(mapped, "OMOP records") == {
        "an observation that is no diagnosis and has no number": 1,
        "no concept and no source value": 1,
    }


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    cdm = Cdm()
    cdm.visit(1, "stay", "2010-05-01", "2010-05-02", 9203)
    cdm.visit(2, "stay", "2010-05-02", "2010-05-09", 9201)
    cdm.visit(3, "stay", "2010-06-01", "2010-06-30", 9202)
    cdm.record("condition", "stay", "2010-05-09", 5, "E11", visit_occurrence_id=2)
    for day in ("2010-04-30", "2010-05-01", "2010-05-05", "2010-05-10", "2010-06-10"):
        cdm.record("drug", "stay", day, 6)
        cdm.record("measurement", "stay", day, 7, value_as_number=9)

    statuses = {
        "replaced": {"R07": 32890, "I20": 32901, "I21": 32903, "I10": 32907},
        "present on admission": {"I21": 32901, "I10": 32907, "J18": 32908},
        "admitted only": {"I21": 32890, "I10": 32907},
    }
    for visit, (person, given) in enumerate(statuses.items(), 4):
        cdm.visit(visit, person, DAY, DAY, 9201)
        for code, status in given.items():
            cdm.record("condition", person, DAY, 5, code, visit_occurrence_id=visit, condition_status_concept_id=status)
    # The first and the second position of an inpatient claim's header, and a primary type under a secondary status.
    for code, kind, status in (("I21", 38000200, 0), ("I22", 38000201, 0), ("I23", 38000199, 32908)):
        cdm.record("condition", "old", DAY, 5, code, condition_type_concept_id=kind, condition_status_concept_id=status)

    for text, more in (
        ("260385009", {"value_as_concept_id": 9189, "unit_source_value": "mg/dL"}),
        ("2", {}),
        ("3.0", {"unit_concept_id": 0}),
        ("140", {"unit_concept_id": 8753}),
    ):
        cdm.record("measurement", "answers", DAY, 8, value_source_value=text, **more)
    build(study := with_people(cdm).study(tmp_path_factory.mktemp("hospital")), select=["people"])
    return study


def test_the_records_of_a_stay_are_known_no_earlier_than_its_diagnoses(hospital):
    for name in ("drugs", "measurements"):
        days = table(hospital, name).filter(person_id="stay").sort("date")["known_date"].cast(str).to_list()
        assert days == ["2010-04-30", "2010-05-09", "2010-05-09", "2010-05-10", "2010-06-10"]


def test_a_diagnosis_on_admission_gives_way_to_the_final_one(hospital):
    assert codes(hospital, "diagnoses", "code", "is_main") == {
        "stay": [("E11", None)],
        "replaced": [("I10", False), ("I21", True)],
        "present on admission": [("I10", False), ("I21", True), ("J18", False)],
        "admitted only": [("I10", False), ("I21", None)],
        "old": [("I21", True), ("I22", False), ("I23", False)],
    }


def test_the_code_of_an_answer_is_no_value(hospital):
    assert codes(hospital, "measurements", "value")["answers"] == [140]


def test_source_values_with_no_vocabulary(tmp_path):
    cdm = Cdm()
    billed = {"condition_type_concept_id": 32821}
    for person, visit, values in (
        ("nine", 1, ["4019 ", "E8889"]),
        ("ten", 2, ["I10", "E8889"]),
        ("alone", 3, ["E8889"]),
    ):
        cdm.visit(visit, person, DAY, DAY)
        for value in values:
            cdm.record("condition", person, DAY, 5, value, visit_occurrence_id=visit, **billed)
    for number in range(45):
        cdm.record("condition", "many", DAY, 6, f"K{20 + number % 4}.{number // 5}", **billed)
    cdm.record("condition", "many", DAY, 6, "I21", **billed)
    for value in ("H33..", "G30..", "C10F.", "H331.", "G20..", "N05..", "E112.", "F21..", "G573.", "A530"):
        cdm.record("condition", "read", DAY, 7, value, condition_type_concept_id=32817)
    for value in ("Z72.0", "V2020", "G0438"):
        cdm.record("observation", "moved", DAY, 8, value)
    study = with_people(cdm).study(tmp_path)
    build(study, until="extract")
    found = codes(study)
    assert len(found.pop("many")) == 46
    assert found == {"nine": ["I10", "W19XXXA"], "ten": ["E8889", "I10"], "read": ["omop:7"] * 10, "moved": ["Z720"]}
    assert dropped(study, "raw_diagnoses") == {"a code that may be ICD-9 or ICD-10": 1}


def test_periods_that_end_with_the_last_record_give_way_to_a_year_after_each(tmp_path):
    cdm = Cdm()
    visits = {
        "once": ["2001-01-01"],
        "back": ["2001-01-01", "2005-01-01"],
        "last": ["2010-01-01", "2010-06-01"],
        "dead": ["2001-01-01"],
    }
    for person, days in visits.items():
        cdm.person(person, [1950], (days[0], days[-1]))
        for day in days:
            cdm.visit(day[2:7].replace("-", ""), person, day, day, care_site_id=day[:4])
            cdm.record("condition", person, day, 5, "I10")
    cdm.add("death", person_id="dead", death_date="2001-09-09")
    study = cdm.study(tmp_path)
    build(study, select=["people"])
    assert {
        row[0]: row[1:] for row in table(study, "people")["person_id", "exit_date", "absences", "centre"].rows()
    } == {
        "once": (date(2002, 1, 1), None, "2001"),
        "back": (date(2006, 1, 1), [{"leave_date": date(2002, 1, 1), "return_date": date(2005, 1, 1)}], "2001"),
        "last": (date(2010, 6, 1), None, "2010"),
        "dead": (date(2001, 9, 9), None, "2001"),
    }
    assert "FOLLOW_UP_ASSUMED" in manifest(study, "c/people")["cautions"].values()


def with_results(folder, *results):
    cdm = Cdm()
    cdm.record("condition", "a", DAY, 5, "I10")
    for concept, result in enumerate(results, 1):
        cdm.record("measurement", "a", DAY, concept, value_as_number=result)
    return with_people(cdm).study(folder)


def test_a_comma_before_three_digits_goes_by_the_other_results_and_is_never_guessed(tmp_path):
    build(study := with_results(tmp_path / "points", "1,200", "1.025", "7.5"), select=["measurements"])
    assert codes(study, "measurements", "value") == {"a": [1200, 1.025, 7.5]}
    with pytest.raises(RefusedError, match="unreadable values of value_as_number in measurement"):
        build(with_results(tmp_path / "unsettled", "950", *["1,200"] * 30), select=["measurements"])


def test_a_source_result_with_three_decimals_is_kept_unless_it_may_be_thousands(tmp_path):
    cdm = Cdm()
    cdm.record("condition", "a", DAY, 5, "I10")
    for concept, result in enumerate(("0.035", "0,012", "1.200", "1,200"), 1):
        cdm.record("measurement", "a", DAY, concept, value_source_value=result)
    build(study := with_people(cdm).study(tmp_path), select=["measurements"])
    assert codes(study, "measurements", "value") == {"a": [0.035, 0.012]}


def test_conditions_without_their_visits_are_read_but_give_no_rates(tmp_path):
    cdm = Cdm()
    cdm.record("condition", "a", DAY, 5, "H33..", visit_occurrence_id=9)
    study = with_people(cdm).study(tmp_path, source_system="Read")
    with pytest.raises(InputError, match="name one that visit_occurrence lacks"):
        build(study, until="split")
    assert codes(study) == {"a": ["read:H33.."]}


def test_a_table_with_other_columns_is_refused_and_tables_that_are_not_needed_are_not(tmp_path, capsys):
    cdm = Cdm()
    cdm.record("condition", "a", DAY, 5, "I10")
    cdm.add("cdm_condition_era", condition_era_id=1, person_id="a", condition_concept_id=5)
    study = with_people(cdm).study(tmp_path)
    (tmp_path / "cdm/NOTE.csv").touch()
    check_study(study)
    assert "not needed): NOTE.csv, cdm_condition_era.csv" in capsys.readouterr().out
    (tmp_path / "cdm/death.csv").write_text("person_id,died_on\na,2011-01-01\n")
    with pytest.raises(InputError, match=r"death\.csv: it is named like the table death"):
        check_study(study)
