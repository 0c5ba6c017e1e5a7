import math

import polars as pl
import pytest
from statsmodels.stats.proportion import proportion_confint
from studies import write_study

from lifecourse.assets.engine.dictionary import suites_by_topic
from lifecourse.assets.report.results import CohortFacts, CutoffFacts, ModelFacts, Results
from lifecourse.assets.study import load_study
from lifecourse.release import facts
from lifecourse.release.allowed import SHEETS, WITHHELD
from lifecourse.release.disclosure_control import protected_results
from lifecourse.release.external_auc import Use, external_auc
from lifecourse.release.rules import LABEL, Rounding, protect
from lifecourse.release.small_cells import NO_REASON_SHOWN, shaped
from lifecourse.release.supporting_counts import _with_fitted_cases

FIVE = Rounding(5)
WINDOW = {"model": "delphi", "seed": 0, "population": "all", "horizon_years": 1, "outcome": "I21"}


def frame(name, *rows):
    blank = {"cohort": "c", "cutoff": "none", **{column.name: None for column in SHEETS[name].suite.columns}}
    rows = pl.DataFrame([blank | row for row in rows])
    return rows.with_columns(pl.col(pl.Null).cast(pl.Float64))


def released(name, *rows, **other_tables):
    tables = {name: frame(name, *rows), **other_tables}
    return protect(shaped(name, tables, FIVE), SHEETS[name], FIVE).sort(pl.all())


def test_every_table_and_column_is_allowed_or_withheld():
    suites = [suite for found in suites_by_topic().values() for suite in found]
    aggregates = {suite.table for suite in suites if "person_id" not in [column.name for column in suite.columns]}
    assert aggregates == {*SHEETS, *WITHHELD}, "Decide in pipeline/release/allowed/"
    assert not SHEETS.keys() & WITHHELD.keys()
    for name, sheet in SHEETS.items():
        assert sorted([*sheet.columns, *sheet.withheld]) == sorted(column.name for column in sheet.suite.columns), name


def test_every_count_is_rounded_and_every_need_is_of_counts():
    for name, sheet in SHEETS.items():
        counts = {*sheet.supporting, *(column for column, treatment in sheet.columns.items() if treatment.is_count)}
        needs = [*sheet.needs, *(need for treatment in sheet.columns.values() for need in treatment.needs)]
        assert {term for need in needs for term in need.split(" / ")[0].split(" - ")} <= counts, name
        if name not in ("auc_external", "auc_published"):  # copied from the released auc
            assert {column for column in sheet.columns if column.startswith("n_")} <= counts, name
        as_they_are = {column.name for column in sheet.suite.columns if sheet.columns.get(column.name) is LABEL}
        measures = {column.name for column in sheet.suite.columns if column.type == "DOUBLE"}
        assert as_they_are & measures <= {
            *("threshold", "bin_low_per_year", "bin_high_per_year", "years_since", "published_auc"),
            *("years_since_low", "years_since_high", "years"),
        }


def test_every_fact_is_allowed_or_treated():
    assert set(CohortFacts.model_fields) == facts.OF_COHORT | {"hashes", "cutoffs", "release_rule"}
    assert set(CutoffFacts.model_fields) == facts.OF_CUTOFF | {"hashes", "models", "built", "not_run"}
    assert set(ModelFacts.model_fields) == facts.OF_MODEL | {"recipe", "n_weights", "n_tokens_known"}


def test_counts_at_the_default():
    shown = [FIVE.shown_number(n) for n in (0, 1, 4, 5, 7, 8, 12, 13, 1002, 1003)]
    assert shown == [None, None, None, None, None, 10, 10, 15, 1000, 1005]
    assert [Rounding(1).shown_number(n) for n in (0, 1, 2)] == [None, 1, 2]


