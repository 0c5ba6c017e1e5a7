"""Weights, ranks and calibration of one outcome, against other libraries and against a known truth."""

from statistics import NormalDist

import numpy as np
import pytest
import statsmodels.api as sm
from lifelines import AalenJohansenFitter, KaplanMeierFitter
from scipy.special import expit, logit
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from lifecourse.models.metrics.calibration import brier_score, deciles, net_benefit, slope_and_intercept
from lifecourse.models.metrics.censoring import Observation, chance_still_seen, days_seen_but_for_death
from lifecourse.models.metrics.delong import paired_test
from lifecourse.models.metrics.weighted import Weighted, auc_variance, discrimination
from lifecourse.models.metrics.window_measures import measure, risk_while_seen

DAYS = 1826


def random_sample(seed, n=500, places=2):
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-1.5, 1, n)).round(places).clip(10.0**-places, 0.99)
    return rng.random(n) < risk**1.3, risk, rng.choice([1, 1.3, 2.5, 4], n)


def classes(is_case, score, weight):
    return [Weighted(score[chosen], weight[chosen]) for chosen in (is_case, ~is_case)]


def uncensored(is_case, score, is_risk=False):
    everyone = np.ones(len(score), dtype=np.int32)
    return measure(score, everyone > 0, is_case * everyone, Observation.of(everyone, 0 * everyone, 1), is_risk)


@pytest.mark.parametrize("seed", range(5))
def test_weighted_measures_with_ties_equal_those_of_scikit_learn(seed):
    is_case, risk, weight = sample = random_sample(seed)
    found = [*discrimination(*classes(*sample)), brier_score(*classes(*sample))]
    references = (roc_auc_score, average_precision_score, brier_score_loss)
    assert found == pytest.approx([reference(is_case, risk, sample_weight=weight) for reference in references])


@pytest.mark.parametrize(("n", "places"), [(500, 1), (501, 2), (777, 9)])
def test_deciles_equal_those_of_scikit_learn(n, places):
    is_case, risk, _ = random_sample(0, n, places)
    found = deciles(risk, *classes(is_case, risk, np.ones(n)))
    observed, predicted = calibration_curve(is_case, risk, n_bins=10, strategy="quantile")
    assert found["observed_risk"] == pytest.approx(observed)
    assert found["predicted_risk"] == pytest.approx(predicted)
    assert (found["n_people"].sum(), found["n_cases"].sum()) == (n, is_case.sum())


def test_net_benefit_equals_its_definition():
    is_case, risk, weight = sample = random_sample(0)
    found = net_benefit(*classes(*sample), [0.1, 0.25])
    for place, threshold in enumerate([0.1, 0.25]):
        gain = np.where(is_case, 1, -threshold / (1 - threshold))
        assert found["net_benefit"][place] == pytest.approx(np.average(gain * (risk >= threshold), weights=weight))
        assert found["net_benefit_of_all"][place] == pytest.approx(np.average(gain, weights=weight))


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize(("n", "stretch", "shift"), [(500, 1, 0), (80_000, 1, 0), (500, 2, -8), (500, -0.02, 4)])
def test_slope_and_intercept_equal_those_of_statsmodels(n, stretch, shift):
    is_case, risk, weight = random_sample(1, n, 9)
    x = logit(risk) * stretch + shift
    found = slope_and_intercept(*classes(is_case, expit(x), weight))
    for name, terms, offset in (("slope", sm.add_constant(x), None), ("intercept", np.ones(n), x)):
        model = sm.GLM(is_case, terms, sm.families.Binomial(), offset=offset, var_weights=weight)
        fit = model.fit(cov_type="HC0", start_params=None if offset is None else [-shift])
        values = [found[f"calibration_{name}{ending}"] for ending in ("", "_low", "_high")]
        assert values == pytest.approx([fit.params[-1], *fit.conf_int()[-1]], abs=1e-4)


def test_equal_or_perfect_risks_have_no_slope():
    is_case = np.arange(100) < 30
    equal, perfect = (uncensored(is_case, risk, True) for risk in (np.full(100, 0.5), is_case.astype(float)))
    assert equal.summary["calibration_intercept"] == pytest.approx(logit(0.3))
    assert equal.deciles["n_people"].tolist() == [100]
    assert np.isnan([equal.summary["calibration_slope"], perfect.summary["calibration_slope"]]).all()


