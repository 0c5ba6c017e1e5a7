import json
import shutil
from datetime import date

import duckdb
import meds
import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal
from studies import ANY_COVERAGE, build, content_hashes, events_study, random_population, table, write_study

from lifecourse.assets.split import meds_export
from lifecourse.expectations.meds import dataset_measures, label_measures
from lifecourse.simulator import simulate

CUTOFF, OPENS, CLOSES = date(2015, 6, 30), date(2016, 6, 30), date(2017, 6, 30)
ODD_IDS = {"7100000": "007", "7100001": "7", "7100002": "p-7 'ø'", "7100003": "9" * 25}
PEOPLE, EVENTS = random_population(300)
for row in (*PEOPLE, *EVENTS):
    row["person_id"] = ODD_IDS.get(row["person_id"], row["person_id"])
for row in PEOPLE[10:60]:
    row |= {"exit_date": date(2017, 1, 1), "centre": "Leeds//West", "bmi": "high", "lifestyle_date": date(2008, 1, 1)}
EVENTS.append({"person_id": "007", "code": "A09", "date": date(2001, 1, 1), "known_date": date(2001, 2, 1)})
RECORDS = [
    {"kind": "drug", "system": "atc", "code": "C10AA05", "known_date": date(2001, 3, 1)},
    {"kind": "drug", "code": "Sodium chloride 0.9%"},
    {"kind": "procedure", "system": "my list", "code": "a//b"},
    {"kind": "measurement", "code": "hdl", "value": 1.3},
    {"kind": "measurement", "system": "loinc", "code": "8867-4", "value": 61.23456789012, "unit": "/min"},
]


def exported(folder, threads):
    records = [{"person_id": "007", "date": date(2001, 1, 1), **record} for record in RECORDS]
    study = events_study(
        folder, PEOPLE, [*EVENTS, *records], {"export_meds": True, "cutoffs": CUTOFF}, run={"threads": threads}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(meds_export, "_EVENTS_A_SHARD", 2000)
        build(study, select=["meds", "meds_labels"])
    return study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("[meds]"), threads=1)


def assert_reads_back(study, root, folder):
    back = write_study(folder, {"back": {"source": "meds", "path": root}}, quality=ANY_COVERAGE)
    build(back, select=["first_occurrences"])
    for name in ("people", "diagnoses", "first_occurrences", "drugs", "procedures", "measurements"):
        tables = (table(each, name).drop("given_split", strict=False) for each in (study, back))
        assert_frame_equal(*(rows.sort(pl.exclude("absences")) for rows in tables))
    return back


def test_the_export_reads_back_as_the_same_cohort(study, tmp_path):
    back = assert_reads_back(study, study.parent / "out/c/meds", tmp_path)
    assert [len(table(back, name)) for name in ("drugs", "procedures", "measurements")] == [2, 1, 2]
    given = table(back, "people").join(table(study, "splits"), on="person_id")
    assert given["given_split"].to_list() == given["split"].to_list()
    assert set(given["split"]) == {"train", "validation"}


@pytest.mark.parametrize("source", ["ukb", "denmark", "mimic"])
def test_each_simulated_source_reads_back(tmp_path, source):
    simulate(source, tmp_path / "a", 300, 0)
    study = tmp_path / "a/study.toml"
    study.write_text(study.read_text().replace("\nsource =", "\nexport_meds = true\nsource ="))
    build(study, select=["meds", "first_occurrences"])
    assert_reads_back(study, next((tmp_path / "a/out").glob("*/meds")), tmp_path / "b")


def test_the_files_are_valid_and_a_diagnosis_is_timed_when_it_was_known(study):
    root = study.parent / "out/c/meds"
    shards = [pq.ParquetFile(path).read() for path in (root / "data").iterdir()]
    assert len(shards) > 1
    for shard in shards:
        meds.DataSchema.validate(shard)
    assert "created_at" not in json.loads((root / "metadata/dataset.json").read_text())
    late = pl.concat(map(pl.from_arrow, shards)).filter(code="DIAGNOSIS//ICD//10//A09")
    assert late.select(pl.col("time", "diagnosis_time").dt.date()).rows() == [(date(2001, 2, 1), date(2001, 1, 1))]


def test_labels_equal_a_plain_calculation(study):
    expected = {}
    for person in PEOPLE[len(ODD_IDS) :]:
        birth, death, last = person["birth_date"], person["death_date"] or date.max, person.get("exit_date", date.max)
        age = CUTOFF.year - birth.year - ((CUTOFF.month, CUTOFF.day) < (birth.month, birth.day))
        days = [e["date"] for e in EVENTS if e["person_id"] == person["person_id"] and e["code"] in ("I219", "I639")]
        onset = min((day for day in days if day <= last), default=date.max)
        if 50 <= age < 80 and min(death, onset) > OPENS and (last >= CLOSES or min(death, onset) <= last):
            expected[int(person["person_id"])] = onset <= CLOSES
    labels = pq.ParquetFile(study.parent / f"out/c/meds_labels/cutoff={CUTOFF}/cvd_1y/0.parquet").read()
    meds.LabelSchema.validate(labels)
    rows = pl.from_arrow(labels).filter(pl.col("subject_id").is_between(7_100_000, 7_200_000))
    assert dict(rows.select("subject_id", "boolean_value").rows()) == expected
    assert set(expected.values()) == {True, False}
    assert set(rows["prediction_time"].dt.date()) == {CUTOFF}


def test_another_run_gives_the_same_bytes(study, tmp_path):
    assert content_hashes(exported(tmp_path, threads=2).parent / "out") == content_hashes(study.parent / "out")


def rewrite(path, change):
    before = pq.ParquetFile(path).read()
    pq.write_table(change(pl.from_arrow(before)).to_arrow().cast(before.schema), path)


@pytest.mark.parametrize(
    ("file", "change", "fault"),
    [
        ("data/0", lambda rows: rows.reverse(), "events out of order of time"),
        ("data/0", lambda rows: rows.sort("time"), "breaks in a subject's rows"),
        ("data/0", lambda rows: rows.with_columns(subject_id=7100299), "subjects in several shards"),
        ("data/0", lambda rows: rows.with_columns(code=None), "files that break their MEDS schema"),
        ("metadata/codes", lambda rows: rows[1:], "codes that codes.parquet lacks"),
        ("metadata/subject_splits", lambda rows: rows[1:], "subjects with no split"),
        ("metadata/subject_splits", lambda rows: rows.vstack(rows[:1]), "subjects listed twice in the splits"),
    ],
)
def test_the_checks_find_a_planted_fault(study, tmp_path, file, change, fault):
    root = shutil.copytree(study.parent / "out/c/meds", tmp_path / "meds")
    rewrite(root / f"{file}.parquet", change)
    assert fault in [measure.name for measure in dataset_measures(duckdb.connect(), root) if measure.count]


def test_the_checks_find_a_subject_labelled_twice(study, tmp_path):
    root = shutil.copytree(study.parent / f"out/c/meds_labels/cutoff={CUTOFF}", tmp_path / "tasks")
    rewrite(root / "death_1y/0.parquet", lambda rows: rows.vstack(rows[:1]))
    assert [measure.count for measure in label_measures(duckdb.connect(), root)] == [0, 1]