@pytest.mark.parametrize("is_exact", [False, True])
@pytest.mark.parametrize("min_count", [2, 3, 4, 5, 10, 11])
def test_no_total_less_its_parts_pins_a_small_count(min_count, is_exact):
    """Not even if the exact total were guessed, as from the scaled expected cases of longitudinal_totals."""
    rounding = Rounding(min_count)
    counts = pl.DataFrame({"n": range(40 * min_count)}).with_columns(shown=rounding.shown(pl.col("n")))
    shown = counts["shown"].to_list()
    spans = {
        value: (low, high)
        for value, low, high in counts.group_by("shown").agg(low=pl.min("n"), high=pl.max("n")).rows()
    }
    assert spans[None] == (0, rounding.largest_hidden)
    low, high = spans[3 * min_count]
    for n_parts in range(1, 8):
        for in_parts in range(n_parts * low, n_parts * high + 1):
            for small in range(1, min_count):
                total_low, total_high = [in_parts + small] * 2 if is_exact else spans[shown[in_parts + small]]
                possible = range(
                    max(0, total_low - n_parts * high), min(spans[None][1], total_high - n_parts * low) + 1
                )
                assert small in possible and len(possible) > 1


@pytest.mark.parametrize("min_count", [1, 2, 5, 10])
def test_a_row_never_leaves_with_few_controls(min_count):
    rounding, span = Rounding(min_count), range(6 * min_count)
    rows = pl.DataFrame([(a + b + c, a, b, c) for a in span for b in span for c in span], list("nabc"), orient="row")
    rows = rows.with_columns(rounding.shown(pl.col("n", "a", "b")), b_was="b")
    assert rows.filter(rounding.is_met("n - a - b"))["c"].min() >= min_count
    assert rows.filter(rounding.is_met("n - a"), b_was=0)["c"].min() >= min_count


def one_risk_for_all(n_people, n_cases, risk=0.1):
    """Every measure then follows from the two counts."""
    share = n_cases / n_people
    intercept = math.log(share / (1 - share)) - math.log(risk / (1 - risk))
    margin = 1.96 / math.sqrt(n_cases * (1 - share))
    return {
        **WINDOW,
        **{"n_people": n_people, "n_cases": n_cases, "n_censored": 0, "n_fitted": 100, "auc": 0.5},
        **{"expected_cases": risk * n_people, "predicted_risk": risk, "observed_risk": share},
        **{"average_precision": share, "brier_score": share * (1 - risk) ** 2 + (1 - share) * risk**2},
        **{"calibration_intercept": intercept, "calibration_intercept_high": intercept + margin},
    }


def test_no_measure_tells_apart_counts_that_are_rounded_alike():
    rows = released("longitudinal", *(one_risk_for_all(n, k) for n in range(298, 303) for k in range(28, 33)))
    assert len(rows) == 25
    assert rows.drop("brier_score").unique().select(pl.exclude("cohort", "cutoff", *WINDOW)).drop(
        pl.selectors.starts_with("calibration_slope", "weighted", "ci_", "notice", "calibration_intercept_low")
    ).to_dicts() == [
        {
            **{"n_people": 300, "n_cases": 30, "n_censored": None, "expected_cases": 30, "auc": 0.5},
            **{"average_precision": None, "predicted_risk": 0.1, "observed_risk": 0.1},
            **{"calibration_intercept": 0, "calibration_intercept_high": 0.38},
            **{"expected_over_observed": 1, "ratio_low": 0.7, "ratio_high": 1.48},
        }
    ]
    assert set(rows["brier_score"]) <= {0.09, 0.0901}


def test_weights_for_censoring_show_only_what_the_rounded_count_of_censored_does():
    def observed(n_censored):
        row = one_risk_for_all(100, 20) | {"n_censored": n_censored, "observed_risk": 20 / (100 - n_censored)}
        return released("longitudinal", row)["observed_risk"].item()

    assert [observed(n) for n in (0, 1, 2, 20)] == [0.2, 0.2, 0.2, 0.25]


def test_a_rate_fitted_to_few_cases_is_blank():
    row = released("longitudinal", one_risk_for_all(300, 30) | {"n_fitted": 2})
    assert row.select("auc", "expected_cases", "predicted_risk", "calibration_intercept").row(0) == (0.5, *[None] * 3)


