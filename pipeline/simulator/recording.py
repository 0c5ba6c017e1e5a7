"""How the calendar and the reach of a source's records change the rate at which a disease is found."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lifecourse.simulator.outcomes import DEATH, DISEASES, OUTCOMES

# Reach is the share that is recorded of the cases that no hospital stay would find. Listed rates hold at this one.
USUAL_REACH = 0.45
# A chronic disease from before the start of records is coded after a wait that is exponential, with this mean.
MEAN_WAIT_DAYS = 730

_DRIFT_YEARS, _LISTED_YEAR = (1995, 2025), 2015
# When GP records for 45% end, the first three make rates fall 5.1, 2.8 and 1.9 times. Other diseases have 1.
_HOSPITAL_SHARES = {
    0.1: "J30 J22 G43 K58 M54 M79",
    0.2: "F32 F33 F41 M10 E03 N18 N39 G47 G56 H36 L03",
    0.33: "J45 K21 M19 M81 D50 E66 N40 N81",
    0.6: "I10 I20 E78 E11 M16 M17 M06 J44 F10 F17 D64 G40 G45",
}


@dataclass(frozen=True)
class Recording:
    """One value for each outcome."""

    yearly_ratio: NDArray[np.float64]
    hospital_share: NDArray[np.float64]
    starts_unseen: NDArray[np.bool_]  # before records start; of a passing disease, only a recorded episode counts

    @classmethod
    def steady(cls, outcomes: int) -> Self:
        return cls(np.ones(outcomes), np.ones(outcomes), np.arange(outcomes) == outcomes - 1)

    def factor(self, outcome: NDArray, day: NDArray, reach: NDArray, is_seen: NDArray) -> NDArray[np.float64]:
        years = np.clip(1970 + day / 365.25, *_DRIFT_YEARS) - _LISTED_YEAR
        drift = np.exp(np.log(self.yearly_ratio[outcome]) * years)
        return drift * self._found(outcome, reach) * (is_seen | self.starts_unseen[outcome])

    def highest_factor(self, reach: NDArray) -> NDArray[np.float64]:
        """(people, outcomes), on any day."""
        drift = np.maximum(*(self.yearly_ratio ** (year - _LISTED_YEAR) for year in _DRIFT_YEARS))
        return drift * self._found(np.arange(len(drift)), reach[:, None])

    def share_in_hospital(self, outcome: NDArray, reach: NDArray) -> NDArray[np.float64]:
        """Of the recorded cases."""
        return self._found(outcome, 0) / self._found(outcome, reach)

    def _found(self, outcome: NDArray, reach: NDArray | float) -> NDArray[np.float64]:
        share = self.hospital_share[outcome]
        return (share + (1 - share) * reach) / (share + (1 - share) * USUAL_REACH)


def make_recording(effects_seed: int) -> Recording:
    """The planted and the unrelated diseases are recorded evenly, so that a crude ratio still finds their truth."""
    drawn = np.clip(np.random.default_rng([effects_seed, 1]).normal(1.01, 0.025, len(DISEASES)), 0.95, 1.05)
    yearly = np.where([disease.system == "apart" for disease in DISEASES], 1, drawn.round(3))
    shares = {code: share for share, codes in _HOSPITAL_SHARES.items() for code in codes.split()}
    return Recording(
        np.append(yearly, 0.985),  # death comes later each year
        np.array([shares.get(outcome.code, 1.0) for outcome in OUTCOMES]),
        np.array([outcome.chronic or outcome.code == DEATH for outcome in OUTCOMES]),
    )
