"""Delphi (Shmatko et al., Nature 2025): a transformer over dated diagnoses that gives a rate for every disease."""

from lifecourse.models.delphi.bundle import load_model
from lifecourse.models.errors import ModelError

__all__ = ["ModelError", "load_model"]
