"""The longitudinal test: risks predicted at a cut-off or index date, against what happens in a window after it.

People count for a target if their sex can have it, and they are followed and free of it when the window opens. Those
who are seen for only part of the window, and are no case in that part, are censored: they add their risk while seen to
the expected cases, and are never controls. Ranks use the risk over the whole window, since the length of follow-up is
not known at the cut-off.

A model gives all targets for a few people, and a measure needs all people for one target. A file turns one into the
other, so memory holds neither people times targets nor a second run of the model.
"""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import Histories, cut_at
from lifecourse.models.metrics.censoring import Observation, days_seen_but_for_death
from lifecourse.models.metrics.expected_cases import DiseaseTotals
from lifecourse.models.metrics.ranking import refuse_nan
from lifecourse.models.metrics.window_measures import Measures, measure
from lifecourse.models.risk_sets import target_days
from lifecourse.models.scoring import RateModel
from lifecourse.models.tokens import SEXES, outcome_group
from lifecourse.models.workers import Map

PREVALENT = -1  # as an onset day
RISKS_READ_AT_ONCE = 2**22
_PEOPLE_IN_CACHE = 128


@dataclass(frozen=True)
class RiskSet:
    """Who can be a case of a target."""

    registers: tuple[int, ...]  # all must see the person
    only_sex: str | None = None

    @classmethod
    def of(cls, outcomes: Iterable[str], only_sex: str | None = None) -> Self:
        return cls(tuple(sorted({outcome_group(outcome) for outcome in outcomes})), only_sex)

    @property
    def sexes(self) -> NDArray[np.bool_]:
        return np.array([self.only_sex in (None, sex) for sex in SEXES])


@dataclass(frozen=True)
class Window:
    """Everyone in the test of one horizon."""

    gap_days: int
    window_days: int
    age_days: NDArray[np.float32]  # (people,): at the prediction
    observed_days: NDArray[np.float32]  # (people, OUTCOME_GROUPS), death aside
    death_day: NDArray[np.int32]  # (people,): counted from 1, the first day of the window; 0 for those who live
    sex: NDArray[np.integer]  # (people,): a place in SEXES

    def seen_days(self, risk_set: RiskSet) -> NDArray[np.int32]:
        """0 for the other sex."""
        return (self.observed_days[:, risk_set.registers].min(axis=1) * risk_set.sexes[self.sex]).astype(np.int32)

    @cached_property
    def exposed_days(self) -> NDArray[np.float32]:
        """(people, OUTCOME_GROUPS): the days over which each person's risk adds to the expected cases."""
        by_register = self.observed_days.astype(np.int32).T
        days = [days_seen_but_for_death(seen_days, self.death_day, self.window_days) for seen_days in by_register]
        return np.stack(days, axis=1, dtype=np.float32)

    def observation(self, risk_set: RiskSet, people: NDArray[np.integer] | slice) -> Observation:
        return Observation.of(self.seen_days(risk_set)[people], self.death_day[people], self.window_days)


@dataclass(frozen=True)
class WindowBatch:
    """The next people of the window."""

    histories: Histories
    onset_day: NDArray[np.int32]  # (people, targets): the day of the window for a case, PREVALENT, or else 0


@dataclass(frozen=True)
class TargetResult:
    target: str
    risk: NDArray[np.float32]  # (people,): in the whole window
    measures: dict[str, Measures]  # by population


def longitudinal_test(
    model: RateModel,
    window: Window,
    batches: Iterable[WindowBatch],
    targets: Mapping[str, Sequence[str]],
    only_sex: Mapping[str, str | None],
    populations: Mapping[str, NDArray[np.bool_]],
    totals: DiseaseTotals,
    scratch: Path,
    ranked_only: Collection[str] = (),
    counted_only: Collection[str] = (),
    each: Map = map,
) -> Iterator[TargetResult]:
    """The result of each target in turn, after `totals` has been filled.

    The model has no true risk for the targets that are `ranked_only` or `counted_only`.
    """
    risk_sets = {target: RiskSet.of(outcomes, only_sex.get(target)) for target, outcomes in targets.items()}
    can_have = np.stack([risk_set.sexes for risk_set in risk_sets.values()], axis=1)
    members = {name: slice(None) if mask.all() else np.flatnonzero(mask) for name, mask in populations.items()}
    observations = {
        (name, risk_set): window.observation(risk_set, people)
        for name, people in members.items()
        for risk_set in set(risk_sets.values())
    }

    def measured(column: tuple[str, NDArray[np.float64], _Column]) -> TargetResult:
        target, expected, (signed, case, day) = column
        is_risk, risk_set = target not in ranked_only and target not in counted_only, risk_sets[target]
        result, counts, onset_day = (
            TargetResult(target, np.abs(signed), {}),
            ~np.signbit(signed),
            np.zeros(len(signed), np.int32),
        )
        onset_day[case] = day
        for (name, people), expected_cases in zip(members.items(), expected, strict=True):
            score = None if target in counted_only else result.risk[people]
            measures = measure(score, counts[people], onset_day[people], observations[name, risk_set], is_risk)
            if is_risk:
                measures.expect(expected_cases)
            result.measures[name] = measures
        return result

    with tempfile.TemporaryFile(dir=scratch) as file:
        spool = _Spool(file, len(targets))
        for part in each(partial(_predict, model, window, list(targets.values()), can_have), _placed(batches)):
            totals.add(part.people, part.is_case, part.risk_while_seen)
            spool.add(part)
        yield from each(measured, zip(targets, totals.by_target[:, 1].T, spool.by_target(), strict=True))


