"""The Cox model and the matched Nelson-Aalen ratio, against known hazards and lifelines on one row a spell."""

from dataclasses import replace
from datetime import date
from itertools import pairwise, permutations

import numpy as np
import pandas as pd
import pytest
from delphi_models import YEAR, cohort_with_late_entry, histories_of
from lifelines import CoxTimeVaryingFitter, NelsonAalenFitter
from scipy.optimize import brentq
from world_histories import histories_of_world
from worlds import Population, World

from lifecourse.models.explain.cox import cox_ratios
from lifecourse.models.explain.exposure import NEVER, Exposure, OnsetsByToken, Ratio
from lifecourse.models.explain.matched import ControlPool, MatchedCohort


def cohort(n_people, first_years=1.0, later=1.0, confounding=1.0, seed=0):
    """Seen for 15 years from 30 to 60. The token multiplies the rate by `first_years` for two years, then by `later`.

    Both come sooner in men and in old age. A third of people have another token from birth, which multiplies both.
    """
    rng = np.random.default_rng(seed)
    sex, has_other = rng.integers(0, 2, n_people), rng.random(n_people) < 1 / 3
    pace = (1 + sex) * np.where(has_other, confounding, 1)

    def by(years):
        return (years / 100) ** 2

    def age_at(cumulative):
        return 100 * np.sqrt(cumulative)

    onset, draw = age_at(rng.exponential(size=n_people) / pace), rng.exponential(size=n_people) * 3 / pace
    early = np.clip(draw - by(onset), 0, first_years * (by(onset + 2) - by(onset)))
    event = age_at(np.minimum(draw, by(onset)) + early / first_years + np.maximum(draw - by(onset) - early, 0) / later)
    start = rng.integers(30 * 365, 60 * 365, n_people)
    onset, event = (np.ceil(years * YEAR).astype(np.int64) for years in (onset, event))
    end = start + 15 * 365
    people = np.flatnonzero(event > start)
    columns = (sex, start, np.minimum(event, end), event <= end, np.where(onset <= end, onset, NEVER))
    return Exposure(people, *(column[people] for column in columns)), np.where(has_other, 0, NEVER)


def both(exposure, others=()):
    return [[r.estimate for r in each] for each in (cox_ratios(exposure, others), MatchedCohort(exposure, 0).ratios())]


@pytest.mark.parametrize("truth", [1, 5, 0.3])
def test_both_find_a_lasting_effect(truth):
    for overall, *_ in both(cohort(40_000, truth, truth)[0]):
        assert overall.ratio == pytest.approx(truth, rel=0.12)


def test_both_see_an_effect_end():
    exposure, _ = cohort(100_000, first_years=6)
    for _, first_weeks, *bands in both(exposure):
        assert [band.ratio for band in bands] == pytest.approx([6, 6, 1, 1, 1, 1], rel=0.2)
        assert 2 < first_weeks.ci_low < 6 < first_weeks.ci_high
    curve = {point.years_since: point.result.estimate.ratio for point in MatchedCohort(exposure, 0).curve()}
    assert curve[0.5] > 5 > curve[1.5] > curve[2.5] > curve[4.5]
    assert curve[9.5] == pytest.approx(1, rel=0.25)


def test_only_the_cox_model_adjusts_for_another_token():
    exposure, other = cohort(40_000, confounding=3)
    (cox, *_), (matched, *_) = both(exposure, [other])
    assert cox.ratio == pytest.approx(1, rel=0.1) and matched.ratio > 1.2


