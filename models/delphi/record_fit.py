"""Fitting the effects of drugs, procedures and measurements on what the trained network leaves unexplained.

For each outcome, its cases are set against days drawn in proportion to the network's rate (case-base sampling; Hanley
and Miettinen, 2009). Each is seen from a random earlier landmark. A record gets an effect only if a score test finds
one, so that useless records cost nothing, and the effect is shrunk by as much as its own evidence asks.

People whom a register does not cover get a level of their own, with and without the records. So those who take a drug
are compared with others whose drugs are seen, and being covered has no effect itself.
"""

import math
import zlib
from collections.abc import Collection
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.record_effects import LARGEST_LOG_RATIO, RecordEffects, kind_bit
from lifecourse.models.delphi.record_features import (
    BACKGROUND_GROUPS,
    GROUP_SIZE,
    Groups,
    Scale,
    Series,
    fades_of,
    fading,
    record_group,
)
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.knots import uniform_draws
from lifecourse.models.quadrature import SampledDays, age_grid
from lifecourse.models.records import Records
from lifecourse.models.risk_sets import cases, time_at_risk
from lifecourse.models.tokens import RECORD_KINDS, UNLINKED, kind_of

FEWEST_PEOPLE, MOST_NAMES, FEWEST_CASES = 50, 1000, 20
_PEOPLE_AT_ONCE = 2000
# Limits on the days at which the network is read: in all, a person, and times the outcomes.
_MOST_DAYS, _DAYS_A_PERSON, _MOST_RATES = 200_000, 12, 2**26
_CONTROLS_A_CASE, _LANDMARKS_A_CASE = 20, 6
# An outcome's regression has up to the usual rows, or up to the most where all together stay within the last limit.
_FEWEST_ROWS, _USUAL_ROWS, _MOST_ROWS, _ALL_ROWS = 2000, 12_000, 50_000, 10**6
# A landmark lies up to this long before its day, evenly in the logarithm of the time plus the first days.
_LONGEST_DAYS, _FIRST_DAYS = 12 * DAYS_PER_YEAR, 150.0
_ROUNDS, _GROUPS_A_ROUND, _FALSE_DISCOVERY_RATE = 3, 10, 0.2
# A group's six columns are so alike that they count as this many tests.
_TESTS_A_GROUP = 3
# By fade. The last two are the calendar's: no late landmark is seen far ahead, so their lasting part is held small.
_BACKGROUND_SD = [(2.0, 1.0, 1.0, 1.0, calendar, calendar) for calendar in (0.05, 0.4, 0.4)]
_NEWTON_STEPS, _FIRST_SD, _SD_RANGE = 20, 0.5, (0.003, 1.5)
# So much of a weight's prior variance is that of its group, and the rest its own.
_GROUP_SHARE = 0.1


class _Days(NamedTuple):
    person: NDArray[np.int64]
    age_days: NDArray[np.float32]


