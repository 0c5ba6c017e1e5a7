"""An unbiased estimate of the cumulative hazard over time at risk, from a few seeded days of each person.

Time is cut wherever a rate or a risk set can jump, and more finely just after a token becomes known, when a rate can be
a hundred times higher. One random day stands for each piece. So person-time is exact, and so is any rate that is
constant within a piece.

Day d is the time from age d - 1 to age d. It has the hazard at age d, as an event on that day has.
"""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.knots import uniform_draws
from lifecourse.models.risk_sets import Spans, can_have
from lifecourse.models.tokens import SEXES, outcome_group

CUTS_AFTER_TOKEN_DAYS = (7, 49)
_LONGER_THAN_A_LIFE = 2**20
# Chances are whole numbers of these parts, so that their running sums are exact.
_PARTS_OF_A_CHANCE = 1024


def age_grid(youngest_years: int, oldest_years: int, pieces_per_year: int = 1) -> NDArray[np.int64]:
    """The last day before each birthday, and before each equal part of a year of age."""
    years = np.arange(youngest_years * pieces_per_year, oldest_years * pieces_per_year + 1) / pieces_per_year
    return np.ceil(years * DAYS_PER_YEAR).astype(np.int64) - 1


class SampledDays:
    """Days of the spans between the ends of `grid_days`, in order of person and age.

    An outcome's expected cases are the sum of `days_at_risk()` times its hazard at `person` and `age_days`.
    """

    def __init__(
        self,
        histories: Histories,
        spans: Spans,
        outcomes: Sequence[str],
        grid_days: NDArray[np.int64],
        seed: int,
        cuts_after_token_days: Sequence[int] = CUTS_AFTER_TOKEN_DAYS,
    ) -> None:
        person, low, high = _pieces(histories, spans, grid_days, cuts_after_token_days)
        is_seen = spans.hold(person, high.astype(np.float32))
        kept = is_seen.any(axis=1)
        self.person, low, days = person[kept], low[kept], (high - low)[kept]
        self.piece_days = days
        draws = uniform_draws(seed, histories.draw_key[self.person], low)
        self.age_days = (low + 1 + np.floor(draws * days)).astype(np.float32)
        self._days_seen = (is_seen[kept] * days[:, None]).astype(np.float32)
        self._group = np.array([outcome_group(outcome) for outcome in outcomes], dtype=np.int64)

        self._histories, self._seed, self._can_have = histories, seed, can_have(outcomes)
        self._at_risk_until = np.where(self._can_have, np.float32("inf"), np.float32("-inf"))[histories.sex]
        outcome = histories.indices_in(outcomes)
        had = outcome >= 0
        np.minimum.at(self._at_risk_until, (histories.person[had], outcome[had]), histories.age_days[had])

    def days_at_risk(self, rows: NDArray[np.integer] | slice = slice(None)) -> NDArray[np.float32]:
        """(rows, outcomes): the days that each of these sampled days stands for, or 0 where it is not at risk."""
        days = self._days_seen[rows].take(self._group, axis=1)
        days *= self.age_days[rows, None] <= self._at_risk_until[self.person[rows]]
        return days

    def total_days(self, cell: NDArray[np.int64], n_cells: int) -> NDArray[np.float64]:
        """(SEXES, cells, outcomes): the sums of `days_at_risk`, from the time seen less that after each onset."""
        n_outcomes, cell = len(self._group), self._histories.sex[self.person] * n_cells + cell
        seen = np.stack([np.bincount(cell, days, len(SEXES) * n_cells) for days in self._days_seen.T], axis=1)
        onsets = np.flatnonzero(np.isfinite(self._at_risk_until))
        person, outcome = np.divmod(onsets, n_outcomes)
        moments = self.person * float(_LONGER_THAN_A_LIFE) + self.age_days
        firsts = moments.searchsorted(
            person * float(_LONGER_THAN_A_LIFE) + self._at_risk_until.ravel()[onsets], "right"
        )
        counts = self.person.searchsorted(person, "right") - firsts
        rows, outcome = (
            np.arange(counts.sum()) + (firsts + counts - counts.cumsum()).repeat(counts),
            outcome.repeat(counts),
        )
        lost_days = self._days_seen[rows, self._group[outcome]]
        lost = np.bincount(cell[rows] * n_outcomes + outcome, lost_days, len(seen) * n_outcomes)
        return (seen[:, self._group].ravel() - lost).reshape(len(SEXES), n_cells, -1) * self._can_have[:, None]

    def thinned(self, chance: NDArray[np.floating]) -> Self:
        """Each day is kept with about that chance, and stands for those left out. A person's are evenly spread."""
        parts = np.ceil(chance * _PARTS_OF_A_CHANCE).clip(1, _PARTS_OF_A_CHANCE).astype(np.int64)
        before = parts.cumsum() - parts
        first_draw = uniform_draws(self._seed, self._histories.draw_key, _LONGER_THAN_A_LIFE) * _PARTS_OF_A_CHANCE
        place = before - before[self.person.searchsorted(self.person)] + first_draw.astype(np.int64)[self.person]
        kept, thin = place % _PARTS_OF_A_CHANCE + parts >= _PARTS_OF_A_CHANCE, copy(self)
        thin.person, thin.age_days, thin.piece_days = self.person[kept], self.age_days[kept], self.piece_days[kept]
        thin._days_seen = self._days_seen[kept] * (_PARTS_OF_A_CHANCE / parts[kept, None]).astype(np.float32)
        return thin


def _pieces(
    histories: Histories, spans: Spans, grid_days: NDArray[np.int64], cuts_after_token_days: Sequence[int]
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """The person of each piece, the day before it, and its last day."""

    def on_one_axis(person: NDArray[np.integer], age_days: NDArray) -> NDArray[np.int64]:
        return (person * _LONGER_THAN_A_LIFE + np.clip(age_days, 0, _LONGER_THAN_A_LIFE // 2).astype(np.int64)).ravel()

    known = _distinct(on_one_axis(histories.person, histories.known_age_days))
    later = known[:, None] + np.array(cuts_after_token_days, dtype=np.int64)
    parts = (
        known,
        later[later < np.append(known[1:], np.iinfo(np.int64).max)[:, None]],
        on_one_axis(histories.person, histories.age_days),
        on_one_axis(spans.person[:, None], np.hstack([spans.starts, spans.ends])),
        on_one_axis(np.arange(len(histories))[:, None], grid_days),
    )
    person, day = np.divmod(_distinct(np.concatenate(parts)), _LONGER_THAN_A_LIFE)
    is_piece = (person[:-1] == person[1:]) & (day[:-1] >= grid_days[0]) & (day[1:] <= grid_days[-1])
    return person[1:][is_piece], day[:-1][is_piece], day[1:][is_piece]


def _distinct(days: NDArray[np.int64]) -> NDArray[np.int64]:
    """np.unique hashes, which is many times slower when most values differ."""
    days = np.sort(days)
    return days[np.diff(days, prepend=-1) > 0]
