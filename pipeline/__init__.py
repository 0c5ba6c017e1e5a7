"""Lifecourse: from raw health-record extracts to checked cohorts, trained models and their evaluation."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi

__all__ = ["load_model"]


def load_model(path: str | PathLike[str]) -> "Delphi":
    """Open a bundle folder, or a `ckpt.pt` of the Delphi authors."""
    from lifecourse.models import delphi

    return delphi.load_model(path)
