"""A made-up ICD-8 classification, and its map to ICD-10 in the format of Pedersen et al. (2023)."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.simulator.columns import day, pick
from lifecourse.simulator.outcomes import RECORDED_CODES
from lifecourse.simulator.who_codes import VARIANTS, variants

MAP_FILE = "maps/made_up_icd8_map.txt"
ICD10_FROM = day("1994-01-01")
CODE_WITH_NO_TARGET = "99999"

_REVISED_FROM = day("1987-01-01")
_EARLY = [f"{(7 * place + 3) * 100 + 9:05}" for place in range(len(RECORDED_CODES))]
# In 1987 every fifth disease takes over the code of the fifth before it, so a code alone does not say what it means.
_LATE = list(_EARLY)
_LATE[::5] = _EARLY[::5][-1:] + _EARLY[::5][:-1]


def icd8_codes(outcome: NDArray[np.int64], discharge_day: NDArray[np.int64]) -> pl.Series:
    return pick(_EARLY + _LATE, outcome + len(_EARLY) * (discharge_day >= _REVISED_FROM))


def made_up_map() -> str:
    periods = [(CODE_WITH_NO_TARGET, "", "19710401", "19931231")]
    for early, late, target in zip(_EARLY, _LATE, variants()[::VARIANTS], strict=True):
        if early == late:
            periods.append((early, target, "19710401", "19931231"))
        else:
            periods += [(early, target, "19710401", "19861231"), (late, target, "19870101", "19931231")]
    text = "MADE UP for a simulation, not the published map".ljust(61)
    lines = ["ICD8_CODE\tICD8_TEXT\tICD10_CODE\tMAPPING_SCORE\tMAPPING_FLAG\tSTART_DATE\tEND_DATE"]
    lines += [
        f"{code}\t{text}\t{target}\t{'1' if target else 'D'}\t\t{start}\t{end}"
        for code, target, start, end in sorted(periods)
    ]
    return "\n".join(lines) + "\n"
