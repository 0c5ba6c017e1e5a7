"""The methods text and the findings say what this run did, and no more."""

import re

import polars as pl
import pytest
from made_up_results import made_up_results
from manual import ROOT

from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.report.documents import documents
from lifecourse.assets.report.outline import outline
from lifecourse.assets.report.results import CohortFacts, CutoffFacts, ModelFacts, Results
from lifecourse.release.facts import protected_facts
from lifecourse.release.rules import Rounding

DAY = "2020-01-01"
TABLES = made_up_results(cutoffs=(DAY,)).tables
AUTO, PAPER = ({"preset": preset} for preset in ("auto", "paper"))


def results_with(*tables, source="ukb", settings=None, at_cutoff=None, **model):
    found = CutoffFacts(models=[ModelFacts(name="delphi", **model)], **(at_cutoff or {}))
    facts = CohortFacts(source=source, settings=settings or {}, cutoffs={DAY: found})
    return Results({name: TABLES[name] for name in tables}, {"c": facts})


def methods(results):
    return documents(results, outline(results)[0])["methods.md"]


@pytest.mark.parametrize(
    ("recipe", "people", "stated"), [(AUTO, None, "5,000"), (PAPER, None, "250"), ({}, None, "250"), (AUTO, 70, "70")]
)
def test_how_many_people_were_explained(recipe, people, stated):
    text = methods(results_with("shap_effects", recipe=recipe, settings={"explain": {"people": people}}))
    assert f"or a random {stated} of them" in text


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("effect_checks", "Cox model"),
        ("synthetic_auc", "A second Delphi was trained"),
        ("recruitment_auc", "in the validation people: HbA1c."),
        ("longitudinal", "Risks in a window"),
        ("generated_rate_ratios", "from birth and from people's own histories"),
    ],
)
def test_an_analysis_is_told_only_with_its_results(table, words):
    others = ("shap_effects", "synthetic_privacy")
    assert words in methods(results_with(table, *others))
    assert words not in methods(results_with(*others))


def test_optional_words_keep_their_spaces():
    results = results_with(source="denmark")
    texts = documents(results, outline(results)[0])
    assert "trained and internally validated in this cohort" in texts["model-card.md"]
    assert "an extract of the Danish registers" in texts["methods.md"]


def test_a_model_that_was_not_evaluated_is_not_called_validated():
    assert "internally validated" in methods(results_with())
    assert "validated" not in methods(results_with(at_cutoff={"is_evaluated": False}))


@pytest.mark.parametrize(
    ("retrain", "is_borrowed", "why"),
    [(None, True, "Delphi is borrowed"), (False, False, "retrain = false"), (None, False, None), (True, True, None)],
)
def test_the_page_says_why_there_is_no_student(retrain, is_borrowed, why):
    results = results_with(
        "synthetic_rate_ratios", settings={"generate": {"retrain": retrain}}, is_borrowed=is_borrowed
    )
    [section] = [section for section in outline(results)[0].cutoffs[0].sections if section.name == "synthetic"]
    assert [why in note for note in section.notes] == ([True] if why else [])


def test_a_gap_is_set_against_no_gap_in_the_same_diseases():
    rows = [("I10", 0, 0.6), ("I10", 12, 0.58), ("death", 0, 0.9)]
    auc = pl.DataFrame(rows, ["code", "gap_months", "auc"], orient="row").with_columns(
        n_cases=200,
        **{k: pl.lit(v) for k, v in {"cohort": "c", "cutoff": DAY, "model": "delphi", "sex": "both"}.items()},
    )
    text = methods(Results({"auc": auc}, results_with().cohorts))
    assert "over 1 disease and death, each with 100 cases or more, is 0.750" in text
    assert "goes from 0.600 to 0.580 in the 1 that still" in text


def test_a_caution_reaches_the_methods_text_of_a_release():
    facts = results_with(at_cutoff={"cautions": [Caution.BEHRT_PEOPLE_WITHOUT_CENTRE.value]}).cohorts["c"]
    text = methods(Results({}, {"c": protected_facts(facts, {}, Rounding(5))}))
    assert "- BEHRT leaves out the training people who have no centre." in text


def test_each_caution_is_raised_by_some_step_and_holds_no_number():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "assets").rglob("*.py"))
    assert set(re.findall(r"\bCaution\.([A-Z0-9_]+)", source)) == set(Caution.__members__)
    assert not any(re.search(r"(?<![\w-])\d", caution.value) for caution in Caution)
