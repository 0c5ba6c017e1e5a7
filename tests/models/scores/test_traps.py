"""Where other implementations go wrong, and what a frame may look like."""

import math

import numpy as np
import polars as pl
import pytest

from lifecourse.models.scores import charlson, egfr, elixhauser, framingham, prevent, qrisk3, score2, ukbdrs

FLAGS = """family_history ckd corticosteroid atypical_antipsychotic treated_hypertension atrial_fibrillation migraine
    rheumatoid_arthritis sle severe_mental_illness erectile_dysfunction diabetes_type1 diabetes_type2 smoker diabetes
    bp_treated statin parental_dementia deprived depression stroke_tia hypertension high_cholesterol lives_alone"""
PERSON = {
    **dict.fromkeys(FLAGS.split(), 0),
    **{"sex": "female", "age": 60, "ethnicity": "white", "smoking": "never", "region": "low", "education_years": 12},
    **{"bmi": 25, "sbp": 140, "sbp_sd": 5, "townsend": 1, "egfr": 90, "creatinine_umol_l": 70},
    **{"total_chol": 5.5, "hdl": 1.3, "chol_hdl_ratio": 4, "total_chol_mg_dl": 210, "hdl_mg_dl": 50},
}
RISKS = [qrisk3, score2, prevent, framingham, ukbdrs]


def people(*changes, **common):
    return pl.DataFrame([{**PERSON, **common, **change} for change in changes or [{}]], infer_schema_length=None)


def one(score, **changes):
    return score(people(changes))[0]


@pytest.mark.parametrize(
    ("score", "low", "high"),
    [(qrisk3, 25, 84), (score2, 40, 89), (prevent, 30, 79), (framingham, 30, 74), (ukbdrs, 50, 73)],
)
def test_a_bad_age_costs_only_its_own_row(score, low, high):
    ages = [low, high, low - 0.5, high + 0.5, None, math.nan, math.inf]
    assert np.isnan(score(people(*({"age": age} for age in ages)))).tolist() == [False] * 2 + [True] * 5


@pytest.mark.parametrize("score", [*RISKS, egfr])
def test_any_types_and_spellings_give_the_same(score):
    table = people({}, {"sex": "male", "smoker": 1}, {"sex": None})
    expected = score(table)
    assert np.isnan(expected).tolist() == [False, False, True]
    for same in (
        table.cast(pl.String).with_columns(sex=pl.Series([" Female", "MALE", ""])),
        table.with_columns(pl.col(FLAGS.split()).cast(pl.Boolean), pl.col("sex").cast(pl.Categorical)),
    ):
        np.testing.assert_array_equal(score(same), expected)
    assert score(table.clear()).shape == (0,)


@pytest.mark.parametrize("change", [{"sex": 2}, {"smoking": 1}, {"ckd": 2}, {"bmi": "25,1"}])
def test_another_coding_is_an_error_that_names_the_column(change):
    with pytest.raises(ValueError, match=f"qrisk3: the column {next(iter(change))} must hold"):
        qrisk3(people(change))


def test_absent_columns_and_unknown_options_are_errors():
    with pytest.raises(ValueError, match="no column total_chol_mg_dl"):
        framingham(people().drop("total_chol_mg_dl"))
    with pytest.raises(ValueError, match="no column apoe4"):
        ukbdrs(people(), apoe=True)
    with pytest.raises(ValueError, match="outcome must be one of total_cvd"):
        prevent(people(), outcome="cvd")
    with pytest.raises(ValueError, match="mode must be one of"):
        charlson(pl.DataFrame({"codes": ["I21"]}), mode="expanded")


def test_qrisk3_terms_of_one_sex():
    assert one(qrisk3, erectile_dysfunction=1) == one(qrisk3, erectile_dysfunction=None) == one(qrisk3)
    assert one(qrisk3, sex="male", erectile_dysfunction=1) > one(qrisk3, sex="male")
    assert math.isnan(one(qrisk3, sex="male", erectile_dysfunction=None))

    def lupus_hazard_ratio(**who):
        return math.log1p(-one(qrisk3, sle=1, **who)) / math.log1p(-one(qrisk3, **who))

    assert lupus_hazard_ratio(sex="male", age=40) == pytest.approx(lupus_hazard_ratio(sex="male", age=80))
    assert lupus_hazard_ratio(age=40) != pytest.approx(lupus_hazard_ratio(age=80))


