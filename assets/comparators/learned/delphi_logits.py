"""Delphi's log rate of each outcome, from what was known of people at a given age."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lifecourse.assets.comparators.examples import Definitions
from lifecourse.assets.split.histories import history_batches
from lifecourse.models.histories import Histories, keep_tokens
from lifecourse.models.scoring import RateModel

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

# As in Shmatko et al. One diabetes is often recorded under several codes, which would give E10 away.
HIDDEN_FOR = {"E10": ("E11", "E12", "E13", "E14")}
BATCH_PEOPLE = 8192
BATCHES_BETWEEN_REPORTS = 5
_LOWEST_RATE_PER_DAY = 1e-12


def delphi_logits(
    build: "Build", model: RateModel, people: str, age_days: NDArray[np.float32], outcomes: Definitions
) -> dict[str, NDArray[np.float64]]:
    """For the ids in the table `people`, in order. An outcome of which the model knows no code is left out."""
    place = {token: number for number, token in enumerate(model.outcomes)}
    columns = {
        name: [place[token] for token in each.tokens(place) if token in place] for name, each in outcomes.items()
    }
    logits = {outcome: np.empty(len(age_days)) for outcome in outcomes if columns[outcome]}
    batches = history_batches(build.db, f"person_id IN (SELECT person_id FROM {people})", BATCH_PEOPLE)
    for number, (_, histories) in enumerate(batches):
        rows = slice(number * BATCH_PEOPLE, (number + 1) * BATCH_PEOPLE)
        rates = _next_days_rates(model, histories, age_days[rows])
        for outcome, values in logits.items():
            own = rates
            if outcome in HIDDEN_FOR:
                without = keep_tokens(histories, histories.indices_in(HIDDEN_FOR[outcome]) < 0)
                own = _next_days_rates(model, without, age_days[rows])
            values[rows] = np.log(np.maximum(own[:, columns[outcome]].sum(axis=1), _LOWEST_RATE_PER_DAY))
        if (number + 1) % BATCHES_BETWEEN_REPORTS == 0:
            build.progress(f"Delphi's logits: {min(rows.stop, len(age_days)):,} of {len(age_days):,} people")
    return logits


def _next_days_rates(model: RateModel, histories: Histories, age_days: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.exp(model.log_hazards(histories.undated(), np.arange(len(histories)), age_days + 1, age_days))
