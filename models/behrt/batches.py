"""A client's batches in a round, and their layout without padding."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lifecourse.models.behrt.encoding import CODE, PAD, EncodedRows, masked_rows, next_visit_rows
from lifecourse.models.behrt.plan import BehrtPlan
from lifecourse.models.behrt.visits import Visits

PEOPLE_PER_CHUNK = 2048
# One more block takes as long as this many multiplications, counted as padding tokens times the squared width.
_BLOCK_COST = 250_000


class Batch(NamedTuple):
    """Blocks of people, each padded to its own length, end to end. Only attention tells them apart."""

    tokens: Tensor  # (tokens, fields)
    blocks: list[tuple[int, int]]  # people and length
    labels: Tensor  # (people, groups)

    def split(self, values: Tensor) -> list[Tensor]:
        """From (tokens, ...) to (people, length, ...) for each block."""
        parts = values.split([n * length for n, length in self.blocks]) if len(self.blocks) > 1 else [values]
        return [part.unflatten(0, block) for part, block in zip(parts, self.blocks, strict=True)]

    def firsts(self, values: Tensor) -> Tensor:
        """(people, ...): the values at CLS."""
        return joined([part[:, 0] for part in self.split(values)])

    @property
    def is_person(self) -> Tensor:
        """A GPU's last batch is filled up with empty rows."""
        return self.firsts(self.tokens[:, CODE]) != PAD


def joined(parts: list[Tensor]) -> Tensor:
    return torch.cat(parts) if len(parts) > 1 else parts[0]


def packed(rows: EncodedRows, width: int, device: torch.device) -> tuple[Batch, np.ndarray]:
    """The batch, longest history first, and the row that each of its people came from."""
    lengths = rows.lengths
    order = np.argsort(-lengths, kind="stable")
    lengths = lengths[order]
    edges = _block_edges(lengths, _BLOCK_COST / width**2) if device.type == "cpu" else [0, len(order)]
    parts = [rows.tokens[order[first:stop], : lengths[first]] for first, stop in pairwise(edges)]
    tokens = torch.from_numpy(np.concatenate([part.reshape(-1, part.shape[2]) for part in parts])).to(device)
    labels = torch.from_numpy(rows.labels[order]).to(device)
    return Batch(tokens.long(), [(part.shape[0], part.shape[1]) for part in parts], labels.float()), order


def _block_edges(lengths: np.ndarray, least_saving: float) -> list[int]:
    """Cut where it saves most padding, and go on in both parts."""
    saving = (lengths[0] - lengths) * np.arange(len(lengths), 0, -1)
    cut = int(saving.argmax())
    if saving[cut] <= least_saving:
        return [0, len(lengths)]
    return _block_edges(lengths[:cut], least_saving)[:-1] + [
        cut + edge for edge in _block_edges(lengths[cut:], least_saving)
    ]


def seed_of(*key: object) -> int:
    """The same on every machine, which Python's own hash is not."""
    return int.from_bytes(hashlib.sha256("\0".join(map(str, key)).encode()).digest()[:7])


def example_rows(plan: BehrtPlan, visits: Visits, n_groups: int, rng: np.random.Generator) -> EncodedRows:
    if plan.stage == "masked":
        return masked_rows(visits, plan.shape, n_groups, rng)
    return next_visit_rows(visits, plan.shape, n_groups)


def round_batches(plan: BehrtPlan, visits: Visits, n_groups: int, seed: int) -> Iterator[EncodedRows]:
    """Each person once an epoch. They are encoded a chunk at a time, so memory does not grow with the client."""
    rng, size = np.random.default_rng(seed), plan.batch_people
    people_per_chunk = max(1, PEOPLE_PER_CHUNK // size) * size

    def batches() -> Iterator[EncodedRows]:
        for _ in range(plan.local_epochs):
            for people in np.split(
                rng.permutation(len(visits)), range(people_per_chunk, len(visits), people_per_chunk)
            ):
                chunk = visits.take(people)
                if plan.stage == "next_visit" and plan.redraws_given:
                    chunk = replace(chunk, given=rng.integers(plan.min_visits, chunk.n_visits))
                rows = example_rows(plan, chunk, n_groups, rng)
                yield from (rows.take(slice(first, first + size)) for first in range(0, len(people), size))

    return islice(batches(), plan.n_batches(len(visits)))
