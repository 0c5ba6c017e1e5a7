"""The people who are simulated at one time, and their random streams."""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

CHUNK_PEOPLE = 20_000


@dataclass(frozen=True)
class Chunk:
    source: str
    seed: int
    first: int
    size: int

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream for each purpose, so that what a layout or a benchmark adds changes nobody's life."""
        return np.random.default_rng([self.seed, self.first, zlib.crc32(f"{self.source} {purpose}".encode())])

    def numbers(self) -> NDArray[np.int64]:
        """A different number below 8,000,009 (a prime) for each person, in no order."""
        return (np.arange(self.first, self.first + self.size) * 4_944_277 + 7_919 * (self.seed % 1_000)) % 8_000_009
