"""Seeded draws that depend on the person and not on the batch, and the random `no_event` tokens made from them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lifecourse.models.histories import DAYS_PER_YEAR, Histories, with_tokens
from lifecourse.models.tokens import NO_EVENT

KNOTS_PER_PERSON = 20
KNOT_SPAN_DAYS = 100 * DAYS_PER_YEAR


def _mixed(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """One step of SplitMix64 (Steele, Lea and Flood, 2014)."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def uniform_draws(seed: int, *counters: ArrayLike) -> NDArray[np.float64]:
    """A number in [0, 1) for each element of the broadcast counters, fixed by the seed and that element alone."""
    state = _mixed(np.array([seed % 2**64], dtype=np.uint64))
    for counter in counters:
        state = _mixed(state ^ np.asarray(counter).astype(np.uint64))
    return (state >> np.uint64(11)) * 2.0**-53


def with_random_knots(histories: Histories, seed: int, until_age_days: NDArray[np.floating] | None = None) -> Histories:
    """Add Delphi's 20 `no_event` tokens from U(0, 100 years), keeping those before each person's `until_age_days`.

    That age defaults to the last token's, as in the authors' code. A knot comes after the tokens of its own age.
    """
    if until_age_days is None:
        until_age_days = histories.age_days[histories.offsets[1:] - 1]
    draws = uniform_draws(seed, histories.draw_key[:, None], np.arange(KNOTS_PER_PERSON))
    knot_ages = (draws * KNOT_SPAN_DAYS).astype(np.float32)
    kept = knot_ages < until_age_days[:, None]
    return with_tokens(histories, np.nonzero(kept)[0], [NO_EVENT], np.zeros(kept.sum()), knot_ages[kept])