@pytest.mark.filterwarnings("ignore:Tied event times")
@pytest.mark.parametrize("seed", range(3))
def test_survival_estimates_with_ties_equal_those_of_lifelines(seed):
    rng = np.random.default_rng(seed)
    day, fate = rng.integers(1, 21, 400), rng.integers(0, 3, 400)  # lost, case, died
    chance = chance_still_seen(day, fate == 0, 20)
    # On one day, losses come after events.
    times = day + (fate == 0) / 2
    assert chance == pytest.approx(KaplanMeierFitter().fit(times, fate == 0).predict(np.arange(21)).to_numpy())
    fit = AalenJohansenFitter(seed=0, calculate_variance=False).fit(times, fate, 1)
    assert np.mean((fate == 1) / chance[day]) == pytest.approx(fit.cumulative_density_.iloc[-1, 0])

    dies = fate > 0
    seen = Observation.of(np.where(dies, 20, day), day * dies, 20)
    observed = measure(None, day > 0, day * dies, seen, False).summary["observed_risk"]
    assert observed == pytest.approx(1 - KaplanMeierFitter().fit(day, dies).predict(20))


def simulated(lost_per_window, n=200_000):
    """The measures of the true risks, and their AUC and precision without losses. Death goes with the disease."""
    rng = np.random.default_rng(0)
    frailty = rng.normal(size=n)
    rate, death_rate = 0.1 * np.exp(0.8 * frailty), 0.2 * np.exp(0.7 * frailty)
    risk = rate / (rate + death_rate) * -np.expm1(-rate - death_rate)
    onset, death, lost = (
        np.ceil(DAYS * rng.exponential(1 / r, n)).clip(1, DAYS + 1).astype(int)
        for r in (rate, death_rate, lost_per_window)
    )
    seen_days = np.where(death <= lost, DAYS, lost.clip(max=DAYS))
    is_case = onset <= death.clip(max=DAYS)
    seen = Observation.of(seen_days, death * (death <= lost), DAYS)
    result = measure(risk, seen_days > 0, onset * (is_case & (onset <= seen_days)), seen, True)
    return result, (roc_auc_score(is_case, risk), average_precision_score(is_case, risk))


@pytest.mark.parametrize("lost_per_window", [1e-9, 1.5])
def test_true_risks_come_out_calibrated(lost_per_window):
    result, ranks = simulated(lost_per_window)
    found = result.summary
    assert found["observed_risk"] == pytest.approx(found["predicted_risk"], rel=0.02)
    assert [found["calibration_slope"], found["calibration_intercept"]] == pytest.approx([1, 0], abs=0.03)
    assert result.deciles["observed_risk"] == pytest.approx(result.deciles["predicted_risk"], abs=0.01)
    assert [found["weighted_auc"], found["weighted_average_precision"]] == pytest.approx(ranks, abs=0.01)


def test_under_heavy_censoring_unweighted_figures_are_far_off():
    result, (_, precision) = simulated(1.5)
    found = result.summary
    assert found["n_censored"] > 0.6 * found["n_people"]
    assert found["n_cases"] / found["n_people"] < 0.7 * found["predicted_risk"]
    assert found["n_cases"] / (found["n_people"] - found["n_censored"]) > 1.5 * found["predicted_risk"]
    assert found["average_precision"] > precision + 0.05


def test_shuffled_scores_rank_no_better_than_chance():
    rng = np.random.default_rng(0)
    is_case, risk, _ = random_sample(0, 2000)
    assert uncensored(is_case, risk).summary["auc"] > 0.7
    aucs = [uncensored(is_case, rng.permutation(risk)).summary["auc"] for _ in range(100)]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.01)


