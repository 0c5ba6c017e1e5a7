"""The map of diseases, for embeddings in known clusters and against umap-learn."""

import os
import subprocess
import sys

import numpy as np
import torch
from delphi_models import PUBLISHED
from scipy.spatial.distance import cdist
from sklearn.manifold import trustworthiness

from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.transformer import Network
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME, RESERVED
from lifecourse.models.explain.embedding import nearest, neighbour_graph, similarities, umap_coordinates

LIBRARY = """
import numpy as np, umap
fitted = umap.UMAP(metric="precomputed", n_epochs=100, random_state=0, compatibility_layout=True).fit(np.load("in.npy"))
np.savez("out.npz", graph=fitted.graph_.toarray(), places=fitted.embedding_)
"""


def test_direction_decides_the_neighbours_and_the_map_repeats():
    rng, cluster = np.random.default_rng(0), np.arange(60) % 3
    vectors = (np.eye(16)[cluster] + rng.normal(size=(60, 16)) / 10) * rng.lognormal(sigma=2, size=(60, 1))
    vocabulary = (*RESERVED, *(f"A{number:02}" for number in range(60)))
    network = Network(PUBLISHED, vocabulary).requires_grad_(False)
    network.embedding[FIRST_OUTCOME:] = torch.tensor(vectors)
    similarity = similarities(Delphi(network, vocabulary))
    np.testing.assert_allclose(similarity, 1 - cdist(vectors, vectors, "cosine"), atol=1e-5)
    assert np.array_equal(nearest(similarity, 3), cdist(vectors, vectors, "cosine").argsort(axis=1)[:, 1:4])

    places = umap_coordinates(similarity, 0)
    assert (cluster[cdist(places, places).argsort(axis=1)[:, :10]] == cluster[:, None]).all()
    assert np.array_equal(umap_coordinates(similarity, 0), places)


def test_the_graph_is_that_of_umap_learn_and_the_map_is_as_good(tmp_path):
    rng = np.random.default_rng(0)
    distance = cdist(*[rng.normal(size=(8, 6))[np.arange(100) % 8] + rng.normal(size=(100, 6)) / 2] * 2, "cosine")
    np.fill_diagonal(distance, 0)
    np.save(tmp_path / "in.npy", distance)
    # Compiling the library would take a minute.
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", LIBRARY], cwd=tmp_path, env=environment, check=True)
    with np.load(tmp_path / "out.npz") as library:
        graph, theirs = library["graph"], library["places"]
    ours = neighbour_graph(1 - distance)
    np.testing.assert_allclose(ours * (ours >= 1 / 100), graph, atol=1e-4)  # it drops the edges that no epoch uses

    def quality(places):
        """Whether neighbours stay together, and the mean length of an edge."""
        return trustworthiness(distance, places, metric="precomputed"), np.average(cdist(places, places), weights=graph)

    (our_trust, our_length), (trust, length) = quality(umap_coordinates(1 - distance, 0)), quality(theirs)
    assert our_trust > trust - 0.01 > 0.9 and 0.8 < our_length / length < 1.2


def test_embeddings_that_are_all_alike_still_get_a_map():
    assert np.isfinite(umap_coordinates(np.ones((20, 20)), 0)).all()
