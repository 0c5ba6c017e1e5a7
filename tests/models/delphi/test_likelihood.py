"""The censored likelihood, against a plain sum over days."""

import numpy as np
import pytest
import torch
from delphi_models import CPU, OUTCOMES, VOCABULARY, YEAR, cohort_with_late_entry, histories_of, model_with_rates

from lifecourse.models.delphi.age_rates import BIRTHDAYS, fit_age_rates
from lifecourse.models.delphi.batches import Cohort
from lifecourse.models.delphi.losses import CensoredLoss
from lifecourse.models.delphi.vocabulary import KNOT

PER_YEAR = np.exp(0.05 * np.arange(BIRTHDAYS))[:, None] * [0.001, 0.002, 0.003, 0.0005]
RATIOS = {("E11", "I10"): 3.0, ("I10", "death"): 2.0, ("smoking_high", "C50"): 1.5, ("E11", "death"): 5.0}


def plain_loss(person, start, entry, ends):
    first, loss = dict(person), 0.0
    for column, outcome in enumerate(OUTCOMES):
        opens, closes = (entry, ends[2]) if outcome == "death" else (start, ends[outcome == "C50"])

        def rate(age_days, column=column, outcome=outcome):
            rates = np.interp(age_days / YEAR, np.arange(BIRTHDAYS), PER_YEAR[:, column]) / YEAR
            for (cause, effect), ratio in RATIOS.items():
                rates = rates * np.where((effect == outcome) & (age_days > first.get(cause, np.inf)), ratio, 1)
            return rates

        loss += rate(np.arange(opens, min(closes, first.get(outcome, np.inf))) + 0.5).sum()
        if opens < first.get(outcome, -1) <= closes:
            loss -= np.log(rate(first[outcome]))
    return loss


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
def test_the_loss_is_the_same_wherever_the_knots_fall(person, start, entry, ends):
    model = model_with_rates(PER_YEAR, RATIOS)
    cohort = Cohort(histories_of(person, starts=start, entries=entry, ends=[ends]), VOCABULARY, 3, CPU)
    for seed in range(3):
        rows = cohort.rows(torch.tensor([0]), torch.Generator().manual_seed(seed))
        assert rows.lengths[0] <= cohort.longest[0]
        loss = CensoredLoss(model.network, model.table, VOCABULARY)(rows)
        assert float(loss) == pytest.approx(plain_loss(person, start, entry, ends), rel=1e-4, abs=1e-6)


def test_lifestyle_is_hidden_whole_for_a_share_of_people_and_stays_at_its_age():
    person = [("male", 0), ("bmi_low", 15_000), ("smoking_low", 15_000)]
    cohort = Cohort(histories_of(person, ends=[[20_000]]), VOCABULARY, 3, CPU)
    generator = torch.Generator().manual_seed(0)
    rows = cohort.rows(torch.zeros(2000, dtype=torch.long), generator, lifestyle_dropout=0.3, shift_lifestyle=True)
    hidden = ((rows.token > 3) & (rows.shown == KNOT)).sum(1)
    assert set(hidden.tolist()) == {0, 2}
    assert float((hidden == 2).float().mean()) == pytest.approx(0.3, abs=0.03)
    assert (rows.age_days[rows.token > 3] == 15_000).all()


def test_age_rates_allow_for_late_entry_and_an_early_end_of_a_register():
    per_year = fit_age_rates(cohort_with_late_entry(40_000), VOCABULARY)[:, 50:62].mean((0, 1)) * YEAR
    assert per_year[[13, 14, 16]].tolist() == pytest.approx([0.004, 0.01, 0.03], rel=0.12)
