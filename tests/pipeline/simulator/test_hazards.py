"""The lives follow the stated hazards, and the hazards are worth learning."""

import json
import shutil
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from lifecourse.simulator.effects import FADING_PAIR, FIVEFOLD_PAIRS, make_hazards
from lifecourse.simulator.hazards import TRAITS, Effect, Hazards, PeopleAtRisk
from lifecourse.simulator.lives import draw_lives
from lifecourse.simulator.recording import Recording
from lifecourse.simulator.truth import true_hazards, true_rates

PEOPLE = 40_000
YEAR = 365.25


def truth(folder):
    return (pl.read_parquet(folder / f"truth/{name}.parquet") for name in ("people", "first_occurrences"))


def event_dates(people, first_occurrences, outcomes):
    """(people, outcomes), NaT for never."""
    wide = first_occurrences.pivot("code", index="person_id", values="date")
    wide = people.rename({"death_date": "death"}).join(wide, "person_id", "left", maintain_order="left")
    return np.stack([wide[outcome].to_numpy() for outcome in outcomes], axis=1)


def test_rates_recovered_from_lives_are_those_of_each_kind_of_effect():
    effects = (
        Effect("lasting", "a", "lasting", 3.0),
        Effect("fading", "a", "fading", 8.0),
        Effect("acute", "a", "acute", 200.0),
        Effect("interaction", "a", "joint", 4.0, "b"),
        Effect("trait", "smoking_high", "b", 2.0),
    )
    outcomes = ("a", "b", "lasting", "fading", "acute", "joint", "death")
    rate, half_life, end, people = 1e-4, 700, 6_000, 60_000
    hazards = Hazards(outcomes, np.full((2, 111, 7), rate), effects, half_life, Recording.steady(7))
    traits = np.zeros((people, len(TRAITS)), np.float32)
    smokes = np.arange(people) % 2 == 0
    traits[smokes, TRAITS.index("smoking_high")] = 1
    zeros = np.zeros(people, np.int64)
    exposure = PeopleAtRisk.of(male=zeros > 0, traits=traits, death_from_age_days=zeros + 3_000)
    lives = draw_lives(np.random.default_rng(0), hazards, exposure, zeros + end)
    a, b, lasting, fading, acute, joint, _ = lives.onset_age_days(7).T.astype(float)
    death = lives.death_age_days

    def ratio(event, start, stop=end):
        stop = np.minimum(np.minimum(stop, end), death)
        days = np.maximum(np.minimum(event, stop) - start, 0).sum()
        return ((event > start) & (event <= stop)).sum() / days / rate

    def faded(start, stop):
        return np.mean(8 ** (0.5 ** (np.arange(start, stop) / half_life)))

    assert death.min() > 3_000
    found_and_planted = [
        (ratio(death, 3_000), 1),
        (ratio(lasting, 0, a), 1),
        (ratio(lasting, a), 3),
        (ratio(fading, a, a + 200), faded(0, 200)),
        (ratio(fading, a + 700, a + 1_100), faded(700, 1_100)),
        (ratio(acute, a + 5, a + 20), np.mean(200 ** (0.5 ** (np.arange(5, 20) / 14)))),
        (ratio(acute, a + 150), 1),
        (ratio(joint, np.minimum(a, b), np.maximum(a, b)), 1),
        (ratio(joint, np.maximum(a, b)), 4),
        (ratio(b, np.where(smokes, 0, np.inf)), 2),
    ]
    found, planted = zip(*found_and_planted, strict=True)
    assert found == pytest.approx(planted, rel=0.08)


def recorded_and_expected(folder, people, first_occurrences, start, days, asked):
    """For each outcome, in the days after `start`: cases, the sum of true rates, and the variance of their difference.

    Rates are asked on a random day of each of `asked` stretches, which adds variance and no bias.
    """
    rng, ids, step = np.random.default_rng(0), people["person_id"].to_list(), days // asked
    age_days, expected, variance = (start - people["birth_date"].to_numpy()).astype(int), 0, 0
    for first in range(0, days, step):
        rates = true_rates(folder, age_days=age_days + first + rng.integers(0, step, len(ids)), person_ids=ids)
        cases = step * -np.expm1(-rates.rate_per_day)
        expected, variance = expected + cases.sum(axis=0), variance + (cases**2).sum(axis=0)
    people = people.with_columns(death_date=pl.when(pl.col("death_date") == pl.col("exit_date")).then("death_date"))
    since = event_dates(people, first_occurrences, rates.outcomes) - np.reshape(start, (-1, 1))
    observed = ((since > np.timedelta64(0, "D")) & (since <= np.timedelta64(days, "D"))).sum(axis=0)
    return observed, expected, expected + variance


