"""The map of diseases, for embeddings in three known clusters."""

import numpy as np
import torch
from delphi_models import PUBLISHED
from scipy.spatial.distance import cdist

from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.network import Network
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME, RESERVED
from lifecourse.models.explain.embedding import nearest, similarities, umap_coordinates


def test_direction_decides_the_neighbours_and_the_map_repeats(tmp_path):
    rng, cluster = np.random.default_rng(0), np.arange(60) % 3
    vectors = (np.eye(16)[cluster] + rng.normal(size=(60, 16)) / 10) * rng.lognormal(sigma=2, size=(60, 1))
    vocabulary = (*RESERVED, *(f"A{number:02}" for number in range(60)))
    network = Network(PUBLISHED, vocabulary).requires_grad_(False)
    network.embedding[FIRST_OUTCOME:] = torch.tensor(vectors)
    similarity = similarities(Delphi(network, vocabulary))
    np.testing.assert_allclose(similarity, 1 - cdist(vectors, vectors, "cosine"), atol=1e-5)
    assert np.array_equal(nearest(similarity, 3), cdist(vectors, vectors, "cosine").argsort(axis=1)[:, 1:4])

    places = umap_coordinates(similarity, 0, tmp_path)
    assert (cluster[cdist(places, places).argsort(axis=1)[:, :10]] == cluster[:, None]).all()
    assert np.array_equal(umap_coordinates(similarity, 0, tmp_path), places)
