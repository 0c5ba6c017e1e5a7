"""The days at which SHAP explains people, for its mean effects.

They are drawn from the time at risk and weighted by the time that they stand for, as a Cox model's risk sets are. The
end of follow-up would not do: for the dead it is the day of death, which often comes in the danger after an emergency.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.explain.exposure import BAND_START_DAYS
from lifecourse.models.histories import Histories, keep_tokens
from lifecourse.models.knots import uniform_draws
from lifecourse.models.quadrature import SampledDays
from lifecourse.models.risk_sets import time_at_risk

FIRST_WEEKS_DAYS = int(BAND_START_DAYS[1])
_LONGER_THAN_A_LIFE = 2**17


class Moments(NamedTuple):
    """One for each person who has such time."""

    known: Histories  # the tokens known before the day
    age_days: NDArray[np.float32]
    days_at_risk: NDArray[np.float64]  # (people, outcomes): the time that the day stands for, or 0 where not at risk
    is_early: bool  # drawn from the first weeks after a token, which few days of all the time would fall in


def draw_moments(people: Histories, outcomes: Sequence[str], seed: int) -> Iterator[Moments]:
    """Those of all the time at risk, and those of the first weeks. They do not depend on who else is in the batch."""
    lifetime = np.array([0, _LONGER_THAN_A_LIFE])
    days = SampledDays(people, time_at_risk(people), outcomes, lifetime, seed, [FIRST_WEEKS_DAYS])
    known = np.sort(people.person * _LONGER_THAN_A_LIFE + people.known_age_days.astype(np.int64))
    day = days.person * _LONGER_THAN_A_LIFE + days.age_days.astype(np.int64)
    after = np.searchsorted(known, day)
    # A day tells of as many effects as there are tokens before it, so it is drawn that much more often.
    n_known = after - people.offsets[days.person]
    for is_early, odds in ((False, n_known), (True, (day - known[after - 1] <= FIRST_WEEKS_DAYS).astype(np.int64))):
        weights = days.piece_days * odds
        totals = np.bincount(days.person, weights, len(people))
        person = np.flatnonzero(totals)
        if not len(person):
            continue
        draws = np.floor(uniform_draws(seed + 1, people.draw_key[person], is_early) * totals[person])
        rows = np.searchsorted(weights.cumsum(), (totals.cumsum() - totals)[person] + draws, side="right")
        their, age_days = people.take(person), days.age_days[rows]
        yield Moments(
            keep_tokens(their, their.known_age_days < age_days[their.person]),
            age_days,
            days.days_at_risk(rows) * (totals[person] / weights[rows])[:, None],
            is_early,
        )