class _Predicted(NamedTuple):
    people: slice
    signed: NDArray[np.float32]  # (targets, people): a risk is never negative, so its sign marks those who do not count
    risk_while_seen: NDArray[np.float32]  # (people, targets), like the next two: 0 for those who do not count
    is_case: NDArray[np.bool_]
    onset_day: NDArray[np.int32]


# Of one target: everyone's signed risk, the cases, and their days.
_Column = tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.int32]]


class _Spool:
    """Takes all targets batch by batch, and gives back one target at a time. Only the cases stay in memory."""

    def __init__(self, file: IO[bytes], n_targets: int) -> None:
        self._file, self._n_targets = file, n_targets
        self._starts = [0]
        self._cases = [np.zeros((3, 0), dtype=np.int32)]  # target, person and day

    def add(self, part: _Predicted) -> None:
        self._file.write(part.signed.data)
        person, target = np.divmod(np.flatnonzero(part.is_case), self._n_targets)
        self._cases.append(np.array([target, part.people.start + person, part.onset_day[person, target]], np.int32))
        self._starts.append(part.people.stop)

    def by_target(self) -> Iterator[_Column]:
        cases, n_people = np.hstack(self._cases), self._starts[-1]
        target, person, day = cases[:, np.argsort(cases[0], kind="stable")]
        bounds = target.searchsorted(np.arange(self._n_targets + 1))
        at_once = max(1, RISKS_READ_AT_ONCE // max(n_people, 1))
        for first in range(0, self._n_targets, at_once):
            n_read = min(at_once, self._n_targets - first)
            signed = np.empty((n_read, n_people), np.float32)
            for start, end in pairwise(self._starts):
                self._file.seek(signed.itemsize * (start * self._n_targets + first * (end - start)))
                data = self._file.read(signed.itemsize * n_read * (end - start))
                signed[:, start:end] = np.frombuffer(data, np.float32).reshape(n_read, end - start)
            for row, ends in zip(signed, pairwise(bounds[first:]), strict=False):
                yield row, person[slice(*ends)], day[slice(*ends)]


def _placed(batches: Iterable[WindowBatch]) -> Iterator[tuple[slice, WindowBatch]]:
    people = slice(0, 0)
    for batch in batches:
        people = slice(people.stop, people.stop + len(batch.histories))
        yield people, batch


def _predict(
    model: RateModel,
    window: Window,
    targets: Sequence[Sequence[str]],
    can_have: NDArray[np.bool_],
    placed: tuple[slice, WindowBatch],
) -> _Predicted:
    people, batch = placed
    risk, risk_while_seen = _risks(model, window, people, batch.histories, targets)
    counts = (target_days(window.observed_days[people], targets) > 0) & (batch.onset_day != PREVALENT)
    counts &= can_have[window.sex[people]]
    signed = np.empty(risk.shape[::-1], dtype=np.float32)
    for some in (slice(first, first + _PEOPLE_IN_CACHE) for first in range(0, len(risk), _PEOPLE_IN_CACHE)):
        signed[:, some] = (np.abs(risk[some]) * (counts[some] * np.float32(2) - 1)).T
    return _Predicted(people, signed, risk_while_seen * counts, counts & (batch.onset_day > 0), batch.onset_day)


def _risks(
    model: RateModel, window: Window, people: slice, histories: Histories, targets: Sequence[Sequence[str]]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each (people, targets): the risk in the whole window, and in the part of it that is observed."""
    age_days, observed_days = window.age_days[people], window.exposed_days[people]
    histories = cut_at(histories, age_days)
    whole_window = np.full_like(observed_days, window.window_days)
    is_cut_short = ((observed_days > 0) & (observed_days < window.window_days)).any()
    days = np.stack([whole_window, observed_days] if is_cut_short else [whole_window])
    risks = refuse_nan(model.window_risks(histories, age_days, window.gap_days, days, targets))
    return risks[0], risks[-1]
