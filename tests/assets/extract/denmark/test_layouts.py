import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from studies import build, content_hashes, dropped, table
from true_records import assert_records_are_true

from lifecourse.assets.extract.denmark import diagnoses
from lifecourse.simulator import LAYOUTS, simulate


@pytest.mark.parametrize("layout", LAYOUTS["denmark"])
def test_every_layout_gives_the_truth(tmp_path, layout):
    simulate("denmark", tmp_path, 1200, 3, layout)
    study = tmp_path / "study.toml"
    build(study, select=["first_occurrences", "attrition"])
    for name, key in (("people", ["person_id"]), ("first_occurrences", ["person_id", "code"])):
        truth = pl.read_parquet(tmp_path / "truth" / f"{name}.parquet")
        truth = truth.drop("centre", strict=False)
        assert_frame_equal(table(study, name).select(truth.columns).sort(key), truth.sort(key), check_dtypes=False)
    assert dropped(study, "raw_diagnoses")["suspected only (c_diagmod 1)"] > 0
    assert_records_are_true(tmp_path)


def test_a_join_in_parts_gives_the_same_tables(tmp_path, monkeypatch):
    simulate("denmark", tmp_path, 600, 3, "successors")
    build(tmp_path / "study.toml", select=["attrition"])
    whole = content_hashes(tmp_path / "out")
    shutil.rmtree(tmp_path / "out")

    monkeypatch.setattr(diagnoses, "_BYTES_A_CONTACT", 2_500_000)
    assert [tuple(part.values()) for part in diagnoses.parts_of([1500, 10, 0, 990, 1], 2.5)] == [
        (0, 0, 2, 0),
        (0, 0, 2, 1),
        (1, 3, 1, 0),
        (4, 4, 1, 0),
    ]
    build(tmp_path / "study.toml", select=["attrition"])
    assert table(tmp_path / "study.toml", "raw_diagnoses").height > 3000
    assert content_hashes(tmp_path / "out") == whole
