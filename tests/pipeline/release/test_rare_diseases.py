"""A world with 300 rare diseases and one of men, released. Its last date is one person's, and no setting."""

import re
from datetime import date, timedelta
from functools import partialmethod

import polars as pl
import pytest
from commands import succeed
from studies import build, manifest, table
from worlds import Population, World, world_study

from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.database import connect
from lifecourse.assets.plan import Plan
from lifecourse.assets.report.load import gather
from lifecourse.assets.report.page import write_report
from lifecourse.assets.study import load_study
from lifecourse.commands.notes import print_cautions, stored_notes
from lifecourse.models.delphi.model import Delphi

CUTOFF, LAST_DAY = date(2018, 12, 31), date(2023, 1, 17)
WORLD = World(people=700, born=(1940, 1944), diseases=4, rare_diseases=300, men_only=True)
NEW_DISEASE = "A20"  # two people before the cut-off, and many after
OUTCOMES = {"of_men": ["C61", "N40-N42"], "of_both": ["C61", "I21"]}
TOTALS = ["model", "population", "horizon_years"]


@pytest.fixture(scope="module")
def population():
    population = Population(WORLD)
    living = population.people.filter(pl.col("death_date").is_null())
    women = living.filter(sex="female")["person_id"]
    added = [
        *((person, NEW_DISEASE, date(2015, 1, 1)) for person in women[:2]),
        *((person, NEW_DISEASE, date(2019, 6, 1)) for person in women[2:30]),
        *((person, "C61", date(2019, 7, 1)) for person in women[60:70]),
        (women[70], "R51", LAST_DAY),
    ]
    added = pl.DataFrame(added, ["person_id", "code", "date"], orient="row")
    population.events = pl.concat([population.events, added], how="diagonal_relaxed")
    return population


@pytest.fixture(scope="module")
def study(tmp_path_factory, population):
    folder = tmp_path_factory.mktemp("rare")
    risks = population.people.select("person_id", score=0.01).join(
        pl.DataFrame({"outcome": [NEW_DISEASE, "of_men"]}), how="cross"
    )
    risks.write_csv(folder / "risks.csv")
    given = {"path": "risks.csv", "horizon_years": 1}
    study = world_study(
        folder,
        population,
        {"cutoffs": [CUTOFF], "follow_up_end": None},
        outcomes=OUTCOMES,
        delphi={"steps": 2},
        evaluation={"horizon_years": [1, 2, 5], "gap_months": [0], "longitudinal_gap_months": 0},
        comparators={
            "learned": [],
            "outcomes": [NEW_DISEASE],
            "predictions": {"own": given, "published": {**given, "fitted_elsewhere": True}},
        },
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Delphi, "window_risks", partialmethod(Delphi.window_risks, futures=1))  # for speed
        build(study, select=["auc", "calibration_bands", "longitudinal"])
    succeed("release", study)
    return study


def released(study, name):
    return pl.read_csv(study.parent / f"out/release/{name}.csv", infer_schema_length=None)


def diseases(rows):
    return rows.filter(pl.col("outcome").str.contains(r"^[A-Z]\d\d$"), pl.col("model").is_in(["delphi", "age_sex"]))


def test_the_totals_are_the_sums_over_every_disease(study):
    sums = diseases(table(study, "longitudinal")).group_by(TOTALS).agg(pl.sum("n_cases", "expected_cases")).sort(TOTALS)
    totals = table(study, "longitudinal_totals").sort(TOTALS)
    assert len(totals) == 8
    assert totals.select(*TOTALS, "n_cases").rows() == sums.select(*TOTALS, "n_cases").rows()
    assert totals["expected_cases"].to_list() == pytest.approx(sums["expected_cases"].to_list())


def test_a_release_keeps_the_total_ratio_of_every_population(study):
    ratio = pl.col("expected_cases") / pl.col("n_cases")
    inside, outside = (
        rows.sort(TOTALS) for rows in (table(study, "longitudinal_totals"), released(study, "longitudinal_totals"))
    )
    assert (outside["n_cases"] % 5 == 0).all() and (inside["n_cases"] % 5 > 0).any()
    assert outside.select(ratio).to_series().to_list() == pytest.approx(inside["expected_over_observed"], rel=0.01)
    for end in ("ratio_low", "ratio_high"):
        assert outside[end].to_list() == pytest.approx(inside[end], rel=0.03)
    # What the released rows alone would give.
    rows = diseases(released(study, "longitudinal")).filter(model="age_sex", population="all", horizon_years=1)
    whole = inside.filter(model="age_sex", population="all", horizon_years=1)
    assert rows["n_cases"].sum() < 0.6 * whole["n_cases"].item()


