"""The tables of [explain], from an extract to the side-by-side estimates."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from delphi_models import OUTCOMES, model_with_rates
from studies import build, events_study, manifest, random_population, table, write_study

from lifecourse.assets.errors import InputError, RefusedError
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study
from lifecourse.models.delphi.bundle import save_bundle
from lifecourse.models.explain import shap
from lifecourse.simulator import simulate
from lifecourse.simulator.effects import FADING_PAIR, FIVEFOLD_PAIRS, UNRELATED_CODES

CHECKS = {"effect_checks", "effect_checks_by_time", "effect_curves"}
CODES = [*np.ravel([*FIVEFOLD_PAIRS, FADING_PAIR]).tolist(), *UNRELATED_CODES, "I21", "E11", "H36"]
METHODS = ("shap_ratio", "cox_ratio", "nelson_aalen_ratio")


def notes(study, name):
    return " ".join(manifest(study, f"c/{name}/cutoff=none")["notes"])


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """A few of the simulator's diseases, so that training is quick, and a habit that has no effect."""
    folder = tmp_path_factory.mktemp("simulated")
    simulate("ukb", folder / "ukb", people=12_000, seed=2)
    people, events = (pl.read_parquet(folder / f"ukb/truth/{name}.parquet") for name in ("people", "first_occurrences"))
    smoking = np.random.default_rng(0).choice(["low", "mid", "high"], len(people))
    (folder / "extract").mkdir()
    people.with_columns(smoking=smoking, lifestyle_date="entry_date").write_parquet(folder / "extract/people.parquet")
    events.filter(pl.col("code").is_in(CODES)).write_parquet(folder / "extract/events.parquet")
    pairs = [["k80", "K85"], ["B02", "G53"], ["L30", "H91"], ["Smoking high", "H25"]]
    cohort = {"source": "events", "path": "extract", "follow_up_end": date(2022, 12, 31)}
    sections = {"delphi": {"sizes": [{"layers": 1, "width": 32}]}, "run": {"threads": 1}}
    study = write_study(folder, {"c": cohort}, explain={"people": 2000, "pairs": pairs}, **sections)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lifecourse.assets.explain.checks.STRONGEST_PAIRS", 3)
        build(study, select=["effect_checks"])
    return study


def test_all_three_find_a_planted_effect_and_leave_an_unrelated_pair(simulated):
    checks = table(simulated, "effect_checks")
    for token, outcome, truth, factor in (
        ("K80", "K85", 5, 1.5),
        ("L30", "H91", 1, 1.4),
        ("smoking_high", "H25", 1, 1.4),
    ):
        ratios = checks.filter(token=token, outcome=outcome, is_named=True).select(METHODS).row(0)
        assert all(truth / factor < ratio < truth * factor for ratio in ratios)
    assert "smoking" not in checks.filter(token="smoking_high")["cox_adjusted_for"].item()


def test_a_named_adjustment_set_takes_away_the_effect_of_a_common_cause(tmp_path):
    """E11 and E10 each raise the rates of both I10 and N18, which have nothing else to do with each other."""
    rng, start, people, events = np.random.default_rng(0), date(2000, 1, 1), [], []
    for number in range(1500):
        person, cause = str(number), ("E10", "E11", None, None, None)[number % 5]
        people.append({"person_id": person, "sex": "male", "birth_date": date(1950, 1, 1), "entry_date": start})
        days = {code: int(rng.exponential(2000 if cause else 16_000)) + 1 for code in ("I10", "N18")}
        days |= {cause: -1} if cause else {}
        events += [{"person_id": person, "code": c, "date": start + timedelta(d)} for c, d in days.items() if d < 8000]
    save_bundle(model_with_rates([0.01] * 4), tmp_path / "model")
    cohort = {"model": "model", "assume_no": ["unseen_deaths"], "washout_days": 0}

    def checked(adjust_for):
        explain = {"people": 5, "pairs": [["I10", "N18"]], "adjust_for": adjust_for}
        sections = {"outcomes": {"diabetes": "E10-E14"}, "quality": {"min_recording_share": 0}}
        study = events_study(tmp_path, people, events, cohort, explain=explain, **sections)
        build(study, select=["effect_checks"])
        return table(study, "effect_checks").row(0, named=True)

    assert checked([])["cox_ci_low"] > 1.5
    adjusted = checked(["diabetes", "i10", "smoking"])
    assert adjusted["cox_adjusted_for"] == "diabetes"
    assert 0.7 < adjusted["cox_ci_low"] < 1 < adjusted["cox_ci_high"] < 1.4
    with pytest.raises(InputError, match='"age" is no disease, habit or named outcome'):
        checked(["age"])


