"""A noisy count sketch of a set: it tells whether many others are members, and says little of any one.

Each member adds +1 or -1 to one counter, both chosen by its hash. Summing the counters of another set with their signs
counts the members among them, give or take the noise.
"""

import base64
import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_FEWEST_COUNTERS, _MOST_COUNTERS = 2**8, 2**16
_LEAST_NOISE = 3.0


class Overlap(NamedTuple):
    share: float
    standard_error: float


def sketch_of(hashes: NDArray[np.uint64], secret: str) -> str:
    """The noise is drawn from the members and `secret`, so it is the same each time and nobody else can draw it."""
    size = int(np.clip(2 ** len(hashes).bit_length(), _FEWEST_COUNTERS, _MOST_COUNTERS))
    seed = hashlib.sha256(secret.encode() + np.sort(hashes).tobytes()).digest()
    # Larger sets can afford more, since the sets that are held against them are larger too.
    deviation = max(_LEAST_NOISE, len(hashes) ** 0.25 / 2.5)
    noise = np.random.default_rng(int.from_bytes(seed)).normal(0, deviation, size)
    places, signs = _places_and_signs(hashes, size)
    counters = np.rint(np.bincount(places, signs, size) + noise).clip(-127, 127)
    return base64.b64encode(counters.astype(np.int8).tobytes()).decode()


def overlap(sketch: str, hashes: NDArray[np.uint64]) -> Overlap:
    """The share of these distinct hashes that are members."""
    counters = np.frombuffer(base64.b64decode(sketch), np.int8).astype(np.float64)
    if not len(hashes) or not counters.any():
        return Overlap(0, np.inf)
    places, signs = _places_and_signs(hashes, len(counters))
    return Overlap(float(np.mean(signs * counters[places])), float(np.sqrt(np.mean(counters**2) / len(hashes))))


def _places_and_signs(hashes: NDArray[np.uint64], size: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    return (hashes % np.uint64(size)).astype(np.int64), np.where(hashes >> np.uint64(63), 1.0, -1.0)
