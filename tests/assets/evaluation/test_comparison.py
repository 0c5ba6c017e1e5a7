"""Comparators in the result tables and the report, against plain calculations from the extract's dates."""

from datetime import date
from functools import partial

import numpy as np
import polars as pl
import pytest
from lifelines import AalenJohansenFitter, KaplanMeierFitter
from made_up_extract import CUTOFF, made_up_cohort
from sklearn.metrics import average_precision_score, roc_auc_score
from studies import build, events_study, manifest, table

from lifecourse.assets.comparators import steps as families
from lifecourse.assets.comparators.comparator import Comparator
from lifecourse.assets.engine.step import Key, Step
from lifecourse.expectations.comparators import predictions_of
from lifecourse.models.metrics.delong import paired_test

OPENS, CLOSES = date(2017, 12, 31), date(2021, 12, 31)
WINDOW_DAYS = (CLOSES - OPENS).days
NOTICE = "For <research> only."
# Whole numbers with ties and below zero. The oldest are out of its range, and it forgets ids that end in 7.
POINTS = """SELECT person_id, horizon_years, outcome,
    if(cutoff_age_days < 26000, cutoff_age_days // 2000 - 11, NULL)::DOUBLE AS score,
    if(score IS NULL, 'too old', NULL) AS why_missing
    FROM windows, (VALUES ('cvd'), ('death')) AS v(outcome) WHERE person_id NOT LIKE '%7'"""
RISK = "SELECT person_id, horizon_years, 'I10' AS outcome, (cutoff_age_days / {})::DOUBLE AS score FROM windows"
QUERIES = {"points": POINTS, "risk": RISK.format(3e5), "percent": RISK.format(3e3), "absent": f"{POINTS} AND false"}


def write_predictions(build):
    for name, query in QUERIES.items():
        build.write(f"predictions_{name}", query)
    build.note("predictions_absent", "The cohort has no blood tests.")


def made_up_comparators(study, cohort, cutoff):
    suites = tuple(predictions_of(name, "Made up.") for name in QUERIES)
    step = Step(cohort, cutoff, "evaluation", suites, write_predictions, (Key(cohort, "windows", cutoff),))
    of_step = partial(Comparator, step=step)
    return [
        of_step("points", notice=NOTICE),
        of_step("absent"),
        *(of_step(n, is_window_risk=True) for n in ("risk", "percent")),
    ]


@pytest.fixture(scope="module")
def cohort():
    return made_up_cohort(5000)


@pytest.fixture(scope="module")
def study(tmp_path_factory, cohort):
    sections = {"delphi": {"steps": 2}, "comparators": {"outcomes": ["I10"]}, "evaluation": {"horizon_years": [4]}}
    study = events_study(tmp_path_factory.mktemp("study"), *cohort, {"cutoffs": [CUTOFF]}, **sections)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(families, "clinical_comparators", made_up_comparators)
        for name in ("learned_comparators", "outside_comparators"):
            patch.setattr(families, name, lambda *_: [])
        build(study)
    return study


