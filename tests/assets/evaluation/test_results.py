"""The evaluation's tables, built from an extract. The baseline stands in for any model."""

from collections import defaultdict
from datetime import date, timedelta

import polars as pl
import pytest
from delphi_models import LOW_RANK, random_model
from made_up_extract import CUTOFF, RATE_PER_YEAR, made_up_cohort
from sklearn.metrics import average_precision_score, roc_auc_score
from studies import build, events_study, manifest, table, write_study

from lifecourse.assets.evaluation import baseline, longitudinal, scorers, steps
from lifecourse.assets.evaluation.auc import scores_everyone
from lifecourse.assets.study import load_study
from lifecourse.models.delphi.bundle import save_bundle
from lifecourse.models.tokens import modelled_tokens

OPENS, CLOSES = date(2017, 12, 31), date(2020, 12, 31)
OUTCOMES = {"front wall": ["I21.0"], "either": ["C50", "J45"], "it's unseen": ["M17"], "lungs": ["J45", "J44"]}
EVALUATION = {"horizon_years": [3, 10], "gap_months": [0, 12]}


@pytest.fixture(scope="module", autouse=True)
def baseline_only():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scorers, "delphi_sources", lambda *_: [])
        patch.setattr(steps, "comparators", lambda *_: [])
        patch.setattr(longitudinal, "BATCH_PEOPLE", 700)
        yield


@pytest.fixture(scope="module")
def cohort():
    people, events = made_up_cohort(6000)
    followed = next(p for p in people if p["exit_date"] > CLOSES and p["birth_date"].year == 1950)
    return people, [*events, {"person_id": followed["person_id"], "code": "J44", "date": date(2019, 1, 1)}]


def evaluated(folder, people, events, **cohort):
    outcomes = {f'"{name}"': codes for name, codes in OUTCOMES.items()}
    study = events_study(
        folder, people, events, {"cutoffs": [CUTOFF], **cohort}, outcomes=outcomes, evaluation=EVALUATION
    )
    build(study, select=["auc", "longitudinal"])
    return study


@pytest.fixture(scope="module")
def study(tmp_path_factory, cohort):
    return evaluated(tmp_path_factory.mktemp("study"), *cohort)


def notes(study, name, cutoff=CUTOFF):
    return " ".join(manifest(study, f"c/{name}/cutoff={cutoff}")["notes"])


def ids(study, **where):
    return set(table(study, "splits").filter(**where)["person_id"])


def plain_fates(cohort, prefixes, chosen):
    """Each counted person's fate, straight from the extract's dates."""
    people, events = cohort
    onsets = defaultdict(lambda: date.max)
    for event in events:
        if event["code"].startswith(prefixes):
            onsets[event["person_id"]] = min(onsets[event["person_id"]], event["date"])
    fates = {}
    for person in people:
        onset = (person["death_date"] or date.max) if prefixes == ("death",) else onsets[person["person_id"]]
        if person["person_id"] in chosen and min(onset, person["exit_date"]) > OPENS:
            is_lost = person["exit_date"] < CLOSES and not person["death_date"]
            fates[person["person_id"]] = "case" if onset <= CLOSES else "censored" if is_lost else "control"
    return fates


@pytest.mark.parametrize("population", ["all", "validation"])
@pytest.mark.parametrize(
    ("outcome", "prefixes"),
    [
        ("I10", ("I10",)),
        ("death", ("death",)),
        ("cvd", ("I21",)),
        ("front wall", ("I210",)),
        ("either", ("C50", "J45")),
    ],
)
def test_longitudinal_counts_equal_those_of_the_extract(study, cohort, population, outcome, prefixes):
    chosen = ids(study, longitudinal=True, **({} if population == "all" else {"split": "validation"}))
    fates = list(plain_fates(cohort, prefixes, chosen).values())
    (row,) = table(study, "longitudinal").filter(population=population, outcome=outcome).to_dicts()
    assert min(fates.count("case"), fates.count("censored")) > 0
    assert (row["n_people"], row["n_cases"], row["n_censored"]) == (len(fates), *map(fates.count, ("case", "censored")))


def test_death_is_ranked_as_scikit_learn_ranks_the_stored_rates(study, cohort):
    rates = table(study, "age_sex_rates").filter(outcome="death")
    rate = {(sex, age): value for sex, age, value in rates.select("sex", "age_years", "rate_per_year").rows()}
    fates = plain_fates(cohort, ("death",), ids(study, longitudinal=True))
    ranked = [person for person in cohort[0] if fates.get(person["person_id"]) in ("case", "control")]
    days = [OPENS + timedelta(day + 0.5) for day in range(1, (CLOSES - OPENS).days, 3)]
    hazard = [sum(rate[p["sex"], int((day - p["birth_date"]).days / 365.25)] for day in days) for p in ranked]
    is_case = [fates[person["person_id"]] == "case" for person in ranked]
    (row,) = table(study, "longitudinal").filter(population="all", outcome="death").to_dicts()
    assert row["auc"] == pytest.approx(roc_auc_score(is_case, hazard), abs=1e-3)
    assert row["average_precision"] == pytest.approx(average_precision_score(is_case, hazard), abs=1e-3)


