"""What was known of a person's records on a day, the landmark, as columns of a regression.

Columns come in groups of six: the first groups describe the person and the day, and then each token has one group for
having been recorded and one for its value. Each column's effect lasts, or fades slowly or fast after the landmark.
"""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.records import Records, ragged_rows

# Bundles rely on all of these.
LASTING, SLOW, FAST = FADES = range(3)
FADING_DAYS = np.array([np.inf, 3, 0.3], dtype=np.float32) * DAYS_PER_YEAR
GROUP_SIZE, BACKGROUND_GROUPS = 6, len(FADES)
_FADES_OF_RECORD = (LASTING, SLOW, SLOW, LASTING, SLOW, FAST)
_FADES_OF_VALUE = (LASTING, SLOW, FAST, LASTING, LASTING, SLOW)
_BETWEEN_REFILLS_DAYS = 45
_MIDDLE_YEARS, _SLOPE_YEARS, _OLDEST_SLOPES = 60, 15, 2.5

_QUANTILES, _FURTHEST_SD, _DIGITS = 25, 3.5, 4
# A bundle shows the quantiles, so this many people lie beyond each end.
PEOPLE_BEYOND = 10
_LONGER_THAN_A_LIFE = 2**17


class Scale(NamedTuple):
    """From a measurement to its normal score, so that neither its unit, its skew nor a wild value matters."""

    values: list[float]
    scores: list[float]

    @classmethod
    def of(cls, values: NDArray[np.floating]) -> "Scale":
        """From one value a person."""
        normal, values = NormalDist(), np.sort(values)
        furthest = min(_FURTHEST_SD, -normal.inv_cdf(PEOPLE_BEYOND / len(values)))
        shares = [normal.cdf(score) for score in np.linspace(-furthest, furthest, _QUANTILES)]
        knots = np.unique(np.array([f"{value:.{_DIGITS}g}" for value in np.quantile(values, shares)], np.float32))
        ranks = (np.searchsorted(values, knots, "left") + np.searchsorted(values, knots, "right")) / 2
        scores = [normal.inv_cdf(share) for share in (ranks / len(values)).clip(shares[0], shares[-1])]
        return cls([float(str(knot)) for knot in knots], np.round(scores, 3).tolist())


class Groups(NamedTuple):
    """The groups of columns that are not zero, in no order."""

    row: NDArray[np.int64]
    group: NDArray[np.int64]
    columns: NDArray[np.float32]  # (groups, GROUP_SIZE)


def record_group(token: NDArray[np.integer] | int) -> NDArray[np.int64]:
    """The group for having been recorded. The next is for the value."""
    return BACKGROUND_GROUPS + 2 * np.asarray(token, dtype=np.int64)


def fades_of(n_tokens: int) -> NDArray[np.int64]:
    """(groups, GROUP_SIZE)"""
    return np.array([*([fade] * GROUP_SIZE for fade in FADES), *(_FADES_OF_RECORD, _FADES_OF_VALUE) * n_tokens])


def fading(days: NDArray[np.floating]) -> NDArray[np.float32]:
    """(..., FADES): what is left after so many days."""
    return np.exp(-np.asarray(days, dtype=np.float32)[..., None] / FADING_DAYS)


def record_columns(since_days: NDArray[np.floating]) -> NDArray[np.float32]:
    return fading((since_days - _BETWEEN_REFILLS_DAYS).clip(min=0))[:, [LASTING, LASTING, SLOW, FAST, FAST, FAST]]


def value_columns(since_days: NDArray[np.floating], latest: NDArray, mean: NDArray) -> NDArray[np.float32]:
    """The latest value, the mean of all so far, and a bend, for risks that rise at both ends."""
    bend = (latest**2 - 1) / 2
    left = fading(since_days)[:, [LASTING, SLOW, FAST, LASTING, LASTING, SLOW]]
    return left * np.stack([latest, latest, latest, mean, bend, bend], axis=1, dtype=np.float32)


