"""Reports of `Results` that are made up here: with known answers, or with what a release takes out."""

import random
from dataclasses import replace

import polars as pl
import pytest
from made_up_results import made_up_results
from report_pages import Page

from lifecourse.assets.report import outline
from lifecourse.assets.report.page import write_report
from lifecourse.assets.report.results import CohortFacts, CutoffFacts, ModelFacts, Results
from lifecourse.assets.report.sections.cutoffs import across_cutoffs
from lifecourse.assets.report.sections.external import external
from lifecourse.assets.report.sections.subgroups import subgroups
from lifecourse.assets.report.tables import SUITES
from lifecourse.assets.report.view import View

DAY, LATER = "2019-01-01", "2020-01-01"
RULE = "Counts are rounded to fives."
AUC = ("cutoff", "model", "seed", "code", "n_cases", "auc")


def page_of(folder, results):
    write_report(results, folder)
    return Page(folder)


def results_of(name, columns, rows, models=(("delphi", 0),), facts=None, **constants):
    frame = pl.DataFrame(rows, columns, orient="row")
    frame = frame.with_columns(cohort=pl.lit("c"), **{name: pl.lit(value) for name, value in constants.items()})
    at_cutoff = CutoffFacts(models=[ModelFacts(name=name, seed=seed) for name, seed in models])
    cutoffs = dict.fromkeys(frame["cutoff"].unique().sort(), at_cutoff)
    return Results({name: frame}, {"c": CohortFacts(source="events", cutoffs=cutoffs, **(facts or {}))})


def released(results, tables):
    return Results(tables, {name: f.model_copy(update={"release_rule": RULE}) for name, f in results.cohorts.items()})


@pytest.mark.parametrize("name", ["external", "cutoffs", "subgroups"])
def test_a_named_outcomes_token_is_in_no_mean_or_count_over_diseases(name):
    def said(results):
        view = View(results, "c", LATER)
        parts = {"external": external(view), "cutoffs": across_cutoffs(results, "c"), "subgroups": subgroups(view)}
        blocks = [b.rows.to_dicts() if isinstance(b.rows, pl.DataFrame) else b.rows for b in parts[name].blocks]
        assert blocks
        return parts[name].method, parts[name].findings, blocks

    with_token = made_up_results(more_codes=("outcome:cvd",))
    without = {
        table: rows.remove(code="outcome:cvd") if "code" in rows.columns else rows
        for table, rows in with_token.tables.items()
    }
    assert said(with_token) == said(Results(without, with_token.cohorts))


def test_models_are_compared_on_the_diseases_that_all_have(tmp_path):
    rows = [
        (DAY, "delphi", 1, "I10", 200, 0.6),
        (DAY, "delphi", 7, "I10", 200, 0.7),
        (DAY, "age_sex", 0, "I10", 200, 0.5),
        (DAY, "delphi", 1, "J45", 200, 0.9),
        (DAY, "delphi", 7, "J45", 200, 0.9),
        (DAY, "age_sex", 0, "J45", 200, None),
    ]
    results = results_of("auc", AUC, rows, [("delphi", 7), ("delphi", 1)], sex="both", gap_months=0)
    text = page_of(tmp_path, results).text
    assert "over 1 disease with 100 cases or more is 0.700 for Delphi, seed 7 and 0.500 for age and sex alone" in text


def test_a_disease_that_joins_later_does_not_move_the_mean_across_cutoffs(tmp_path):
    rows = [
        (DAY, "delphi", 0, "I10", 200, 0.6),
        (LATER, "delphi", 0, "I10", 220, 0.62),
        (LATER, "delphi", 0, "J45", 200, 1.0),
    ]
    page = page_of(tmp_path, results_of("auc", AUC, rows, sex="both", gap_months=0))
    assert page.rows("Results at each cut-off")["cutoff", "band_auc"].rows() == [(DAY, 0.6), (LATER, 0.62)]


def test_rows_of_a_release_give_no_overall_ratio_and_no_verdict(tmp_path):
    rows = [(DAY, "I10", 100, 150.0), (DAY, "J45", None, 3.0)]
    constants = {"model": "delphi", "population": "all", "horizon_years": 1}
    results = results_of("longitudinal", ("cutoff", "outcome", "n_cases", "expected_cases"), rows, **constants)
    text = page_of(tmp_path, released(results, results.tables)).text
    assert "no totals over all diseases" in text
    assert "a ratio of" not in text and "on the whole" not in text