def test_a_fading_effect_is_seen_to_fade(simulated):
    bands = table(simulated, "effect_checks_by_time").filter(token="B02", outcome="G53")
    early, late = (bands.filter(years_since_low=low).select(METHODS).row(0) for low in (0.1, 10))
    assert all(first > 1.5 * last for first, last in zip(early, late, strict=True))
    curve = table(simulated, "effect_curves").filter(token="B02", outcome="G53")["nelson_aalen_ratio"]
    assert curve[0] > 2 * curve[14]


def test_the_strongest_pairs_are_checked_and_the_bands_add_up(simulated):
    effects, checks = table(simulated, "shap_effects"), table(simulated, "effect_checks")
    diseases = effects.filter(pl.col("n_people") >= 20, pl.col("token").str.contains(r"^[A-Z]\d\d$"))
    strongest = diseases.sort(pl.col("rate_ratio").log().abs(), descending=True).head(3)
    ranked = checks.drop_nulls("shap_rank").sort("shap_rank")
    assert ranked.select("token", "outcome").rows() == strongest.select("token", "outcome").rows()
    summed = table(simulated, "effect_checks_by_time").group_by("token", "outcome").agg(pl.sum("n_exposed_cases"))
    assert set(summed.rows()) == set(checks.select(summed.columns).rows())


def test_only_a_pair_that_was_picked_and_not_named_has_wider_intervals(simulated):
    checks = table(simulated, "effect_checks")
    crude_error = (1 / pl.col("n_exposed_cases") + 1 / (pl.col("n_cases") - pl.col("n_exposed_cases"))).sqrt()
    z = checks.select("is_named", z=(pl.col("cox_ci_high") / pl.col("cox_ratio")).log() / crude_error)
    assert z.filter(is_named=True)["z"].to_list() == pytest.approx([1.96] * 4, rel=0.2)
    assert z.filter(is_named=False)["z"].min() > 3


def test_only_validation_people_are_explained_and_only_for_what_they_have_not_had(simulated):
    values, sequences = table(simulated, "shap_values"), table(simulated, "sequences")
    assert values.join(table(simulated, "splits"), on="person_id")["split"].unique().to_list() == ["validation"]
    shown = values.group_by("person_id").agg(pl.n_unique("outcome"), pl.col("token").unique().is_in(CODES).sum())
    assert len(shown) == 2000 and (shown["outcome"] == (len(CODES) + 1 - shown["token"]).clip(None, 10)).all()
    had = values.join(sequences, left_on=["person_id", "outcome"], right_on=["person_id", "token"])
    assert (had["age_days_right"] == had["age_days"]).all()  # but for the day of death


def test_the_map_has_every_disease_with_its_chapter(simulated):
    placed = table(simulated, "disease_map")
    assert set(placed["code"]) == {*CODES, "death"} and placed["x"].null_count() == 0
    assert placed.filter(code="I21").select("name", "chapter").row(0) == (
        "Acute myocardial infarction",
        "IX. Diseases of the circulatory system",
    )
    assert len(table(simulated, "disease_neighbours")) == 10 * len(placed)


