"""The map of diseases, for embeddings in three known clusters."""

from concurrent.futures import ThreadPoolExecutor
from time import sleep

import numba
import numpy as np
import torch
from delphi_models import PUBLISHED
from scipy.spatial.distance import cdist

from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.transformer import Network
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME, RESERVED
from lifecourse.models.explain import embedding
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


def test_importing_umap_defers_only_its_own_kernels_and_leaves_numba_as_it_was(tmp_path, monkeypatch):
    def signatures_of_a_kernel_in(module):
        def adam_step(x):
            return x

        adam_step.__module__ = module
        return len(numba.njit("f8(f8)")(adam_step).signatures)

    def import_module(name):
        if name == "numba":
            return numba
        if str(tmp_path) != numba.config.CACHE_DIR:
            raise RuntimeError("cannot cache function")
        sleep(0.05)
        return [signatures_of_a_kernel_in(module) for module in ("umap.layouts", "optimisers")]

    before = numba.njit, numba.config.CACHE_DIR
    monkeypatch.setattr(embedding, "import_module", import_module)
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(embedding._import_umap, [tmp_path] * 3)) == [[0, 1]] * 3
    assert before == (numba.njit, numba.config.CACHE_DIR)