def test_person_days_give_the_fit_of_one_row_a_spell():
    exposure, _ = cohort(2500, 3, 3)
    other = np.random.default_rng(1).integers(0, 100 * 365, 2500)
    rows = []
    for i, person in enumerate(exposure.people):
        start, stop, onset = exposure.start[i], exposure.stop[i], exposure.onset[i]
        edges = sorted({start, stop, *(age for age in (onset, other[person]) if start < age < stop)})
        for low, high in pairwise(edges):
            is_case = exposure.is_case[i] and high == stop
            rows.append((low, high, is_case, exposure.stratum[i], float(onset <= low), float(other[person] <= low)))
    spells = pd.DataFrame(rows, columns=["start", "stop", "is_case", "sex", "token", "other"])
    plain = CoxTimeVaryingFitter().fit(spells, "is_case", strata="sex").summary.loc["token"]
    result = cox_ratios(exposure, [other])[0]
    expected = plain[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%"]].tolist()
    assert result.estimate == pytest.approx(expected, rel=0.015)
    assert (result.n_cases, result.n_exposed_cases) == (spells.is_case.sum(), spells.query("token > 0").is_case.sum())


def test_the_penalty_is_a_normal_prior_with_a_standard_deviation_of_two():
    """In one year of age: 2 cases among 10 exposed people, and 3 among 2,000 others. The crude ratio is 133."""
    people = np.arange(2010)
    is_case, onset = np.isin(people, [0, 1, 10, 11, 12]), np.where(people < 10, 0, NEVER)
    exposure = Exposure(people, 0 * people, np.full(2010, 10), np.full(2010, 310), is_case, onset)

    def exposed_share(log_ratio):
        return 1 / (1 + 200 * np.exp(-log_ratio))

    mode = brentq(lambda log_ratio: 2 - 5 * exposed_share(log_ratio) - log_ratio / 2**2, 0, 10)
    information = 5 * exposed_share(mode) * (1 - exposed_share(mode)) + 1 / 2**2
    assert cox_ratios(exposure)[0].estimate == pytest.approx(Ratio.from_log(mode, 1 / information), rel=0.01)


def test_the_curve_is_the_smoothed_slope_of_the_nelson_aalen_estimate():
    exposure, _ = cohort(4000, 3, 3)
    is_exposed = exposure.onset < exposure.stop
    stop, entry = ((ages - exposure.onset)[is_exposed] for ages in (exposure.stop, exposure.start))
    fitter = NelsonAalenFitter(nelson_aalen_smoothing=False)
    fitter.fit(stop, exposure.is_case[is_exposed], entry=np.maximum(entry, 0))
    steps = fitter.cumulative_hazard_.iloc[:, 0].diff().dropna()
    point = MatchedCohort(exposure, 0).curve()[8]
    kernel = np.exp(-0.5 * (steps.index.to_numpy() / YEAR - point.years_since) ** 2) / np.sqrt(2 * np.pi)
    assert point.rate_per_year == pytest.approx(steps.to_numpy() @ kernel, rel=0.01)


def test_the_matched_interval_covers_the_truth_though_controls_are_drawn_many_times():
    estimates = [MatchedCohort(cohort(4000, 2, 2, seed=seed)[0], seed).ratios()[0].estimate for seed in range(300)]
    assert 0.92 < np.mean([low < 2 < high for _, low, high in estimates]) < 0.98


def test_controls_are_of_the_same_sex_and_at_risk_without_the_token_at_that_age():
    exposure, _ = cohort(3000)
    sex, age = np.tile([0, 1], 500), np.linspace(20 * 365, 90 * 365, 1000).astype(np.int64)
    fits = (exposure.stratum == sex[:, None]) & (exposure.start <= age[:, None])
    fits &= np.minimum(exposure.stop, exposure.onset) > age[:, None]
    controls, has_any = ControlPool(exposure, 0).draw(sex, age)[:, None], fits.any(axis=1)
    assert 500 < has_any.sum() < 1000
    assert (np.take_along_axis(fits, controls, axis=1) | (controls < 0)).all()
    assert (controls[fits.sum(axis=1) > 20] >= 0).all() and (controls[~has_any] < 0).all()


def test_years_before_entry_are_not_taken_for_survival():
    """Counted from birth, those with an early token would seem to be protected from death."""
    onsets = OnsetsByToken(cohort_with_late_entry(100_000))
    for outcome, truth in (("death", 1), ("I10", 4), ("C50", 1)):
        for overall, *_ in both(onsets.exposure("E11", outcome)):
            assert overall.ratio == pytest.approx(truth, rel=0.15)


NULL_WORLDS = {
    "plain, but for coding at discharge": {"fatal_stay_share": 0.7},
    "a lethal cancer before entry": {"recruited": (2006, 2010), "lethal_cancer": True},
    "a register from 2005": {"register_opens": date(2005, 1, 1), "backdated_share": 0.02},
    "a pile-up": {"pile_up_days": 180},
    "drift": {"drift": 0.1},
}


@pytest.mark.parametrize("twist", NULL_WORLDS.values(), ids=NULL_WORLDS)
def test_few_intervals_exclude_one_in_a_null_world(twist):
    population = Population(World(people=10_000, diseases=12, **twist))
    onsets = OnsetsByToken(histories_of_world(population, twist.get("pile_up_days", 0)))
    results = [both(onsets.exposure(*pair)) for pair in permutations(population.world.common, 2)]
    for method in (0, 1):
        overall = [result[method][0] for result in results]
        assert np.mean([not low < 1 < high for _, low, high in overall]) <= 0.1
        assert np.mean([np.log(each.ratio) for each in overall]) == pytest.approx(0, abs=0.025)
    if "fatal_stay_share" in twist:
        assert "J96" in population.events["code"] and not cox_ratios(onsets.exposure("J96", "death"))[0].n_exposed


def test_the_most_extreme_of_many_null_ratios_keep_their_coverage_once_widened():
    log_ratios = np.random.default_rng(0).normal(0, 0.3, (400, 500))
    extremes = np.take_along_axis(log_ratios, np.abs(log_ratios).argsort()[:, -20:], axis=1)
    plain = [Ratio.from_log(log_ratio, 0.3**2) for log_ratio in extremes.ravel()]
    assert np.mean([low < 1 < high for _, low, high in plain]) < 0.1
    assert np.mean([low < 1 < high for _, low, high in (each.picked(20 / 500) for each in plain)]) == pytest.approx(
        0.95, abs=0.01
    )
    assert plain[0].picked(1) == pytest.approx(plain[0]) and Ratio().picked(0.1) == Ratio()


def test_longer_records_that_hold_more_of_everything_make_no_effect():
    """Records start at any age, and old diseases come to light over ten years."""
    histories = histories_of_world(Population(World(people=30_000, diseases=2, rate=0.03, pile_up_days=3650)))
    exposure = OnsetsByToken(histories.undated()).exposure("I21", "C18")
    by_sex_alone = replace(exposure, stratum=histories.sex[exposure.people])
    assert cox_ratios(by_sex_alone)[0].estimate.ci_high < 1
    for overall, *_ in both(exposure):
        assert overall.ci_low < 1 < overall.ci_high


def test_who_is_at_risk_and_exposed():
    people = histories_of(
        [("male", 0), ("I10", 100), ("E11", 300)],  # before the records start
        [("male", 0), ("smoking_low", 400), ("E11", 500), ("I10", 500)],
        [("male", 0), ("E11", 150), ("smoking_high", 400), ("I10", 700)],
        [("male", 0), ("E11", 600), ("I10", 950)],  # after the register ends
        starts=200,
        entries=350,
        ends=[900, 900, 1000],
    )
    exposure = OnsetsByToken(people).exposure("E11", "I10")
    assert exposure.people.tolist() == [1, 2, 3] and exposure.stop.tolist() == [500, 700, 900]
    assert cox_ratios(exposure)[0][:4] == (3, 2, 2, 1)  # a token of the same day is not yet an exposure
    assert exposure.start.tolist() == [350] * 3
    coded_late = OnsetsByToken(replace(people, known_age_days=people.age_days + 400)).exposure("E11", "I10")
    assert cox_ratios(coded_late)[0][:4] == (3, 2, 1, 1)
    away = np.float32([[400, 520, 520]] * 4)  # the second person's I10 falls in the absence
    absent = OnsetsByToken(replace(people, absence_offsets=np.arange(5), absence_age_days=away)).exposure("E11", "I10")
    assert absent.start.tolist() == [350, 350, 520, 350, 520] and cox_ratios(absent)[0][:4] == (3, 1, 2, 1)
    assert not len(OnsetsByToken(people).exposure("E11", "C56").people)  # of women
    assert OnsetsByToken(people).exposure("smoking_high", "I10").start.tolist() == [400, 400]


@pytest.mark.parametrize("pair", [("Z99", "I10"), ("E11", "Z99"), ("smoking_high", "I10"), ("E11", "I10")])
def test_with_nothing_to_compare_there_is_no_ratio(pair):
    people = histories_of([("male", 0), ("E11", 10), ("I10", 20)], [("female", 0), ("I10", 15)], ends=100)
    exposure = OnsetsByToken(people).exposure(*pair)
    assert both(exposure) == [[Ratio()] * 8] * 2 and MatchedCohort(exposure, 0).curve() == []
