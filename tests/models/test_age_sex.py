import math

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from lifelines import NelsonAalenFitter
from made_up_histories import Person, histories_of, in_batches, random_people

from lifecourse.models.age_sex import AGE_YEARS, AgeSexModel, _pooled, fit_rates, in_wide_spans

YEAR = 365.25
UNIONS = [["I21", "I10"], ["C50", "E11"]]


@pytest.fixture(scope="module")
def people():
    return random_people(3000, seed=1)


@pytest.fixture(scope="module")
def rates(people):
    return pl.from_arrow(fit_rates([histories_of(people)], UNIONS)[0])


@pytest.mark.parametrize("outcome", ["C50", "I10", "death", "I10+I21", "C50+E11"])
@pytest.mark.parametrize("sex", ["female", "male"])
def test_cumulative_hazard_equals_lifelines_with_late_entry_and_register_ends(people, rates, outcome, sex):
    spells = []
    for person in people:
        codes = outcome.split("+")
        (start, end), onset = min(map(person.span, codes)), min(person.events.get(code, math.inf) for code in codes)
        start = max(start, person.span("death")[0])
        if person.sex == sex and min(onset, end) > start:
            spells.append((start, min(onset, end), onset <= end))
    start, stop, is_case = np.array(spells).T
    fitter = NelsonAalenFitter(nelson_aalen_smoothing=False).fit(stop, is_case, entry=start)

    ours = rates.filter(outcome=outcome, sex=sex).sort("age_years")
    birthdays = np.ceil((ours["age_years"].to_numpy() + 1) * YEAR)
    theirs = fitter.cumulative_hazard_at_times(birthdays).fillna(0)  # undefined there until someone has entered
    np.testing.assert_allclose(ours["cumulative_hazard"], theirs, atol=1e-9)
    assert ours["n_cases"].sum() == is_case.sum()
    assert ours["person_years"].sum() == pytest.approx((stop - start).sum() / YEAR)


def test_batching_changes_nothing(people, rates):
    assert pl.from_arrow(fit_rates(in_batches(histories_of(people), 700), UNIONS)[0]).equals(rates)


def test_a_constant_rate_is_recovered_at_every_age():
    onsets = np.ceil(np.random.default_rng(0).exponential(YEAR / 0.02, 40_000))
    people = [Person("female", {"I10": onset} if onset <= 30_000 else {}) for onset in onsets]
    rates = pl.from_arrow(fit_rates([histories_of(people)])[0]).filter(outcome="I10")
    np.testing.assert_allclose(rates.filter(pl.col("age_years") < 80)["rate_per_year"], 0.02, rtol=0.25)
    assert rates.filter(pl.col("age_years") < 80)["rate_per_year"].mean() == pytest.approx(0.02, rel=0.02)


def test_pooling_is_not_biased_where_a_year_has_about_enough_cases():
    cases = np.random.default_rng(0).poisson(18, (40, AGE_YEARS))
    assert np.mean([_pooled(row, np.full(AGE_YEARS, 1800.0))[0] for row in cases]) == pytest.approx(0.01, rel=0.01)


def test_a_rare_disease_of_old_age_keeps_its_trend():
    def true_rate(age):
        return 0.002 * np.exp(0.15 * (age - 70))

    # 16 cases, at the quantiles of that hazard among 1,200 people followed from birth to 70.
    onsets = 70 + np.log((np.arange(16) + 0.5) / 16) / 0.15
    events = [{"G30": round(onset * YEAR)} for onset in onsets] + [{}] * 1184
    people = [Person("female", found, ends=(round(70 * YEAR),) * 3) for found in events]
    rate = pl.from_arrow(fit_rates([histories_of(people)])[0]).filter(outcome="G30", sex="female")["rate_per_year"]
    np.testing.assert_allclose(rate[55:70], true_rate(np.arange(55, 70) + 0.5), rtol=0.25)
    assert rate[100] == rate[69]


def test_rates_are_positive_even_where_nobody_was_seen():
    model = AgeSexModel.from_tables(*fit_rates([histories_of([Person("male", {"I10": 20_000})])]))
    assert model.outcomes == ("I10", "death")
    assert (model.rate_per_day > 0).all()
    assert np.isfinite(model.rate_per_day).all()
    np.testing.assert_array_equal(model.rate_per_day[0], model.rate_per_day[1])
    np.testing.assert_allclose(model.rate_per_day[..., 1], 0.5 / 30_000, rtol=1e-6)


