"""Each person's loss under any model of rates."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import Histories, outcome_group
from lifecourse.models.knots import with_random_knots
from lifecourse.models.risk_sets import at_risk_spans
from lifecourse.models.scoring import RateModel

PEOPLE_AT_ONCE = 128


def losses_per_event(model: RateModel, people: Histories, outcomes: Sequence[str], seed: int) -> NDArray[np.float64]:
    """Minus the censored log likelihood, over the number of cases or 1. Rates are held from each token to the next."""
    exit_age = people.end_age_days.max(axis=1)
    people = with_random_knots(people, seed, exit_age)
    person, age = people.person, people.age_days
    column = {name: place for place, name in enumerate(model.outcomes)}
    log_rates = model.log_rates(people, np.arange(len(age))).take([column[name] for name in outcomes], axis=1)

    groups = [outcome_group(name) for name in outcomes]
    starts, ends = (ages.take(groups, axis=1) for ages in at_risk_spans(people))  # (people, outcomes)
    outcome = people.indices_in(outcomes)
    onsets = np.flatnonzero(outcome >= 0)
    cell = (person[onsets], outcome[onsets])
    cases = onsets[(starts[cell] < age[onsets]) & (age[onsets] <= ends[cell])]
    ends[cell] = np.minimum(ends[cell], age[onsets])

    closes = np.roll(age, -1)
    closes[people.offsets[1:] - 1] = exit_age
    days = (np.minimum(closes[:, None], ends[person]) - np.maximum(age[:, None], starts[person])).clip(min=0)
    expected = np.bincount(person, (np.exp(log_rates) * days).sum(axis=1, dtype=np.float64), len(people))

    moment = person * (float(age.max()) + 1) + age
    day_before = np.searchsorted(moment, moment[cases]) - 1
    seen = np.bincount(person[cases], log_rates[day_before, outcome[cases]], len(people))
    return (expected - seen) / np.maximum(np.bincount(person[cases], minlength=len(people)), 1)
