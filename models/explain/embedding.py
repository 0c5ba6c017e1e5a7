"""The map of diseases: cosine similarities of a model's token embeddings, and their UMAP (McInnes et al., 2018).

The settings are umap-learn's defaults, and the tests hold the map to that library. For a thousand points, it spends far
longer on loading and compiling than on the map.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from lifecourse.models.delphi.model import Delphi

UMAP_NEIGHBOURS = 15  # a point is the first of its own
# Points at a distance d on the map have the likeness 1 / (1 + _A * d ** (2 * _B)), which is for a `min_dist` of 0.1.
_A, _B = 1.577, 0.895
_EPOCHS, _NEGATIVE_SAMPLES, _LONGEST_PUSH, _FIRST_WIDTH = 500, 5, 4, 10


def similarities(model: Delphi) -> NDArray[np.float64]:
    """(outcomes, outcomes)"""
    embeddings = model.network.token_table()[model.outcome_indices].detach().cpu().double().numpy()
    directions = embeddings / np.maximum(np.linalg.norm(embeddings, axis=1, keepdims=True), 1e-30)
    # Rounded, since UMAP would turn a difference in the last digit into another map.
    return np.round(directions @ directions.T, 6).clip(-1, 1)


def nearest(similarity: NDArray[np.float64], count: int) -> NDArray[np.int64]:
    """(outcomes, up to count): the others, most similar first."""
    distance = np.where(np.eye(len(similarity), dtype=bool), np.inf, -similarity)
    return np.argsort(distance, axis=1, kind="stable")[:, : min(count, len(similarity) - 1)]


def neighbour_graph(similarity: NDArray[np.float64]) -> NDArray[np.float64]:
    """(outcomes, outcomes): UMAP's fuzzy graph. Each point's scale is bisected until its weights have a fixed sum."""
    others = nearest(similarity, UMAP_NEIGHBOURS - 1)
    likeness = np.take_along_axis(similarity, others, axis=1)
    log_scale = np.zeros((len(similarity), 1))
    for step in 8 * 0.5 ** np.arange(30):
        weights = np.exp((likeness - likeness[:, :1]) / np.exp(log_scale))
        log_scale -= step * np.sign(weights.sum(axis=1, keepdims=True) - np.log2(UMAP_NEIGHBOURS))
    graph = np.zeros_like(similarity)
    np.put_along_axis(graph, others, weights, axis=1)
    return graph + graph.T - graph * graph.T


def umap_coordinates(similarity: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
    """(outcomes, 2), for more than UMAP_NEIGHBOURS outcomes. The moves of an epoch are all made at once."""
    graph, rng, n_points = neighbour_graph(similarity), np.random.default_rng(seed), len(similarity)
    edges = np.nonzero(graph)
    weights, places = graph[edges], _principal_components(similarity)
    places += rng.normal(0, 1e-3, places.shape)
    for epoch in range(_EPOCHS):
        is_due = np.floor(weights * (epoch + 1)) > np.floor(weights * epoch)
        point, neighbour = (ends[is_due] for ends in edges)
        others = np.vstack([neighbour, rng.integers(n_points, size=(_NEGATIVE_SAMPLES, len(point)))])
        gaps = places.take(point, axis=1)[:, None] - places.take(others, axis=1)  # (2, others, edges)
        squares = gaps[0] ** 2 + gaps[1] ** 2 + 1e-12
        powers = _A * squares**_B
        forces = 2 * _B / ((0.001 + squares) * (1 + powers))
        # An edge pulls both of its ends, and is in the graph both ways round.
        forces[0] = -4 * _B * powers[0] / (squares[0] * (1 + powers[0]))
        moves = (forces * gaps).clip(-_LONGEST_PUSH, _LONGEST_PUSH).sum(axis=1)
        places += (1 - epoch / _EPOCHS) * np.array([np.bincount(point, along, n_points) for along in moves])
    return places.T.astype(np.float64)


def _principal_components(similarity: NDArray[np.float64]) -> NDArray[np.float32]:
    """(2, outcomes), rounded as the similarities are."""
    means = similarity.mean(axis=0)
    centred = similarity - means - means[:, None] + means.mean()
    components = eigh(centred, subset_by_index=(len(means) - 2, len(means) - 1))[1].T
    return np.round(components * _FIRST_WIDTH / np.ptp(components), 2).astype(np.float32, order="C")