def test_the_baseline_finds_constant_rates_and_expects_the_cases_that_come(study):
    rates = table(study, "age_sex_rates").filter(outcome="I10")
    assert rates["n_cases"].sum() / rates["person_years"].sum() == pytest.approx(RATE_PER_YEAR["I10"], rel=0.08)
    either = table(study, "age_sex_rates").filter(outcome="C50+J45")
    assert either["n_cases"].sum() / either["person_years"].sum() == pytest.approx(0.006 + 0.008, rel=0.08)
    codes = table(study, "longitudinal").filter(pl.col("outcome").str.len_chars() == 3, population="all")
    assert codes["expected_cases"].sum() == pytest.approx(codes["n_cases"].sum(), rel=0.15)


def test_the_baseline_learns_from_train_and_auc_scores_validation(study, cohort):
    seen = {event["person_id"] for event in cohort[1] if event["code"] == "I10" and event["date"] <= CUTOFF}
    assert table(study, "age_sex_rates").filter(outcome="I10")["n_cases"].sum() == len(seen & ids(study, split="train"))
    auc = table(study, "auc").filter(code="I10", sex="both")
    assert auc["n_cases"].to_list() == [len(seen & ids(study, split="validation"))] * 2
    assert "| age_sex | 0 | 12 |" in manifest(study, f"c/auc/cutoff={CUTOFF}")["summary"]


def test_what_a_model_cannot_predict_is_left_blank_and_noted(study):
    rows = {row["outcome"]: row for row in table(study, "longitudinal").filter(population="all").to_dicts()}
    own = notes(study, "longitudinal_age_sex")
    assert "J44" not in rows
    assert "age_sex has no rate, and so no row, for 1 of the 7 codes" in own
    assert rows["lungs"]["expected_cases"] > 0  # J44 is new after the cut-off, which is for the ratio to show
    assert rows["it's unseen"]["n_people"] > 0
    assert rows["it's unseen"]["expected_cases"] is None
    assert 'knows none of the codes of "it\'s unseen"' in own


def test_a_longer_code_has_rates_and_expected_cases_of_its_own(study, cohort):
    rates = table(study, "age_sex_rates").filter(outcome="outcome:front wall")
    seen = {event["person_id"] for event in cohort[1] if event["code"] == "I210" and event["date"] <= CUTOFF}
    assert rates["n_cases"].sum() == len(seen & ids(study, split="train"))
    (row,) = table(study, "longitudinal").filter(population="all", outcome="front wall").to_dicts()
    assert abs(row["expected_cases"] - row["n_cases"]) < 4 * row["n_cases"] ** 0.5


def test_a_horizon_past_follow_up_has_no_rows_and_a_note(study):
    assert set(table(study, "longitudinal")["horizon_years"]) == {3}
    assert "no 10-year longitudinal test" in notes(study, "longitudinal")


def test_a_cohort_with_a_borrowed_model_scores_everyone(tmp_path):
    people, events = made_up_cohort(500)
    save_bundle(random_model(LOW_RANK), tmp_path / "bundle")
    study = evaluated(tmp_path, people, events, model="bundle")
    n_cases = sum(event["code"] == "I10" and event["date"] <= CUTOFF for event in events)
    assert set(table(study, "auc").filter(code="I10", sex="both")["n_cases"]) == {n_cases}
    assert "everyone is scored" in notes(study, "auc")
    authors = write_study(tmp_path, {"c": {"source": "delphi-bin", "path": "extract", "model": "bundle"}})
    assert not scores_everyone(load_study(authors), "c")


def test_an_outcome_that_people_have_by_codes_that_a_model_lacks_has_no_expected_cases(tmp_path, monkeypatch):
    monkeypatch.setattr(baseline, "modelled_tokens", lambda counts: set(modelled_tokens(counts)) - {"C50"})
    study = evaluated(tmp_path, *made_up_cohort(500))
    rows = {row["outcome"]: row for row in table(study, "longitudinal").filter(population="all").to_dicts()}
    assert rows["either"]["expected_cases"] is None and rows["either"]["auc"] is not None
    assert rows["J45"]["expected_cases"] > 0
    seen = table(study, "sequences").filter(pl.col("person_id").is_in(ids(study, split="train")))
    cancer, asthma = (set(seen.filter(token=code)["person_id"]) for code in ("C50", "J45"))
    assert f"{len(cancer - asthma) / len(cancer | asthma):.0%} of the training" in notes(study, "longitudinal_age_sex")


def test_five_people_with_no_cutoff_give_empty_tables_and_notes(tmp_path):
    study = evaluated(tmp_path, *made_up_cohort(5), cutoffs=[])
    assert [len(table(study, name)) for name in ("auc", "auc_bands", "longitudinal")] == [0, 0, 0]
    assert "There is no AUC" in notes(study, "auc", "none")
    assert "neither a cut-off" in notes(study, "longitudinal", "none")


def test_diagnoses_too_short_for_an_outcome_of_full_codes_are_told(tmp_path):
    people, events = made_up_cohort(300)
    short = [{**event, "code": event["code"][:3]} for event in events]
    study = events_study(tmp_path, people, short, {"cutoffs": [CUTOFF]}, outcomes={"mixed": ["I10", "E11.9"]})
    build(study, select=["windows"])
    assert f"so {sum(e['code'] == 'E11' for e in short)} diagnoses with only their first" in notes(study, "windows")