def fit_record_effects(
    model: Delphi, people: Histories, kinds: Collection[str], seed: int, workers: Executor
) -> RecordEffects | None:
    """None if no record of those kinds is common enough. Records that `model` reads already get no further effect."""
    if not people.records or not (records := _common_names(people.records, kinds, model.record_names)):
        return None
    unlinked = [UNLINKED] * (_n_people(people.records).get(UNLINKED, 0) >= FEWEST_PEOPLE)
    scales = _scales(people.records, records) | dict.fromkeys(unlinked, Scale([0, 1], [-1, 1]))
    read = (name for name in people.names if name in model.indices and kind_of(name) in ("disease", "lifestyle"))
    names, n_fixed = (*unlinked, *records, *read), int(record_group(len(unlinked)))
    outcome = people.indices_in(model.outcomes)
    onsets = np.flatnonzero(cases(people, time_at_risk(people)) & (outcome >= 0))
    fitted = np.flatnonzero(np.bincount(outcome[onsets], minlength=len(model.outcomes)) >= FEWEST_CASES)
    found = [(np.zeros((0, 3), dtype=np.int64), np.zeros((0, GROUP_SIZE), dtype=np.float32))]
    if len(fitted):
        days, expected = expected_cases(model, people, fitted, seed, workers)
        series, fades = Series(people, names, scales), fades_of(len(names))
        kind = np.repeat([0, *map(kind_bit, names)], [BACKGROUND_GROUPS, *[2] * len(names)])
        most_rows = int(np.clip(_ALL_ROWS // len(fitted), _USUAL_ROWS, _MOST_ROWS))

        def fit(place: int) -> list[tuple[NDArray[np.int64], NDArray[np.float32]]]:
            name, own = model.outcomes[fitted[place]], onsets[outcome[onsets] == fitted[place]]
            draw = np.random.default_rng([seed, zlib.crc32(name.encode())])
            their = _Days(people.person[own], people.age_days[own])
            rows, is_case, weight = _case_base_sample(their, days, expected[place], most_rows, draw)
            landmark_days = draw_landmarks(rows.age_days, people.entry_age_days[rows.person], draw)
            groups = series.at(rows.person, landmark_days, model.last_day)
            groups.columns[:] *= fading(rows.age_days - landmark_days)[groups.row[:, None], fades[groups.group]]
            return [
                (np.stack(np.broadcast_arrays(kinds, model.indices[name], chosen), axis=1), weights)
                for kinds, chosen, weights in _Regression(groups, is_case, weight, kind, n_fixed).effects()
            ]

        found += [part for parts in workers.map(fit, np.flatnonzero(expected.any(axis=1))) for part in parts]
    all_places, all_weights = (np.concatenate(parts) for parts in zip(*found, strict=True))
    effects = RecordEffects(names, scales, all_places, all_weights)
    return effects.moved(np.arange(len(model.vocabulary)), set(names) - {*records, *effects.used_names})


def _n_people(records: Records) -> dict[str, int]:
    counts = np.bincount(records.token[records.series_starts[:-1]], minlength=len(records.names))
    return dict(zip(records.names, counts.tolist(), strict=True))


def _common_names(records: Records, kinds: Collection[str], known: Collection[str]) -> list[str]:
    chosen = [
        (-count, name)
        for name, count in _n_people(records).items()
        if count >= FEWEST_PEOPLE and kind_of(name) in kinds and name not in known and name != UNLINKED
    ]
    return sorted(name for _, name in sorted(chosen)[:MOST_NAMES])


def _scales(records: Records, names: Collection[str]) -> dict[str, Scale]:
    """From the middle record of each series, so that those who are measured often do not count for more."""
    middle = (records.series_starts[:-1] + records.series_starts[1:]) // 2
    middle = middle[~np.isnan(records.value[middle])]
    middle = middle[np.argsort(records.token[middle], kind="stable")]
    values = np.split(records.value[middle], np.searchsorted(records.token[middle], range(1, len(records.names))))
    pairs = zip(records.names, values, strict=True)
    return {name: Scale.of(own) for name, own in pairs if name in names and len(own) >= FEWEST_PEOPLE}


def expected_cases(
    model: Delphi, people: Histories, fitted: NDArray[np.int64], seed: int, workers: Executor
) -> tuple[_Days, NDArray[np.float32]]:
    """Random days at risk, and (outcomes, days): the cases that the network expects in the time of each."""
    days_a_person = min(_DAYS_A_PERSON, min(_MOST_DAYS, _MOST_RATES // len(fitted)) / len(people))
    outcomes, grid = [model.outcomes[place] for place in fitted], age_grid(0, 150)

    def of_batch(first: int) -> tuple[NDArray, ...]:
        batch = people.take(np.arange(first, min(first + _PEOPLE_AT_ONCE, len(people))))
        days = SampledDays(batch, time_at_risk(batch), outcomes, grid, seed)
        # The short pieces just after a diagnosis have high rates, and so are kept more often than their length asks.
        odds = np.sqrt(days.piece_days)
        chance = np.minimum(1, odds * (days_a_person * len(batch) / max(odds.sum(), 1)))
        draws = uniform_draws(seed + 1, batch.draw_key[days.person], days.age_days.astype(np.int64))
        rows = np.flatnonzero(draws < chance)
        rates = np.exp(model.log_hazards(batch, days.person[rows], days.age_days[rows])[:, fitted])
        expected = rates * days.days_at_risk(rows) / chance[rows, None].astype(np.float32)
        return first + days.person[rows], days.age_days[rows], expected.T

    parts = zip(*workers.map(of_batch, range(0, len(people), _PEOPLE_AT_ONCE)), strict=True)
    person, age_days, expected = (np.concatenate(part, axis=-1) for part in parts)
    return _Days(person, age_days), expected


def _case_base_sample(
    onsets: _Days, days: _Days, expected: NDArray[np.float32], most_rows: int, draw: np.random.Generator
) -> tuple[_Days, Tensor, Tensor]:
    """The rows, which of them are cases, and their weights. Cases weigh as much in all as the sample tells."""
    n_cases, running = len(onsets.person), expected.cumsum(dtype=np.float64)
    n_rows = min(_LANDMARKS_A_CASE * n_cases, most_rows // 2)
    n_controls = int(np.clip(_CONTROLS_A_CASE * n_cases, _FEWEST_ROWS, most_rows))
    own = np.arange(n_rows) * n_cases // n_rows
    controls = np.searchsorted(running, (np.arange(n_controls) + draw.random()) / n_controls * running[-1])
    rows = _Days(
        np.append(onsets.person[own], days.person[controls]), np.append(onsets.age_days[own], days.age_days[controls])
    )
    evidence = 1 / (1 / min(n_cases, n_rows) + 1 / n_controls + float(((expected / running[-1]) ** 2).sum()))
    is_case = torch.arange(n_rows + n_controls) < n_rows
    return rows, is_case, torch.where(is_case, evidence / n_rows, evidence / n_controls)


def draw_landmarks(
    age_days: NDArray[np.float32], entry_days: NDArray, draw: np.random.Generator
) -> NDArray[np.float32]:
    """Before each day, and not before entry. Steps of the golden ratio spread the copies of a case evenly."""
    share = (draw.random() + np.arange(len(age_days)) * (math.sqrt(5) - 1) / 2) % 1
    earlier = 1 + np.floor(_FIRST_DAYS * np.expm1(share * math.log1p(_LONGEST_DAYS / _FIRST_DAYS)))
    return np.maximum(age_days - earlier, entry_days).astype(np.float32)


class _Regression:
    """Logistic, with controls so heavy that it is a Poisson regression whose rate ratio levels off at the largest."""

    def __init__(self, groups: Groups, is_case: Tensor, weight: Tensor, kind: NDArray[np.int64], n_fixed: int) -> None:
        """The first `n_fixed` groups are in every fit, also in the one with no records."""
        self.groups, self.is_case, self.kind, self.n_fixed = groups, is_case, kind, n_fixed
        self.weight = torch.where(is_case, weight, weight * math.exp(LARGEST_LOG_RATIO))

    def effects(self) -> list[tuple[int, NDArray[np.int64], NDArray[np.float32]]]:
        """For each set of kinds that has an effect: the set, its groups and their weights."""
        chosen = np.arange(self.n_fixed)
        sd = functional.pad(torch.tensor(_BACKGROUND_SD), (0, 0, 0, self.n_fixed - BACKGROUND_GROUPS), value=_FIRST_SD)
        design = self._design(chosen)
        weights = plain = self._fit(design, torch.zeros(design.shape[1]), sd)
        for number in range(_ROUNDS):
            # A diagnosis comes in only to give back what a record has taken over from it.
            is_open = self.kind > 0 if number == 0 else np.ones(len(self.kind), dtype=bool)
            is_open[chosen] = False
            if not len(more := self._discoveries(design @ weights, is_open, len(chosen) - self.n_fixed)):
                break
            # Those who were never measured need a level of their own, to be compared with the others.
            more = np.setdiff1d([*more, *record_group((more - BACKGROUND_GROUPS) // 2)], chosen)
            chosen, design = np.append(chosen, more), torch.cat([design, self._design(more)], dim=1)
            sd = functional.pad(sd, (0, 0, 0, len(more)), value=_FIRST_SD)
            weights = self._fit(design, functional.pad(weights, (0, GROUP_SIZE * len(more))), sd, adapts=True)

        kind, found, fits = self.kind[chosen], [], {int(np.bitwise_or.reduce(self.kind[chosen])): weights}
        for kinds in range(1 << len(RECORD_KINDS)):
            is_kept = (kind & ~kinds) == 0
            if (kinds & ~np.bitwise_or.reduce(self.kind)) or not (own := int(np.bitwise_or.reduce(kind[is_kept]))):
                continue
            if own not in fits:
                columns = torch.from_numpy(is_kept.repeat(GROUP_SIZE))
                fits[own] = self._fit(design[:, columns], weights[columns], sd[torch.from_numpy(is_kept)])
            # Less the fit with no records, so that the network's own calibration stays.
            change = fits[own] - functional.pad(plain, (0, len(fits[own]) - len(plain)))
            found.append((kinds, chosen[is_kept], change.view(-1, GROUP_SIZE).numpy()))
        return found

    def _design(self, chosen: NDArray[np.int64]) -> Tensor:
        row, group, columns = self.groups
        slot_of = np.full(len(self.kind), -1)
        slot_of[chosen] = np.arange(len(chosen))
        own = np.flatnonzero(slot_of[group] >= 0)
        design = np.zeros((len(self.weight), len(chosen), GROUP_SIZE), dtype=np.float32)
        design[row[own], slot_of[group[own]]] = columns[own]
        return torch.from_numpy(design).flatten(1)

    def _residuals(self, log_ratios: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's observed less expected cases, and their variance."""
        chance = torch.sigmoid(log_ratios - LARGEST_LOG_RATIO)
        return self.weight * (self.is_case.float() - chance), self.weight * chance * (1 - chance)

    def _discoveries(self, log_ratios: Tensor, is_open: NDArray[np.bool_], n_earlier: int) -> NDArray[np.int64]:
        """The strongest groups among those that pass Benjamini and Hochberg's rule."""
        row, group, columns = map(torch.from_numpy, self.groups)

        def by_group(values: Tensor) -> Tensor:
            return torch.zeros(len(is_open), GROUP_SIZE).index_add_(0, group, values)

        residuals = self._residuals(log_ratios)[0]
        # The mean of observed and expected, so that a few cases with a rare record prove nothing.
        spread = residuals.abs() / 2
        weighted = spread[row, None] * columns
        variance = by_group(weighted * columns) - by_group(weighted) ** 2 / spread.sum()
        z = (by_group(residuals[row, None] * columns).abs() / variance.clamp_min(1).sqrt()).amax(1).numpy()
        tested = np.flatnonzero(is_open & (z > 0))
        tested = tested[np.argsort(-z[tested], kind="stable")]
        chance = _TESTS_A_GROUP * np.array([math.erfc(value / math.sqrt(2)) for value in z[tested]])
        passes = chance * (n_earlier + len(tested)) < _FALSE_DISCOVERY_RATE * (n_earlier + 1 + np.arange(len(tested)))
        return tested[: min(_GROUPS_A_ROUND, np.flatnonzero(passes).max(initial=-1) + 1)]

    def _fit(self, design: Tensor, weights: Tensor, sd: Tensor, adapts: bool = False) -> Tensor:
        """Newton's method under a normal prior. With `adapts`, each weight's `sd` follows the evidence (MacKay)."""
        sign, records = 1 - 2 * self.is_case.float(), slice(self.n_fixed, None)

        def loss(weights: Tensor, ridge: Tensor) -> float:
            misfit = self.weight * functional.softplus(sign * (design @ weights - LARGEST_LOG_RATIO))
            return float(misfit.double().sum() + (ridge * weights**2).sum() / 2)

        for number in range(_NEWTON_STEPS):
            ridge = sd.flatten() ** -2
            residuals, variance = self._residuals(design @ weights)
            slope = residuals @ design - ridge * weights
            covariance = torch.linalg.inv(((design.T * variance) @ design + ridge.diag()).double()).float()
            move, before = covariance @ slope, loss(weights, ridge)
            gain = float(move @ slope)
            size = next(
                (0.5**halvings for halvings in range(12) if loss(weights + move * 0.5**halvings, ridge) <= before), 0
            )
            weights = weights + size * move
            if gain < 0.05 and (number > 2 or not adapts):
                break
            if adapts and size == 1:
                squares, determined = (
                    weights.view_as(sd) ** 2,
                    (1 - ridge * covariance.diag()).view_as(sd).clamp_min(1e-6),
                )
                of_group = squares.sum(1, keepdim=True) / determined.sum(1, keepdim=True)
                sd[records] = (squares / determined).lerp(of_group, _GROUP_SHARE).sqrt().clamp(*_SD_RANGE)[records]
        return weights