@pytest.mark.parametrize(
    ("source", "start", "years"),
    [("ukb", "2012", 10), ("denmark", "2012", 10), ("denmark", "1977", 4), ("denmark", "1992", 4)],
    ids=["as GP records end", "in recent years", "in the pile-up", "as outpatients come in"],
)
def test_true_rates_add_up_to_what_is_recorded(simulated, source, start, years):
    folder = simulated(source, PEOPLE)
    observed, expected, variance = recorded_and_expected(
        folder, *truth(folder), np.datetime64(start, "D"), 366 * years, asked=years // 2
    )
    assert observed.sum() == pytest.approx(expected.sum(), abs=3 * variance.sum() ** 0.5)
    assert variance.sum() ** 0.5 < 0.01 * expected.sum()
    assert np.abs((observed - expected) / np.sqrt(variance)).max() < 4


@pytest.mark.parametrize(("code", "lowest", "highest"), [("I21", 0.04, 0.12), ("I63", 0.05, 0.2), ("A41", 0.1, 0.3)])
def test_many_die_within_30_days_of_an_emergency_as_the_true_rates_say(simulated, code, lowest, highest):
    folder = simulated("denmark", PEOPLE)
    people, first_occurrences = truth(folder)
    struck = people.join(first_occurrences.filter(code=code), "person_id").filter(pl.col("date").dt.year() > 2000)
    observed, expected, variance = (
        each[-1] for each in recorded_and_expected(folder, struck, first_occurrences, struck["date"].to_numpy(), 30, 10)
    )
    print(f"{observed / len(struck):.1%} die within 30 days of {code}")
    assert lowest < observed / len(struck) < highest
    assert observed == pytest.approx(expected, abs=3 * variance**0.5)


def test_drift_is_recorded_at_the_stated_pace_when_nothing_else_acts(simulated):
    folder = simulated("denmark", 5_000, effects=False)
    hazards, (people, _) = true_hazards(folder), truth(folder)
    assert hazards.effects == ()
    at_60 = true_rates(folder, age_days=round(60.5 * YEAR))
    women = (people["sex"] == "female").to_numpy()
    year = people["birth_date"].dt.year().to_numpy() + 60
    ratios = hazards.recording.yearly_ratio
    assert ratios.min() < 0.97 < 1.04 < ratios.max()
    for place in (ratios.argmin(), ratios.argmax()):
        rates = at_60.rate_per_day[:, place]
        early, late = (np.median(rates[women & (year == each) & (rates > 0)]) for each in (2000, 2020))
        assert late / early == pytest.approx(ratios[place] ** 20, rel=0.02)


def test_in_the_null_world_one_age_and_sex_has_one_rate(simulated):
    folder = simulated("null", 10_000)
    people, first_occurrences = truth(folder)
    rates = true_rates(folder, age_days=18_000).rate_per_day[(people["sex"] == "male").to_numpy()]
    assert max(len(np.unique(column[column > 0])) for column in rates.T) == 1
    events = pl.read_csv(folder / "events.csv", schema_overrides={"person_id": pl.String}, try_parse_dates=True)
    assert events.equals(first_occurrences.drop("age_days"))
    observed, expected, variance = recorded_and_expected(
        folder, people, first_occurrences, np.datetime64("2012-01-01"), 3_660, 5
    )
    assert np.abs((observed - expected) / np.sqrt(variance)).max() < 4


def test_a_truth_of_format_1_gives_the_rates_that_it_gave(simulated, tmp_path):
    """Format 1 knew no recording, so the null world is one that it can hold."""
    folder = simulated("null", 300)
    old = shutil.copytree(folder / "truth", tmp_path / "truth")
    saved = json.loads((old / "hazards.json").read_text())
    del saved["recording"]
    (old / "hazards.json").write_text(json.dumps(saved))
    pl.read_parquet(folder / "truth/onsets.parquet").drop("recorded_age_days").write_parquet(old / "onsets.parquet")
    covariates = pl.read_parquet(folder / "truth/covariates.parquet").drop("birth_day", "^reach_.*$")
    covariates.rename({"seen_from_age_days": "diseases_from_age_days"}).write_parquet(old / "covariates.parquet")
    then, now = (true_rates(each, age_days=18_000).rate_per_day for each in (tmp_path, folder))
    np.testing.assert_array_equal(then, now)


