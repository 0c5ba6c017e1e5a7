"""One made-up population, written as `events`, OMOP and MEDS, gives the same tables."""

import random
from collections import Counter
from datetime import date, datetime, time

import polars as pl
from omop_files import Cdm
from polars.testing import assert_frame_equal
from studies import build, random_population, table, write_csv, write_study

END = date(2022, 12, 31)
# Kind, system, code, unit, and the name of its vocabulary in OMOP.
RECORDS = (
    ("drug", "atc", "C10AA05", None, "ATC"),
    ("drug", "rxnorm", "6809", None, "RxNorm"),
    ("procedure", "opcs4", "K401", None, "OPCS4"),
    ("measurement", "loinc", "2085-9", "mmol/L", "LOINC"),
    ("measurement", "loinc", "1988-5", "mg/L", "LOINC"),
)
COMPARED = {
    "people": ["sex", "birth_date", "records_start_date", "entry_date", "exit_date", "death_date", "absences"],
    "diagnoses": ["code", "date", "known_date"],
    "drugs": ["system", "code", "date", "known_date"],
    "procedures": ["system", "code", "date", "known_date"],
    "measurements": ["system", "code", "date", "known_date", "value", "unit"],
}


def population():
    people, diagnoses = random_population(150)
    draw, records = random.Random(1), []
    for diagnosis in diagnoses:
        kind, system, code, unit, _ = draw.choice(RECORDS)
        value = draw.randrange(5, 30) / 10 if unit else None
        records.append({**diagnosis, "kind": kind, "system": system, "code": code, "value": value, "unit": unit})
    return people, diagnoses, records


def write_events(folder, people, diagnoses, records):
    write_csv(folder / "people.csv", people)
    write_csv(folder / "events.csv", [*({**row, "kind": "diagnosis"} for row in diagnoses), *records])


def write_omop(folder, people, diagnoses, records):
    cdm = Cdm()
    for person in people:
        born, died = person["birth_date"], person["death_date"]
        cdm.person(person["person_id"], born.timetuple()[:3], (born, died or END), sex=person["sex"])
        if died:
            cdm.add("death", person_id=person["person_id"], death_date=died)
    ids = {
        code: cdm.concept(n, vocabulary, code, domain=kind)
        for n, (kind, _, code, _, vocabulary) in enumerate(RECORDS, 1)
    }
    for row in diagnoses:
        cdm.record("condition", row["person_id"], row["date"], 0, f"{row['code'][:3]}.{row['code'][3:]}".rstrip("."))
    for row in records:
        result = {"value_as_number": row["value"], "unit_source_value": row["unit"]} if row["unit"] else {}
        cdm.record(row["kind"], row["person_id"], row["date"], ids[row["code"]], **result)
    cdm.write(folder)


def write_meds(folder, people, diagnoses, records):
    rows = []
    for person in people:
        rows += [(person["person_id"], None, f"GENDER//{person['sex'][0].upper()}", None)]
        dates = {"MEDS_BIRTH": person["birth_date"], "MEDS_DEATH": person["death_date"]}
        rows += [(person["person_id"], day, code, None) for code, day in dates.items() if day]
    rows += [(row["person_id"], row["date"], f"DIAGNOSIS//ICD//10//{row['code']}", None) for row in diagnoses]
    for row in records:
        code = "//".join(filter(None, (row["kind"].upper(), row["system"], row["code"], row["unit"])))
        rows.append((row["person_id"], row["date"], code, row["value"]))
    schema = {"subject_id": pl.Int64, "time": pl.Datetime("us"), "code": pl.String, "numeric_value": pl.Float32}
    rows = [(int(id), day and datetime.combine(day, time()), code, value) for id, day, code, value in rows]
    (folder / "data").mkdir(parents=True)
    pl.DataFrame(rows, schema, orient="row").sort("subject_id", "time").write_parquet(folder / "data/0.parquet")


def test_the_same_tables(tmp_path):
    people, diagnoses, records = population()
    writers = {"events": write_events, "omop": write_omop, "meds": write_meds}
    for source, write in writers.items():
        write(tmp_path / source, people, diagnoses, records)
    study = write_study(tmp_path, {name: {"source": name, "path": name, "follow_up_end": END} for name in writers})
    build(study, select=["people"])

    sizes = Counter(f"{row['kind']}s" for row in records) + Counter(people=len(people), diagnoses=len(diagnoses))
    for name, columns in COMPARED.items():
        first, *others = (table(study, name, cohort).select("person_id", *columns) for cohort in writers)
        assert len(first) == sizes[name]
        for other in others:
            order = [column for column in first.columns if column != "absences"]
            assert_frame_equal(other.sort(order), first.sort(order), check_exact=True)
