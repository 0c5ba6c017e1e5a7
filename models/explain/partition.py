"""The partition scheme of SHAP: a tree over a history's tokens, the orders to reveal them in, and their masks.

A token's value is the mean of what it adds when the tokens are revealed one by one, over the orders that keep every
branch of the tree together (Owen, 1977). That depends only on which child goes first at each of the token's ancestors.
So all branches of one depth can turn together, and a tree of depth d needs only 2^d orders.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Orders times tokens. Up to 64 tokens, this allows every order.
_MOST_MASKS = 4096
# These are all the orders of up to 16 tokens. With 8, the noise would show in the spread between people.
_DRAWN_ORDERS = 16


class Masks(NamedTuple):
    """A wanted token's SHAP value is the mean of its results at `after`, less that of those at `before`."""

    person: NDArray[np.int64]  # (masks,), in order
    is_shown: NDArray[np.bool_]  # (masks, tokens), sorted: a person's first hides all, and neighbours start alike
    before: NDArray[np.int64]  # (wanted tokens, orders)
    after: NDArray[np.int64]


def all_orders(n_tokens: int) -> NDArray[np.int64]:
    """(orders, tokens): when each token is revealed."""
    is_right = _partition_tree(n_tokens)
    return _turns(is_right, _reversals(is_right.shape[1], max(2, _MOST_MASKS // n_tokens)))


def drawn_orders(n_tokens: int, draws: NDArray[np.float64]) -> NDArray[np.int64]:
    """(people, orders, tokens): a fraction of the orders, chosen by each person's uniform draw so as to be unbiased."""
    is_right = _partition_tree(n_tokens)
    depth = is_right.shape[1]
    is_turned = ((draws * 2**depth).astype(np.int64)[:, None] >> np.arange(depth)) % 2 == 1
    return _turns(is_right, _reversals(depth, min(_DRAWN_ORDERS, max(2, _MOST_MASKS // n_tokens))) ^ is_turned[:, None])


def masks_of(turn: NDArray[np.int64], is_wanted: NDArray[np.bool_]) -> Masks:
    """For orders of (people, orders, tokens), and the (people, tokens) whose values are wanted."""
    n_people, n_orders, n_tokens = turn.shape
    person, token = np.nonzero(is_wanted)
    before = (person[:, None] * n_orders + np.arange(n_orders)) * (n_tokens + 1) + turn[person, :, token]
    is_needed = np.zeros((n_people, n_orders, n_tokens + 1), dtype=bool)
    is_needed[:, 0, 0] = is_needed.flat[before] = is_needed.flat[before + 1] = True
    person, order, n_shown = np.nonzero(is_needed)
    is_shown = turn[person, order] < n_shown[:, None]
    keys = np.hstack([person.astype(">u4")[:, None].view(np.uint8), np.packbits(is_shown, axis=1)])
    _, first, mask = np.unique(keys.view(f"S{keys.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    row = is_needed.cumsum()[before] - 1
    return Masks(person[first], is_shown[first], mask[row], mask[row + 1])


def _turns(is_right: NDArray[np.bool_], is_reversed: NDArray[np.bool_]) -> NDArray[np.int64]:
    """(..., tokens) from (..., depth): the levels at which the right child goes first."""
    levels = 2 ** np.arange(is_right.shape[1])[::-1]
    return ((is_right @ levels) ^ (is_reversed @ levels)[..., None]).argsort().argsort()


@lru_cache(maxsize=256)
def _partition_tree(n_tokens: int) -> NDArray[np.bool_]:
    """(tokens, depth): whether each token is in the right child at each level.

    The smallest two neighbouring groups are joined first, as the `shap` package does for a text without punctuation.
    """
    sizes = [1] * n_tokens
    turns: list[list[bool]] = [[] for _ in range(n_tokens)]
    while len(sizes) > 1:
        joined = [left + right for left, right in pairwise(sizes)]
        place = joined.index(min(joined))
        first = sum(sizes[:place])
        for member in range(joined[place]):
            turns[first + member].insert(0, member >= sizes[place])
        sizes[place : place + 2] = [joined[place]]
    depth = max(map(len, turns))
    return np.array([path + [False] * (depth - len(path)) for path in turns], dtype=bool)


def _reversals(depth: int, most_orders: int) -> NDArray[np.bool_]:
    """(orders, depth): the levels at which the right child goes first.

    Where there are too many, this is a fractional factorial design in which every order comes with its reverse. The
    values then still sum to the whole change, and are exact unless three or more tokens interact.
    """
    bits = min(depth, most_orders.bit_length() - 1)
    odd = sorted((column for column in range(2**bits) if column.bit_count() % 2), key=int.bit_count)
    columns = np.resize(np.array(odd, dtype=np.int64), depth)
    return np.bitwise_count(np.arange(2**bits)[:, None] & columns) % 2 == 1
