"""Time at risk, standardised to the latest calendar level: a day in a year with twice that level counts as two."""

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.calendar_time import YEARS, Calendar
from lifecourse.models.histories import DAYS_PER_YEAR


class RecordingClock:
    """For each outcome, the running sum of its calendar level over the days.

    `group` is each outcome's register, and `cell` says to which sum each span belongs.
    """

    def __init__(self, calendar: Calendar, group: NDArray[np.int64], cell: NDArray[np.int64], n_cells: int) -> None:
        self._calendar, self._group, self._cell, self._n_cells = calendar, group, cell, n_cells
        self._levels = calendar.levels.astype(np.float64)
        self._before = (self._levels.cumsum(axis=0) - self._levels) * DAYS_PER_YEAR

    def of(self, day: NDArray[np.float32], outcome: NDArray[np.int64]) -> NDArray[np.float64]:
        year, days = self._place(day)
        return self._before[year, outcome] + self._levels[year, outcome] * days

    def sums(self, day: NDArray[np.float32]) -> NDArray[np.float64]:
        """(cells, outcomes) from (spans, OUTCOME_GROUPS)."""
        sums = np.zeros((self._n_cells, len(self._group)))
        for group, (year, days) in enumerate(map(self._place, day.T)):
            places, size = self._cell * (YEARS + 1) + year, self._n_cells * (YEARS + 1)
            for weights, values in ((None, self._before), (days, self._levels)):
                counts = np.bincount(places, weights, size).reshape(self._n_cells, -1)
                sums += counts @ (values * (self._group == group))
        return sums

    def _place(self, day: NDArray[np.float32]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The calendar's row, and the days since that began."""
        days = day.astype(np.float64)
        year = self._calendar.row(days)
        return year, days - self._calendar.last_day + (YEARS - year) * DAYS_PER_YEAR