def test_both_model_cards_draw_the_same_conclusion(study, tmp_path):
    loaded = load_study(study)
    write_report(gather(loaded, Plan(loaded).steps, connect(tmp_path / "spill", 1, 1)), tmp_path)
    cards = [(folder / "c/model-card.md").read_text("utf-8") for folder in (tmp_path, study.parent / "out/release")]
    inside, outside = (re.findall(r"a ratio of ([\d.]+) \([\d.]+ to [\d.]+\)\.(.*)", card) for card in cards)
    assert len(inside) == 4  # the current rates of diseases and of death, and two windows
    shown, exact = ([float(ratio) for ratio, _ in found] for found in (outside, inside))
    assert shown.pop(1) == pytest.approx(exact.pop(1), rel=0.03)  # few deaths, rounded to fives
    assert shown == pytest.approx(exact, abs=0.011)
    assert [verdict for _, verdict in outside] == [verdict for _, verdict in inside]
    inside, outside = (re.findall(r".* on the whole.*", card) for card in cards)
    assert inside == outside


def test_no_text_that_was_built_from_the_data_leaves(study):
    assert str(LAST_DAY) in " ".join(manifest(study, f"c/longitudinal/cutoff={CUTOFF}")["notes"])
    near = [str(LAST_DAY + timedelta(days)) for days in (-1, 0, 1)]
    for path in (path for path in (study.parent / "out/release").rglob("*") if path.is_file()):
        assert not any(day in path.read_text("utf-8") for day in near), path.name


def test_the_caution_on_that_date_reaches_the_release_as_a_fixed_sentence_and_the_terminal_in_full(study, capsys):
    assert Caution.FOLLOW_UP_ASSUMED.value in (study.parent / "out/release/c/model-card.md").read_text("utf-8")
    plan = Plan(load_study(study))
    print_cautions(stored_notes(plan.store, plan.steps))
    said = capsys.readouterr().out
    assert f"Caution on c: Follow-up is taken to end on {LAST_DAY}" in said and len(said.splitlines()) <= 9
    assert "only a UK Biobank cohort" not in said and "only a UK Biobank cohort" in succeed("status", study)


def test_a_rate_fitted_to_few_cases_stays_unless_it_is_declared_to_be_from_elsewhere(study):
    rows = released(study, "longitudinal").filter(outcome=NEW_DISEASE, population="all", horizon_years=1)
    assert {"own", "age_sex"} < set(rows["model"])
    for column in ("expected_cases", "expected_over_observed", "ratio_low", "predicted_risk"):
        assert rows.drop_nulls(column)["model"].to_list() == ["published"]


def test_women_are_not_at_risk_of_a_disease_of_men(study, population):
    women = population.people.filter(sex="female")["person_id"].to_list()
    is_woman, is_of_men = pl.col("person_id").is_in(women), pl.col("outcome").is_in(["C61", "of_men"])
    labels = table(study, "labels")
    assert labels.filter(is_of_men).height > 50 and labels.filter(is_of_men, is_woman).is_empty()
    by_outcome = [set(labels.filter(is_woman, outcome=name).drop("outcome").rows()) for name in ("of_both", "I21")]
    assert by_outcome[0] == by_outcome[1]
    for model in ("delphi", "age_sex", "own"):
        scored = table(study, f"predictions_{model}")
        assert scored.filter(is_of_men).height and scored.filter(is_woman).height
        assert scored.filter(is_of_men, is_woman).is_empty()

    men = table(study, "windows").filter(~is_woman, pl.col("cancer_days") > 0, horizon_years=1)
    n_at_risk = len(men.join(labels.filter(outcome="C61", label="prevalent"), "person_id", "anti"))
    rows = table(study, "longitudinal").filter(is_of_men, population="all", horizon_years=1)
    assert len(rows) == 6 and set(rows["n_people"]) == {n_at_risk}
    pairs = table(study, "paired_auc").filter(is_of_men, population="all", horizon_years=1)
    assert set(pairs["n_cases"] + pairs["n_controls"]) == {n_at_risk}


def test_holms_correction_is_that_of_statsmodels_over_all_horizons(study):
    from statsmodels.stats.multitest import multipletests

    tests = table(study, "paired_auc").drop_nulls("p_value")
    assert set(tests["horizon_years"]) == {1, 2}
    for family in tests.partition_by("model", "population"):
        assert family["p_holm"].to_list() == pytest.approx(multipletests(family["p_value"], method="holm")[1])
    assert (tests["p_holm"] < 1).any()
