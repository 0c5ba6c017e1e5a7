"""The map of diseases: cosine similarities of a model's token embeddings, and their UMAP."""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.delphi.model import Delphi

UMAP_NEIGHBOURS = 15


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


def umap_coordinates(similarity: NDArray[np.float64], seed: int, scratch: Path) -> NDArray[np.float64]:
    """(outcomes, 2), for more than UMAP_NEIGHBOURS outcomes."""
    distance = 1 - similarity
    np.fill_diagonal(distance, 0)
    umap = _import_umap(scratch).UMAP(
        UMAP_NEIGHBOURS, metric="precomputed", random_state=seed % 2**32, n_jobs=1, compatibility_layout=True
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "using precomputed metric")
        return umap.fit_transform(distance).astype(np.float64)


def _import_umap(scratch: Path) -> Any:
    import numba

    if "pynndescent" not in sys.modules:
        # umap imports this search for approximate neighbours, which takes most of a minute to compile and is not used
        # when the distances are given.
        was_disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, True
        try:
            import pynndescent  # noqa: F401
        finally:
            numba.config.DISABLE_JIT = was_disabled
    try:
        import umap
    except RuntimeError:  # numba can write its cache neither into the installation nor into the home folder
        numba.config.CACHE_DIR = str(scratch)
        import umap
    return umap
