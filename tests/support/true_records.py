"""A cohort's drugs, procedures and measurements as one table, and against a simulation's truth."""

import polars as pl
from polars.testing import assert_frame_equal
from studies import table


def records(study):
    kinds = ("drug", "procedure", "measurement")
    return pl.concat([table(study, f"{kind}s").with_columns(kind=pl.lit(kind)) for kind in kinds], how="diagonal")


def assert_records_are_true(folder):
    truth = pl.read_parquet(folder / "truth" / "records.parquet")
    assert {"drug", "measurement"} <= set(truth["kind"])
    assert_frame_equal(records(folder / "study.toml").select(truth.columns), truth, check_row_order=False)