def fates(study, cohort, outcome, *models, population="all", scored_by=None):
    """The people at risk, with their fate and its day, the day on which they were last seen, and each model's score."""
    prefix = {"cvd": "I21"}.get(outcome, outcome)
    onsets = {}
    for event in cohort[1]:
        if event["code"].startswith(prefix):
            onsets[event["person_id"]] = min(event["date"], onsets.get(event["person_id"], date.max))
    rows = []
    for person in cohort[0]:
        onset = (person["death_date"] if outcome == "death" else onsets.get(person["person_id"])) or date.max
        last_day = (min(person["exit_date"], CLOSES) - OPENS).days
        dies = (person["death_date"] or date.max) <= CLOSES
        end = "died" if dies else "lost" if last_day < WINDOW_DAYS else "stayed"
        fate, day = ("case", (onset - OPENS).days) if onset <= CLOSES else (end, last_day)
        if last_day > 0:
            rows.append({"person_id": person["person_id"], "fate": fate, "day": day, "end": end, "last_day": last_day})
    tested = table(study, "splits").filter("longitudinal", (pl.col("split") == population) | (population == "all"))
    if scored_by:
        tested = table(study, f"predictions_{scored_by}").filter(outcome=outcome).drop_nulls("score")
    people = pl.DataFrame(rows).join(tested, on="person_id", how="semi")
    lost = KaplanMeierFitter().fit(people["last_day"] - (people["end"] != "lost") / 2, people["end"] == "lost")
    chance = lost.survival_function_at_times(people["day"].to_numpy() - 0.75).to_numpy()
    people = people.with_columns(
        weight=(people["fate"] != "lost") / pl.Series(chance), is_case=pl.col("fate") == "case"
    )
    for model in models:
        scores = (
            table(study, f"predictions_{model}")
            .filter(outcome=outcome)
            .select("person_id", pl.col("score").alias(model))
        )
        people = people.join(scores, on="person_id", how="left")
    return people.filter(pl.col("day") > 0)


def row_of(study, name, **where):
    (row,) = table(study, name).filter(**where).to_dicts()
    return row


@pytest.mark.parametrize("population", ["all", "validation"])
@pytest.mark.parametrize(
    ("model", "outcome"), [("delphi", "cvd"), ("delphi", "death"), ("age_sex", "I10"), ("risk", "I10")]
)
def test_stored_predictions_give_the_plain_and_weighted_measures(study, cohort, model, outcome, population):
    people = fates(study, cohort, outcome, model, population=population)
    row = row_of(study, "longitudinal", model=model, outcome=outcome, population=population)
    known = people.filter(pl.col("fate") != "lost")
    assert (row["n_people"], row["n_censored"]) == (len(people), len(people) - len(known))
    assert row["predicted_risk"] == pytest.approx(people[model].mean())
    assert row["observed_risk"] == pytest.approx(np.average(known["is_case"], weights=known["weight"]))
    for column, reference in (("auc", roc_auc_score), ("average_precision", average_precision_score)):
        assert row[column] == pytest.approx(reference(known["is_case"], known[model]))
        weighted = reference(known["is_case"], known[model], sample_weight=known["weight"])
        assert row[f"weighted_{column}"] == pytest.approx(weighted)


@pytest.mark.filterwarnings("ignore:Tied event times")
def test_observed_risk_is_close_to_that_of_aalen_and_johansen(study, cohort):
    people = fates(study, cohort, "I10")
    event = people["fate"].replace_strict({"case": 1, "died": 2, "lost": 0, "stayed": 0}).to_numpy()
    fit = AalenJohansenFitter(seed=0, calculate_variance=False).fit(people["day"].to_numpy(), event, 1)
    observed = row_of(study, "longitudinal", model="risk", population="all")["observed_risk"]
    assert observed == pytest.approx(fit.cumulative_density_.iloc[-1, 0], rel=0.01)


def test_pairs_are_on_the_people_whom_both_score_and_weighted_for_censoring(study, cohort):
    people = fates(study, cohort, "cvd", "delphi", "points", scored_by="points").filter(pl.col("fate") != "lost")
    row = row_of(study, "paired_auc", model="delphi", other_model="points", outcome="cvd", population="all")
    is_case, weight, *scores = (people[column].to_numpy() for column in ("is_case", "weight", "delphi", "points"))
    assert (row["n_cases"], row["n_controls"]) == (is_case.sum(), (~is_case).sum())
    aucs = [roc_auc_score(is_case, score, sample_weight=weight) for score in scores]
    assert [row["auc"], row["other_auc"]] == pytest.approx(aucs)
    assert row["auc"] != pytest.approx(roc_auc_score(is_case, scores[0]))
    precisions = [average_precision_score(is_case, score, sample_weight=weight) for score in scores]
    assert [row["average_precision"], row["other_average_precision"]] == pytest.approx(precisions)
    assert row["z"] == pytest.approx(paired_test(is_case, *scores, weight).z)
    assert row["other_auc"] == pytest.approx(
        row_of(study, "longitudinal", model="points", outcome="cvd", population="all")["weighted_auc"]
    )
    pairs = set(table(study, "paired_auc").filter(outcome="cvd").select("model", "other_model").rows())
    assert pairs == {("delphi", "age_sex"), ("delphi", "points"), ("points", "age_sex")}


