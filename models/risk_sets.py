"""When people are at risk of an outcome, and how outcomes add up to a target such as cardiovascular disease."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import DEATH, OUTCOME_GROUPS, Histories, outcome_group


def at_risk_spans(histories: Histories) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The ages, each (people, OUTCOME_GROUPS), after the first of which and up to the second an event would be seen."""
    starts = np.repeat(histories.records_start_age_days[:, None], len(OUTCOME_GROUPS), axis=1)
    starts[:, outcome_group(DEATH)] = histories.entry_age_days
    return starts, histories.end_age_days


def target_days(observed_days: NDArray[np.float32], targets: Sequence[Sequence[str]]) -> NDArray[np.float32]:
    """(people, targets): the days observed in the shortest of each target's groups."""
    groups = [tuple(sorted({outcome_group(outcome) for outcome in target})) for target in targets]
    kinds = {kind: place for place, kind in enumerate(sorted(set(groups)))}
    days = np.zeros((len(observed_days), len(kinds)), dtype=np.float32)
    for kind, place in kinds.items():
        days[:, place] = observed_days[:, kind].min(axis=1)
    return days.take([kinds[kind] for kind in groups], axis=1)


def target_sums(
    rates: NDArray[np.float32], outcomes: Sequence[str], targets: Sequence[Sequence[str]]
) -> NDArray[np.float32]:
    """(rows, targets) from (rows, outcomes): the sum over those of each target's members that have a rate."""
    column = {outcome: place for place, outcome in enumerate(outcomes)}
    members = [[column[outcome] for outcome in target if outcome in column] for target in targets]
    sums = rates.take([columns[0] if columns else 0 for columns in members], axis=1)
    for target, columns in enumerate(members):
        if len(columns) != 1:
            sums[:, target] = rates[:, columns].sum(axis=1)
    return sums
