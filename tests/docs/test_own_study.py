"""The tutorial on the real people of the NAFLD study, followed once, and its report held against the files."""

from contextlib import chdir

import polars as pl
import pytest
from commands import succeed
from lifelines import KaplanMeierFitter
from manual import ROOT, blocks, commands_in
from report_pages import Page
from studies import build, table

# Enough to have every part that the tutorial names. Most of the time goes to predicting, so few people are held out.
QUICK = """
[delphi]
steps = 3
sizes = [{ layers = 1, width = 8 }]
[split]
validation_share = 0.06
[evaluation]
gap_months = [0]
subgroups = []
[comparators]
learned = ["cox"]
clinical_scores = []
[explain]
enabled = false
[generate]
enabled = false
"""
WINDOW_DAYS = 1826


@pytest.fixture(scope="module")
def study(tmp_path_factory, shared_data):
    folder = tmp_path_factory.mktemp("tutorial")
    study = folder / "nafld-study/study.toml"
    with chdir(folder):
        for language, text in blocks(ROOT / "docs/own-study.md"):
            if language == "toml":
                (folder / text.splitlines()[0].removeprefix("# ")).write_text(text + QUICK, encoding="utf-8")
                (study.parent / "extract").symlink_to(shared_data / "nafld")
            elif language == "python":
                exec(text, {})
            for command in commands_in(text):
                # Without Dagster, which the other tutorials go through.
                build(folder / command[1] / study.name) if command[0] == "run" else succeed(*command)
    return study


@pytest.fixture(scope="module")
def files(study, shared_data):
    """The three files, of the validation people who are followed."""
    people, values, events = (
        pl.read_csv(shared_data / f"nafld/nafld{n}.csv.gz", infer_schema_length=None) for n in (1, 2, 3)
    )
    held_out = table(study, "splits").filter(split="validation").select(id=pl.col("person_id").cast(int))
    people = people.join(held_out, "id").filter(pl.col("futime") > 0)
    return people, values.join(people, "id", "semi"), events.join(people, "id", "semi")


def test_table_1_is_that_of_the_files_on_the_index_date(study, files):
    people, values, events = files
    rows = {row["name"]: row for row in table(study, "characteristics").filter(split="validation").to_dicts()}
    before = events.filter(pl.col("days") <= 0)
    assert (rows["female"]["n_people"], rows["female"]["n_with"]) == (people.height, people.filter(male=0).height)
    assert rows["age_years"]["median"] == pytest.approx(people["age"].median() + 0.5, abs=0.01)
    assert rows["follow_up_years"]["q75"] == pytest.approx(people["futime"].quantile(0.75, "linear") / 365.25)
    for name, event in (("patients", "nafld"), ("E11", "diabetes")):
        assert rows[name]["n_with"] == before.filter(event=event)["id"].n_unique()

    def latest(test):
        known = values.filter(pl.col("days") <= 0, test=test)
        return known.filter(pl.col("days") == pl.col("days").max().over("id")).group_by("id").agg(pl.mean("value"))

    hdl = rows["measurement:local:hdl [mmol/L]"]
    assert hdl["n_with"] == latest("hdl").height
    assert hdl["median"] == pytest.approx(latest("hdl")["value"].median() / 38.67, abs=1e-4)
    assert rows["measurement:local:smoke"]["n_yes"] == latest("smoke").filter(pl.col("value") >= 0.5).height


def test_the_highest_risks_have_the_cumulative_incidence_of_kaplan_and_meier(study, files):
    risks = table(study, "predictions_delphi").filter(outcome="death", horizon_years=5)
    people = files[0].join(risks.select("score", id=pl.col("person_id").cast(int)), "id")
    highest = people.filter(pl.col("score") > pl.col("score").quantile(0.9, "lower"))
    alive = KaplanMeierFitter().fit(highest["futime"].to_numpy(), highest["status"].to_numpy())
    curve = table(study, "cumulative_incidence").filter(outcome="death", risk_group=4).sort("years")
    assert curve["n_people"].unique().to_list() == [highest.height]
    wanted = 1 - alive.predict([WINDOW_DAYS // 2, WINDOW_DAYS])
    assert curve.filter(pl.col("years").is_in([2.5, 5]))["observed_risk"].to_list() == pytest.approx(list(wanted))


def test_the_cox_model_is_a_fair_rival_for_every_outcome(study):
    rows = table(study, "longitudinal").filter(model="cox", horizon_years=5, population="validation")
    assert {"MACE", "Heart failure", "death"} <= set(rows["outcome"])
    assert rows["weighted_ci_low"].min() > 0.5 and rows["expected_over_observed"].is_between(0.5, 2).all()


@pytest.mark.parametrize("folder", ["report", "release"])
def test_the_findings_lead_with_the_studys_outcomes(study, folder):
    page = Page(study.parent / "out" / folder)
    findings = page.text[: page.text.index("Every person and row that was read")]
    row = table(study, "longitudinal").filter(model="delphi", outcome="MACE", horizon_years=5, population="validation")
    assert f"{row['weighted_auc'].item():.3f} 5-year AUC: MACE" in findings
    for words in ("Lead over Cox", "Heart failure", "patients", "with a Cox model on the same people", "Riley"):
        assert words in findings
    assert "Dementia" not in page.text and "Cardiovascular" not in findings
    assert "HDL cholesterol, mmol/L" in page.text
    assert set(page.rows("Delphi by subgroup")["people"]) == {"Validation", "patients"}
    assert page.rows("Calibration of the 5-year risks")["observed_high"].null_count() == 0
    assert set(page.rows("Cumulative incidence by risk group")["code"]) >= {"MACE", "death"}

    methods = (study.parent / "out" / folder / "nafld/methods.md").read_text(encoding="utf-8")
    for words in ("index date was the day of entry", "or death of any cause", "had a diagnosis among K76", "Table 1"):
        assert words in methods
    assert "after the cut-off" not in methods and "at the cut-off" not in methods


def test_a_released_curve_has_no_step_of_few_cases(study):
    curves = pl.read_csv(study.parent / "out/release/cumulative_incidence.csv")
    keys = ["outcome", "risk_group", "years"]
    both = curves.join(table(study, "cumulative_incidence"), keys).sort(keys)
    exact = pl.col("n_cases_right")
    assert both.height > 3 and both.select(exact.diff().fill_null(exact).over(keys[:2]).min()).item() >= 8
    assert both.select((pl.col("observed_risk").diff().over(keys[:2]) > 0).all()).item()
    assert both.select(pl.col("observed_risk").is_between("observed_low_right", "observed_high_right").all()).item()