def test_everyone_at_risk_is_scored_or_counted_with_a_reason(study, cohort):
    people = fates(study, cohort, "cvd", "points")
    forgotten = people["person_id"].str.ends_with("7")
    groups = {None: people["points"].is_not_null(), "no prediction": forgotten}
    groups["too old"] = people["points"].is_null() & ~forgotten
    rows = table(study, "comparator_coverage").filter(model="points", outcome="cvd", population="all")
    assert {reason: counts for reason, *counts in rows.select("reason", "n_people", "n_cases").rows()} == {
        reason: [group.sum(), (group & people["is_case"]).sum()] for reason, group in groups.items()
    }
    assert row_of(study, "comparator_coverage", status="skipped")["reason"] == "The cohort has no blood tests."


def test_only_risks_are_calibrated(study, cohort):
    results = table(study, "longitudinal")
    for column in ("expected_cases", "predicted_risk", "brier_score", "calibration_slope"):
        assert set(results.drop_nulls(column)["model"]) == {"delphi", "age_sex", "risk"}
    for name in ("calibration_deciles", "net_benefit"):
        key = ["model", "population", "outcome"]
        enough = results.filter(pl.col("n_cases") >= 25).drop_nulls("expected_cases")
        assert set(table(study, name).select(key).rows()) == set(enough.select(key).rows())
    assert "percent has" in " ".join(manifest(study, f"c/longitudinal/cutoff={CUTOFF}")["notes"])
    people = fates(study, cohort, "I10", "risk")
    cases, lost = people.filter("is_case"), people.filter(end="lost")
    seen = np.array([cases.filter(pl.col("day") <= day)["weight"].sum() for day in range(WINDOW_DAYS + 1)])
    # Whoever dies would have been seen for as long as those who were still there, on average.
    staying = KaplanMeierFitter().fit(people["last_day"] - (people["end"] != "lost") / 2, people["end"] == "lost")
    chance = staying.predict(np.arange(WINDOW_DAYS + 1) - 0.75).to_numpy()
    died = people.filter(end="died")
    days_if_alive = [round(day + chance[day + 1 :].sum() / chance[day]) for day in died["last_day"]]
    partly = lost["risk"].to_numpy() @ seen[lost["last_day"]] + died["risk"].to_numpy() @ seen[days_if_alive]
    expected = people.filter(end="stayed")["risk"].sum() + partly / seen[-1]
    row = row_of(study, "longitudinal", model="risk", population="all")
    assert row["expected_cases"] == pytest.approx(expected, rel=1e-4)


def test_the_notice_stays_with_the_results(study):
    assert set(table(study, "longitudinal").drop_nulls("notice").select("model", "notice").rows()) == {
        ("points", NOTICE)
    }
    assert set(table(study, "paired_auc").filter(other_model="points")["notice"]) == {NOTICE}
    page = (study.parent / "out/report/index.html").read_text(encoding="utf-8")
    assert "points: For &lt;research&gt; only." in page
    assert "The cohort has no blood tests." in page


def test_comparators_do_not_narrow_the_reports_means_over_diseases(study):
    codes = table(study, "longitudinal").filter(
        pl.col("outcome").str.contains(r"^\w\d\d$"), model="delphi", population="all"
    )
    page = (study.parent / "out/report/index.html").read_text(encoding="utf-8")
    assert f"new diagnoses and {codes['n_cases'].sum()} were seen" in page
    assert "Models side by side in the 4-year window" in page
