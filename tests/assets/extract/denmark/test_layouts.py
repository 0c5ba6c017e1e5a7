import polars as pl
import pytest
from polars.testing import assert_frame_equal
from studies import build, dropped, table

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
