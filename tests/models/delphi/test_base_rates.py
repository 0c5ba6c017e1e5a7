"""Base rates past the oldest age at risk."""

import numpy as np
from made_up_histories import Person, histories_of

from lifecourse.models.delphi.base_rates import FOLLOWED, fit_base_rates
from lifecourse.models.delphi.vocabulary import observed_vocabulary

YEAR = 365.25


def rise_in_five_years_after_70(yearly_hazards):
    """Of the fitted rate of death, in women who are followed from 60 to 70."""
    marks = -np.log((np.arange(40_000) + 0.5) / 40_000)  # quantiles, so that nothing is left to chance
    deaths = np.ceil(np.interp(marks, np.cumsum([0, *yearly_hazards]), np.arange(60, 71), right=np.inf) * YEAR)
    end = int(70 * YEAR)
    people = histories_of(
        [
            Person("female", {"death": day} if day <= end else {}, entry=int(60 * YEAR), ends=(min(day, end),) * 3)
            for day in deaths
        ]
    )
    rates = fit_base_rates(people, observed_vocabulary(people))[1].by_age[FOLLOWED, 0, :, -1]
    return float(rates[75] / rates[70])


def test_a_usual_trend_with_age_goes_on():
    rise = rise_in_five_years_after_70(0.02 * np.exp(0.1 * np.arange(10)))
    # Smoothing flattens the end of the data a little.
    assert 0.07 < np.log(rise) / 5 < 0.11


def test_a_jump_in_the_last_years_does_not_go_on_as_a_trend():
    assert 1 <= rise_in_five_years_after_70([0.01] * 8 + [0.05] * 2) < 3
