"""The rate at which a register records, by calendar month and adjusted for age, and where it records next to nothing.

A register's rate is an effect of age times an effect of the calendar. Where it did not record, the second is near zero.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_ROUNDS = 60
# Each year's level starts with this many records at the usual rate, so that a few early cases do not set it.
_PRIOR_RECORDS = 5
_NEIGHBOUR_YEARS = 5
_CHANCE = 1e-4
# A month with this many times its due is a heap. It can empty the rest of its year, and seem to empty a little more.
_HEAP_RATIO, _HEAPED_MONTHS = 6, 13


class Silence(NamedTuple):
    """The months from `first` up to but without `stop`."""

    kind: Literal["start", "end", "gap"]
    first: int
    stop: int


def expected_records(records: Array, days: Array) -> Array:
    """(months,): what the people at risk would give at the register's usual rates for their ages.

    Both arguments are (years of birth, months), with consecutive years and whole calendar years.
    """
    n_births, n_years = len(days), days.shape[1] // 12
    age = np.arange(n_years) - np.arange(n_births)[:, None] + n_births - 1
    yearly_records, yearly_days = (each.reshape(n_births, n_years, 12).sum(axis=2) for each in (records, days))
    by_age, by_year = np.bincount(age.ravel(), yearly_records.ravel()), yearly_records.sum(axis=0)
    level = np.ones(n_years)
    for _ in range(_ROUNDS):
        rate = _ratio(by_age, np.bincount(age.ravel(), (yearly_days * level).ravel()))[age]
        level = (by_year + _PRIOR_RECORDS) / ((rate * yearly_days).sum(axis=0) + _PRIOR_RECORDS)
        # The usual level is that of the year of the middle record, with the years in order of their levels.
        order = np.argsort(level)
        usual = level[order[np.searchsorted(by_year[order].cumsum(), by_year.sum() / 2)]]
        level /= usual
    return np.asarray((np.repeat(rate * usual, 12, axis=1) * days).sum(axis=0))


def find_silences(records: Array, expected: Array, cluster_size: float, share: float) -> list[Silence]:
    """The stretches with under `share` of the rate in the years beside them, by far more than chance.

    `cluster_size` is the variance of a month's count over its mean: one stay brings several records.
    """
    records, even = records / cluster_size, expected / cluster_size
    expected = _with_seasons(records, even)
    # What comes before a heap in the last months looks like a late start, so a start there must be plainer.
    months_left = np.cumsum(even[::-1] > 0)[::-1]
    is_late = months_left <= min(24, months_left[0] / 4)
    first = _silent_start(records, expected, np.where(is_late, share / 10, share))
    # What lies past a pile-up looks like an end too, so an end that leaves less than half the time must be plainer.
    is_short = np.cumsum(expected[::-1] > 0) <= np.count_nonzero(expected[first:]) / 2
    shares = np.where(is_short, share, share / 10)[: len(records) - first]
    stop = len(records) - _silent_start(records[first:][::-1], expected[first:][::-1], shares)
    gaps = _gaps(records[first:stop].copy(), expected[first:stop].copy(), even[first:stop].copy(), share)
    return [
        *([Silence("start", 0, first)] if first else []),
        *sorted(Silence("gap", first + low, first + high) for low, high in gaps),
        *([Silence("end", stop, len(records))] if stop < len(records) else []),
    ]


def _with_seasons(records: Array, expected: Array) -> Array:
    """Some registers date everything to the year or the quarter, and their other months are no gaps."""
    is_recorded = np.repeat(records.reshape(-1, 12).any(axis=1), 12)
    if is_recorded.sum() < 36:
        return expected
    seen, due = ((each * is_recorded).reshape(-1, 12).sum(axis=0) for each in (records, expected))
    season = _ratio(seen, due) * due.sum() / seen.sum()
    return expected * np.resize(season, len(expected))


def _silent_start(records: Array, expected: Array, share: float | Array) -> int:
    """How many months at the start are silent. One alone may be a few days, and does not count."""
    level = _level_ahead(records, expected)[1:]
    seen, due = records.cumsum(), expected.cumsum()
    # The last years count apart, or decades of slow growth would add up to a silence.
    lately_seen, lately_due = (
        np.convolve(each, np.ones(12 * _NEIGHBOUR_YEARS))[: len(each)] for each in (records, expected)
    )
    is_silent = _is_silent(seen, level * due, share) & (lately_seen < 4 / 3 * share * level * lately_due)
    is_silent &= np.cumsum(expected > 0) > 1
    if not is_silent.any():
        return 0
    last = np.flatnonzero(is_silent)[-1]
    return 1 + int(np.argmax(_shortfall(seen, level[last] * due)[: last + 13]))


def _gaps(records: Array, expected: Array, even: Array, share: float) -> Iterator[tuple[int, int]]:
    """`even` is `expected` without seasons. One heap passes for a season, so a gap must be silent by both."""
    bounds = np.flatnonzero(records)
    first, stop = (bounds[places] for places in np.triu_indices(len(bounds), 1))
    first += 1

    def level_of(due: Array) -> Array:
        return np.minimum(_level_ahead(records[::-1], due[::-1])[::-1][first], _level_ahead(records, due)[stop])

    def within(monthly: Array) -> Array:
        running = np.append(0, monthly.cumsum())
        return np.asarray(running[stop] - running[first])

    while True:
        level, seen = level_of(even), within(records)
        due = np.minimum(level * within(even), level_of(expected) * within(expected))
        is_silent = _is_silent(seen, due, share)
        # Records that are dated to the year are not lost: they lie in a heap within a year of their months.
        short = np.flatnonzero(is_silent & (stop - first <= _HEAPED_MONTHS))
        near = (first[short, None] + np.arange(-11, 12)).clip(0, len(records) - 1)
        least = np.maximum(_HEAP_RATIO * level[short, None] * even[near], due[short, None] / 2)
        is_silent[short] = (records[near] < least).all(axis=1)
        if not is_silent.any():
            return
        worst = np.argmax(np.where(is_silent, _shortfall(seen, due), 0))
        for monthly in (records, expected, even):
            monthly[first[worst] : stop[worst]] = 0
        yield int(first[worst]), int(stop[worst])


def _level_ahead(records: Array, expected: Array) -> Array:
    """(months + 1,): a cautious ratio of records to expected in the years from each month on."""
    edges = np.minimum(np.arange(len(records) + 1)[:, None] + 12 * np.arange(_NEIGHBOUR_YEARS + 1), len(records))
    seen, due = (np.diff(np.append(0, each.cumsum())[edges]) for each in (records, expected))
    total = seen.sum(axis=1)
    at_least = _ratio(np.maximum(0, total - 2 * np.sqrt(total)), due.sum(axis=1))
    # The median year is blind to a pile-up.
    years = np.ma.masked_array(_ratio(seen, due), due <= 0)
    return np.asarray(np.minimum(at_least, np.ma.median(years, axis=1).filled(0)))


def _is_silent(seen: Array, due: Array, share: float | Array) -> NDArray[np.bool_]:
    """Under the share, and too few for a rate that had only halved."""
    is_silent = seen < share * due
    # The chance is at least that of no record at all. SciPy takes longer to load than a small extract to check.
    is_silent &= due / 2 > -np.log(_CHANCE)
    if is_silent.any():
        from scipy.special import gammaincc

        is_silent[is_silent] = gammaincc(seen[is_silent] + 1, due[is_silent] / 2) < _CHANCE
    return is_silent


def _shortfall(seen: Array, due: Array) -> Array:
    """Greatest for the stretch that takes in the months below a third of their due, and no others."""
    return due / 3 - seen


def _ratio(top: NDArray[np.number], bottom: NDArray[np.number]) -> Array:
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)
