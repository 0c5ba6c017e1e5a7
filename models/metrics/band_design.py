"""The settings of the measures by sex and age band."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import DAYS_PER_YEAR

BAND_YEARS = 5


@dataclass(frozen=True)
class BandDesign:
    ages: tuple[int, int]
    gap_months: Sequence[int]
    min_band_cases: int
    seed: int
    min_subgroup_band_cases: int = 6
    authors_rule: bool = False  # of choosing an AUC's cases and controls

    @property
    def edges_years(self) -> NDArray[np.int64]:
        return np.array([*range(*self.ages, BAND_YEARS), self.ages[1]])

    @property
    def n_bands(self) -> int:
        return len(self.edges_years) - 1

    def band_at(self, age_days: NDArray[np.floating]) -> NDArray[np.int64]:
        """-1 outside the ages."""
        band = np.searchsorted(self.edges_years * DAYS_PER_YEAR, age_days, side="right") - 1
        return np.where(band < self.n_bands, band, -1)
