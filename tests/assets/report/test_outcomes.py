"""What the report says of a study's own outcomes, from rows with known answers."""

import math

import polars as pl
import pytest
from made_up_results import made_up_results
from scipy.stats import poisson

from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.report.documents import documents
from lifecourse.assets.report.outline import outline
from lifecourse.assets.report.parts import Topic
from lifecourse.assets.report.results import CohortFacts, CutoffFacts, ModelFacts, Results
from lifecourse.assets.report.summary_tables.calibration_tests import calibration_tests
from lifecourse.assets.report.tables import schema_of

DAY = "2020-01-01"
ROW = {"model": "delphi", "seed": 0, "population": "all", "horizon_years": 5, "outcome": "mace", "n_cases": 100}


def rows_of(table, *rows):
    return pl.DataFrame([ROW | row for row in rows], schema_of(table))


def report_of(own=("mace",), cautions=(), **tables):
    placed = {name: rows.with_columns(cohort=pl.lit("c"), cutoff=pl.lit(DAY)) for name, rows in tables.items()}
    settings = {"outcomes": {name: ["I21"] for name in ("cvd", "dementia", *own)}}
    at_cutoff = CutoffFacts(models=[ModelFacts(name="delphi")], cautions=list(cautions))
    facts = CohortFacts(source="events", own_outcomes=list(own), settings=settings, cutoffs={DAY: at_cutoff})
    return outline(Results(placed, {"c": facts}))[0].cutoffs[0]


def test_a_ratio_that_is_a_fault_alone_is_none_among_many_looks():
    suspect, right = {"expected_cases": 128.0}, [{"outcome": str(n), "expected_cases": 100.0} for n in range(9)]
    alone = calibration_tests(rows_of("longitudinal", suspect))
    assert alone["p_value"].item() == pytest.approx(2 * poisson.cdf(100, 128))
    assert alone["verdict"].to_list() == ["too_high"]
    among = calibration_tests(rows_of("longitudinal", suspect, *right)).filter(outcome="mace")
    assert among["p_holm"].item() == pytest.approx(20 * poisson.cdf(100, 128))
    assert among["verdict"].to_list() == ["unproven"]


@pytest.mark.parametrize(
    ("row", "verdicts"),
    [
        ({"n_cases": 10_000, "expected_cases": 11_000.0}, ["unproven"]),  # clearly not 1, and near enough
        ({"n_cases": 0, "expected_cases": 9.0}, ["too_high"]),
        ({"expected_cases": 60.0}, ["too_low"]),
        ({"calibration_slope": 0.6, "calibration_slope_high": 0.8}, ["too_low"]),
        ({"calibration_slope": 0.6, "calibration_slope_high": 1.1}, ["unproven"]),
        ({"n_cases": 0, "expected_cases": 0.0}, []),
    ],
)
def test_a_fault_is_both_clear_and_large(row, verdicts):
    assert calibration_tests(rows_of("longitudinal", row))["verdict"].to_list() == verdicts


def test_a_subgroup_that_is_overpredicted_gets_a_caution_though_the_whole_is_right():
    ratio = {"expected_over_observed": 1.6, "ratio_low": 1.3, "ratio_high": 2.0}
    results = rows_of(
        "longitudinal", {"expected_cases": 100.0}, {"population": "ill", "expected_cases": 160.0, **ratio}
    )
    general = Caution.MISCALIBRATED.value
    part = report_of(longitudinal=results, calibration_tests=calibration_tests(results), cautions=[general])
    assert [text for text in part.findings[Topic.CAUTION] if text.startswith("Delphi's risks")] == [
        "Delphi's risks of mace within 5 years among the subgroup ill are too high: expected / observed 1.60 (1.30 to "
        "2.00)."
    ]
    # As in a release that suppresses the subgroup.
    assert general in report_of(longitudinal=results.head(1), cautions=[general]).findings[Topic.CAUTION]


