"""The lives follow the stated hazards, and the hazards are worth learning."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from lifecourse.simulator.effects import FADING_PAIR, FIVEFOLD_PAIRS, make_hazards
from lifecourse.simulator.hazards import TRAITS, Effect, Exposure, Hazards
from lifecourse.simulator.lives import draw_lives
from lifecourse.simulator.truth import true_rates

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
        Effect("interaction", "a", "joint", 4.0, "b"),
        Effect("trait", "smoking_high", "b", 2.0),
    )
    outcomes, rate, half_life, end, people = ("a", "b", "lasting", "fading", "joint", "death"), 1e-4, 700, 6_000, 60_000
    hazards = Hazards(outcomes, np.full((2, 111, 6), rate), effects, half_life)
    traits = np.zeros((people, len(TRAITS)), np.float32)
    smokes = np.arange(people) % 2 == 0
    traits[smokes, TRAITS.index("smoking_high")] = 1
    zeros = np.zeros(people, np.int64)
    exposure = Exposure(zeros > 0, traits, zeros, zeros + 3_000, zeros, zeros)
    lives = draw_lives(np.random.default_rng(0), hazards, exposure, zeros + end)
    a, b, lasting, fading, joint, _ = lives.onset_age_days(6).T.astype(float)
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
        (ratio(joint, np.minimum(a, b), np.maximum(a, b)), 1),
        (ratio(joint, np.maximum(a, b)), 4),
        (ratio(b, np.where(smokes, 0, np.inf)), 2),
    ]
    found, planted = zip(*found_and_planted, strict=True)
    assert found == pytest.approx(planted, rel=0.08)


@pytest.mark.parametrize("source", ["ukb", "denmark"])
def test_true_rates_add_up_to_the_events_that_happen(simulated, source):
    folder = simulated(source, PEOPLE)
    days = [date(2012, 1, 1) + timedelta(days=183 + 366 * step) for step in range(10)]
    rates = true_rates(folder, date=days[0])
    expected = sum(366 * true_rates(folder, date=day).rate_per_day.sum(axis=0) for day in days)
    people, first_occurrences = truth(folder)
    people = people.with_columns(death_date=pl.when(pl.col("death_date") == pl.col("exit_date")).then("death_date"))
    when = event_dates(people, first_occurrences, rates.outcomes)
    start = np.datetime64("2012-01-01")
    observed = ((when > start) & (when <= start + 3_660)).sum(axis=0)
    assert observed.sum() == pytest.approx(expected.sum(), rel=0.01)
    assert np.abs((observed - expected) / np.sqrt(expected)).max() < 4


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
        assert {effect.kind for effect in effects} == {"trait", "lasting", "fading", "interaction"}
        assert all(effect.ratio > 1 for effect in effects if effect.kind == "fading")  # thinning relies on it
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
