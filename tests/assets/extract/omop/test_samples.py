"""Two public databases, with only `source` and `path`, against counts made with the csv module."""

import csv
import gzip
import io
import re
import zipfile
from collections import Counter
from datetime import date

import polars as pl
from studies import build, dropped, manifest, table, write_study

from lifecourse.assets.extract.omop.kinds import KINDS


def extracted(tmp_path, path, *more):
    study = write_study(tmp_path, {"c": {"source": "omop", "path": path}})
    build(study, select=["attrition", *more])
    return study


def assert_people(study, rows):
    people = table(study, "people")
    assert {id: (sex, born.year) for id, sex, born in people["person_id", "sex", "birth_date"].rows()} == {
        row["person_id"]: ({"8532": "female", "8507": "male"}[row["gender_concept_id"]], int(row["year_of_birth"]))
        for row in rows("person")
    }
    deaths = {row["person_id"]: date.fromisoformat(row["death_date"]) for row in rows("death")}
    assert dict(people.filter(pl.col("death_date") == pl.col("exit_date"))["person_id", "death_date"].rows()) == deaths
    assert dict(people["person_id", "records_start_date"].cast(str).rows()).keys() == {
        row["person_id"] for row in rows("observation_period")
    }


def test_the_mimic_demo(tmp_path, shared_data):
    def rows(name):
        with gzip.open(shared_data / f"omop-mimic-demo/{name}.csv.gz", "rt", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    study = extracted(tmp_path, shared_data / "omop-mimic-demo", "follow_up")
    assert_people(study, rows)
    assert table(study, "follow_up")["birth_date"].is_null().all()  # its shifted dates are no calendar
    assert "FILES_NOT_READ" not in manifest(study, "c/people")["cautions"].values()

    # The reader tells the version by the concept's id. Here the other codes of the stay tell it.
    ends = {row["visit_occurrence_id"]: row["visit_end_date"] for row in rows("visit_occurrence")}
    conditions = rows("condition_occurrence")
    billed = [row for row in conditions if row["condition_type_concept_id"] == "32821"]
    in_icd9 = {row["visit_occurrence_id"] for row in billed if row["condition_source_value"][0].isdigit()}
    expected = {
        (
            row["person_id"],
            "ICD9:" * (visit in in_icd9) + row["condition_source_value"].strip(),
            row["condition_start_date"],
            ends[visit],
        )
        for row in billed
        for visit in [row["visit_occurrence_id"]]
    }
    raw = table(study, "raw_diagnoses")
    is_rhythm = pl.col("code").str.starts_with("omop:")
    assert Counter(raw.filter(~is_rhythm)["person_id", "code", "date", "known_date"].cast(str).rows()) == Counter(
        expected
    )
    assert len(raw.filter(is_rhythm)) == len(conditions) - len(billed) == 12_608
    assert set(dropped(study, "diagnoses")) <= {"ICD-9 with no ICD-10 target"}

    for name, source in (("drugs", "drug_exposure"), ("procedures", "procedure_occurrence")):
        assert len(table(study, name)) + sum(dropped(study, name).values()) == len(rows(source))
    drugs = Counter(row["drug_concept_id"] for row in rows("drug_exposure") if row["drug_concept_id"] != "0")
    assert Counter(table(study, "raw_records").filter(kind="drug", system="omop")["code"]) == drugs


def test_synthea(tmp_path, shared_data):
    def rows(name):
        with zipfile.ZipFile(shared_data / "omop-synthea/Synthea27Nj_5.4.zip") as archive:
            return list(csv.DictReader(io.StringIO(archive.read(f"{name.upper()}.csv").decode())))

    study = extracted(tmp_path, shared_data / "omop-synthea")
    assert_people(study, rows)
    # In this database each source value is the code of its standard concept, by which the reader goes.
    assert Counter(table(study, "diagnoses")["person_id", "code", "date"].cast(str).rows()) == Counter(
        [
            (r["person_id"], f"snomed:{r['condition_source_value']}", r["condition_start_date"])
            for r in rows("condition_occurrence")
        ]
        + [(r["person_id"], f"snomed:{r['cause_source_value']}", r["death_date"]) for r in rows("death")]
    )
    assert Counter(table(study, "drugs")["system", "code"].rows()) == Counter(
        ("rxnorm", row["drug_source_value"]) for row in rows("drug_exposure")
    )
    assert Counter(table(study, "procedures")["code"]) == Counter(
        row["procedure_source_value"] for row in rows("procedure_occurrence")
    )
    assert Counter(
        table(study, "raw_records").filter(kind="measurement").drop_nulls("value")["code", "value", "unit"].rows()
    ) == Counter(
        (row["measurement_source_value"], float(result), row["unit_source_value"])
        for row in rows("measurement")
        if re.fullmatch(r"-?[\d.]+", result := row["value_as_number"] or row["value_source_value"])
    )
    names = {row["concept_id"]: row["concept_name"] for row in rows("concept")}
    assert dict(table(study, "code_names").rows()).items() >= {
        (f"snomed:{row['condition_source_value']}", names[row["condition_concept_id"]])
        for row in rows("condition_occurrence")
    }


def test_each_table_of_both_versions_of_the_cdm_is_taken_for_itself_alone(shared_data):
    for version in ("5.3", "5.4"):
        tables = {}
        with (shared_data / f"omop-spec/OMOP_CDMv{version}_Field_Level.csv").open(encoding="latin-1") as file:
            for row in csv.DictReader(file):
                tables.setdefault(row["cdmTableName"].lower(), []).append(row["cdmFieldName"])
        taken = [(name, kind.name) for name, header in tables.items() for kind in KINDS if kind.match(header)]
        assert sorted(taken) == sorted((kind.name, kind.name) for kind in KINDS)
        absent = {
            f.columns[0]
            for kind in KINDS
            for f in kind.fields
            if f not in kind.match(tables[kind.name]).columns.values()
        }
        assert absent == ({"value_source_value"} if version == "5.3" else set())
