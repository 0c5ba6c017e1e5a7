"""From a small extract to scores. Unless a row says otherwise, a healthy woman who is 60 at the cut-off, 2020-06-30."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from studies import build, events_study, manifest, table, write_csv, write_study
from worlds import Population, World, world_study

from lifecourse.assets.comparators.clinical.impute import is_absent
from lifecourse.assets.comparators.clinical.risks import pooled
from lifecourse.assets.comparators.clinical.steps import clinical_comparators
from lifecourse.assets.extract.ukb.fields import first_occurrence_codes
from lifecourse.assets.study import load_study
from lifecourse.models import scores
from lifecourse.models.scores.inputs import Scored

RISKS = ("qrisk3", "score2", "prevent", "framingham", "ukbdrs")
FIELD_OF = {code: field for field, code in first_occurrence_codes().items()}


def ill(*codes, day="2015-01-01"):
    return {FIELD_OF[code]: day for code in codes}


ANSWERS = {
    **{31: 0, 34: 1960, 52: 3, 53: "2008-05-06", 21000: 1001, 22189: -1, 6138: 2, 845: 17, 709: 2, 21001: 25},
    **{20116: 0, 1239: 0, 3456: None, 4080: 130, "4080-0.1": 134, 30690: 5.2, 30760: 1.3, 30700: 70},
    **{30750: 40, 30500: 20, 30510: 8000, 6153: -7, 6177: None, 6150: -7, 2443: 0, 2090: 0, 20002: None, 20003: None},
    **{20107: -17, 20110: -17, 20111: -17, **ill("J30")},
}
FLAGS = """family_history ckd corticosteroid atypical_antipsychotic treated_hypertension atrial_fibrillation migraine
    rheumatoid_arthritis sle severe_mental_illness erectile_dysfunction diabetes_type1 diabetes_type2 smoker diabetes
    bp_treated statin parental_dementia deprived depression stroke_tia hypertension high_cholesterol lives_alone"""
INPUTS = {
    **dict.fromkeys(FLAGS.split(), 0),
    **{"sex": "female", "age": 60, "ethnicity": "white", "smoking": "never", "region": "low", "education_years": 12},
    **{"bmi": 25, "sbp": 132, "sbp_sd": 8**0.5, "townsend": -1, "creatinine_umol_l": 70, "total_chol": 5.2, "hdl": 1.3},
    **{"chol_hdl_ratio": 4, "total_chol_mg_dl": 201.084, "hdl_mg_dl": 50.271},
}
MAN = {31: 1, 6153: None, 6177: -7}


def has(flags):
    return dict.fromkeys(flags.split(), 1)


# What the extract says, and the inputs that follow from it.
PEOPLE = [
    ({}, {}),
    ({52: 6}, {"age": 60}),
    ({52: 7}, {"age": 59}),
    ({34: 1945}, {"age": 75}),
    ({21001: 41}, {"bmi": 41}),
    ({**MAN, 20002: 1518}, {"sex": "male", "erectile_dysfunction": 1}),
    ({**MAN, 6177: 1}, {"sex": "male", **has("statin high_cholesterol")}),
    ({6153: 2}, has("bp_treated treated_hypertension hypertension")),
    ({21000: 3003, 22189: 0.8, 709: 1}, {"ethnicity": "bangladeshi", "townsend": 0.8, **has("deprived lives_alone")}),
    ({21000: -3, 6138: 1, 845: None}, {"education_years": 16}),
    ({20116: 1}, {"smoking": "ex"}),
    ({20116: 2, 1239: 2}, {"smoking": "light", "smoker": 1}),
    ({20116: 2, 1239: 1, 3456: 10}, {"smoking": "moderate", "smoker": 1}),
    ({20116: 2, 1239: 1, 3456: 20}, {"smoking": "heavy", "smoker": 1}),
    ({20111: 1, 20110: 10}, has("family_history parental_dementia")),
    ({20003: 1140874930, "20003-0.1": 1140928916}, has("corticosteroid atypical_antipsychotic")),
    ({2443: 1, 2090: 1, 6150: 3, "6150-0.1": 4}, has("diabetes diabetes_type2 depression stroke_tia hypertension")),
    (ill("E10"), has("diabetes diabetes_type1")),
    (ill("E10", "E11"), has("diabetes diabetes_type2")),
    (ill("I48", "G43", "M06"), has("atrial_fibrillation migraine rheumatoid_arthritis")),
    (ill("M32", "N18", "F31"), has("sle ckd severe_mental_illness")),
    (ill("F33", "G45", "I10", "E78", day="2020-06-30"), has("depression stroke_tia hypertension high_cholesterol")),
    (ill("F33", "G45", "I10", "E11", day="2020-07-01"), {}),
]
COMPLETE = [answers for answers, _ in PEOPLE]
WITH_GAPS = [*COMPLETE, {30690: None}, {30690: 7, 21001: None}, {20116: -3, 1239: 1, 3456: -1}, {6153: -3}]


def scored_study(folder, people, without=(), **settings):
    rows = [{**ANSWERS, **person} for person in people]
    named = [{f"{k}-0.0" if isinstance(k, int) else k: v for k, v in row.items() if k not in without} for row in rows]
    write_csv(folder / "extract" / "main.csv", [{"eid": 7_100_000 + i, **row} for i, row in enumerate(named)])
    cohort = {"source": "ukb", "path": "extract", "follow_up_end": date(2022, 6, 30), "cutoffs": [date(2020, 6, 30)]}
    cohort["assume_no"] = ["unseen_deaths"]
    study = write_study(folder, {"c": cohort}, comparators=settings, split={"validation_share": 0.01})
    build(study, select=["predictions_qrisk3"])
    return study


def results(study, name):
    return table(study, f"predictions_{name}").sort("person_id", "horizon_years")


def notes(study, name, cutoff="2020-06-30"):
    return " ".join(manifest(study, f"c/predictions_{name}/cutoff={cutoff}")["notes"])


def expected_inputs(**common):
    inputs = pl.DataFrame([{**INPUTS, **common, **own} for _, own in PEOPLE], infer_schema_length=None)
    return inputs.with_columns(egfr=scores.egfr(inputs))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return scored_study(tmp_path_factory.mktemp("clinical"), WITH_GAPS)


@pytest.mark.parametrize("name", RISKS)
def test_inputs_are_derived_from_answers_and_history(study, name):
    found = results(study, name)
    np.testing.assert_allclose(found["score"][: len(PEOPLE)], getattr(scores, name)(expected_inputs()), rtol=1e-12)
    assert set(found["outcome"]) == {"dementia" if name == "ukbdrs" else "cvd"}


def test_people_out_of_range_are_counted(study):
    assert results(study, "qrisk3")["why_missing"][4] == "bmi out of range"
    assert results(study, "framingham")["why_missing"].drop_nulls().to_list() == ["age out of range"]
    assert "Framingham leaves out 1 of 27 people: 1 with age out of range." in notes(study, "framingham")


def test_gaps_are_imputed_or_with_no_copies_left(study, tmp_path):
    assert results(study, "framingham")["score"][len(PEOPLE) :].null_count() == 0
    assert results(study, "qrisk3")["score"][-2] > results(study, "qrisk3")["score"][0]
    assert "before imputation: total_chol 1, bp_treated 1." in notes(study, "framingham")
    reasons = results(scored_study(tmp_path, WITH_GAPS, imputations=0), "qrisk3")["why_missing"][len(PEOPLE) :]
    assert list(reasons) == [f"{name} missing" for name in ("chol_hdl_ratio", "bmi", "smoking", "treated_hypertension")]


def test_copies_are_pooled_by_their_mean_unless_one_is_out_of_range():
    fault = "sbp out of range"
    copies = [
        Scored(np.array([0.25, 0.1, np.nan]), pl.Series("why_missing", [None, None, fault])),
        Scored(np.array([0.75, np.nan, np.nan]), pl.Series("why_missing", [None, fault, fault])),
    ]
    assert pooled(copies).rows() == [(0.5, None), (None, f"{fault} in some imputed copies"), (None, fault)]


def test_nothing_after_the_cutoff_changes_a_score(study, tmp_path):
    later = {**ill("I21", "F03", "N18", "E11", "I48", day="2021-09-01"), 40000: "2022-02-02", "30690-1.0": 8}
    changed = [{**later, **person} if i % 2 else person for i, person in enumerate(WITH_GAPS)]
    changed = scored_study(tmp_path, [*changed, {53: "2020-07-01", 30690: 8}])
    assert table(changed, "labels").filter(label="case", outcome="cvd").height > 10
    for name in (*RISKS, "charlson", "elixhauser"):
        assert results(changed, name).equals(results(study, name))


def test_the_disclaimer_is_kept_with_qrisk3(study):
    disclaimer = " ".join(scores.QRISK3_DISCLAIMER.split())
    comparator, *others = clinical_comparators(load_study(study), "c", "2020-06-30")
    assert "ClinRisk Ltd" in disclaimer
    assert comparator.notice == disclaimer
    assert disclaimer in notes(study, "qrisk3")
    assert disclaimer in comparator.step.outputs[0].description
    assert [other.notice for other in others] == [None] * 6


def test_settings_reach_the_formulas(tmp_path):
    settings = {"score2_region": "Very high", "prevent_outcome": "stroke", "prevent_model": "full"}
    study = scored_study(tmp_path, COMPLETE, ukbdrs_age_limit=False, **settings)
    inputs = expected_inputs(region="very_high", hba1c_percent=40 / 10.929 + 2.15, uacr_mg_g=22.1)
    expected = {
        "score2": scores.score2(inputs),
        "prevent": scores.prevent(inputs, outcome="stroke"),
        "ukbdrs": scores.ukbdrs(inputs, age_limit=False),
    }
    for name, risks in expected.items():
        np.testing.assert_allclose(results(study, name)["score"], risks, rtol=1e-12)


@pytest.mark.parametrize(
    ("without", "skipped"),
    [
        (
            (30700, 20003, "20003-0.1"),
            {"prevent": "creatinine_umol_l (from 30700)", "qrisk3": "corticosteroid (from 20003)"},
        ),
        # What is left of these would make every smoker a light one, and everybody a graduate.
        ((3456, 845), {"qrisk3": "smoking_level", "ukbdrs": "education_years"}),
        (
            (20107, 6138),
            {"qrisk3": "family_history", "ukbdrs": "education_years (from 845 and 6138), parental_dementia"},
        ),
    ],
)
def test_an_absent_field_skips_only_the_scores_that_need_it(tmp_path, without, skipped):
    study = scored_study(tmp_path, COMPLETE, without)
    assert {name for name in RISKS if results(study, name).is_empty()} == set(skipped)
    for name, reason in skipped.items():
        assert f"is skipped, because the extract does not give {reason}" in notes(study, name)


def test_mens_medicines_are_not_imputed_from_womens(tmp_path):
    found = results(scored_study(tmp_path, COMPLETE, without=(6177,)), "framingham")
    assert found["why_missing"][5:8].to_list() == ["bp_treated missing", "bp_treated missing", None]


def registry(folder, cutoffs=(date(2019, 6, 30),), **settings):
    people = [{"person_id": name, "sex": "male", "birth_date": "1950-01-01"} for name in "abcde"]
    events = [
        ("person_id", "code", "date", "known_date"),
        ("a", "E11", "2010-01-01", None),
        ("b", "E119", "2010-01-01", None),
        ("c", "C349", "2010-01-01", None),
        ("c", "C780", "2019-06-30", None),
        ("d", "I500", "2019-06-20", "2019-07-02"),
        ("d", "J45", "2022-12-31", None),
    ]
    sections = {"comparators": settings, "evaluation": {"horizon_years": [1, 2]}}
    return events_study(folder, people, events, {"cutoffs": list(cutoffs)}, **sections)


@pytest.mark.parametrize(
    ("settings", "charlson", "elixhauser"),
    [
        ({}, [2, 1, 6, 0, 0], [0, 0, 12, 0, 0]),
        ({"comorbidity_mode": "exact", "comorbidity_hierarchy": False}, [0, 1, 8, 0, 0], [0, 0, 16, 0, 0]),
        ({"comorbidity_codes": "three-character", "charlson_weights": "quan"}, [1, 1, 6, 0, 0], [0, 0, 12, 0, 0]),
    ],
)
def test_any_registry_gets_the_comorbidity_indices(tmp_path, settings, charlson, elixhauser):
    study = registry(tmp_path, **settings)
    build(study, select=["predictions_charlson"])
    for name, points in {"charlson": charlson, "elixhauser": elixhauser}.items():
        for years in (1, 2):
            assert results(study, name).filter(horizon_years=years, outcome="death")["points"].to_list() == points
        assert "5 with too few training deaths" in notes(study, name, "2019-06-30")
    assert results(study, "qrisk3").is_empty()
    assert "setting covariates does not say" in notes(study, "qrisk3", "2019-06-30")


def test_an_index_is_weighed_with_age_and_sex_on_what_was_known_of_the_training_people(tmp_path):
    """Deaths are at random but for age. Most end a stay coded as metastases, which is known only then."""
    population = Population(World(people=6000, diseases=4, death_rate=0.02, fatal_stay_share=0.9))
    is_stay = pl.col("code") == "J96"
    population.events = population.events.with_columns(
        code=pl.when(is_stay).then(pl.lit("C780")).otherwise("code"),
        date=pl.when(is_stay).then(pl.col("date").dt.offset_by("-1y")).otherwise("date"),
    )
    study = world_study(tmp_path, population, {"cutoffs": [date(2018, 12, 31)]})
    build(study, select=["predictions_charlson"])
    rows = results(study, "charlson").join(table(study, "windows").select("person_id", "cutoff_age_days"), "person_id")
    rows = rows.join(table(study, "people").select("person_id", "sex"), "person_id")
    terms = rows.select(pl.lit(1), "points", pl.col("cutoff_age_days") / 3652.5, pl.col("sex") == "male").to_numpy()
    _, of_point, of_decade, of_sex = np.linalg.lstsq(terms.astype(float), rows["score"].to_numpy())[0]
    assert np.exp([of_point, of_decade, of_sex]) == pytest.approx([1, 2.5, 1], rel=0.15)


def test_with_no_cutoff_the_tables_are_empty(tmp_path):
    study = registry(tmp_path, cutoffs=())
    build(study, select=["predictions_charlson"])
    assert results(study, "charlson").is_empty()
    assert "nobody is in the longitudinal test" in notes(study, "charlson", "none")


@pytest.mark.parametrize(("chosen", "names"), [(False, []), ([], []), ("SCORE2", ["score2"])])
def test_scores_can_be_chosen(tmp_path, chosen, names):
    study = load_study(registry(tmp_path, clinical_scores=chosen))
    assert [comparator.name for comparator in clinical_comparators(study, "c", "2019-06-30")] == names


def test_a_full_code_outranks_its_own_first_occurrence(tmp_path):
    people = [{"person_id": name, "sex": "F", "birth_date": "1960-01-01"} for name in "abc"]
    codes = [("a", "K760"), ("b", "K760"), ("b", "K76"), ("c", "K76")]
    events = [{"person_id": name, "code": code, "date": "2010-01-01"} for name, code in codes]
    study = events_study(tmp_path, people, events, {"cutoffs": [date(2020, 6, 30)]})
    build(study, select=["predictions_charlson"])
    assert results(study, "charlson")["points"].to_list() == [1, 1, 3]


def test_a_flag_that_only_diagnoses_can_set_is_absent_and_not_true_for_all():
    assert is_absent(pl.DataFrame({"erectile_dysfunction": [True, None, None]}), "erectile_dysfunction")
