"""Full WHO ICD-10 codes for the simulated diseases."""

from functools import cache

import numpy as np
import polars as pl
import simple_icd_10
from numpy.typing import NDArray

from lifecourse.simulator.columns import pick
from lifecourse.simulator.outcomes import RECORDED_CODES

VARIANTS = 3


@cache
def variants() -> tuple[str, ...]:
    """VARIANTS codes with no dot for each disease in turn. A category with no subdivision stands for itself."""
    codes = []
    for category in RECORDED_CODES:
        children = [child.replace(".", "") for child in simple_icd_10.get_children(category)] or [category]
        codes += [children[-1], children[0], children[len(children) // 2]]
    return tuple(codes)


def full_codes(rng: np.random.Generator, outcome: NDArray[np.int64]) -> pl.Series:
    return pick(variants(), outcome * VARIANTS + rng.integers(0, VARIANTS, len(outcome)))