def test_intervals_cover_the_truth_in_95_percent_of_repeats_with_200_cases():
    rng, is_case = np.random.default_rng(0), np.arange(2200) < 200
    prior = logit(200 / 2200)
    auc, weaker_auc = NormalDist().cdf(1 / 2**0.5), NormalDist().cdf(1 / 2)
    covered = []
    for _ in range(2000):
        marker = rng.normal(is_case)
        found = uncensored(is_case, expit(prior + marker - 0.5), True).summary
        test = paired_test(is_case, marker, marker + rng.normal(size=2200))
        covered.append(
            [
                found["ci_low"] <= auc <= found["ci_high"],
                found["calibration_slope_low"] <= 1 <= found["calibration_slope_high"],
                abs(test.auc_a - test.auc_b - (auc - weaker_auc)) <= 1.96 * test.difference_variance**0.5,
            ]
        )
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.02)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_weighted_variance_with_ties_is_that_of_the_paired_test(is_weighted):
    is_case, risk, weight = random_sample(0, places=1)
    weight = weight if is_weighted else np.ones_like(weight)
    test = paired_test(is_case, risk, -risk, weight if is_weighted else None)
    assert auc_variance(*classes(is_case, risk, weight), test.auc_a) == pytest.approx(test.variance_a)


def test_weighted_intervals_cover_the_truth_when_over_half_are_censored():
    rng, n, days, covered = np.random.default_rng(0), 2000, 50, []

    def lives(n):
        marker = rng.normal(size=n)
        return marker, marker + rng.normal(size=n), np.ceil(days * rng.exponential(10 / np.exp(marker))).astype(int)

    *scores, onset = lives(500_000)
    auc, weaker_auc = (roc_auc_score(onset <= days, score) for score in scores)
    for _ in range(1000):
        marker, weaker, onset = lives(n)
        seen_days = np.ceil(days * rng.exponential(1, n)).clip(max=days).astype(int)
        seen, onset = Observation.of(seen_days, 0 * onset, days), onset * (onset <= seen_days)
        found = measure(marker, seen_days > 0, onset, seen, False).summary
        kept = seen.weight(onset) > 0
        test = paired_test(onset[kept] > 0, marker[kept], weaker[kept], seen.weight(onset)[kept])
        covered.append(
            [
                found["weighted_ci_low"] <= auc <= found["weighted_ci_high"],
                abs(test.auc_a - test.auc_b - (auc - weaker_auc)) <= 1.96 * test.difference_variance**0.5,
            ]
        )
    assert found["n_censored"] > n / 2
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 2, abs=0.02)


def test_true_risks_expect_the_deaths_that_are_seen_where_most_people_are_lost_early():
    rng, days = np.random.default_rng(0), 1826
    rate = rng.gamma(0.5, 0.8, 200_000) / days
    dies_on, lost_on = np.ceil(rng.exponential(1 / rate)).clip(max=1e6).astype(int), rng.integers(1, 2400, len(rate))
    dies = dies_on <= np.minimum(lost_on, days)
    seen_days, death_day = np.where(dies, days, np.minimum(lost_on, days)), dies_on * dies

    def expected_over_observed(over_days):
        return -np.expm1(-rate * over_days).sum() / dies.sum()

    exposed_days = days_seen_but_for_death(seen_days, death_day, days)
    assert expected_over_observed(exposed_days) == pytest.approx(1, abs=0.015)
    assert expected_over_observed(seen_days) > 1.05

    seen = Observation.of(seen_days, death_day, days)
    while_seen = risk_while_seen(-np.expm1(-rate * days), exposed_days, death_day[dies], seen)
    assert while_seen.sum() / dies.sum() == pytest.approx(1, abs=0.015)


def test_the_intervals_of_the_deciles_are_wilsons_and_cover_the_true_risks_under_censoring():
    rng, covered = np.random.default_rng(1), []
    for _ in range(150):
        risk, lost_on = rng.uniform(0.05, 0.4, 3000), rng.integers(1, 3000, 3000)
        onset_day = rng.integers(1, DAYS + 1, len(risk)) * (rng.random(len(risk)) < risk)
        seen = Observation.of(lost_on.clip(max=DAYS), np.zeros_like(lost_on), DAYS)
        found = measure(risk, risk > 0, onset_day * (onset_day <= lost_on), seen, True).deciles
        covered += [
            (found["observed_low"] < found["predicted_risk"]) & (found["predicted_risk"] < found["observed_high"])
        ]
    assert 0.93 < np.mean(covered) < 0.97

    found = deciles(risk**4, *classes(rng.random(len(risk)) < risk**4, risk**4, np.ones(len(risk))))
    low, high = sm.stats.proportion_confint(found["n_cases"], found["n_people"], method="wilson")
    assert 0 in found["n_cases"]
    assert [*found["observed_low"], *found["observed_high"]] == pytest.approx([*low, *high], abs=1e-9)
