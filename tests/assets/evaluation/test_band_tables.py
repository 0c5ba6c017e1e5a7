"""The tables by sex and age band, built from extracts."""

import math
from datetime import timedelta

import polars as pl
import pytest
from made_up_extract import CUTOFF, RATE_PER_YEAR, made_up_cohort
from studies import build, events_study, manifest, table, write_csv

from lifecourse.assets.errors import InputError
from lifecourse.assets.evaluation import scorers

EVALUATION = {"gap_months": [0, 12], "min_band_cases": 6, "published_auc": {"theirs": "theirs.csv"}}


def notes(study, key):
    return " ".join(manifest(study, f"{key}/cutoff={CUTOFF}")["notes"])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The baseline stands in for any model. Registers split the cases of I10 by the person's number."""
    folder, (people, events) = tmp_path_factory.mktemp("bands"), made_up_cohort(8000)
    for event in events:
        event["source"] = "gp" if event["code"] == "I10" and event["person_id"][-1] in "01234" else "ward"
    later = [{**event, "source": "a later one", "date": event["date"] + timedelta(1)} for event in events]
    write_csv(folder / "theirs.csv", [("code", "auc"), ("I10", 0.75), ("I21.0", 0.9), ("M17", 0.6)])
    study = events_study(folder, people, events + later, {"cutoffs": [CUTOFF]}, evaluation=EVALUATION)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scorers, "delphi_sources", lambda *_: [])
        build(study, select=["auc_published", "incidence"])
        yield study


def test_chapters_summarise_their_diseases(study):
    auc = table(study, "auc").filter(sex="both", gap_months=0)
    chapters = table(study, "auc_chapters").filter(sex="both", gap_months=0)
    (heart,) = chapters.filter(pl.col("chapter").str.starts_with("IX. "), min_cases=1).to_dicts()
    assert heart["n_diseases"] == 2
    assert heart["mean_auc"] == pytest.approx(auc.filter(pl.col("code").is_in(["I10", "I21"]))["auc"].mean())
    (common,) = chapters.filter(chapter="All", min_cases=100).to_dicts()
    assert common["median_auc"] == pytest.approx(auc.filter(pl.col("n_cases") >= 100)["auc"].median())
    (death,) = chapters.filter(chapter="Death", min_cases=1).select("ci_low", "ci_high").rows()
    assert death == pytest.approx(auc.filter(code="death").select("ci_low", "ci_high").row(0), abs=0.002)


def test_subgroups_that_the_cohort_allows_are_measured_and_the_others_explained(study):
    subgroups = table(study, "auc_subgroups").filter(code="I10")
    assert set(subgroups["subgroup"]) == {"female", "male", "gp", "ward"}
    women = table(study, "auc").filter(code="I10", sex="female", gap_months=0)
    assert subgroups.filter(subgroup="female")["auc"].item() == pytest.approx(women["auc"].item())
    assert table(study, "subgroup_tests").filter(grouping_name="source")["code"].to_list() == ["I10"]
    text = notes(study, "c/auc_subgroups_age_sex")
    assert "by ethnicity: only a UK Biobank cohort" in text
    assert "by earlier_diagnoses: no disease has two subgroups" in text


def test_incidence_sets_the_fitted_rates_beside_those_that_made_the_cohort(study):
    incidence, bins = (table(study, name).filter(code="I10") for name in ("incidence", "calibration_bands"))
    assert incidence["n_cases"].sum() == bins["n_cases"].sum()
    fitted = incidence.join(table(study, "age_sex_rates").filter(outcome="I10"), on=["sex", "age_years"])
    levels = table(study, "age_sex_calendar").filter(outcome="I10")["level"]
    ratios = fitted["modelled_rate_per_year"] / fitted["rate_per_year"]
    assert ratios.is_between(levels.min() - 1e-4, levels.max() + 1e-4).all()
    assert bins["expected_cases"].sum() == pytest.approx(incidence["expected_cases"].sum())
    total = table(study, "calibration_totals").filter(outcomes="diseases").row(0, named=True)
    diseases = table(study, "incidence").filter(pl.col("code") != "death")
    assert total["expected_over_observed"] == pytest.approx(
        diseases["expected_cases"].sum() / diseases["n_cases"].sum()
    )
    for rows in (incidence, bins):
        assert rows["n_cases"].sum() / rows["person_years"].sum() == pytest.approx(RATE_PER_YEAR["I10"], rel=0.15)


def test_cross_entropy_is_the_formula_of_the_paper(study):
    rates = table(study, "incidence").filter(sex="male", age_years=60)
    pairs = [
        (-math.expm1(-seen), -math.expm1(-modelled)) for seen, modelled in rates.select("^.*_rate_per_year$").rows()
    ]
    expected = sum(-p * math.log(q) - (1 - p) * math.log(1 - q) for p, q in pairs)
    row = table(study, "incidence_cross_entropy").filter(sex="male", age_years=60)
    assert row.select("n_diseases", "cross_entropy").row(0) == (6, pytest.approx(expected))


def test_a_published_table_is_joined_by_code_and_read_again_when_it_changes(study):
    ours = table(study, "auc").filter(code="I10", sex="both", gap_months=0)["auc"].item()
    assert table(study, "auc_published").select("code", "auc_difference").rows() == [("I10", ours - 0.75)]
    assert "theirs: 1 of its 2 codes" in notes(study, "c/auc_published")
    write_csv(study.parent / "theirs.csv", [("code", "auc"), ("I10", 0.5)])
    assert build(study, select=["auc_published"]) == {"auc_published"}
    (study.parent / "theirs.csv").unlink()
    with pytest.raises(InputError, match=r"theirs\.csv: there is no such file"):
        build(study, select=["auc_published"])
