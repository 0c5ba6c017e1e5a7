"""`auc` and incidence in worlds whose records could mislead them. Each stand-in model exploits one artefact."""

from dataclasses import replace
from datetime import date

import duckdb
import numpy as np
import polars as pl
import pytest
from made_up_histories import known_age
from world_histories import histories_of_world
from worlds import Population, World

from lifecourse.assets.report.summaries import mean_aucs
from lifecourse.models.histories import Histories
from lifecourse.models.metrics.band_auc import band_auc
from lifecourse.models.metrics.band_calibration import ModelledIncidence
from lifecourse.models.metrics.band_design import BandDesign
from lifecourse.sql import query

DESIGN = BandDesign(ages=(50, 80), gap_months=(0,), min_band_cases=10, seed=0)
YEAR = 365.25
# Age is uniform within a band, and the rate rises 1.6 times in ten years: 1/2 + 5 x 0.047 / 12.
BY_AGE_ALONE = 0.52


class StandIn:
    """`score(histories, person, age_days, known_by_days)` is the log hazard of every outcome."""

    def __init__(self, outcomes, score):
        self.outcomes, self._score = tuple(outcomes), score

    def log_hazards(self, histories, person, age_days, known_by_days=None):
        score = self._score(histories, person, age_days, age_days - 0.5 if known_by_days is None else known_by_days)
        return np.repeat(np.float32(score)[:, None], len(self.outcomes), axis=1)


def by_age(histories, person, age, known_by):
    return age / 3e4 - 12


def by_tokens_known(histories, person, age, known_by):
    timeline = np.sort(histories.person * 1e5 + histories.known_age_days)
    return timeline.searchsorted(person * 1e5 + known_by, "right") - histories.offsets[person]


def auc(histories, outcomes, score, design=DESIGN):
    return pl.from_arrow(band_auc(StandIn(outcomes, score), lambda: [histories], design).means)


def mean_auc(*arguments):
    return auc(*arguments).filter(sex="both")["auc"].mean()


def incidence_of(histories, model):
    incidence = ModelledIncidence(model, DESIGN)
    incidence.add(histories)
    return incidence


def world(washout_days=0, **settings):
    population = Population(World(**{"people": 20_000, "diseases": 8, **settings}))
    return histories_of_world(population, washout_days), population.world.common


@pytest.fixture(scope="module")
def null():
    return world(men_only=True)


def test_in_the_null_world_age_gives_the_true_hazards_auc_and_history_gives_no_more(null):
    assert mean_auc(*null, by_age) == pytest.approx(BY_AGE_ALONE, abs=0.008)
    assert mean_auc(null[0], ["death"], by_tokens_known) == pytest.approx(0.51, abs=0.02)


def test_nothing_is_earned_by_the_time_since_the_last_token(null):
    def recency(histories, person, age, known_by):
        timeline = np.sort(histories.person * 1e5 + histories.known_age_days)
        return timeline[timeline.searchsorted(person * 1e5 + known_by, "right") - 1] - person * 1e5 - age

    assert mean_auc(*null, recency) == pytest.approx(0.5, abs=0.012)


def test_short_follow_up_does_not_make_the_controls_younger_than_those_at_risk(null):
    histories, codes = null
    # Half of the people leave after a year of a band, so each of their days would weigh five times too much.
    leaves = np.where(np.arange(len(histories)) % 2, 61 * YEAR, np.inf).astype(np.float32)
    short = replace(histories, end_age_days=np.minimum(histories.end_age_days, leaves[:, None]))
    assert mean_auc(short, codes, by_age, replace(DESIGN, ages=(60, 65))) == pytest.approx(BY_AGE_ALONE, abs=0.015)


def test_controls_are_a_fair_sample_of_the_time_at_risk_also_in_old_age(null):
    histories, _ = null
    bands = pl.from_arrow(band_auc(StandIn(["death"], by_age), lambda: [histories], DESIGN).bands)
    years = (histories.end_age_days[:, 2] / YEAR - 75).clip(0, 5).sum()
    assert bands.filter(band_start_years=75)["n_controls"].sum() == pytest.approx(years / 5, rel=0.04)


def test_the_other_sex_is_in_no_table_even_with_stray_diagnoses(null):
    histories, _ = null
    token, firsts = histories.token.copy(), histories.offsets[:-1]
    token[firsts[::3]] = histories.names.index("female")
    histories, model = replace(histories, token=token), StandIn(["C61"], by_age)
    rows = auc(histories, ["C61"], by_age)
    assert rows["sex"].to_list() == ["male", "both"] and rows.drop("sex").n_unique() == 1
    incidence = incidence_of(histories, model)
    assert {*incidence.by_age()["sex"].to_pylist(), *incidence.by_bin()["sex"].to_pylist()} == {"male"}


def test_a_lethal_cancer_is_not_foretold_by_having_lived_to_enter():
    histories, _ = world(people=40_000, diseases=1, lethal_cancer=True, recruited=(2006, 2010))

    def has_entered(histories, person, age, known_by):
        return age > histories.entry_age_days[person]

    assert mean_auc(histories, ["C25"], has_entered) == 0.5
    assert mean_auc(histories, ["C25"], has_entered, replace(DESIGN, authors_rule=True)) > 0.6
    at_55 = pl.from_arrow(incidence_of(histories, StandIn(["C25"], by_age)).by_age()).filter(pl.col("age_years") < 60)
    assert at_55["n_cases"].sum() / at_55["person_years"].sum() == pytest.approx(0.01 / 3 * 1.6**-0.45, rel=0.12)


