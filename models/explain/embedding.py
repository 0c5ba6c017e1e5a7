"""The map of diseases: cosine similarities of a model's token embeddings, and their UMAP."""

import inspect
import re
import threading
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.delphi.model import Delphi

UMAP_NEIGHBOURS = 15
# The search for approximate neighbours and the other optimisers, which take most of a minute to compile.
_UNUSED_KERNELS = re.compile(r"pynndescent\.|umap\..*(label_prop|adam|momentum|densmap)")
_IMPORTING = threading.Lock()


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
    """Other threads that use numba meanwhile get what they ask for, and it is left as it was found."""
    numba: Any = import_module("numba")
    with _IMPORTING:
        njit, cache = numba.njit, numba.config.CACHE_DIR
        numba.njit = partial(_njit_when_needed, njit)
        try:
            return import_module("umap")
        except RuntimeError:  # numba can write its cache neither into the installation nor into the home folder
            numba.config.CACHE_DIR = str(scratch)
            return import_module("umap")
        finally:
            numba.njit, numba.config.CACHE_DIR = njit, cache


def _njit_when_needed(njit: Callable, *arguments: Any, **options: Any) -> Any:
    """Given a signature, numba compiles a function as it is imported. Without, it waits for a call."""
    if not arguments or inspect.isfunction(arguments[0]):
        return njit(*arguments, **options)

    def decorate(function: Callable) -> Any:
        is_unused = _UNUSED_KERNELS.match(f"{function.__module__}.{function.__name__}")
        return njit(*(() if is_unused else arguments), **options)(function)

    return decorate
