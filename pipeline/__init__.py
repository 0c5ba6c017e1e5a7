"""Lifecourse: from raw health-record extracts to checked cohorts, trained models and their evaluation."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lifecourse.prediction.loading import BehrtPredictor, DelphiPredictor

__all__ = ["load_model"]


def load_model(path: str | PathLike[str], device: str = "auto") -> "DelphiPredictor | BehrtPredictor":
    """Open a bundle of Delphi or of BEHRT, or a `ckpt.pt` of the Delphi authors."""
    from lifecourse.prediction.loading import load_predictor

    return load_predictor(path, device)
