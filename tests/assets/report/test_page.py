import re
import shutil
from datetime import date
from html.parser import HTMLParser

import polars as pl
import pytest
from made_up_extract import CUTOFF, made_up_cohort
from studies import build, events_study, table

from lifecourse.assets.report.comparison import shared, with_labels
from lifecourse.assets.report.names import chapter_name, disease_name
from lifecourse.assets.report.page import outside_references

MARKUP = "<img src='x' onerror=alert(1)> $a_$"


class Page(HTMLParser):
    def __init__(self, study):
        super().__init__()
        self.source = (study.parent / "out/report/index.html").read_text(encoding="utf-8")
        self.tags, self.text = [], ""
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + " "

    @property
    def figures(self):
        return re.findall(r"<svg.*?</svg>", self.source, re.DOTALL)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    people, events = made_up_cohort(3000)
    events.append({"person_id": "stranger", "code": "I10", "date": date(2000, 1, 1)})
    sections = {"delphi": {"steps": 5}, "outcomes": {f'"{MARKUP}"': ["I10"]}, "split": {"validation_share": 0.5}}
    study = events_study(folder, people, events, {"cutoffs": [CUTOFF]}, **sections)
    (folder / "extract/SIMULATED.json").write_text("{}")
    build(study)
    return study


def test_the_findings_are_those_of_the_tables(study):
    text = Page(study).text
    common = table(study, "auc").filter(pl.col("n_cases") >= 100, sex="both", gap_months=0)
    delphi, baseline = (common.filter(model=model)["auc"] for model in ("delphi", "age_sex"))
    assert (
        f"over {len(delphi)} diseases with 100 cases or more is {delphi.mean():.3f} for Delphi and "
        f"{baseline.mean():.3f} for age and sex alone"
    ) in text
    codes = table(study, "longitudinal").filter(
        pl.col("outcome").is_in(["C50", "E11", "I10", "I21", "J45"]), model="delphi", population="all"
    )
    assert f"expected {codes['expected_cases'].sum():,.0f} new diagnoses and {codes['n_cases'].sum()} were seen" in text
    assert "3,000 people (50% women)" in text
    assert "unknown person: 1 " in text
    assert "I10 Essential (primary) hypertension" in text


def test_every_table_is_listed_with_its_checks(study):
    listed = set(re.findall(r"<code>(\w+)", Page(study).source))
    assert listed == {folder.name for folder in (study.parent / "out/c").iterdir()}


def test_every_figure_of_a_simulated_cohort_says_so(study):
    figures = Page(study).figures
    assert len(figures) == 5
    assert all("SIMULATED DATA" in figure for figure in figures)


def test_the_page_stands_alone_and_names_nobody(study):
    page = Page(study)
    ids = [attributes["id"] for _, attributes in page.tags if "id" in attributes]
    links = [
        value for _, attributes in page.tags for name, value in attributes.items() if name.endswith(("href", "src"))
    ]
    assert len(ids) == len(set(ids))
    assert set(links) <= {"data:,", *(f"#{name}" for name in ids)}
    assert not re.search(r"person7\d{4}|stranger", page.source)
    assert str(study.parent) not in page.source


def test_an_outcome_named_with_markup_stays_text(study):
    page = Page(study)
    assert MARKUP in page.text
    assert not {"img", "script"} & {tag for tag, _ in page.tags}


def test_the_same_tables_give_the_same_bytes(study):
    before = Page(study).source
    shutil.rmtree(study.parent / "out/report")
    assert build(study) == {"report"}
    assert Page(study).source == before


@pytest.mark.parametrize("cutoffs", [[], [CUTOFF]])
def test_five_people_get_a_page_that_says_what_is_missing(tmp_path, cutoffs):
    study = events_study(tmp_path, *made_up_cohort(5), {"cutoffs": cutoffs}, delphi={"steps": 2})
    build(study)
    page = Page(study)
    assert "There is no AUC" in page.text
    assert "There is no longitudinal test" in page.text
    assert "simulated data" not in page.text.lower()


def test_the_gate_counts_a_reference_to_the_outside():
    assert outside_references('<a href="#top"><img alt="" src="figure.png"> src="text"').count == 1


def test_models_are_compared_on_the_diseases_that_all_have():
    rows = [("age_sex", 0, "I10"), ("age_sex", 0, "J45"), ("delphi", 1, "I10"), ("delphi", 7, "I10")]
    results = shared(with_labels(pl.DataFrame(rows, ["model", "seed", "code"], orient="row"), first_seed=7), ["code"])
    assert results["label"].to_list() == ["Delphi, seed 7", "Delphi, seed 1", "Age and sex"]


def test_codes_that_the_who_lacks_keep_their_code():
    assert (disease_name("C4A"), chapter_name("C4A")) == ("C4A", "Other codes")
    assert chapter_name("C50") == "II. Neoplasms"
