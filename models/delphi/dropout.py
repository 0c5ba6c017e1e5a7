"""Dropout that is cheap on a CPU, where drawing a number for every activation takes longer than the layer."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

Dropout = Callable[[Tensor], Tensor]

_POOL_SIZE = 2**22


def keep_all(values: Tensor) -> Tensor:
    return values


class MaskPool:
    """One long random mask. Each use takes a stretch of it from a random place."""

    def __init__(self, share: float, seed: int) -> None:
        # The share follows the scale as bfloat16 rounds it, so that the mean stays 1.
        scale = torch.tensor(1 / (1 - share)).bfloat16().item()
        mask = torch.from_numpy(np.random.default_rng(seed).random(_POOL_SIZE, np.float32) < 1 / scale) * scale
        self._masks = {torch.float32: mask, torch.bfloat16: mask.bfloat16()}

    def dropout(self, *seed: int) -> Dropout:
        places = np.random.default_rng(seed)

        def stretch(size: int, dtype: torch.dtype) -> Tensor:
            if size > _POOL_SIZE // 2:
                return torch.cat([stretch(size // 2, dtype), stretch(size - size // 2, dtype)])
            start = int(places.integers(_POOL_SIZE - size))
            return self._masks[dtype][start : start + size]

        return lambda values: values * stretch(values.numel(), values.dtype).view(values.shape)
