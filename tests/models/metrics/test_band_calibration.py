import numpy as np
import polars as pl
import pytest
from made_up_histories import CODES, Person, histories_of, in_batches, known_age, random_people

from lifecourse import load_model
from lifecourse.models.metrics.band_calibration import ModelledIncidence, thinning_of
from lifecourse.models.metrics.band_design import BandDesign

DESIGN = BandDesign(ages=(50, 78), gap_months=(0,), min_band_cases=3, seed=0)
YEAR = 365.25
GROWTH = 0.09  # of each log rate, per year of age
RATE_AT_60 = {"E11": 0.02, "I21": 0.01, "death": 0.015}
AFTER_E11 = {"E11": 1, "I21": 8, "death": 4}


class TrueHazards:
    outcomes = tuple(RATE_AT_60)

    def __init__(self, factor=1.0):
        self.factor = factor

    def log_hazards(self, histories, person, age_days):
        has_e11 = (known_age(histories, "E11")[person] < age_days)[:, None]
        at_60 = np.log(self.factor * np.array(list(RATE_AT_60.values())) / YEAR)
        ageing = GROWTH * (age_days[:, None] / YEAR - 60)
        return (at_60 + ageing + has_e11 * np.log(list(AFTER_E11.values()))).astype(np.float32)


def gompertz_people(n, years_followed):
    rng = np.random.default_rng(0)

    def onset(outcome, e11):
        def cumulative(years):
            return RATE_AT_60[outcome] / GROWTH * np.exp(GROWTH * (years - 60))

        hazard = cumulative(0) + rng.exponential(size=n)
        hazard -= np.maximum(hazard - cumulative(e11), 0) * (1 - 1 / AFTER_E11[outcome])
        return 60 + np.log(hazard * GROWTH / RATE_AT_60[outcome]) / GROWTH

    e11 = onset("E11", 200)
    onsets = np.ceil(np.stack([e11, onset("I21", e11), onset("death", e11)], axis=1) * YEAR).astype(int).tolist()
    people = []
    for days in onsets:
        entry = int(rng.uniform(45, 75) * YEAR)
        end = min(days[2], entry + 1 + int(rng.exponential(years_followed) * YEAR))
        if end > entry:
            events = {outcome: day for outcome, day in zip(RATE_AT_60, days, strict=True) if day <= end}
            people.append(Person(("female", "male")[len(people) % 2], events, entry, entry, (end, end, end)))
    return histories_of(people)


def tables(model, batches, samples_per_year=1):
    incidence = ModelledIncidence(model, DESIGN, samples_per_year)
    for histories in batches:
        incidence.add(histories)
    return pl.from_arrow(incidence.by_age()), pl.from_arrow(incidence.by_bin())


def z_scores(rows, *keys):
    sums = rows.group_by(keys).agg(pl.sum("n_cases", "expected_cases")).filter(pl.col("expected_cases") > 20)
    return ((sums["n_cases"] - sums["expected_cases"]) / sums["expected_cases"].sqrt()).to_numpy()


@pytest.mark.parametrize(
    ("n", "years_followed"), [(40_000, 30), (100_000, 2)], ids=["long follow-up", "heavy censoring"]
)
def test_true_hazards_are_calibrated_and_inflated_ones_are_not(n, years_followed):
    histories = gompertz_people(n, years_followed)
    by_age, by_bin = tables(TrueHazards(), [histories])
    for rows, keys in ((by_age, ["age_years"]), (by_bin, ["band_start_years", "bin_low_per_year"])):
        assert rows["expected_cases"].sum() == pytest.approx(rows["n_cases"].sum(), rel=0.03)
        z = z_scores(rows, "code", *keys)
        assert len(z) > 20
        assert abs(z).max() < 4
        assert z.std() < 1.4
    _, inflated = tables(TrueHazards(1.25), [histories])
    assert inflated["expected_cases"].sum() / inflated["n_cases"].sum() == pytest.approx(1.25, rel=0.04)


class Constant:
    outcomes = (*CODES, "death")
    rates = np.array([1e-7, 2e-6, 0.004, 0.02, 3.0])

    def log_hazards(self, histories, person, age_days):
        return np.tile(np.log(self.rates / YEAR).astype(np.float32), (len(person), 1))


