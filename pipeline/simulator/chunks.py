"""What the three sources share: a chunk's random streams, dates as day numbers, and the tables of the truth."""

import zlib
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from lifecourse.simulator.hazards import Exposure
from lifecourse.simulator.lives import Lives
from lifecourse.simulator.outcomes import CODES

CHUNK_PEOPLE = 20_000

# Dates are days since 1970-01-01. This one stands for "no such date", and loses every `minimum`.
NEVER = 1_000_000


@dataclass(frozen=True)
class Chunk:
    source: str
    seed: int
    first: int
    size: int

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream for each purpose, so that what a layout or a benchmark adds changes nobody's life."""
        return np.random.default_rng([self.seed, self.first, zlib.crc32(f"{self.source} {purpose}".encode())])

    def numbers(self) -> NDArray[np.int64]:
        """A different number below 8,000,009 (a prime) for each person, in no order."""
        return (np.arange(self.first, self.first + self.size) * 4_944_277 + 7_919 * (self.seed % 1_000)) % 8_000_009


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


def truth_tables(
    people: pl.DataFrame,
    usable: NDArray[np.bool_],
    diagnoses: pl.DataFrame,
    exposure: Exposure,
    lives: Lives,
) -> dict[str, pl.DataFrame]:
    """`diagnoses` has the `person` (a row of `people`), category `code` and `date` of what a reader must keep."""
    known = people.select("person_id", "birth_date", person=pl.int_range(pl.len())).filter(usable)
    first_occurrences = (
        diagnoses.group_by("person", "code")
        .agg(pl.col("date").min())
        .join(known, on="person")
        .sort("person", "date", "code")
        .select(
            "person_id", "code", "date", age_days=(pl.col("date") - pl.col("birth_date")).dt.total_days().cast(pl.Int32)
        )
    )
    onsets = pl.DataFrame(
        {
            "person_id": people["person_id"].gather(lives.person),
            "code": pick(CODES, lives.outcome),
            "age_days": lives.age_days,
        }
    )
    followed_days = (people["exit_date"] - people["birth_date"]).dt.total_days().to_numpy()
    covariates = pl.DataFrame({"person_id": people["person_id"], **exposure.columns()})
    return {
        "people": people.filter(usable),
        "first_occurrences": first_occurrences,
        "onsets": onsets.filter(usable[lives.person] & (lives.age_days <= followed_days[lives.person])),
        "covariates": covariates.filter(usable),
    }


def people_table(
    person_id: pl.Series,
    male: NDArray[np.bool_],
    centre: pl.Series | None,
    **days: NDArray[np.int64],
) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "person_id": person_id.cast(pl.String),
            "sex": pick(("female", "male"), male),
            **{f"{name}_date": dates(values) for name, values in days.items()},
        }
    ).with_columns(centre=pl.lit(None, pl.String) if centre is None else centre)
