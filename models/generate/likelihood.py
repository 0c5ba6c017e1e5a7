"""Each person's loss under any model of rates."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.quadrature import SampledDays, age_grid
from lifecourse.models.risk_sets import Spans, TimeKind, cases, time_at_risk
from lifecourse.models.scoring import RateModel

PEOPLE_AT_ONCE = 128
# One random day stands for at most so many years. Its noise is far below the differences between people.
_PIECE_YEARS = 5


def losses_per_event(model: RateModel, people: Histories, outcomes: Sequence[str], seed: int) -> NDArray[np.float64]:
    """Minus the censored log likelihood, over the number of cases or 1.

    It takes in the time before entry too, since a model learns from that, and so could memorise it.
    """
    kinds: tuple[TimeKind, ...] = ("followed", "before_entry")
    parts = [_loss(model, people, time_at_risk(people, kind), outcomes, seed) for kind in kinds]
    losses, counts = np.sum(parts, axis=0)
    return losses / np.maximum(counts, 1)


def _loss(model: RateModel, people: Histories, spans: Spans, outcomes: Sequence[str], seed: int) -> NDArray[np.float64]:
    """(2, people): the loss, and the cases."""
    outcome = people.indices_in(outcomes)
    grid = age_grid(0, int(people.end_age_days.max() / DAYS_PER_YEAR) + _PIECE_YEARS)[::_PIECE_YEARS]
    sample = SampledDays(people, spans, outcomes, grid, seed)
    onsets = np.flatnonzero(cases(people, spans) & (outcome >= 0))
    patient = people.person[onsets]
    person, age_days = np.append(sample.person, patient), np.append(sample.age_days, people.age_days[onsets])
    if not len(person):
        return np.zeros((2, len(people)))

    column = {name: place for place, name in enumerate(model.outcomes)}
    log_hazards = model.log_hazards(people, person, age_days).take([column[name] for name in outcomes], axis=1)
    sampled, at_onsets = np.split(log_hazards, [len(sample.person)])
    by_day = (np.exp(sampled) * sample.days_at_risk()).sum(axis=1, dtype=np.float64)
    expected = np.bincount(sample.person, by_day, len(people))
    seen = np.bincount(patient, at_onsets[np.arange(len(onsets)), outcome[onsets]], len(people))
    return np.stack([expected - seen, np.bincount(patient, minlength=len(people))])