class Series:
    """Each person's records of each of `names`, which may be tokens of the history too. Repeats cost only a search."""

    def __init__(self, histories: Histories, names: Sequence[str], scales: Mapping[str, Scale]) -> None:
        place, records = {name: index for index, name in enumerate(names)}, histories.records
        no_value = np.full_like(histories.age_days, np.nan)
        parts: list[tuple[NDArray, ...]] = [
            (histories.person, histories.indices_in(names), histories.known_age_days, no_value)
        ]
        if records:
            token = np.array([place.get(name, -1) for name in records.names], dtype=np.int32)[records.token]
            parts.append((records.person, token, records.known_age_days, records.value))
        person, token, age_days, value = (np.concatenate([p[i][p[1] >= 0] for p in parts]) for i in range(4))
        order = np.argsort(person, kind="stable")
        offsets = np.searchsorted(person[order], np.arange(len(histories) + 1))
        token, self._age_days = token[order].astype(np.int32), age_days[order]
        self._starts = Records((), offsets, token, self._age_days, value).series_starts
        self._offsets, self._token = np.searchsorted(self._starts, offsets), token[self._starts[:-1]]
        series = np.repeat(np.arange(len(self._token)), np.diff(self._starts))
        self._keys = series * _LONGER_THAN_A_LIFE + np.ceil(self._age_days).astype(np.int64)
        self._score = _scores(token, value[order], {place[name]: scales[name] for name in scales if name in place})
        self._sums = np.concatenate([[0], np.nan_to_num(self._score).cumsum(dtype=np.float64)])
        self._sex, self._birth_day = histories.sex, histories.birth_day

    def at(self, person: NDArray[np.integer], age_days: NDArray[np.floating], last_day: float) -> Groups:
        """A row for each landmark, with what was known by and on it. `last_day` is that of the model's calendar."""
        offsets, series = ragged_rows(self._offsets, person)
        row = np.repeat(np.arange(len(person)), np.diff(offsets))
        day = np.floor(age_days).astype(np.int64).clip(-1, _LONGER_THAN_A_LIFE - 1)
        latest = np.searchsorted(self._keys, series * _LONGER_THAN_A_LIFE + day[row], side="right") - 1
        is_known = latest >= self._starts[series]
        row, series, latest = row[is_known], series[is_known], latest[is_known]
        group, since_days = record_group(self._token[series]), age_days[row] - self._age_days[latest]

        valued = np.flatnonzero(~np.isnan(self._score[latest]))
        first, last = self._starts[series[valued]], latest[valued]
        mean = (self._sums[last + 1] - self._sums[first]) / (last + 1 - first)
        everyone, background = np.arange(len(person)), self._background(person, age_days, last_day)
        parts = [
            *((everyone, np.full(len(person), fade), background) for fade in FADES),
            (row, group, record_columns(since_days)),
            (row[valued], group[valued] + 1, value_columns(since_days[valued], self._score[last], mean)),
        ]
        return Groups(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))

    def _background(self, person: NDArray[np.integer], age_days: NDArray, last_day: float) -> NDArray[np.float32]:
        """Records pile up with age and over the years. These columns take out what the network's rates hold of that."""
        age = ((age_days / DAYS_PER_YEAR - _MIDDLE_YEARS) / _SLOPE_YEARS).clip(-_OLDEST_SLOPES, _OLDEST_SLOPES)
        days_back = np.nan_to_num(last_day - self._birth_day[person] - age_days).clip(min=0)
        calendar = (np.minimum(days_back / (10 * DAYS_PER_YEAR), 3), 1 - fading(days_back)[:, SLOW])
        return np.stack([np.ones_like(age), age, age**2 / 2, self._sex[person], *calendar], axis=1, dtype=np.float32)


def _scores(token: NDArray[np.int32], value: NDArray[np.float32], scales: Mapping[int, Scale]) -> NDArray[np.float32]:
    scores, valued = np.full(len(token), np.nan, dtype=np.float32), np.flatnonzero(~np.isnan(value))
    valued = valued[np.argsort(token[valued], kind="stable")]
    found, firsts = np.unique(token[valued], return_index=True)
    for index, own in zip(found.tolist(), np.split(valued, firsts[1:]), strict=False):
        if index in scales:
            scores[own] = np.interp(value[own], *scales[index])
    return scores
