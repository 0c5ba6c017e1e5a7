"""The partition scheme of SHAP: a tree over a history's tokens, the masks to try, and how their results add up.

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


class Scheme(NamedTuple):
    is_shown: NDArray[np.bool_]  # (masks, tokens), sorted, so that the first hides all and neighbours start alike
    weights: NDArray[np.float32]  # (tokens, masks): times the masks' results, these give the SHAP values


def partition_tree(n_tokens: int) -> NDArray[np.bool_]:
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


@lru_cache(maxsize=128)
def scheme(n_tokens: int) -> Scheme:
    is_right = partition_tree(n_tokens)
    depth = is_right.shape[1]
    goes_second = is_right ^ _reversals(depth, max(2, _MOST_MASKS // n_tokens))[:, None]  # (orders, tokens, depth)
    turn = (goes_second @ 2 ** np.arange(depth)[::-1]).argsort(axis=1).argsort(axis=1)
    revealed = (turn[:, None] < np.arange(n_tokens + 1)[:, None]).reshape(-1, n_tokens)
    _, first, mask = np.unique(np.packbits(revealed, axis=1), axis=0, return_index=True, return_inverse=True)
    mask = mask.reshape(len(turn), n_tokens + 1)
    weights = np.zeros((n_tokens, len(first)), dtype=np.float32)
    for step, sign in ((1, 1), (0, -1)):
        np.add.at(weights, (np.arange(n_tokens), np.take_along_axis(mask, turn + step, axis=1)), sign / len(turn))
    return Scheme(revealed[first], weights)


def _reversals(depth: int, most_orders: int) -> NDArray[np.bool_]:
    """(orders, depth): the levels at which the right child goes first.

    Where there are too many, this is a fractional factorial design in which every order comes with its reverse. The
    values then still sum to the whole change, and are exact unless three or more tokens interact.
    """
    bits = min(depth, most_orders.bit_length() - 1)
    odd = sorted((column for column in range(2**bits) if column.bit_count() % 2), key=int.bit_count)
    columns = np.resize(np.array(odd, dtype=np.int64), depth)
    return np.bitwise_count(np.arange(2**bits)[:, None] & columns) % 2 == 1
