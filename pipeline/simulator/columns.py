"""From arrays to the columns of a table, with dates as day numbers."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

# Dates are days since 1970-01-01. This one stands for "no such date", and loses every `minimum`.
NEVER = 1_000_000


def day(iso_date: str) -> int:
    return int(np.datetime64(iso_date, "D").astype(np.int64))


def first_of_month(year: NDArray, month: NDArray | int) -> NDArray[np.int64]:
    return ((year - 1970) * 12 + month - 1).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def dates(days: ArrayLike) -> pl.Series:
    return only(pl.Series(np.asarray(days, dtype=np.int32)), np.asarray(days) < NEVER).cast(pl.Date)


def only(values: pl.Series | NDArray, where: NDArray[np.bool_]) -> pl.Series:
    """The values, with nulls where the condition fails."""
    return pl.select(pl.when(pl.Series(where)).then(pl.Series(values))).to_series()


def pick(texts: tuple[str, ...] | list[str], index: NDArray) -> pl.Series:
    return pl.Series(texts, dtype=pl.String).gather(index.astype(np.int64))


def rank_within(group: NDArray[np.int64]) -> NDArray[np.int64]:
    """0, 1, 2... within each run of a sorted array."""
    return np.arange(len(group)) - np.searchsorted(group, group)


def in_columns(table: pl.DataFrame, names: str) -> pl.DataFrame:
    """With these columns in this order. Those that it lacks are empty."""
    return table.select(
        name if name in table.columns else pl.lit(None, pl.String).alias(name) for name in names.split()
    )