def test_a_disease_of_infancy_has_a_small_rate_in_the_next_years_which_have_no_case():
    people = [Person("female", {"P07": 2} if number < 1000 else {}) for number in range(3000)]
    rates = pl.from_arrow(fit_rates([histories_of(people)])[0]).filter(outcome="P07", sex="female").sort("age_years")
    assert rates["rate_per_year"][0] == pytest.approx(1 / 3, rel=0.01)
    # The 2,000 others would have had half a case in each year.
    np.testing.assert_allclose(rates["rate_per_year"][1:7], 0.5 / 2000, rtol=0.01)
    assert rates["rate_per_year"].min() > 0


def test_two_codes_that_always_come_together_are_no_likelier_than_one():
    histories = histories_of([Person("male", {"I20": age, "I25": age}) for age in range(15_000, 30_000, 50)])
    model = AgeSexModel.from_tables(*fit_rates([histories], [["I20", "I25"]]))
    assert model.outcomes == ("I20", "I25", "death")
    window = (np.float32([20_000]), 0, np.float32([[365] * 3]))
    ((one, either),) = model.window_risks(histories.take(np.array([0])), *window, [["I20"], ["I20", "I21", "I25"]])
    assert either == one > 0


def test_nobody_gives_a_model_with_no_outcome():
    assert AgeSexModel.from_tables(*fit_rates([])).outcomes == ()


def test_window_risks_equal_a_day_by_day_sum_with_ageing_and_death():
    per_day = np.random.default_rng(0).uniform(1e-5, 1e-3, (2, AGE_YEARS, 3)).astype(np.float32)
    model = AgeSexModel(("C50", "I10", "death"), per_day)
    histories = histories_of([Person("female", {}), Person("male", {})])
    ages, observed = np.float32([20_000, 25_100]), np.float32([[1000, 400, 1000], [1000, 1000, 0]])
    targets = [["I10"], ["C50", "I10", "Z99"], ["death"]]
    risks = model.window_risks(histories, ages, 365, observed, targets)

    for sex in range(2):
        for target, (columns, groups) in enumerate([([1], [0]), ([0, 1], [0, 1]), ([2], [2])]):
            free, risk = 1.0, 0.0
            for quarter_day in range(4 * int(observed[sex, groups].min())):
                rate = per_day[sex, int((ages[sex] + 365 + quarter_day / 4) // YEAR)].astype(float) / 4
                risk += free * rate[columns].sum()
                free *= 1 - rate[list({*columns, 2})].sum()
            assert risks[sex, target] == pytest.approx(risk, rel=1e-3)


@pytest.mark.parametrize("slope", [0, 0.08])
def test_wide_spans_rank_their_own_cases_as_the_true_rates_do(slope):
    """300 diseases have about 25 cases in a year of age. Its AUC is within bands of five years, from 50 to 80."""
    ages = np.arange(AGE_YEARS)
    years, truth = np.where((ages >= 40) & (ages < 85), 5000.0, 0), 0.005 * np.exp(slope * (ages - 65))
    cases = np.random.default_rng(0).poisson(years * truth, (300, AGE_YEARS))
    fitted = np.stack([_pooled(row, years)[0] for row in cases])
    columns = {"outcome": np.arange(300), "sex": 0, "age_years": ages[:, None], "n_cases": cases.T}
    columns |= {"person_years": years[:, None], "rate_per_year": fitted.T}
    rates = pa.table({name: np.broadcast_to(values, cases.T.shape).ravel() for name, values in columns.items()})

    def auc(scores):
        score, n = (np.broadcast_to(each, cases.shape)[:, 50:80].reshape(-1, 5) for each in (scores, cases))
        wins = (np.sign(score[:, :, None] - score[:, None]).mean(axis=2) + 1) / 2
        return ((wins * n).sum(axis=1) / n.sum(axis=1)).mean()

    wide = in_wide_spans(rates)["rate_per_year"].to_numpy().reshape(cases.shape)
    assert auc(fitted) > auc(truth) + 0.01
    assert auc(wide) == pytest.approx(auc(truth), abs=0.003)
