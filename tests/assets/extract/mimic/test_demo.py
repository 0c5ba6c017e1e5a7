"""The real demo of MIMIC-IV 2.2, and the simulated releases."""

import json
from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from studies import build, dropped, table, write_study
from true_records import assert_records_are_true

from lifecourse.simulator import LAYOUTS, simulate


@pytest.fixture(scope="module")
def demo(shared_data):
    return shared_data / "mimic-iv-demo"


@pytest.fixture(scope="module")
def study(demo, tmp_path_factory):
    study = write_study(tmp_path_factory.mktemp("demo"), {"c": {"source": "mimic", "path": demo, "icd9": "drop"}})
    build(study, "extract")
    return study


def test_the_counts_of_the_demo(study):
    people = table(study, "people")
    assert (len(people), people["death_date"].count(), len(table(study, "first_occurrences"))) == (100, 31, 1252)
    assert dropped(study, "diagnoses") == {"ICD-9, which the setting icd9 drops": 2193}
    assert dropped(study, "transfers") == {
        "emergency visit with no admission": 54,
        "discharge, or no unit or time": 275,
    }


def test_each_stay_has_one_main_diagnosis(study):
    assert (
        table(study, "raw_diagnoses").group_by("admission_id").agg(pl.col("is_main").sum())["is_main"].to_list()
        == [1] * 275
    )


def test_visits_equal_the_expected_ones(study, demo):
    expected = pl.read_csv(demo / "expected_visits.csv", schema_overrides={"subject_id": pl.String})
    expected = expected.select("subject_id", "visit", "age", pl.col("ccs_2019_tokens").str.split(" "))
    assert sorted(table(study, "visits").select("person_id", "visit", "age_years", "groups").rows()) == sorted(
        expected.rows()
    )


def test_people_and_centres_equal_the_expected_ones(study, demo):
    expected = pl.read_csv(
        demo / "expected_patients.csv", schema_overrides={"subject_id": pl.String}, try_parse_dates=True
    )
    assert dict(table(study, "centres").rows()) == dict(expected.select("subject_id", "centre_longest_single").rows())
    for row in table(study, "people").join(expected, left_on="person_id", right_on="subject_id").iter_rows(named=True):
        assert (row["sex"][0].upper(), row["birth_date"].year) == (row["gender"], row["birth_year_shifted"])
        assert row["death_date"] == row["dod"]
        assert row["exit_date"] >= (row["dod"] or row["last_discharge"].date() + timedelta(365))


def test_with_icd9_mapped_every_row_is_kept_but_those_with_no_target(demo, tmp_path):
    expected = json.loads((demo / "expected.json").read_text())
    study = write_study(tmp_path, {"c": {"source": "mimic", "path": demo, "icd9": "map"}})
    build(study, "extract")
    assert dropped(study, "diagnoses") == {
        "ICD-9 with no ICD-10 target": expected["gem"]["value"]["rows_without_target"]
    }
    groups = table(study, "visits")["groups"].explode()
    assert (len(groups), groups.n_unique()) == (4506, expected["ccs_groups_both_versions"]["value"])


@pytest.mark.parametrize("layout", LAYOUTS["mimic"])
def test_every_simulated_layout_equals_the_truth(tmp_path, layout):
    simulate("mimic", tmp_path, 600, 3, layout)
    build(tmp_path / "study.toml", select=["first_occurrences"])
    for name in ("people", "first_occurrences"):
        truth = pl.read_parquet(tmp_path / "truth" / f"{name}.parquet")
        assert_frame_equal(table(tmp_path / "study.toml", name).select(truth.columns), truth, check_row_order=False)
    assert_records_are_true(tmp_path)
