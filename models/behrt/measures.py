"""Average precision and AUROC of next-visit predictions, and the plain baselines. Scores are (people, groups)."""

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.behrt.visits import UNKNOWN_GROUP, Integers, Visits, ranges

MEASURES = ("average_precision", "auc", "new_average_precision", "new_auc")
_CELLS_A_BLOCK = 2**18

Flags = NDArray[np.bool_]


def by_person(scores: NDArray, labels: Flags, had: Flags) -> NDArray[np.float64]:
    """(MEASURES, people): how well each person's groups are ranked, as scikit-learn's average="samples" has it.

    The new measures rank only the groups that the person has not `had`. NaN without a hit or without a miss.
    """
    step = max(1, _CELLS_A_BLOCK // scores.shape[1])
    blocks = [slice(start, start + step) for start in range(0, len(scores), step)]
    return np.hstack([np.empty((len(MEASURES), 0)), *(_measure(scores[b], labels[b], had[b]) for b in blocks)])


def by_group(scores: NDArray, labels: Flags, had: Flags) -> NDArray[np.float64]:
    """(MEASURES, groups): how well the people are ranked for each group."""
    return by_person(scores.T, labels.T, had.T)


def earlier_groups(people: Visits, n_groups: int) -> Flags:
    """What any of the given visits holds, however few of them fit into a model's input."""
    return _groups_between(people, np.zeros_like(people.given), people.given, n_groups)


def frequencies(training: Visits, n_groups: int) -> NDArray[np.float64]:
    """The share of these people whose next visit holds each group."""
    return training.next_groups(n_groups).mean(axis=0)


def frequency_scores(people: Visits, shares: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.broadcast_to(shares, (len(people), len(shares)))


def repeat_last_scores(people: Visits, shares: NDArray[np.float64]) -> NDArray[np.float32]:
    """The groups of the last given visit first. Frequency orders each part, since ties would only flatter a model."""
    last = _groups_between(people, people.given - 1, people.given, len(shares))
    rank = np.unique(shares, return_inverse=True)[1].astype(np.float32)
    return np.where(last, rank + len(shares), rank).astype(np.float32, copy=False)


def _groups_between(people: Visits, start: Integers, stop: Integers, n_groups: int) -> Flags:
    first, end = (people.first_group[people.first_visit[:-1] + visit] for visit in (start, stop))
    person, group = np.repeat(np.arange(len(people)), end - first), people.group[ranges(first, end - first)]
    found = np.zeros((len(people), n_groups), dtype=bool)
    found[person[group != UNKNOWN_GROUP], group[group != UNKNOWN_GROUP]] = True
    return found


def _measure(scores: NDArray, labels: Flags, had: Flags) -> NDArray[np.float64]:
    """Each row on its own. The rows are laid end to end, best score first, so that one running count serves all."""
    n_rows, width = scores.shape
    order = np.argsort(-scores, axis=1)
    score, is_hit, is_new = (np.take_along_axis(a, order, axis=1).ravel() for a in (scores, labels, ~had))
    opens_tie = np.append(True, score[1:] != score[:-1])
    opens_tie[::width] = True
    edges, tie = np.append(np.flatnonzero(opens_tie), len(score)), np.cumsum(opens_tie) - 1

    results = []
    for counts in (np.ones_like(is_new), is_new):
        hits, misses = (np.append(0, np.cumsum(counts & flags)) for flags in (is_hit, ~is_hit))
        place = np.flatnonzero(counts & is_hit)
        row, tie_start, tie_end = place // width, edges[tie[place]], edges[tie[place] + 1]
        hits_so_far, misses_so_far = (running[tie_end] - running[row * width] for running in (hits, misses))
        misses_below = misses[(row + 1) * width] - (misses[tie_start] + misses[tie_end]) / 2
        n_hits, n_misses = np.diff(hits[::width]), np.diff(misses[::width])
        n_hits = np.where((n_hits > 0) & (n_misses > 0), n_hits, np.nan)
        results.append(np.bincount(row, hits_so_far / (hits_so_far + misses_so_far), n_rows) / n_hits)
        results.append(np.bincount(row, misses_below, n_rows) / (n_hits * n_misses))
    return np.array(results)
