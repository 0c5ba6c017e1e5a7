"""The published tables, and the sums that they define."""

import csv
import math
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_NOT_TERMS = ("baseline_survival", "mean_lp")


def shipped_text(name: str) -> str:
    return (files("lifecourse.models") / "scores" / "tables" / name).read_text(encoding="utf-8")


@cache
def table_rows(name: str) -> tuple[dict[str, str], ...]:
    return tuple(csv.DictReader(shipped_text(f"{name}.csv").splitlines()))


def rows_where(name: str, **where: str) -> list[dict[str, str]]:
    return [row for row in table_rows(name) if where.items() <= row.items()]


def terms(name: str, column: str = "value", **where: str) -> dict[str, float]:
    return {row["term"]: float(row[column]) for row in rows_where(name, **where)}


def linear_predictor(weights: Mapping[str, float], features: Mapping[str, NDArray], rows: NDArray[np.bool_]) -> Floats:
    """For the chosen rows. A term `a*b` is the product of two features."""
    chosen = {name: values[rows] for name, values in features.items()}
    total = np.zeros(np.count_nonzero(rows))
    for term, weight in weights.items():
        if weight and term not in _NOT_TERMS:
            total += weight * math.prod(chosen[name] for name in term.split("*"))
    return total


def cox_risk(weights: Mapping[str, float], predictor: Floats) -> Floats:
    """1 - S0 ^ exp(L - mean), in a form that keeps small risks apart."""
    with np.errstate(over="ignore"):
        return -np.expm1(math.log(weights["baseline_survival"]) * np.exp(predictor - weights.get("mean_lp", 0.0)))


def check_choice(name: str, given: str, choices: Iterable[str]) -> None:
    if given not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}")
