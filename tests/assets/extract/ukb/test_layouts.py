"""One simulated population, in every layout, against its truth."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from studies import build, table, write_study
from true_records import assert_records_are_true

from lifecourse.simulator import LAYOUTS, simulate


@pytest.fixture(scope="module")
def extracted(tmp_path_factory):
    folders = {}

    def in_layout(layout):
        if layout not in folders:
            folders[layout] = tmp_path_factory.mktemp(layout) / "ukb"
            simulate("ukb", folders[layout], 1_500, 1, layout)
            build(folders[layout] / "study.toml", select=["first_occurrences", "covariates"])
        return folders[layout]

    return in_layout


@pytest.mark.parametrize("layout", LAYOUTS["ukb"])
def test_people_and_first_occurrences_equal_the_truth(extracted, layout):
    folder = extracted(layout)
    for name in ("people", "first_occurrences"):
        truth = pl.read_parquet(folder / "truth" / f"{name}.parquet")
        if name == "people":
            has_level = pl.coalesce("bmi", "smoking", "alcohol").is_not_null()
            truth = truth.with_columns(lifestyle_date=pl.when(has_level).then("lifestyle_date"))
        assert_frame_equal(table(folder / "study.toml", name).select(truth.columns), truth, check_row_order=False)
    assert_records_are_true(folder)


@pytest.mark.parametrize("layout", LAYOUTS["ukb"][1:])
def test_diagnoses_and_covariates_do_not_depend_on_the_layout(extracted, layout):
    for name in ("diagnoses", "covariates"):
        found, expected = (table(extracted(each) / "study.toml", name) for each in (layout, "tab"))
        assert_frame_equal(found, expected, check_row_order=False)


def test_the_record_tables_change_no_sequence(extracted, tmp_path):
    whole = extracted("tab") / "study.toml"
    cohort = {"source": "ukb", "path": whole.parent, "follow_up_end": "2022-12-31", "ignore": ["hesin*", "gp_*"]}
    studies = whole, write_study(tmp_path, {"ukb": cohort})
    for study in studies:
        build(study, select=["sequences"])
    assert len(table(whole, "diagnoses")) > len(table(studies[1], "diagnoses"))
    assert_frame_equal(*(table(study, "sequences") for study in studies), check_row_order=False)
