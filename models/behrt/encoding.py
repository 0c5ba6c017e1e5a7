"""Visit histories as rows of tokens, and the masking of pre-training.

code      CLS  98  50 SEP  53 SEP PAD
age        69  69  69  69  71  71
position    0   0   0   0   1   1      as published; otherwise counted back from the latest visit, to which CLS belongs
segment     0   0   0   0   1   1
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.behrt.plan import Shape
from lifecourse.models.behrt.visits import UNKNOWN_GROUP, Integers, Visits, ranges

PAD, UNK, SEP, CLS, MASK, FIRST_GROUP = range(6)
CODE, AGE, YEAR, POSITION, SEGMENT, TARGET, N_FIELDS = range(7)
NO_TARGET = PAD
N_AGES = 111
# MIMIC-IV's shifted years reach 2212.
FIRST_YEAR, N_YEARS = 1900, 320

CHOSEN_SHARE, HIDDEN_SHARE, SWAPPED_SHARE = 0.15, 0.8, 0.1


class EncodedRows(NamedTuple):
    tokens: NDArray[np.int32]  # (people, length, fields); zeros are padding
    labels: NDArray[np.bool_]  # (people, groups), or (people, 0) where there are none

    @property
    def lengths(self) -> Integers:
        return np.count_nonzero(self.tokens[..., CODE], axis=1)

    def take(self, people: slice | Integers) -> "EncodedRows":
        return EncodedRows(self.tokens[people], self.labels[people])


def input_rows(visits: Visits, shown: Integers, shape: Shape) -> EncodedRows:
    """The last tokens of each person's first `shown` visits."""
    if ((shown < 1) | (shown > visits.n_visits)).any():
        raise ValueError("Each person must show at least one visit, and no more than they have.")
    # All visits as one stream of tokens, each visit closed by SEP.
    first_token = visits.first_group + np.arange(len(visits.first_group))
    visit_of_token = np.repeat(np.arange(len(visits.year)), np.diff(first_token))
    stream = np.where(visits.group == UNKNOWN_GROUP, UNK, visits.group + FIRST_GROUP)
    stream = np.insert(stream, visits.first_group[1:], SEP)

    last_visit = visits.first_visit[:-1] + shown - 1
    whole, stop = first_token[visits.first_visit[:-1]], first_token[last_visit + 1]
    start = np.maximum(whole, stop - (shape.length - 1))
    start += (start > whole) & (stream[start] == SEP)
    counts = 1 + stop - start
    person, slot = np.repeat(np.arange(len(visits)), counts), ranges(np.zeros_like(counts), counts)
    token = start[person] + slot - 1
    anchor = (visit_of_token[start] if shape.is_published else last_visit)[person]
    visit = np.where(slot == 0, anchor, visit_of_token[token])
    position = np.abs(visit - anchor)

    tokens = np.zeros((len(visits), shape.length, N_FIELDS), dtype=np.int32)
    tokens[person, slot, :TARGET] = np.column_stack(
        [
            np.where(slot == 0, CLS, stream[token]),
            visits.age_years[visit].clip(0, N_AGES - 1),
            (visits.year[visit] - FIRST_YEAR).clip(0, N_YEARS - 1),
            position,
            position % 2,
        ]
    )
    return EncodedRows(tokens, np.zeros((len(visits), 0), dtype=bool))


def next_visit_rows(visits: Visits, shape: Shape, n_groups: int) -> EncodedRows:
    return EncodedRows(input_rows(visits, visits.given, shape).tokens, visits.next_groups(n_groups))


def masked_rows(visits: Visits, shape: Shape, n_groups: int, rng: np.random.Generator) -> EncodedRows:
    """A chosen token stays in its place, beside its target. Only disease groups are chosen."""
    rows = input_rows(visits, visits.n_visits, shape)
    code, target = rows.tokens[..., CODE], rows.tokens[..., TARGET]
    chosen = code >= FIRST_GROUP
    chosen[chosen] = rng.random(chosen.sum()) < CHOSEN_SHARE
    target[chosen] = true = code[chosen]
    fate, other = rng.random(len(true)), FIRST_GROUP + rng.integers(n_groups, size=len(true))
    code[chosen] = np.select([fate < HIDDEN_SHARE, fate < HIDDEN_SHARE + SWAPPED_SHARE], [MASK, other], true)
    return rows