@pytest.mark.parametrize("options", [{}, {"effects_seed": 1}])
def test_true_rates_beat_age_and_sex_by_a_tenth_of_auc(simulated, options):
    folder, cutoff = simulated("ukb", PEOPLE, **options), date(2020, 6, 30)
    opens, closes = np.datetime64("2021-06-30"), np.datetime64("2022-06-30")
    people, first_occurrences = truth(folder)
    people = people.with_columns(age=(cutoff - pl.col("birth_date")).dt.total_days() // YEAR)
    people = people.filter(pl.col("age").is_between(50, 79), pl.col("exit_date") > date(2021, 6, 30))
    rates = true_rates(folder, date=cutoff, person_ids=people["person_id"].to_list())
    gains = []
    for when, rate in zip(event_dates(people, first_occurrences, rates.outcomes).T, rates.rate_per_day.T, strict=True):
        at_risk = people.select("sex", "age", rate=rate, case=when <= closes).filter(~(when <= opens))
        if at_risk["case"].sum() >= 25:
            # The best that age and sex can do: the mean true rate of each year of age and sex.
            by_age_and_sex = at_risk.select(pl.col("rate").mean().over("sex", "age"))["rate"]
            gains.append(
                roc_auc_score(at_risk["case"], at_risk["rate"]) - roc_auc_score(at_risk["case"], by_age_and_sex)
            )
    print(f"{len(gains)} outcomes, mean gain {np.mean(gains):.3f}")
    assert len(gains) >= 75
    assert 0.085 < np.mean(gains) < 0.12


def test_incidence_spans_more_than_a_hundredfold_over_more_than_eighty_outcomes(simulated):
    _, first_occurrences = truth(simulated("ukb", PEOPLE))
    cases = first_occurrences.filter(pl.col("code").is_in(make_hazards().outcomes))["code"].value_counts()["count"]
    assert len(cases) == 110
    assert cases.max() > 100 * cases.min()


def test_the_second_set_of_effects_is_mostly_different_and_has_every_kind():
    first, second = (set(make_hazards(seed).effects) for seed in (0, 1))
    assert len(first - second) > len(first) / 2
    for effects in (first, second):
        assert {effect.kind for effect in effects} == {"trait", "lasting", "fading", "acute", "interaction"}
        assert all(effect.ratio > 1 for effect in effects if effect.kind in ("fading", "acute"))  # for thinning
        for cause, outcome in (*FIVEFOLD_PAIRS, FADING_PAIR):
            assert [effect.cause for effect in effects if effect.outcome == outcome] == [cause]


def test_nobody_is_at_risk_outside_their_follow_up_or_of_what_they_have(simulated):
    folder, day = simulated("denmark", PEOPLE), date(2000, 1, 1)
    people, first_occurrences = truth(folder)
    stay = pl.col("absences").list.first().struct
    tomorrow = day + timedelta(days=1)  # a rate just after a day is that of events dated the next
    abroad = ((stay["leave_date"] <= tomorrow) & (stay["return_date"] > day)).fill_null(False)
    reasons = people.select(late=pl.col("entry_date") > day, gone=pl.col("exit_date") <= day, abroad=abroad).to_numpy()
    assert reasons.sum(axis=0).min() > 100
    rates = true_rates(folder, date=day)
    np.testing.assert_array_equal(rates.rate_per_day.any(axis=1), ~reasons.any(axis=1))
    assert not rates.rate_per_day[event_dates(people, first_occurrences, rates.outcomes) <= np.datetime64(day)].any()
    assert not rates.rate_per_day[(people["sex"] == "female").to_numpy(), rates.outcomes.index("C61")].any()


def test_true_rates_refuse_an_unclear_question(simulated):
    with pytest.raises(ValueError, match="either date or age_days"):
        true_rates(simulated("ukb", 300))
    with pytest.raises(ValueError, match="1 of the ids"):
        true_rates(simulated("ukb", 300), age_days=20_000, person_ids=["nobody"])
