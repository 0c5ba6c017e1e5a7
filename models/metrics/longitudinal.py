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
from functools import cached_property
from pathlib import Path
from typing import IO, Self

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

PREVALENT = -1  # as an onset day
RISKS_READ_AT_ONCE = 2**24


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
) -> Iterator[TargetResult]:
    """The result of each target in turn, after `totals` has been filled.

    The model has no true risk for the targets of the last two arguments.
    """
    risk_sets = {target: RiskSet.of(outcomes, only_sex.get(target)) for target, outcomes in targets.items()}
    can_have = np.stack([risk_set.sexes for risk_set in risk_sets.values()], axis=1)
    members = {name: slice(None) if mask.all() else np.flatnonzero(mask) for name, mask in populations.items()}
    observations: dict[tuple[str, RiskSet], Observation] = {}
    with tempfile.TemporaryFile(dir=scratch) as file:
        spool = _Spool(file, len(targets))
        expected = _predict(
            model, window, batches, list(targets.values()), can_have, list(populations.values()), totals, spool
        )
        for place, (target, (risk, counts, onset_day)) in enumerate(zip(targets, spool.by_target(), strict=True)):
            is_risk, risk_set = target not in ranked_only and target not in counted_only, risk_sets[target]
            result = TargetResult(target, risk, {})
            for (name, people), expected_cases in zip(members.items(), expected[:, place], strict=True):
                if (name, risk_set) not in observations:
                    observations[name, risk_set] = window.observation(risk_set, people)
                score = None if target in counted_only else risk[people]
                measures = measure(score, counts[people], onset_day[people], observations[name, risk_set], is_risk)
                if is_risk:
                    measures.expect(expected_cases)
                result.measures[name] = measures
            yield result


class _Spool:
    """Takes (people, targets) batch by batch, and gives back one target at a time. Only the cases stay in memory."""

    def __init__(self, file: IO[bytes], n_targets: int) -> None:
        self._file, self._n_targets = file, n_targets
        self._starts = [0]
        self._cases: list[tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.int32]]] = []

    def add(self, risk: NDArray[np.float32], counts: NDArray[np.bool_], onset_day: NDArray[np.int32]) -> None:
        # A risk is never negative, so its sign is free to mark those who do not count.
        signed = np.copysign(risk, counts - np.float32(0.5), dtype=np.float32)
        self._file.write(np.ascontiguousarray(signed.T).data)
        person, target = np.nonzero(counts & (onset_day > 0))
        order = np.argsort(target, kind="stable")
        person, target = person[order], target[order]
        bounds = target.searchsorted(np.arange(self._n_targets + 1))
        self._cases.append((bounds, (self._starts[-1] + person).astype(np.int32), onset_day[person, target]))
        self._starts.append(self._starts[-1] + len(risk))

    def by_target(self) -> Iterator[tuple[NDArray[np.float32], NDArray[np.bool_], NDArray[np.int32]]]:
        n_people = self._starts[-1]
        at_once = max(1, RISKS_READ_AT_ONCE // max(n_people, 1))
        for first in range(0, self._n_targets, at_once):
            n_read = min(at_once, self._n_targets - first)
            signed, onset_day = np.empty((n_read, n_people), np.float32), np.zeros((n_read, n_people), np.int32)
            for start, end, (bounds, person, day) in zip(self._starts, self._starts[1:], self._cases, strict=False):
                self._file.seek(signed.itemsize * (start * self._n_targets + first * (end - start)))
                data = self._file.read(signed.itemsize * n_read * (end - start))
                signed[:, start:end] = np.frombuffer(data, np.float32).reshape(n_read, end - start)
                ends = bounds[first : first + n_read + 1]
                cases = slice(ends[0], ends[-1])
                onset_day[np.repeat(np.arange(n_read), np.diff(ends)), person[cases]] = day[cases]
            for row, days in zip(signed, onset_day, strict=True):
                yield np.abs(row), ~np.signbit(row), days


def _predict(
    model: RateModel,
    window: Window,
    batches: Iterable[WindowBatch],
    targets: Sequence[Sequence[str]],
    can_have: NDArray[np.bool_],
    populations: Sequence[NDArray[np.bool_]],
    totals: DiseaseTotals,
    spool: _Spool,
) -> NDArray[np.float64]:
    """Fill the totals and the spool, and return the expected cases as (populations, targets)."""
    expected, people = np.zeros((len(populations), len(targets))), slice(0, 0)
    for batch in batches:
        people = slice(people.stop, people.stop + len(batch.histories))
        risk, risk_while_seen = _risks(model, window, people, batch.histories, targets)
        counts = (target_days(window.observed_days[people], targets) > 0) & (batch.onset_day != PREVALENT)
        counts &= can_have[window.sex[people]]
        counted_risk = risk_while_seen * counts
        totals.add(people, counts & (batch.onset_day > 0), counted_risk)
        for sums, is_member in zip(expected, populations, strict=True):
            sums += counted_risk[is_member[people]].sum(axis=0, dtype=np.float64)
        spool.add(risk, counts, batch.onset_day)
    return expected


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
