"""The prescriptions, procedures and measurements of the real demo, against a plain reading of its files."""

import csv
import gzip
from collections import Counter, defaultdict
from datetime import date
from functools import cache

import pytest
from studies import build, dropped, table, write_study

from lifecourse.commands.check import check_study


@cache
def day(text):
    return date.fromisoformat(text[:10])


@pytest.fixture(scope="module")
def study(shared_data, tmp_path_factory):
    """The two downloads lie side by side in one folder."""
    folder = tmp_path_factory.mktemp("demo")
    (folder / "both").mkdir()
    for name in ("mimic-iv-demo", "mimic-iv-demo-more"):
        (folder / "both" / name).symlink_to(shared_data / name)
    build(study := write_study(folder, {"c": {"source": "mimic", "path": "both"}}), select=["attrition"])
    return study


@pytest.fixture(scope="module")
def read(study):
    def rows(name):
        (path,) = (study.parent / "both").glob(f"*/hosp/{name}.csv.gz")
        with gzip.open(path, "rt", newline="") as file:
            return list(csv.DictReader(file))

    return rows


@pytest.fixture(scope="module")
def expected(study, read):
    """Counts the rows that are within follow-up, each with the day on which it is known."""
    exits = dict(table(study, "people").select("person_id", "exit_date").rows())
    stays, discharges = defaultdict(list), {}
    for row in read("admissions"):
        discharges[row["hadm_id"]] = day(row["dischtime"])
        arrival = min(filter(None, (row["edregtime"], row["admittime"])))
        stays[row["subject_id"]].append((day(arrival), day(row["dischtime"])))

    def count(rows):
        counted = Counter()
        for person, when, admission, stored, *rest in rows:
            ends = [last for first, last in stays[person] if first <= day(when) <= last]
            known = max(day(when), day(stored or when), discharges.get(admission, date.min), *ends)
            counted[person, day(when), known, *rest] += day(when) <= exits[person]
        return +counted

    return count


def found(study, name, *columns, **where):
    rows = table(study, name).filter(**where)
    return Counter(rows.select("person_id", "date", "known_date", *columns).iter_rows())


def test_prescriptions_and_procedures_are_known_at_discharge(study, read, expected):
    drugs = [
        (r["subject_id"], r["starttime"], r["hadm_id"], "", " ".join(r["drug"].lower().split()))
        for r in read("prescriptions")
    ]
    assert found(study, "drugs", "code", system="name") == expected(drugs)
    assert len(table(study, "drugs")) + sum(dropped(study, "drugs").values()) == 18_087
    for version, system in (("9", "icd9proc"), ("10", "icd10pcs")):
        rows = [r for r in read("procedures_icd") if r["icd_version"] == version]
        procedures = [(r["subject_id"], r["chartdate"], r["hadm_id"], "", r["icd_code"]) for r in rows]
        assert found(study, "procedures", "code", system=system) == expected(procedures)
    assert len(table(study, "procedures")) == 722


def test_results_keep_their_value_and_unit(study, read, expected):
    results = expected(
        (
            r["subject_id"],
            r["charttime"],
            "",
            r["storetime"],
            r["itemid"],
            float(r["valuenum"]),
            r["valueuom"].strip() or None,
        )
        for r in read("labevents")
        if r["valuenum"]
    )
    kept = found(study, "measurements", "code", "value", "unit", system="mimic")
    assert not kept - results
    assert sorted((code, value) for *_, code, value, _ in (results - kept).elements()) == [
        ("51130", 999)
    ]  # a mark for none
    assert dict(table(study, "code_names").rows())["measurement:mimic:50912 [umol/L]"] == "Creatinine in blood"


def test_outpatient_values_have_their_units_and_both_pressures(study, read, expected):
    units = {"Weight (Lbs)": ("weight", "lb"), "Height (Inches)": ("height", "in"), "BMI (kg/m2)": ("bmi", "kg/m2")}
    rows = []
    for row in read("omr"):
        name = row["result_name"]
        codes = (
            [units[name]]
            if name in units
            else [(f"{side} {name.lower()}", "mmHg") for side in ("systolic", "diastolic")]
        )
        for (code, unit), text in zip(codes, row["result_value"].split("/"), strict=True):
            rows.append((row["subject_id"], row["chartdate"], "", "", code, float(text), unit))
    kept = found(study, "measurements", "code", "value", "unit", system="omr")
    assert not kept - expected(rows)
    assert sorted((code, value) for *_, code, value, _ in (expected(rows) - kept).elements()) == [
        ("bmi", 4649.4),
        ("height", 5),
    ]


def test_check_names_each_table(study, capsys):
    check_study(study)
    told = capsys.readouterr().out
    for kind in ("prescriptions", "procedures", "laboratory results", "outpatient measurements"):
        assert f"Taken for {kind}: mimic-iv-demo-more/hosp/" in told