def test_cases_and_person_years_equal_a_plain_calculation():
    people = random_people(300, seed=1)
    by_age, by_bin = tables(Constant(), in_batches(histories_of(people), 70))
    assert len(by_age) == 5 * 2 * 28
    for code, sex, year, n_cases, person_years, expected in by_age.rows():
        low, high, cases, days = np.ceil(year * YEAR) - 1, np.ceil((year + 1) * YEAR) - 1, 0, 0
        for person in (person for person in people if person.sex == sex):
            start, end, onset = person.entry, person.span(code)[1], person.events.get(code, np.inf)
            cases += start < onset <= end and low < onset <= high
            days += max(min(end, onset, high) - max(start, low), 0)
        assert (n_cases, person_years) == (cases, pytest.approx(days / YEAR))
        assert expected / person_years == pytest.approx(Constant.rates[Constant.outcomes.index(code)], rel=1e-4)
    assert by_bin["n_cases"].sum() == by_age["n_cases"].sum()
    assert by_bin["person_years"].sum() == pytest.approx(by_age["person_years"].sum())
    lows = dict(by_bin.select("code", "bin_low_per_year").unique().rows())
    assert [lows[code] for code in Constant.outcomes] == pytest.approx([0, 1e-6, 0.003125, 0.015625, 0.390625])


def test_batching_changes_nothing():
    histories = histories_of(random_people(200, seed=2))
    whole, batched = tables(TrueHazards(), [histories])[1], tables(TrueHazards(), in_batches(histories, 7))[1]
    assert whole.drop("expected_cases").equals(batched.drop("expected_cases"))
    assert whole["expected_cases"].to_list() == pytest.approx(batched["expected_cases"].to_list())


def test_asking_the_published_network_more_often_does_not_change_its_rates(shared_data):
    model = load_model(shared_data / "delphi-demo" / "ckpt.pt")
    histories = histories_of(random_people(20, seed=3))
    seldom, often = (
        tables(model, [histories], step)[1].filter(pl.col("n_cases") > 0).drop("person_years", "expected_cases")
        for step in (1, 2)
    )
    assert len(seldom) > 10
    assert seldom.equals(often)


def test_people_too_young_give_no_rows():
    young = histories_of([Person("male", {"I10": 900}, ends=(1000, 1000, 1000))])
    assert [len(table) for table in tables(Constant(), [young])] == [0, 0]


def test_thinning_keeps_counts_exact_and_adds_little_to_the_error_of_expected_cases():
    histories = gompertz_people(20_000, 30)
    thinning, results = thinning_of([histories], DESIGN), []
    assert (thinning == 4).all() and (thinning_of([histories.take(np.arange(500))], DESIGN) < 1).all()
    for factors in (None, thinning):
        incidence = ModelledIncidence(TrueHazards(), DESIGN, thinning=factors)
        incidence.add(histories)
        results.append(pl.from_arrow(incidence.by_age()))
    whole, thin = results
    assert whole.drop("expected_cases").equals(thin.drop("expected_cases"))
    errors = (thin["expected_cases"] - whole["expected_cases"]) / whole["expected_cases"].sqrt()
    assert 0 < errors.std() < 0.5
    assert thin["expected_cases"].sum() == pytest.approx(whole["expected_cases"].sum(), rel=0.01)
    assert sum(row["expected_cases"] for row in incidence.totals()) == pytest.approx(thin["expected_cases"].sum())
    assert pl.from_arrow(incidence.by_bin())["person_years"].sum() == pytest.approx(whole["person_years"].sum())


def test_thinning_keeps_the_days_on_which_death_is_likely():
    class FirstWeekKills(TrueHazards):
        def log_hazards(self, histories, person, age_days):
            since = age_days - known_age(histories, "I21")[person]
            return np.log(np.where((since > 0) & (since <= 7), 0.03, 1e-9))[:, None].repeat(3, 1).astype(np.float32)

    histories, expected = gompertz_people(1000, 30), []
    for factors in (None, np.full((2, 28), 4)):
        incidence = ModelledIncidence(FirstWeekKills(), DESIGN, thinning=factors)
        incidence.add(histories)
        expected.append(incidence.totals()[1]["expected_cases"])
    assert expected[0] > 20
    assert expected[1] == pytest.approx(expected[0], rel=0.05)
