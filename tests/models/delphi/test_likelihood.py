"""The censored likelihood, against a plain sum over days."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from delphi_models import (
    CPU,
    OUTCOMES,
    VOCABULARY,
    YEAR,
    cohort_with_late_entry,
    histories_of,
    model_with_rates,
    rates_at,
    sample_outcomes,
)

from lifecourse.models.delphi.base_rates import BEFORE_ENTRY, BIRTHDAYS, FOLLOWED, fit_base_rates
from lifecourse.models.delphi.batches import SAMPLED_OUTCOMES, FollowedCohort
from lifecourse.models.delphi.losses import CensoredLoss
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME, RESERVED

PER_YEAR = np.exp(0.05 * np.arange(BIRTHDAYS))[:, None] * [0.001, 0.002, 0.003, 0.0005]
RATIOS = {("E11", "I10"): 3.0, ("I10", "death"): 2.0, ("smoking_high", "C50"): 1.5, ("E11", "death"): 5.0}
EARLY_RATIOS = {("I10", "death"): 300.0}


def plain_loss(person, start, entry, ends, known=None, absent=(0, 0, 0)):
    first, loss = dict(person), 0.0
    known = first | (known or {})
    for column, outcome in enumerate(OUTCOMES):
        opens, closes = (entry, ends[2]) if outcome == "death" else (start, ends[outcome == "C50"])

        def rate(age_days, column=column, outcome=outcome):
            rates = np.interp(age_days / YEAR, np.arange(BIRTHDAYS), PER_YEAR[:, column]) / YEAR
            for (cause, effect), ratio in RATIOS.items():
                rates = rates * np.where((effect == outcome) & (age_days > known.get(cause, np.inf)), ratio, 1)
            for (cause, effect), ratio in EARLY_RATIOS.items():
                since = age_days - known.get(cause, np.inf)
                left = np.interp(np.log(np.maximum(since, 1)), np.log([20, 35]), [1, 0])
                rates = rates * np.where((effect == outcome) & (since > 0), ratio**left, 1)
            return rates

        def is_seen(age_days, outcome=outcome):
            return (age_days <= absent[0]) | (age_days > absent[1 if outcome == "death" else 2])

        days = np.arange(opens, min(closes, first.get(outcome, np.inf))) + 0.5
        loss += rate(days[is_seen(days)]).sum()
        if opens < first.get(outcome, -1) <= closes and is_seen(first[outcome]):
            loss -= np.log(rate(first[outcome]))
    return loss


@pytest.fixture(params=["all outcomes", "sampled outcomes"])
def copies(request, monkeypatch):
    if request.param == "all outcomes":
        return 3000
    sample_outcomes(monkeypatch)
    return 30_000


def mean_loss(histories, copies):
    model = model_with_rates(PER_YEAR, RATIOS, EARLY_RATIOS)
    cohort = FollowedCohort(histories, VOCABULARY, CPU)
    rows = cohort.rows(torch.zeros(copies, dtype=torch.long), torch.Generator().manual_seed(0))
    return float(CensoredLoss(model.network, model.base, VOCABULARY)(rows)) / copies


@pytest.mark.parametrize(
    ("person", "start", "entry", "ends"),
    [
        ([("female", 0)], 0, 0, (25_000,) * 3),
        ([("male", 0), ("E11", 9000), ("smoking_high", 15_000), ("I10", 17_000)], 0, 15_000, (22_000, 19_000, 23_000)),
        ([("male", 0), ("E11", 20_000), ("I10", 20_000), ("death", 20_000)], 0, 15_000, (20_000,) * 3),
        ([("female", 0), ("E11", 500), ("I10", 8000), ("C50", 21_000)], 8000, 9000, (22_000, 20_000, 22_000)),
        ([("female", 0), ("E11", 0), ("death", 12_000)], 3000, 1000, (2000, 12_000, 12_000)),
        ([("male", 0), ("I10", 700)], 700, 700, (700,) * 3),
        ([("male", 0), ("E11", 44_500)], 40_000, 40_000, (46_000,) * 3),
    ],
    ids=["no event", "late entry", "one day", "outside the registers", "odd spans", "no time", "past the table"],
)
def test_the_loss_is_right_on_average_wherever_the_moments_fall(person, start, entry, ends, copies):
    found = mean_loss(histories_of(person, starts=start, entries=entry, ends=[ends]), copies)
    assert found == pytest.approx(plain_loss(person, start, entry, ends), rel=4e-3, abs=1e-6)


def test_a_diagnosis_counts_on_its_date_and_is_input_once_known_and_unseen_time_counts_for_nothing(copies):
    person, ends = [("male", 0), ("E11", 15_000), ("I10", 16_000), ("C50", 18_200), ("death", 21_000)], (21_000,) * 3
    histories = replace(
        histories_of(person, ends=[ends]),
        known_age_days=np.float32([0, 16_500, 16_000, 18_200, 21_000]),
        washout_end_age_days=np.float32([9000]),
        absence_offsets=np.array([0, 1]),
        absence_age_days=np.float32([[17_000, 18_000, 18_400]]),
    )
    expected = plain_loss(person, 9000, 0, ends, {"E11": 16_500}, (17_000, 18_000, 18_400))
    assert mean_loss(histories, copies) == pytest.approx(expected, rel=1e-3)
    assert expected != pytest.approx(plain_loss(person, 9000, 0, ends, absent=(17_000, 18_000, 18_400)), rel=5e-3)


def test_the_sampled_outcomes_of_a_large_vocabulary_stand_for_each_outcome_once():
    codes = [f"{letter}{number:02}" for letter in "EIK" for number in range(100)]
    people = [[("male", 0), *((code, 9000) for code in codes[: 1 + 40 // (1 + place // 10)])] for place in range(900)]
    cohort = FollowedCohort(histories_of(*people, ends=[[20_000]]), (*RESERVED, *codes, "death"), CPU)
    rows = cohort.rows(torch.zeros(20_000, dtype=torch.long), torch.Generator().manual_seed(0))
    assert rows.outcomes.shape[1] == SAMPLED_OUTCOMES and (rows.outcomes.diff() > 0).all()
    assert (rows.outcomes[:, 0] == FIRST_OUTCOME).all() and (rows.outcomes[:, -1] == FIRST_OUTCOME + 300).all()
    stands_for = torch.bincount(rows.outcomes.flatten(), rows.outcome_weights.flatten().double()) / 20_000
    assert stands_for[FIRST_OUTCOME:].tolist() == pytest.approx([1] * 301, abs=0.1)


def test_lifestyle_is_hidden_whole_for_a_share_of_people_and_stays_at_its_age():
    person = [("male", 0), ("bmi_low", 15_000), ("smoking_low", 15_000), ("I10", 16_000)]
    cohort = FollowedCohort(histories_of(person, ends=[[20_000]]), VOCABULARY, CPU)
    rows = cohort.rows(torch.zeros(2000, dtype=torch.long), torch.Generator().manual_seed(0), is_training=True)
    assert set(rows.lengths.tolist()) == {2, 4}
    assert float((rows.lengths == 2).float().mean()) == pytest.approx(0.3, abs=0.03)
    assert (rows.age_days[(rows.token > 3) & (rows.token < 13)] == 15_000).all()
    assert torch.equal(rows.is_case, rows.token == VOCABULARY.index("I10"))


def test_base_rates_allow_for_late_entry_and_an_early_end_of_a_register():
    by_age = fit_base_rates(cohort_with_late_entry(40_000), VOCABULARY)[1].by_age * YEAR
    assert by_age[FOLLOWED, :, 50:62, [13, 14, 16]].mean((0, 1)).tolist() == pytest.approx(
        [0.004, 0.01, 0.03], rel=0.12
    )
    assert by_age[BEFORE_ENTRY, :, 5:45, [13, 14]].mean((0, 1)).tolist() == pytest.approx([0.004, 0.01], rel=0.05)


def test_grave_diagnoses_on_one_day_give_no_rate_of_death_that_nobody_has():
    model = model_with_rates([0.01] * 4, early_ratios={(code, "death"): 100.0 for code in OUTCOMES[:3]})
    people = [[("female", 0), *((code, 60 * YEAR) for code in OUTCOMES[:count])] for count in (0, 1, 3)]
    none, one, three = rates_at(model, histories_of(*people), 60 * YEAR + 3)[:, -1]
    assert one == pytest.approx(100 * none, rel=1e-3)
    assert 0.05 < three < 0.15  # a day, and not 27


def test_many_diagnoses_at_once_do_not_multiply_the_rates_of_all_others_without_end():
    codes = [f"H{number:02}" for number in range(99)]
    model = model_with_rates([0.001] * 100, outcomes=(*codes, "death"))
    with torch.no_grad():
        model.network.tokens.shared.zero_()
        model.network.tokens.own[FIRST_OUTCOME:, -1], model.network.head.own[FIRST_OUTCOME:-1, -1] = 0.5, 1
    people = [[("female", 0), *((code, 60 * YEAR) for code in codes[:count])] for count in (0, 1, 2, 49, 98)]
    model = Delphi(model.network, model.vocabulary, model.base).to(CPU)
    rates = rates_at(model, histories_of(*people), 60 * YEAR + 3)[:, -2]
    one, two, many, twice_as_many = rates[1:] / rates[0]
    assert [one, two] == pytest.approx(np.exp([0.5, 1]), rel=0.03)
    assert two < many and twice_as_many < 1.1 * many  # and not e to the 24.5 times


def test_a_diagnosis_on_the_day_of_entry_has_a_base_rate_however_long_ago_that_was():
    entries = np.arange(15_000, 25_000, 5)
    people = [[("female", 0), ("E11", entry), ("I10", entry + 1 + entry % 7000)] for entry in entries]
    histories = histories_of(*people, entries=entries, ends=entries[:, None] + 7300)
    histories = replace(histories, birth_day=(10_000 - entries).astype(np.float32))
    loss = CensoredLoss(model_with_rates(PER_YEAR).network, fit_base_rates(histories, VOCABULARY)[0], VOCABULARY)
    rows = FollowedCohort(histories, VOCABULARY, CPU).rows(torch.arange(2000), torch.Generator().manual_seed(0))
    observed, expected = loss.observed_and_expected(rows)[:, BEFORE_ENTRY, :, VOCABULARY.index("E11")].sum(1)
    assert observed == 2000 and 1000 < expected < 4000  # yearly levels can only come near a spike of one day