def test_qrisk3_zeros_are_values_and_extremes_are_not_clamped():
    assert one(qrisk3, townsend=-1) < one(qrisk3, townsend=0) < one(qrisk3, townsend=1)
    assert one(qrisk3, sbp_sd=0) < one(qrisk3, sbp_sd=1)
    assert one(qrisk3, ethnicity=None) == one(qrisk3)
    for change in ({"bmi": 40.1}, {"townsend": None}, {"smoking": None}, {"diabetes_type1": 1, "diabetes_type2": 1}):
        assert math.isnan(one(qrisk3, **change))


def test_score2_gives_its_papers_example():
    cases = [{"sex": sex, "region": region} for region in ("low", "very_high") for sex in ("male", "female")]
    assert (100 * score2(people(*cases, age=50, smoker=1))).round(1).tolist() == [5.9, 4.2, 14.0, 13.7]


def test_score2_jumps_at_70_scores_diabetes_and_does_not_overflow():
    just_before, before, at = score2(people({"age": 69.998}, {"age": 69.999}, {"age": 70}))
    assert abs(at - before) > 100 * abs(before - just_before)
    assert one(score2, diabetes=1) > one(score2)
    assert 0.9 < one(score2, age=40, sbp=420, total_chol=15, smoker=1, diabetes=1, hdl=0.2) <= 1
    assert math.isnan(one(score2, hdl=0))


def test_prevent_gives_its_supplements_example():
    example = {"age": 50, "total_chol": 200 * 0.02586, "hdl": 45 * 0.02586, "sbp": 160, "bmi": 35}
    extras = ({}, {"uacr_mg_g": 40}, {"hba1c_percent": 7.5})
    table = people(*({"sex": s, **e} for e in extras for s in ("female", "male")), **example, bp_treated=1, diabetes=1)
    assert prevent(table).round(4).tolist() == [0.1468, 0.1632, 0.1599, 0.1718, 0.1359, 0.1551]


def test_prevent_needs_a_bmi_that_it_does_not_use_and_ignores_outlying_options():
    assert one(prevent, bmi=39) == one(prevent) == one(prevent, hba1c_percent=16, uacr_mg_g=0)
    assert math.isnan(one(prevent, bmi=None))


def test_framingham_is_not_floored_capped_or_rounded():
    low, nearly, high = framingham(
        people({"age": 30, "sbp": 100}, {"age": 30, "sbp": 100.001}, {"smoker": 1, "sbp": 220})
    )
    assert low < nearly < 0.01
    assert high > 0.3


def test_ukbdrs_without_its_age_limit_follows_the_formula():
    by_hand = 1 - 0.9916195 ** math.exp(0.178 * (80 - 59.97) - 0.041 * (12 - 13.54))
    assert ukbdrs(people(age=80), age_limit=False)[0] == pytest.approx(by_hand, abs=1e-12)


@pytest.mark.parametrize(("code", "expanded"), [("E11", 2), ("K76", 3), ("I25", 2)])
def test_three_characters_count_too_much_or_too_little(code, expanded):
    table = pl.DataFrame({"codes": [code]})
    assert (charlson(table)[0], charlson(table, mode="exact")[0]) == (expanded, 0)


def test_comorbidity_on_lists_and_texts():
    lists = pl.DataFrame({"codes": [["c50.9", "C78", "C79"], [], None, ["C7A"], ["E66", "F11"], ["I48"]]})
    texts = pl.DataFrame({"codes": ["c50.9, C78;C79", "", None, "C7A", "E66|F11", "I48"]})
    for table in (lists, texts):
        assert charlson(table).tolist() == [6, 0, 0, 0, 0, 0]
        assert charlson(table, hierarchy=False)[0] == 8
        assert elixhauser(table).tolist() == [12, 0, 0, 0, -11, 5]
    assert charlson(pl.DataFrame({"codes": [None]})).tolist() == [0]