def test_a_pile_up_at_the_first_contact_is_neither_incidence_nor_discrimination():
    histories, _ = world(washout_days=180, pile_up_days=180)

    def is_new(histories, person, age, known_by):
        return age - histories.records_start_age_days[person] <= 180

    assert mean_auc(histories, ["I21"], is_new) == 0.5
    at_60 = pl.from_arrow(incidence_of(histories, StandIn(["I21"], by_age)).by_age())
    at_60 = at_60.filter(pl.col("age_years").is_between(55, 64))
    assert at_60["n_cases"].sum() / at_60["person_years"].sum() == pytest.approx(0.01, rel=0.1)


def test_time_abroad_holds_no_case_and_no_control(null):
    histories, codes = null
    away = np.tile(np.float32([60, 63, 64]) * YEAR, (len(histories), 1)).round()
    absent = replace(histories, absence_offsets=np.arange(len(histories) + 1), absence_age_days=away)
    assert mean_auc(absent, codes, lambda h, p, age, k: (age > away[0, 0]) & (age <= away[0, 2])) == 0.5
    years = set(incidence_of(absent, StandIn(["I21"], by_age)).by_age()["age_years"].to_pylist())
    assert years & {59, 61, 62, 64} == {59, 64}


def test_a_stay_that_is_coded_at_discharge_does_not_foretell_its_death():
    histories, _ = world(people=8000, diseases=1, fatal_stay_share=0.7)

    def is_admitted(histories, person, age, known_by):
        return known_age(histories, "J96")[person] <= known_by

    assert mean_auc(histories, ["death"], is_admitted) == 0.5
    assert mean_auc(replace(histories, known_age_days=histories.age_days), ["death"], is_admitted) > 0.8


def test_drift_earns_no_auc_and_reaches_incidence():
    histories, _ = world(diseases=1, drift=0.05)

    def true_hazard(histories, person, age, known_by):
        day = np.nan_to_num(histories.birth_day[person] + age, nan=19_000)
        since_2010 = (np.maximum(day, (date(2000, 1, 1) - date(1970, 1, 1)).days) - 14_610) / YEAR
        return np.log(0.01 / YEAR * 1.6 ** (age / YEAR / 10 - 6) * 1.05**since_2010)

    assert mean_auc(histories, ["I21"], true_hazard) == pytest.approx(BY_AGE_ALONE, abs=0.015)
    (total,) = incidence_of(histories, StandIn(["I21"], true_hazard)).totals()
    assert total["expected_over_observed"] == pytest.approx(1, abs=0.05)


def test_incidence_expects_the_deaths_when_the_weeks_after_an_event_are_hundreds_of_times_as_dangerous():
    histories, _ = world(diseases=1, rate=0.05, death_rate=0.002, deaths_after_i21="uniform", share_dying_after_i21=0.3)

    def true_hazard(histories, person, age, known_by):
        since = age - known_age(histories, "I21")[person]
        of_i21 = np.where((since > 0) & (since <= 30), 0.01 / (1 - 0.01 * (since.clip(1, 30) - 1)), 0)
        return np.log(0.002 / YEAR * 2.5 ** (age / YEAR / 10 - 6) + of_i21)

    (total,) = incidence_of(histories, StandIn(["death"], true_hazard)).totals()
    assert total["n_cases"] > 2500 and total["expected_over_observed"] == pytest.approx(1, abs=0.04)
    assert total["ratio_low"] < 1 < total["ratio_high"]


def frail_people(n, seed, codes):
    """Followed from 60 to 65. A frailty that the model knows, through the draw key, multiplies every rate of 0.02."""
    rng = np.random.default_rng(seed)
    frailty = rng.gamma(1, 1, n)
    onset = np.ceil((60 + rng.exponential(size=(n, len(codes))) / 0.02 / frailty[:, None]) * YEAR)
    onset = np.column_stack([np.zeros(n), onset])
    person, token = np.nonzero(onset <= 65 * YEAR)
    order = np.lexsort((onset[person, token], person))
    offsets, start = np.append(0, np.bincount(person).cumsum()), np.full(n, 60 * YEAR)
    ages, ends = onset[person, token][order], np.full((n, 3), 65 * YEAR)
    return Histories.of(["male", *codes], offsets, token[order], ages, start, start, ends, np.arange(n)), frailty


def test_the_intervals_of_a_mean_auc_and_of_a_ratio_hold_where_the_same_people_get_many_diseases():
    codes, design = [f"K{i:02}" for i in range(30)], replace(DESIGN, ages=(60, 65), min_band_cases=1)
    means, ratios = [], []
    for seed in range(200):
        histories, frailty = frail_people(400, seed, codes)
        rows = auc(histories, codes, lambda h, p, *_, frailty=frailty: frailty[h.draw_key[p]], design).filter(
            sex="both"
        )
        means.append(mean_aucs(rows.with_columns(role=0, label=0)).row(0, named=True))
        one_rate = ModelledIncidence(StandIn(codes, lambda h, p, *_: np.full(len(p), np.log(0.02 / YEAR))), design)
        one_rate.add(histories)
        ratios += one_rate.totals()
    for results, name, prefix in ((means, "mean_auc", "mean_auc"), (ratios, "expected_over_observed", "ratio")):
        truth = np.mean([row[name] for row in results])
        covered = np.mean([row[f"{prefix}_low"] < truth < row[f"{prefix}_high"] for row in results])
        assert covered >= 0.92

    db = duckdb.connect()
    db.execute(query("macros"))
    [(margin,)] = db.sql("SELECT mean_auc_margin(auc, ci_low, ci_high, control_error) FROM rows").fetchall()
    assert means[-1]["mean_auc_high"] - means[-1]["mean_auc"] == pytest.approx(margin)
