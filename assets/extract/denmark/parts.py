"""The join of diagnoses to contacts, cut into parts that fit in memory. A join that spills takes twice as long."""

import math
from collections.abc import Sequence

# A contact takes about half of this in a hash table. The rest is left for reading and writing.
_BYTES_A_CONTACT = 220


def part(first_pair: int, last_pair: int, n_slices: int = 1, number: int = 0) -> dict[str, int]:
    """The variables of `is_in_part` in rules.sql."""
    return {"first_pair": first_pair, "last_pair": last_pair, "n_slices": n_slices, "slice": number}


def parts_of(n_contacts: Sequence[int], memory_gb: float) -> list[dict[str, int]]:
    """Small pairs go together, and a large one is sliced by its keys."""
    most = memory_gb * 1e9 / _BYTES_A_CONTACT
    groups: list[list[int]] = [[]]
    for pair, rows in enumerate(n_contacts):
        if groups[-1] and rows + sum(n_contacts[other] for other in groups[-1]) > most:
            groups.append([])
        groups[-1].append(pair)
    sliced = [(group, math.ceil(max(n_contacts[group[0]], 1) / most)) for group in groups]
    return [part(group[0], group[-1], n_slices, number) for group, n_slices in sliced for number in range(n_slices)]
