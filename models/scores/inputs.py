"""Reading a score's inputs from a frame, and keeping why a row cannot be scored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.models.scores.coefficients import Floats, rows_where

SEXES = ("female", "male")


@dataclass(frozen=True)
class Scored:
    risk: Floats
    why_missing: pl.Series  # the first fault of each row; null where there is a risk


class Inputs:
    """A missing or outlying value leaves its row without a risk. A column in another coding is an error."""

    def __init__(self, score: str, table: pl.DataFrame) -> None:
        self.score, self.table = score, table
        self.risk = np.full(len(table), np.nan)
        self._reasons: list[str | None] = [None]
        self._reason_of_row = np.zeros(len(table), np.uint8)

    @property
    def is_valid(self) -> NDArray[np.bool_]:
        return self._reason_of_row == 0

    def scored(self) -> Scored:
        return Scored(self.risk, pl.Series("why_missing", self._reasons, pl.String).gather(self._reason_of_row))

    def refuse(self, rows: NDArray[np.bool_], reason: str) -> None:
        self._reason_of_row[rows & self.is_valid] = len(self._reasons)
        self._reasons.append(reason)

    def amount(self, name: str, *, is_limited: bool = True) -> Floats:
        """NaN where it is missing or out of range. One with no published range must be above 0."""
        values = self._numbers(name)
        is_inside = _is_inside(values, self.score if is_limited else "", name)
        self.refuse(np.isnan(values), f"{name} missing")
        self.refuse(~is_inside, f"{name} out of range")
        return np.where(is_inside, values, np.nan)

    def optional_amount(self, name: str) -> Floats:
        values = self._numbers(name) if name in self.table.columns else np.full(len(self.table), np.nan)
        return np.where(_is_inside(values, f"{self.score}_optional", name), values, np.nan)

    def flag(self, name: str, *, needed: NDArray[np.bool_] | bool = True) -> Floats:
        values = self._numbers(name)
        if not (np.isnan(values) | (values == 0) | (values == 1)).all():
            raise ValueError(f"{self.score}: the column {name} must hold 0 or 1, or false or true")
        self.refuse(np.isnan(values) & needed, f"{name} missing")
        return values

    def levels(self, name: str, levels: Sequence[str], *, unstated: str | None = None) -> dict[str, NDArray[np.bool_]]:
        """The rows of each level, in any letter case."""
        given = self._column(name).cast(pl.String)
        spellings = {text: text.strip().lower() or unstated for text in given.unique().drop_nulls()}
        if not set(spellings.values()) <= {*levels, None}:
            raise ValueError(f"{self.score}: the column {name} must hold {', '.join(levels)}")
        rows = {}
        for level in levels:
            is_level = given.is_in([text for text, meaning in spellings.items() if meaning == level])
            rows[level] = is_level.fill_null(level == unstated).to_numpy()
        self.refuse(~np.logical_or.reduce(list(rows.values())), f"{name} missing")
        return rows

    def _column(self, name: str) -> pl.Series:
        if name not in self.table.columns:
            raise ValueError(f"{self.score}: the frame has no column {name}")
        return self.table[name]

    def _numbers(self, name: str) -> Floats:
        given = self._column(name)
        if given.dtype == pl.String:
            given = given.str.strip_chars().replace("", None)
        can_be_numbers = given.dtype.is_numeric() or given.dtype in (pl.Boolean, pl.String, pl.Null)
        if not can_be_numbers or (numbers := given.cast(pl.Float64, strict=False)).null_count() > given.null_count():
            raise ValueError(f"{self.score}: the column {name} must hold numbers")
        return numbers.to_numpy()


def _is_inside(values: Floats, score: str, name: str) -> NDArray[np.bool_]:
    for row in rows_where("ranges", score=score, input=name):
        return np.isfinite(values) & (values >= float(row["min"] or "-inf")) & (values <= float(row["max"] or "inf"))
    return np.isfinite(values) & (values > 0)
