"""The one interface through which metrics see a model."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import Histories

# Per day. It stands for a rate of zero, as in the sex that cannot have a disease, but has a finite logarithm.
LOWEST_RATE = 1e-30


class RateModel(Protocol):
    """A person's results never depend on who else is in the batch, beyond rounding. Unknown tokens are passed over."""

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The diseases, named tokens and death that the model has a rate for."""

    def log_hazards(
        self,
        histories: Histories,
        person: NDArray[np.integer],
        age_days: NDArray[np.floating],
        known_by_days: NDArray[np.floating] | None = None,
    ) -> NDArray[np.float32]:
        """(moments, outcomes): the log of each rate per day, for each of these people at each of these ages.

        This is the one hazard function. It reads the tokens known before that age, so those of a day never predict each
        other; or, with `known_by_days`, those known by and on that earlier or equal age. People may repeat, in any
        order. People with no calendar get the rates of the latest calendar level.
        """

    def window_risks(
        self,
        histories: Histories,
        age_days: NDArray[np.float32],
        gap_days: float,
        observed_days: NDArray[np.float32],
        targets: Sequence[Sequence[str]],
    ) -> NDArray[np.float32]:
        """(people, targets): the chance that the first of a target's outcomes falls within the window.

        Histories are known up to `age_days`. The window opens `gap_days` later, with the person alive and free of the
        target, and lasts `observed_days` (people, OUTCOME_GROUPS): for a target, the shortest of its outcomes' groups.
        The chance allows for ageing, for death as a competing risk, and for diagnoses made after `age_days`.
        Several `observed_days` may be stacked on a first axis, which the result then has too. They share the work.
        """


@runtime_checkable
class SingleHazards(Protocol):
    """A model that gives one outcome's hazard for less than those of all."""

    def log_hazard_of(
        self,
        outcome: NDArray[np.integer],
        histories: Histories,
        person: NDArray[np.integer],
        age_days: NDArray[np.floating],
        known_by_days: NDArray[np.floating] | None = None,
    ) -> NDArray[np.float32]:
        """(moments,): from each row of `log_hazards`, the column `outcome`."""


def log_hazard_of(
    model: RateModel, outcome: NDArray[np.integer], histories: Histories, *moments: NDArray
) -> NDArray[np.float32]:
    """`moments` are the further arguments of `log_hazards`."""
    if isinstance(model, SingleHazards):
        return model.log_hazard_of(outcome, histories, *moments)
    return model.log_hazards(histories, *moments)[np.arange(len(outcome)), outcome]