def test_thin_tenths_are_pooled_and_their_sizes_do_not_spell_out_the_total():
    def tenths(n_people):
        sizes = [n_people // 10 + (place < n_people % 10) for place in range(10)]
        rows = [
            WINDOW
            | {"decile": place + 1, "n_people": size, "n_cases": cases, "n_fitted": 100}
            | {"predicted_risk": (place + 1) / 100, "observed_risk": cases / size}
            for place, (size, cases) in enumerate(zip(sizes, [0, 0, 1, 3, 5, 9, 12, 20, 30, 2], strict=True))
        ]
        return released("calibration_deciles", *rows).select("decile", "n_people", "n_cases", "observed_risk").rows()

    assert tenths(3423) == tenths(3427)
    assert tenths(3423) == [
        (1, 1715, 10, 0.00583),
        (6, 345, 10, 0.029),
        (7, 345, 10, 0.029),
        (8, 345, 20, 0.058),
        (9, 685, 30, 0.0438),
    ]


@pytest.mark.parametrize(("cohort", "risk"), [("lender", None), ("borrower", None), ("importer", 0.1)])
def test_a_borrowed_model_rests_on_its_lenders_cases_unless_it_is_from_a_file(tmp_path, cohort, risk):
    own = {"source": "events", "path": "."}
    cohorts = {"lender": own, "borrower": {**own, "model": "lender"}, "importer": {**own, "model": "ckpt.pt"}}
    study = load_study(write_study(tmp_path, cohorts))
    (tmp_path / "ckpt.pt").touch()

    def training_cases(cohort, *_):
        return pl.DataFrame({"code": ["I21"], "n_fitted": [99 if cohort == "borrower" else 2]})

    tenth = WINDOW | {"cohort": cohort, "n_people": 100, "n_cases": 3, "predicted_risk": 0.1, "observed_risk": 0.03}
    rows = frame("calibration_deciles", *(tenth | {"decile": place} for place in range(1, 11)))
    rows = _with_fitted_cases(rows, pl.col("outcome"), study, training_cases)
    assert released("calibration_deciles", *rows.to_dicts())["predicted_risk"].to_list() == [risk] * 3


@pytest.mark.parametrize(("n_each", "risk"), [(2, None), (8, 0.1)])
def test_a_few_people_with_several_codes_of_an_outcome_are_a_few_training_cases(tmp_path, n_each, risk):
    study = load_study(write_study(tmp_path, {"c": {"source": "events", "path": "."}}))
    cases = pl.DataFrame({"code": ["I20", "I21", "I25", "I63"], "n_fitted": n_each})
    tenth = WINDOW | {"cohort": "c", "outcome": "cvd", "n_people": 100, "n_cases": 3, "predicted_risk": 0.1}
    rows = frame("calibration_deciles", *(tenth | {"decile": place, "observed_risk": 0.03} for place in range(1, 11)))
    rows = _with_fitted_cases(rows, pl.col("outcome"), study, lambda *_: cases)
    assert released("calibration_deciles", *rows.to_dicts())["predicted_risk"].to_list() == [risk] * 3


def test_net_benefit_is_that_of_the_rounded_positives():
    def at(threshold, true, false):
        benefit = (true - false * threshold / (1 - threshold)) / 1001
        return WINDOW | {"threshold": threshold, "share_above": (true + false) / 1001, "net_benefit": benefit}

    totals = frame("longitudinal", one_risk_for_all(1001, 99))
    rows = released("net_benefit", at(0.01, 97, 800), at(0.2, 42, 78), at(0.3, 3, 40), longitudinal=totals)
    assert rows.select("threshold", "share_above", "net_benefit", "net_benefit_of_all").rows() == [
        (0.2, 0.12, 0.02, -0.125)
    ]


def test_attrition_looks_the_same_with_a_few_dropped_as_with_none():
    def step(**dropped):
        shared = {"step": "people", "unit": "people", "step_number": 1, "n_in": 1002}
        shared["n_out"] = 1002 - sum(dropped.values())
        return released("attrition", *(shared | {"reason": why, "count": n} for why, n in dropped.items()))

    assert step(nothing=0).equals(step(no_sex=1, no_id=2))
    assert step(nothing=0)["reason"].to_list() == [NO_REASON_SHOWN]
    assert step(too_young=50).equals(step(too_young=50, no_sex=2))


def test_a_hidden_subgroup_takes_the_contrasts_and_a_lone_partner_with_it():
    def subgroups(*sizes):
        shared = {"model": "delphi", "seed": 0, "code": "I21", "grouping_name": "ethnicity", "auc_difference": 0.1}
        rows = [shared | {"subgroup": str(n), "n_cases": n, "n_controls": controls} for n, controls in sizes]
        return released("auc_subgroups", *rows).select("subgroup", "auc_difference").rows()

    assert subgroups((20, 99), (30, 99)) == [("20", 0.1), ("30", 0.1)]
    assert subgroups((20, 99), (30, 99), (4, 99)) == [("20", None), ("30", None)]
    assert subgroups((20, 99), (30, 3)) == []


def test_copies_of_few_people_raise_the_flag_and_show_no_share():
    row = {"measure": "copies", "n_synthetic": 1000, "n_train": 800, "n_held_out": 200, "is_flagged": True, "z": 4.2}
    few = row | {"n_copies": 3, "value": 0.003, "n_held_out_copies": 1, "by_chance": 0.005}
    many = row | {"n_copies": 52, "value": 0.052, "n_held_out_copies": 9, "by_chance": 0.045}
    shown = ("is_flagged", "value", "by_chance", "z")
    assert released("synthetic_privacy", few).select(shown).row(0) == (True, None, None, None)
    assert released("synthetic_privacy", many).select(shown).row(0) == (True, 0.05, 0.05, 4)


def test_a_rate_ratio_and_its_interval_follow_the_rounded_counts():
    def row(n_cases, n_generated):
        ratio, margin = n_generated / n_cases, 1.96 * math.sqrt(1 / n_cases + 1 / n_generated)
        counts = {"code": "I21", "n_people": 500, "n_cases": n_cases, "n_generated": n_generated}
        return counts | {"rate_ratio": ratio, "ci_high": ratio * math.exp(margin)}

    rows = released("synthetic_rate_ratios", row(8, 22), row(12, 18), row(12, 2))
    assert rows.select("rate_ratio", "ci_high").rows() == [(None, None), (2, 4.27), (2, 4.27)]


def test_each_estimate_of_an_effect_leaves_on_its_own_counts():
    row = {"token": "I10", "outcome": "I21", "n_shap_people": 50, "shap_ratio": 2.347, "cox_ratio": 2.0}
    row |= {"n_people": 900, "n_cases": 100, "n_exposed": 300, "n_exposed_cases": 40, "nelson_aalen_ratio": 3.0}
    row |= {"n_matched": 200, "n_matched_cases": 30, "n_controls": 500, "n_control_cases": 20}

    def ratios(**changes):
        return released("effect_checks", row | changes).select(pl.selectors.ends_with("_ratio")).row(0)

    assert ratios() == (2.35, 2, 3)
    assert ratios(n_shap_people=4) == (None, 2, 3)
    assert ratios(n_exposed_cases=98) == (2.35, None, 3)
    assert ratios(n_control_cases=2) == ratios(n_matched=32) == (2.35, 2, None)


def test_no_name_of_a_file_leaves_with_its_unreadable_values():
    row = {"section": "missing", "step": "raw_people", "count": 20, "out_of": 500, "n_people": None}
    rows = (row | {"measure": f"unreadable values of bmi in ukb{basket}.csv"} for basket in (41234, 41235))
    assert released("quality_profile", *rows).select("measure", "count", "out_of").rows() == [
        ("unreadable values of bmi", 40, 1000)
    ]


def totals(n_cases, *diseases):
    """Each disease has its cases and its expected cases."""
    rows = [WINDOW | {"n_cases": cases, "expected_cases": expected, "n_fitted": 99} for cases, expected in diseases]
    row = WINDOW | {"n_cases": n_cases, "n_people_with_cases": n_cases, "dispersion": 1.0, "n_fitted": 99}
    row["expected_cases"] = sum(expected for _, expected in diseases)
    return released("longitudinal_totals", row, longitudinal=frame("longitudinal", *rows))


def test_a_total_whose_expected_cases_can_be_added_up_tells_nothing_of_its_exact_count():
    shown = pl.concat(totals(40 + hidden, (40, 39.9), (hidden, 0.4)) for hidden in range(3, 8))
    assert shown.unique().select("n_cases", "expected_cases", "expected_over_observed").rows() == [(45, 40, 0.889)]


def test_a_small_total_of_many_rare_diseases_keeps_its_ratio():
    for n_cases in range(8, 30):
        row = totals(n_cases, *[(1, 20 / n_cases)] * n_cases)
        assert row["expected_cases"].item() / row["n_cases"].item() == pytest.approx(20 / n_cases, rel=0.005)
    assert totals(7, *[(1, 3.0)] * 7).is_empty()


def test_a_p_value_is_not_rounded_across_five_percent():
    rows = [{"n_cases": 50, "n_controls": 50, "p_holm": p} for p in (0.0496, 0.0504)]
    assert released("paired_auc", *rows)["p_holm"].to_list() == [0.049, 0.05]


def test_a_subgroup_of_nearly_all_the_validation_people_stays_behind():
    sizes = {"all": 5000, "validation": 1000, "nearly_all": 997, "half": 500}
    rows = [one_risk_for_all(n, 50) | {"population": name} for name, n in sizes.items()]
    assert set(released("longitudinal", *rows)["population"]) == {"all", "validation", "half"}
    pairs = [row | {"other_model": "cox", "other_seed": 0, "n_controls": 400} for row in rows]
    left = released("paired_auc", *pairs, longitudinal=frame("longitudinal", *rows))
    assert set(left["population"]) == {"all", "validation", "half"}


def test_a_curve_keeps_only_its_large_steps_and_tells_nothing_of_the_exact_cases():
    def curve(*cases):
        rows = [
            WINDOW
            | {"risk_group": 1, "years": place / 5, "n_people": 200, "n_cases": n, "n_fitted": 99}
            | {"observed_risk": n / 200, "observed_high": proportion_confint(n, 200, method="wilson")[1]}
            for place, n in enumerate(cases, 1)
        ]
        return released("cumulative_incidence", *rows).select("years", "n_cases", "observed_risk", "observed_high")

    assert curve(1, 9, 10, 19, 21).equals(curve(0, 12, 12, 14, 22))
    assert curve(1, 9, 10, 19, 21).rows() == [(0.4, 10, 0.05, 0.0896), (1, 20, 0.1, 0.149)]
    assert curve(0, 1, 2, 5, 7).is_empty()


def test_table_1_has_no_count_of_few_or_nearly_all_and_no_quartile_of_one_person():
    def shown(**row):
        return released("characteristics", {"n_people": 500} | row).select("n_with", "n_yes", "median").rows()

    values = {"q25": 1.0342, "median": 1.2671, "q75": 1.5774}
    assert shown(n_with=301, **values) == [(300, None, 1.3)]
    assert shown(n_with=497, **values) == [(None, None, 1.3)]
    assert shown(n_with=30, **values) == shown(n_with=30, n_yes=28) == shown(n_with=30, n_yes=2) == [(30, None, None)]
    assert shown(n_with=4) == []


def test_a_hazard_ratio_needs_cases_both_with_and_without_its_term():
    terms = {("age", "value"): 100, ("male", "present"): 98, ("I10", "present"): 40, ("I50", "present"): 2}
    fitted = {"outcome": "I21", "n_people": 900, "hazard_ratio": 2.0, "ci_low": 1.0, "ci_high": 4.0}
    rows = [fitted | {"predictor": name, "term": term, "n_cases": n} for (name, term), n in terms.items()]
    assert set(released("cox_hazard_ratios", *rows)["predictor"]) == {"age", "I10"}


def test_only_a_released_code_has_its_name_released():
    cases = {"snomed:1": 30, "snomed:2": 2}
    names = frame("code_names", *({"code": code, "name": f"name of {code}"} for code in cases))
    rows = frame("longitudinal", *(one_risk_for_all(300, n) | {"outcome": code} for code, n in cases.items()))
    tables = protected_results(Results({"longitudinal": rows, "code_names": names}, {}), FIVE).tables
    assert tables["code_names"]["name"].to_list() == ["name of snomed:1"]


def test_the_model_that_a_cohort_adapts_is_set_against_its_lender():
    models = [("large", "delphi", 0.8), ("small", "delphi", 0.75), ("small", "delphi_borrowed", 0.7)]
    same = {"seed": 0, "code": "I21", "sex": "both", "gap_months": 0, "sampling": "at_risk"}
    auc = frame("auc", *(same | {"cohort": cohort, "model": name, "auc": value} for cohort, name, value in models))
    there, _, here = (Use(cohort, "none", ModelFacts(name=name)) for cohort, name, _ in models)
    assert external_auc(auc, here, there).select("auc", "internal_auc").rows() == [(0.7, 0.8)]
