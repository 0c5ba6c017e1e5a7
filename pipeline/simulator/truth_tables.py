"""The tables of `truth/`: what a reader must find, and what the true rates are worked out from."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.simulator.columns import dates, pick
from lifecourse.simulator.hazards import PeopleAtRisk
from lifecourse.simulator.lives import Lives
from lifecourse.simulator.outcomes import CODES


def truth_tables(
    people: pl.DataFrame,
    usable: NDArray[np.bool_],
    diagnoses: pl.DataFrame,
    exposure: PeopleAtRisk,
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
            "recorded_age_days": lives.recorded_age_days,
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


def true_records(people: pl.DataFrame, usable: NDArray[np.bool_], records: pl.DataFrame) -> pl.DataFrame:
    """The drugs, procedures and measurements that a reader must keep. `records` has a `person`, a row of `people`."""
    person = records["person"].to_numpy()
    kept = records.with_columns(person_id=people["person_id"].gather(person))
    kept = kept.filter(usable[person], records["date"] <= people["exit_date"].gather(person))
    return kept.select("person_id", "kind", "system", "code", "date", "known_date", "value", "unit")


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
