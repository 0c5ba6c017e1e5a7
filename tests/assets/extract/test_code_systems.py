"""Diagnoses outside ICD-10: maps, names, and lists that name them."""

import csv
import gzip
from collections import defaultdict
from datetime import date

import polars as pl
import pytest
from studies import build, dropped, events_study, manifest, table

from lifecourse.assets.codes.own_maps import read_map, read_names
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.code_systems import review_maps
from lifecourse.assets.study import load_study

RECORDS = """
    a 22298006 SNOMED-CT
    b 420279001 snomed
    c 2229800 snomed
    d G30..00 read
    e g30.. read
    f C61 local
    g I21.9 ICD-10
    h 99 icpc
"""
FILES = {
    "snomed.csv": "snomed_code,icd10\n22298006,I21.9\n420279001,E11.2\n420279001,N08.3\n",
    "read.txt": "read_code\ticd10_code\nG30\tI21X\n",
    "icpc.csv": "from,to,target_name\nK75,heart,Heart disease\n99,other,Other things\n",
    "names.csv": 'code;name\nC61;"Gout; <b>acute</b>"\nC62;Unused\n',
}
MAPS = {
    "snomed": "snomed.csv",
    "read": {"path": "read.txt", "unmapped": "drop"},
    "icpc": {"path": "icpc.csv", "to": "own"},
}


def study_of(folder, records=RECORDS, outcomes=None, **cohort):
    events = [
        dict(zip(("person_id", "code", "system"), line.split(), strict=True), date="2012-01-01")
        for line in records.strip().splitlines()
    ]
    people = [{"person_id": name, "sex": "female", "birth_date": "1950-01-01"} for name in "abcdefgh"]
    settings = {"cutoffs": [date(2015, 1, 1)], "washout_days": 0, **cohort}
    study = events_study(folder, people, events, settings, outcomes=outcomes or {}, split={"validation_share": 1e-6})
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    outcomes = {"as_delivered": "snomed:22298006", "as_mapped": "I21", "own": "local:C61", "short": "snomed:2229800"}
    study = study_of(
        tmp_path_factory.mktemp("maps"), outcomes=outcomes, code_maps=MAPS, code_names={"local": "names.csv"}
    )
    build(study, select=["labels", "quality_profile"])
    return study


def test_codes_are_mapped_kept_or_dropped_and_counted(study):
    assert sorted(table(study, "diagnoses").select("person_id", "code", "mapped_from").rows()) == [
        ("a", "I219", "snomed:22298006"),
        ("b", "E112", "snomed:420279001"),
        ("b", "N083", "snomed:420279001"),
        ("c", "snomed:2229800", None),
        ("d", "I21", "read:G30..00"),
        ("f", "local:C61", None),
        ("g", "I219", None),
        ("h", "own:other", "icpc:99"),
    ]
    assert dropped(study, "diagnoses") == {"a code that the map of read lacks": 1}
    unmapped = table(study, "quality_profile").filter(pl.col("measure").str.starts_with("unmapped"))
    shares = {measure.split()[-1]: share for measure, share in unmapped.select("measure", "share").rows()}
    assert shares == {"snomed": 1 / 3, "read": 1 / 2, "icpc": 0}
    assert "CODES_UNMAPPED" in manifest(study, "c/diagnoses")["cautions"].values()
    assert next(review_maps(load_study(study).cohorts["c"])) == "snomed.csv takes 2 codes of snomed to 3 of icd10."
    assert dict(table(study, "code_names").rows()) == {"local:C61": "Gout; <b>acute</b>", "own:other": "Other things"}


def test_a_list_matches_a_code_as_delivered_or_as_mapped_and_never_a_longer_id(study):
    labels = table(study, "labels").group_by("outcome").agg(pl.col("person_id").sort().str.join(""))
    expected = {"as_delivered": "a", "as_mapped": "adg", "own": "f", "local:C61": "f", "short": "c"}
    assert expected.items() <= dict(labels.rows()).items()
    named = table(study, "sequences").filter(pl.col("token").str.starts_with("outcome:"))
    assert named.select("person_id", "token").rows() == [("a", "outcome:as_delivered")]


@pytest.mark.parametrize(
    ("records", "cohort", "cause"),
    [
        ("a 1.23457E+15 snomed", {}, "lost digits"),
        ("a G30.. read2", {"code_maps": {"read": "read.txt"}}, "No diagnosis is of read"),
        ("a 1 snomed", {"code_maps": {"snomed": "gone.csv"}}, "no such file"),
        ("a 1 snomed", {"eligibility": {"on": date(2013, 1, 1), "without": "C00-C97"}}, "lists codes of icd10"),
        ("\n".join(f"a K76.{n} inpatient\nb I25.{n} inpatient" for n in range(7)), {}, "that are ICD-10 codes"),
    ],
)
def test_what_would_lose_diagnoses_unseen_is_refused(tmp_path, records, cohort, cause):
    with pytest.raises(InputError, match=cause):
        build(study_of(tmp_path, records, **cohort), select=["diagnoses"])


def test_a_mended_map_is_no_drift_of_the_extract(tmp_path):
    study = study_of(tmp_path, "a 22298006 snomed", code_maps={"snomed": "snomed.csv"})
    build(study, select=["diagnoses"])
    (tmp_path / "snomed.csv").write_text("snomed_code,icd10\n22298006,I22.9\n")
    build(study, select=["diagnoses"])
    assert table(study, "diagnoses")["code"].to_list() == ["I229"]


def test_the_published_phecodes_are_read_with_no_setting_but_their_name(shared_data):
    path, expected = shared_data / "phecodes" / "phecodeX_WHO.csv.gz", defaultdict(set)
    with gzip.open(path, "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            expected[row["ICD"].replace(".", "")].add(f"phecode:{row['phecode']}")
    phecodes = read_map(path, "icd10", "phecode")
    assert {code: set(phecodes.targets_of(code)) for code in expected} == expected
    assert phecodes.targets_of("I2109") == phecodes.targets_of("I210")
    assert phecodes.names["phecode:ID_023"] == "Vibrio"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("22298006,I21\n", "which column is which"),
        ("snomed,icd10\n1.00E+17,I21\n", "line 2 has lost digits"),
        ("snomed,group\n22298006,heart\n", 'to = "phecode"'),
        ("snomed,icd10\n", "maps no code"),
        ("snomed,icd10\n1,I21,I22\n2,I10\n", "line 2 has 3 cells"),
    ],
)
def test_a_map_that_is_not_clear_is_refused(tmp_path, text, cause):
    (tmp_path / "map.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_map(tmp_path / "map.csv", "snomed", "icd10")


def test_names_in_another_encoding_are_refused(tmp_path):
    (tmp_path / "names.csv").write_bytes("code,name\n1,Ménière\n".encode("cp1252"))
    with pytest.raises(InputError, match="line 2 is not UTF-8"):
        read_names(tmp_path / "names.csv", "local")
