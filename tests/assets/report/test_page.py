"""The report of a study that is built here."""

import re
import shutil
from datetime import date

import polars as pl
import pytest
from made_up_extract import CUTOFF, made_up_cohort
from report_pages import Page
from studies import build, events_study, manifest, table

from lifecourse.assets.report.page import outside_references

MARKUP = "<img src='x' onerror=alert(1)> $a_$"


def page_of(study):
    return Page(study.parent / "out/report")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    people, events = made_up_cohort(3000)
    people = [{**person, "records_start_date": person["birth_date"]} for person in people]  # for the eligibility
    events.append({"person_id": "stranger", "code": "I10", "date": date(2000, 1, 1)})
    sections = {
        "delphi": {"steps": 5},
        "outcomes": {f'"{MARKUP}"': ["I10"]},
        "split": {"validation_share": 0.5},
        "comparators": {"learned": []},
        **{name: {"enabled": False} for name in ("explain", "generate")},
    }
    cohort = {"cutoffs": [CUTOFF], "eligibility": {"without": ["Q90-Q99"]}}
    study = events_study(folder, people, events, cohort, **sections)
    (folder / "extract/SIMULATED.json").write_text("{}")
    build(study)
    return study


def test_the_findings_are_those_of_the_tables(study):
    text = page_of(study).text
    common = table(study, "auc").filter(pl.col("n_cases") >= 100, sex="both", gap_months=0)
    assert "death" in common["code"]
    delphi, baseline = (common.filter(model=model)["auc"] for model in ("delphi", "age_sex"))
    overall = table(study, "auc_chapters").filter(chapter="All", sex="both", gap_months=0, min_cases=100)
    ours, theirs = (
        "({:.3f} to {:.3f})".format(*overall.filter(model=model)["ci_low", "ci_high"].row(0))
        for model in ("delphi", "age_sex")
    )
    assert (
        f"over {len(delphi) - 1} diseases and death, each with 100 cases or more, is {delphi.mean():.3f} {ours} for "
        f"Delphi and {baseline.mean():.3f} {theirs} for age and sex alone"
    ) in text
    codes = table(study, "longitudinal").filter(
        pl.col("outcome").is_in(["C50", "E11", "I10", "I21", "J45"]), model="delphi", population="all"
    )
    assert f"expected {codes['expected_cases'].sum():,.0f} new diagnoses and {codes['n_cases'].sum()} were seen" in text
    bins = table(study, "calibration_bands").filter(pl.col("code") != "death", model="delphi")
    assert f"add up to {bins['expected_cases'].sum():,.0f} diagnoses where {bins['n_cases'].sum():,} were made" in text
    assert "3,000 people (50% women)" in text
    assert "unknown person: 1 " in text


def test_a_figure_holds_the_numbers_of_its_table(study):
    drawn = page_of(study).rows("AUC of every disease").sort("code")
    aucs = table(study, "auc").filter(sex="both", gap_months=0).sort("code")
    for column, model in (("auc", "delphi"), ("age_sex_auc", "age_sex")):
        assert drawn[column].to_list() == pytest.approx(aucs.filter(model=model)["auc"].to_list(), abs=1e-4)


def test_the_flow_of_people_adds_up(study):
    n_train = table(study, "splits").filter(split="train").height
    boxes = page_of(study).rows("From the extract to the study")["stage", "n_people"].rows()
    assert boxes == [
        ("In the extract", 3000),
        ("In the cohort", 3000),
        ("Train", n_train),
        ("Validation", 3000 - n_train),
    ]


def test_every_table_is_listed_with_its_checks(study):
    listed = set(re.findall(r'<tr><td class="text">(\w+)</td>', page_of(study).source))
    assert listed >= {folder.name for folder in (study.parent / "out/c").iterdir()}


def test_a_part_that_did_not_run_says_why(study):
    text = page_of(study).text
    assert "enabled = false under [explain]" in text
    assert "enabled = false under [generate]" in text
    assert "only a UK Biobank cohort has that covariate" in text
    assert "that takes two cut-offs" in text


def test_the_report_stands_alone_and_names_nobody(study):
    page, folder = page_of(study), study.parent / "out/report"
    ids = [attributes["id"] for _, attributes in page.tags if "id" in attributes]
    links = {value for _, found in page.tags for name, value in found.items() if name.endswith(("href", "src"))}
    assert len(ids) == len(set(ids))
    assert links - {"data:,", *(f"#{name}" for name in ids)} == {"c/methods.md", "c/model-card.md"}
    for name in ("index.html", "c/methods.md", "c/model-card.md"):
        text = (folder / name).read_text(encoding="utf-8")
        assert not re.search(r"person7\d{4}|stranger", text)
        assert str(study.parent) not in text


def test_an_outcome_named_with_markup_stays_text(study):
    page = page_of(study)
    assert f'"{MARKUP}" was a diagnosis of I10.' in page.text  # in the methods text
    assert "img" not in {tag for tag, _ in page.tags}
    assert "<img" not in (study.parent / "out/report/c/methods.md").read_text(encoding="utf-8").replace("\\<", "")


def test_the_texts_follow_tripod_and_state_the_run(study):
    methods, card = (
        (study.parent / "out/report/c" / name).read_text("utf-8") for name in ("methods.md", "model-card.md")
    )
    items = [
        int(number) for numbers in re.findall(r"^#.*\((.*)\)$", methods, re.M) for number in re.findall(r"\d+", numbers)
    ]
    assert items == [1, *range(4, 26), 27]
    weights = manifest(study, f"c/delphi/cutoff={CUTOFF}")["checksums"]["weights.safetensors"]
    n_train = table(study, "splits").filter(split="train").height
    for text in (methods, card):
        assert weights in text
        assert "SIMULATED DATA" in text
        assert "[AUTHORS:" in text
    assert f"There were {n_train:,} training and {3000 - n_train:,} validation people." in methods
    assert "50% for validation" in methods
    assert "had no diagnosis among Q90-Q99" in methods
    assert "Training ran for 5 steps of 128 people" in methods
    assert '"Cardiovascular disease" was a diagnosis of G45, I20-I25, I63-I64.' in methods
    assert "Dementia" not in methods  # nobody has it
    assert "SHAP" not in methods
    assert manifest(study, "c/people")["content_hash"] in card


def test_the_same_tables_give_the_same_bytes(study):
    before = manifest(study, "report")["checksums"]
    shutil.rmtree(study.parent / "out/report")
    assert build(study) == {"report"}
    assert manifest(study, "report")["checksums"] == before


@pytest.mark.parametrize("cutoffs", [[], [CUTOFF]])
def test_five_people_get_a_page_that_says_what_is_missing(tmp_path, cutoffs):
    study = events_study(tmp_path, *made_up_cohort(5), {"cutoffs": cutoffs}, delphi={"steps": 2})
    build(study)
    text = page_of(study).text
    assert "There is no AUC" in text
    assert "There is no longitudinal test" in text
    assert "too few people to stop its training early" in text
    assert "simulated data" not in text.lower()


def test_the_gate_counts_a_reference_to_the_outside():
    page = '<a href="#top"><img alt="" src="figure.png"> src="text" <script src="x.js">"<a href="y">"</script>'
    assert outside_references(page).count == 2