@pytest.mark.parametrize(("verdict", "is_warned"), [("too_high", True), ("uncertain", False)])
def test_headlines_are_weighted_and_have_intervals(tmp_path, verdict, is_warned):
    same = {"model": "delphi", "population": "all", "horizon_years": 1, "n_cases": 100, "n_people": 10**7}
    columns = ("cutoff", "outcome", "auc", "weighted_auc", "weighted_ci_low", "weighted_ci_high")
    rows = [(DAY, "I10", 0.9, 0.7, 0.67, 0.73), (DAY, "J45", 0.9, 0.6, 0.56, 0.64)]
    results = results_of("longitudinal", columns, rows, **same)
    columns = ("cutoff", "expected_cases", "expected_over_observed", "ratio_low", "ratio_high", "dispersion")
    totals = results_of("longitudinal_totals", columns, [(DAY, 150, 1.5, 1.1, 2.0, 4)], calibration=verdict, **same)
    page = page_of(tmp_path, replace(results, tables={**results.tables, **totals.tables}))
    for text in (page.text, (tmp_path / "c/model-card.md").read_text("utf-8")):
        assert "is 0.650 (0.600 to 0.700)" in text
        assert "expected 150 new diagnoses and 100 were seen, a ratio of 1.50 (1.10 to 2.00)" in text
        assert ("too high on the whole" in text) == is_warned
    assert "95% CI 0.600 to 0.700" in page.text and "95% CI 1.10 to 2.00" in page.text


def test_rivals_are_counted_at_every_horizon_after_correction(tmp_path):
    same = {"population": "all", "outcome": "cvd", "seed": 0}
    models = [(1, "delphi"), (5, "delphi"), (5, "qrisk3"), (1, "score2"), (1, "prevent")]
    columns = ("cutoff", "horizon_years", "model")
    results = results_of("longitudinal", columns, [(DAY, *row) for row in models], weighted_auc=0.7, **same)
    pairs = [
        (DAY, 5, "qrisk3", -0.05, -0.08, -0.02, 0.01, 0.02),
        (DAY, 1, "score2", 0.1, 0.05, 0.15, 0.001, 0.003),
        (DAY, 1, "prevent", 0.1, 0.01, 0.2, 0.04, 0.08),
    ]
    columns = ("cutoff", "horizon_years", "other_model", "auc_difference", "difference_low", "difference_high")
    paired = results_of("paired_auc", (*columns, "p_value", "p_holm"), pairs, model="delphi", other_seed=0, **same)
    page = page_of(tmp_path, replace(results, tables={**results.tables, **paired.tables}))
    assert "ahead in 1, behind in 1, and not clearly different in 1" in page.text
    assert "It is behind QRISK3 for Cardiovascular disease." in page.text
    drawn = page.rows("Models side by side").filter(model="QRISK3")
    assert drawn["difference", "difference_low", "difference_high"].rows() == [(0.05, 0.02, 0.08)]


def test_a_model_of_simulated_people_is_labelled_in_a_real_cohort(tmp_path):
    model = ModelFacts(name="delphi", is_borrowed=True, trained_on={"is_simulated": True})
    page = page_of(tmp_path, Results({}, {"c": CohortFacts(source="ukb", cutoffs={DAY: CutoffFacts(models=[model])})}))
    assert "model trained on simulated data" in {found.get("data-stamp") for _, found in page.tags}


def test_a_release_with_no_table_says_so_and_gives_its_reasons(tmp_path):
    at_cutoff = CutoffFacts(not_run={"longitudinal": ["There is no window."]})
    facts = CohortFacts(source="ukb", cutoffs={DAY: at_cutoff}, release_rule=RULE)
    page = page_of(tmp_path, Results({}, {"../a b": facts, "A/B": facts}))
    for words in ("This report is a release.", RULE, "There is no window.", "The release has no figures for this part"):
        assert words in page.text
    assert "exact" not in page.text.replace("counts are not exact", "")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["A-B_", "a-b", "index.html"]


@pytest.mark.parametrize("seed", range(6))
def test_any_column_cell_or_table_may_be_taken_out(tmp_path, seed):
    results, draw, tables = made_up_results(), random.Random(seed), {}
    share = (0.15, 0.5, 1)[seed % 3]
    for name, rows in results.tables.items():
        figures = [c for c, kind in rows.schema.items() if c not in SUITES[name].key and kind != pl.String]
        if seed < 3:
            tables[name] = rows.drop(column for column in figures if draw.random() < share)
        elif draw.random() < 0.9:
            kept = (pl.Series([draw.random() >= share for _ in range(rows.height)]) for _ in figures)
            tables[name] = rows.with_columns(
                pl.when(keep).then(pl.col(c)) for keep, c in zip(kept, figures, strict=True)
            )
    page = page_of(tmp_path, released(results, tables))
    assert "This report is a release." in page.text
    assert not {"None", "nan", "null"} & set(page.text.replace(",", " ").replace(".", " ").split()) - _shown_as_none(
        page
    )


def _shown_as_none(page):
    """The tables of BEHRT have it for no pre-training."""
    return {"None"} if page.text.count("None") == page.source.count('<td class="text">None</td>') else set()


def test_older_cutoffs_give_up_their_curves_once_there_are_many_diseases(tmp_path, monkeypatch):
    monkeypatch.setattr(outline, "DISEASES_IN_DETAIL", 15)
    page = page_of(tmp_path, made_up_results(cutoffs=("2018-01-01", DAY, LATER)))
    titles = [figure["title"] for figure in page.figures]
    assert (titles.count("AUC of every disease"), titles.count("AUC by gap and sex")) == (3, 2)
    assert page.text.count("only the newest cut-offs have figures for each disease") == 1
