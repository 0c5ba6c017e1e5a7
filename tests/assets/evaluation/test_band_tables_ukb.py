"""Covariates' subgroups and a lent model, on a simulated UK Biobank extract."""

import polars as pl
import pytest
from made_up_extract import END, made_up_cohort
from studies import build, table, write_csv, write_study

from lifecourse.simulator import simulate


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lent")
    simulate("ukb", folder / "ukb", 1500, 0)
    for name, rows in zip(("people", "events"), made_up_cohort(600), strict=True):
        write_csv(folder / "other" / f"{name}.csv", rows)
    cohorts = {
        "ukb": {"source": "ukb", "path": "ukb", "ignore": ["truth"]},
        "other": {"source": "events", "path": "other", "follow_up_end": END, "model": "ukb"},
    }
    evaluation = {"gap_months": [0], "min_subgroup_band_cases": 2}
    study = write_study(folder, cohorts, delphi={"steps": 2}, evaluation=evaluation, run={"threads": 1})
    build(study, select=["auc_external"])
    return study


def test_covariates_give_subgroups(study):
    subgroups = table(study, "auc_subgroups")
    assert {"sex", "deprivation", "earlier_diagnoses", "source"} <= set(subgroups["grouping_name"])
    fifths = set(subgroups.filter(grouping_name="deprivation")["subgroup"])
    assert fifths == {"1 (least deprived)", "2", "3", "4", "5 (most deprived)"}


def test_a_borrowed_model_is_set_beside_its_auc_at_home(study):
    external = table(study, "auc_external", "other")
    assert set(external.select("model", "internal_cohort").rows()) == {("delphi", "ukb")}
    (row,) = external.filter(code="I10", sex="both").to_dicts()
    here, home = (
        table(study, "auc", cohort).filter(model="delphi", code="I10", sex="both").row(0, named=True)
        for cohort in ("other", "ukb")
    )
    assert (row["auc"], row["internal_auc"], row["internal_n_cases"]) == (here["auc"], home["auc"], home["n_cases"])
    variance = 0
    for cohort in ("other", "ukb"):
        bands = table(study, "auc_bands", cohort).filter(pl.col("code") == "I10", model="delphi")
        variance += bands["auc_variance"].sum() / len(bands) ** 2
    assert row["difference_ci_high"] == pytest.approx(here["auc"] - home["auc"] + 1.959964 * variance**0.5)
