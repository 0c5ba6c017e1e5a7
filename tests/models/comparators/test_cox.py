"""Risks from sampled examples with censoring and competing deaths, against the true ones of made-up people."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import logit

from lifecourse.models.comparators import survival
from lifecourse.models.comparators.cox import fit_cox
from lifecourse.models.comparators.predictors import Known, Predictors, Term
from lifecourse.models.comparators.risk_scale import fit_risk_scale
from lifecourse.models.comparators.survival import CASE, CENSORED, DIED, Survival

N, DAYS, LAB = 60_000, 200, "measurement:local:lab"
NAMES = (*(f"snomed:{number}" for number in range(300)), LAB)
RATIOS = {"snomed:0": 4, "snomed:1": 0.5}


@pytest.fixture(scope="module")
def world():
    """Two of 300 codes matter, and both ends of a value that half the people lack. Many die, and half are lost."""
    rng = np.random.default_rng(0)
    age, lab = rng.uniform(40, 80, N), np.where(rng.random(N) < 0.5, rng.normal(50, 10, N), np.nan)
    has = rng.random((N, 300), dtype=np.float32) < np.r_[0.1, 0.3, np.geomspace(0.05, 0.0005, 298)]
    person, token = np.nonzero(np.column_stack([has, ~np.isnan(lab)]))
    value = np.where(token == 300, lab[person], np.nan)
    known = Known(age, np.arange(N) % 2, np.full(N, np.nan), NAMES, person, token, np.full(len(person), 999), value)
    z = np.nan_to_num((lab - 50) / 10).clip(-2.5, 2.5)
    own = 0.05 * np.exp((age - 60) / 30 + has[:, :2] @ np.log([*RATIOS.values()]) + 0.3 * z + 0.2 * z**2) / DAYS
    death = 0.3 * np.exp((age - 60) / 12) / DAYS

    days = np.stack([rng.uniform(0, 2 * DAYS, N).clip(max=DAYS), rng.exponential(1 / own), rng.exponential(1 / death)])
    fate, last_day = np.array([CENSORED, CASE, DIED])[days.argmin(axis=0)], np.ceil(days.min(axis=0)).astype(int)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(survival, "MOST_OF_A_FATE", {CENSORED: 6000, CASE: 2000, DIED: 3000})
        sample = Survival.sampled(np.arange(N), last_day, fate, np.zeros(N, int), rng.random(N), DAYS)

    def risk(days):
        return own / (own + death) * -np.expm1(-(own + death) * days)

    return SimpleNamespace(known=known, sample=sample, risk=risk)


def test_cox_finds_the_true_terms_among_many_and_gives_the_true_risks(world):
    predictors = Predictors.of(world.known)
    matrix, terms = predictors.matrix(world.known), predictors.terms
    assert len(world.sample.example) == 11_000
    model = fit_cox(matrix[world.sample.example], terms, world.sample)
    hazard = model.outcome
    fitted = dict(
        zip((terms[c] for c in hazard.columns), zip(hazard.log_ratios, hazard.variances**0.5, strict=True), strict=True)
    )
    assert Term(LAB, "value_squared") in fitted and len(fitted) < 18
    for token, ratio in RATIOS.items():
        log_ratio, error = fitted[Term(token, "present")]
        assert error < 0.1 and abs(log_ratio - np.log(ratio)) < 3 * error
    for days in (40, DAYS):
        risks, true = model.risks(matrix, days), world.risk(days)
        assert risks.sum() / true.sum() == pytest.approx(1, abs=0.08)
        assert np.median(np.abs(np.log(risks / true))) < 0.12


def test_a_rare_disease_that_soon_kills_does_not_derail_the_fit():
    rng, n = np.random.default_rng(2), 6000
    ill = np.arange(60)
    onset = np.ceil(rng.exponential(DAYS / np.where(np.arange(n) < len(ill), 3, 0.03))).astype(int)
    sample = Survival.sampled(np.arange(n), onset.clip(max=DAYS), onset <= DAYS, np.zeros(n, int), rng.random(n), DAYS)
    records = ill, ill * 0, np.full(len(ill), 999), np.full(len(ill), np.nan)
    known = Known(rng.uniform(40, 80, n), np.arange(n) % 2, np.full(n, np.nan), ("C25",), *records)
    predictors = Predictors.of(known)
    risks = fit_cox(predictors.matrix(known), predictors.terms, sample).risks(predictors.matrix(known), DAYS)
    assert [risks[ill].mean(), risks[len(ill) :].mean()] == pytest.approx(-np.expm1([-3, -0.03]), rel=0.15)


def test_log_odds_that_are_shifted_and_too_extreme_become_the_true_risks(world):
    log_odds, sample = 1.4 * logit(world.risk(DAYS)) + 3, world.sample
    scale = fit_risk_scale(log_odds[sample.example], sample, sample.example % 2 == 0, DAYS)
    assert scale.slope == pytest.approx(1 / 1.4, abs=0.08)
    assert scale.risks(log_odds).sum() / world.risk(DAYS).sum() == pytest.approx(1, abs=0.05)


def test_the_level_is_that_of_the_latest_windows_and_goes_on_past_the_days_seen():
    """Earlier windows had three times the rate. Nobody in the latest is seen for more than half of it."""
    rng, back = np.random.default_rng(1), np.arange(12_000) % 2
    onset = np.ceil(rng.exponential(DAYS / np.where(back, 0.9, 0.3))).astype(int)
    last_day = np.minimum(onset, np.where(back, DAYS, DAYS // 2))
    sample = Survival.sampled(np.arange(len(back)), last_day, onset == last_day, back, rng.random(len(back)), DAYS)
    nothing = np.zeros(0, int)
    alike = Known(np.full(len(back), 60.0), back * 0, np.full(len(back), np.nan), ("I10",), *[nothing] * 4)
    predictors, log_odds = Predictors.of(alike), np.zeros(len(back))
    matrix = predictors.matrix(alike)
    risks = (
        fit_cox(matrix, predictors.terms, sample).risks(matrix, DAYS),
        fit_risk_scale(log_odds, sample, back < 0, DAYS).risks(log_odds),
    )
    assert np.array(risks) == pytest.approx(-np.expm1(-0.3), rel=0.1)
