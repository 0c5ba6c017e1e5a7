"""Examples of one outcome that are followed through a window, until a case, a death without it, or censoring."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.metrics.censoring import chance_still_seen

CENSORED, CASE, DIED = 0, 1, 2
# A fit takes at most so many examples of each fate.
MOST_OF_A_FATE = {CENSORED: 16_000, CASE: 8_000, DIED: 4_000}
# Recording drifts, so the level of a risk comes from the fewest recent windows that hold this many cases.
RECENT_CASES = 300
_LEAST_SHARE_SEEN = 0.05


@dataclass(frozen=True)
class Survival:
    """A weighted sample. Days count from 1, the first of the window."""

    example: NDArray[np.int64]  # rising
    last_day: NDArray[np.int32]
    fate: NDArray[np.int8]
    weight: NDArray[np.float64]  # how many examples each stands for
    windows_earlier: NDArray[np.int64]  # than the recent ones, which have 0
    chance_seen: NDArray[np.float64]  # (window_days + 1,): of not being censored before that day, in recent windows

    @classmethod
    def sampled(
        cls,
        example: NDArray[np.integer],
        last_day: NDArray[np.integer],
        fate: NDArray[np.integer],
        windows_back: NDArray[np.integer],
        draw: NDArray[np.floating],
        window_days: int,
    ) -> Self:
        """Those with the lowest `draw` are kept, so that the samples of several outcomes mostly overlap."""
        cases_since = np.bincount(windows_back, fate == CASE).cumsum()
        earlier = (windows_back - np.searchsorted(cases_since, RECENT_CASES)).clip(0)
        is_recent = earlier == 0
        strata = [(fate == kind, MOST_OF_A_FATE[kind]) for kind in (CASE, DIED)]
        controls = [part for part in (is_recent, ~is_recent) if part.any()]
        strata += [((fate == CENSORED) & part, MOST_OF_A_FATE[CENSORED] // len(controls)) for part in controls]
        weight = np.zeros(len(example))
        for is_member, most in strata:
            members = np.flatnonzero(is_member)
            kept = members[np.argpartition(draw[members], most)[:most]] if len(members) > most else members
            weight[kept] = len(members) / max(len(kept), 1)
        chance = chance_still_seen(last_day[is_recent], fate[is_recent] == CENSORED, window_days)
        kept = np.flatnonzero(weight)
        days, fates = last_day[kept].astype(np.int32), fate[kept].astype(np.int8)
        return cls(example[kept].astype(np.int64), days, fates, weight[kept], earlier[kept], chance)

    @property
    def is_recent(self) -> NDArray[np.bool_]:
        return self.windows_earlier == 0

    @property
    def reach_days(self) -> int:
        """How long enough people are seen to estimate a risk. After that, its mean hazard is carried on."""
        longest = int(self.last_day[self.is_recent].max())
        return min(longest, int(np.count_nonzero(self.chance_seen >= _LEAST_SHARE_SEEN)) - 1)