def test_the_opening_table_has_every_horizon_and_the_paired_lead_over_cox():
    results = rows_of(
        "longitudinal",
        *({"horizon_years": years, "weighted_auc": auc} for years, auc in ((5, 0.8), (1, 0.9))),
        {"model": "cox", "weighted_auc": 0.7},
        {"outcome": "cvd", "weighted_auc": 0.6},
        {"outcome": "death", "weighted_auc": 0.99, "n_cases": 2},
    )
    pair = {"other_model": "cox", "auc_difference": 0.03, "difference_low": 0.01, "difference_high": 0.05}
    part = report_of(longitudinal=results, paired_auc=rows_of("paired_auc", pair | {"p_holm": 0.01}))
    assert [row[:5] for row in part.opening[0].rows] == [
        ["mace", "1", "100", "0.900", "\N{EN DASH}"],
        ["mace", "5", "100", "0.800", "0.030 (0.010 to 0.050)"],
        ["Death", "5", "2", "\N{EN DASH}", "\N{EN DASH}"],
    ]
    assert [(each.value, each.beside) for each in part.headlines] == [("0.800", "Cox: 0.700")]
    assert "Delphi's AUC is ahead in 1 (mace within 5 years)" in part.findings[Topic.OUTCOMES][0]


def test_a_built_in_outcome_leads_only_with_cases_in_a_study_that_names_none():
    results = rows_of("longitudinal", {"outcome": "cvd"}, {"outcome": "death"}, {"outcome": "dementia", "n_cases": 0})
    part = report_of(own=(), longitudinal=results)
    assert [row[0] for row in part.opening[0].rows] == ["Death", "Cardiovascular disease"]
    assert "Dementia" not in str(part)


def test_the_cases_needed_for_a_ratio_are_those_of_riley_et_al():
    """For a rare outcome they give 1 / 0.051 squared, whatever the number of cases at hand."""
    margin = math.exp(1.96 / math.sqrt(100))
    row = {"ratio_low": 1 / margin, "ratio_high": margin, "weighted_ci_low": 0.76, "weighted_ci_high": 0.84}
    part = report_of(longitudinal=rows_of("longitudinal", row))
    [table] = [b for s in part.sections for b in s.blocks if getattr(b, "caption", "") == "Do the cases suffice?"]
    assert table.rows[0][3:7] == ["AUC", "100", "64", "380"]


def test_the_borrowed_and_the_adapted_model_stand_side_by_side():
    results = made_up_results(cutoffs=(DAY,))
    for name in ("auc", "longitudinal", "longitudinal_totals", "calibration_totals", "calibration_deciles"):
        borrowed = results.tables[name].filter(model="age_sex").with_columns(model=pl.lit("delphi_borrowed"))
        results.tables[name] = pl.concat([results.tables[name], borrowed])
    facts, origin = results.cohorts["c"], {"source": "denmark"}
    facts.settings["cohort"] = {"adapt": "finetune"}
    models = [ModelFacts(name="delphi"), ModelFacts(name="delphi_borrowed", is_borrowed=True, trained_on=origin)]
    facts.cutoffs[DAY].models = models
    [cohort] = outline(results)
    sections = {section.name: section for section in cohort.cutoffs[0].sections}
    means = results.tables["auc"].filter(sex="both", gap_months=0).group_by("model").agg(pl.mean("auc"))
    before, after = (f"{means.filter(model=model.name)['auc'].item():.3f}" for model in models[::-1])
    assert [cell[:5] for cell in sections["adaptation"].blocks[0].rows[0][1:]] == [before, after]
    assert "Delphi, borrowed" in sections["outcomes"].blocks[1].rows["model"]
    methods = documents(results, cohort)["methods.md"]
    assert "was fine-tuned on this cohort's training people" in methods and "Danish registers" in methods
    assert "not updated" not in methods and "different seeds" not in methods