def test_a_model_from_a_file_in_a_small_cohort(tmp_path):
    save_bundle(model_with_rates([0.01] * 4, {("E11", "I10"): 3}), tmp_path / "bundle")
    people, events = random_population(80)
    for person in people:
        person["records_start_date"], person["entry_date"] = date(2003, 1, 1), date(2009, 1, 1)
    study = events_study(tmp_path, people, events, {"model": "bundle"})
    build(study, select=["effect_checks"])
    effects = table(study, "shap_effects")
    assert effects.filter((pl.col("rate_ratio") - 1).abs() > 1e-5).select("token", "outcome", "rate_ratio").rows() == [
        ("E11", "I10", pytest.approx(3))
    ]
    assert table(study, "shap_values")["person_id"].n_unique() == 80
    assert table(study, "effect_checks").is_empty() and "2,000 people" in notes(study, "effect_checks")
    placed = table(study, "disease_map")
    assert placed["x"].null_count() == len(OUTCOMES) and "no coordinates" in notes(study, "disease_map")

    for code in ("I10", "death"):
        days, n_cases = [], 0
        for person in people:
            dates = [e["date"] for e in events if (e["person_id"], e["code"]) == (person["person_id"], code)]
            first = person["death_date"] if code == "death" else min(dates, default=None)
            days.append(((first or person["death_date"] or date(2022, 12, 31)) - person["entry_date"]) / timedelta(1))
            n_cases += bool(first and first > person["entry_date"])
        expected = (np.greater(days, 0).sum(), n_cases, np.maximum(days, 0).sum() / 365.25)
        assert placed.filter(code=code).select("n_people", "n_cases", "person_years").row(0) == pytest.approx(expected)

    events_study(tmp_path, people, events, {"model": "bundle"}, explain={"pairs": [["E11", "I10"], ["Z99", "death"]]})
    assert build(study, select=["effect_checks"]) == CHECKS
    assert table(study, "effect_checks")["shap_ratio"].to_list() == [pytest.approx(3), None]
    assert "missing for Z99 to death" in notes(study, "effect_checks")


def test_by_default_only_some_get_rows_of_their_own_and_the_means_rest_on_all(tmp_path, monkeypatch):
    monkeypatch.setattr("lifecourse.assets.explain.shap_tables.DEFAULT_PEOPLE_IN_VALUES", 5)
    save_bundle(model_with_rates([0.01] * 4), tmp_path / "bundle")
    study = events_study(tmp_path, *random_population(20), {"model": "bundle"})
    build(study, select=["shap_effects"])
    assert table(study, "shap_values")["person_id"].n_unique() == 5
    by_sex = table(study, "shap_effects").filter(pl.col("token").is_in(["female", "male"]), outcome="death")
    assert by_sex["n_people"].sum() == 20


def test_the_gate_refuses_values_that_do_not_add_up(tmp_path, monkeypatch):
    def halved(*arguments, **options):
        explained = explain(*arguments, **options)
        return replace(explained, values=explained.values / 2)

    explain = shap.explain
    monkeypatch.setattr(shap, "explain", halved)
    save_bundle(model_with_rates([0.01] * 4, {("E11", "death"): 3}), tmp_path / "bundle")
    with pytest.raises(RefusedError, match="do not sum"):
        build(events_study(tmp_path, *random_population(20), {"model": "bundle"}), select=["shap_effects"])


def test_with_nobody_to_explain_the_tables_are_empty(tmp_path):
    settings = {"split": {"validation_share": 1e-9}, "delphi": {"steps": 1}, "explain": {"pairs": ["E11", "I10"]}}
    study = events_study(tmp_path, *random_population(40), **settings)
    build(study, select=["effect_checks"])
    assert table(study, "shap_effects").is_empty() and "no validation people" in notes(study, "shap_effects")
    assert table(study, "effect_checks").select("n_shap_people", "shap_ratio").rows() == [(0, None)]


def test_the_section_can_be_switched_off(tmp_path):
    def tables(**explain):
        study = events_study(tmp_path, *random_population(3), explain=explain)
        return {key.table for key in Plan(load_study(study)).step_of}

    assert tables() - tables(enabled=False) >= {*CHECKS, "shap_effects", "disease_map"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pairs": "K80"}, "the earlier event and then the outcome"),
        ({"pairs": [["K80", "K85", "K86"]]}, "the earlier event and then the outcome"),
        ({"pairs": ["K80.1", "K85"]}, "a system:CODE nor a level"),
        ({"pairs": ["male", "K85"]}, "a system:CODE nor a level"),
        ({"pairs": ["K80", "cvd"]}, "a system:CODE nor death"),
        ({"pairs": ["K80", "k80"]}, "cannot follow itself"),
        ({"people": 0}, "people"),
    ],
)
def test_bad_settings_are_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        load_study(write_study(tmp_path, {"c": {"source": "events", "path": "extract"}}, explain=settings))
