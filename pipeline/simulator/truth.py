"""The true rates of a simulation's people, read back from its `truth/` folder."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray

from lifecourse.simulator.hazards import Hazards, PeopleAtRisk
from lifecourse.simulator.recording import MEAN_WAIT_DAYS


@dataclass(frozen=True)
class TrueRates:
    person_id: NDArray[np.object_]
    outcomes: tuple[str, ...]  # three-character codes, then "death"
    rate_per_day: NDArray[np.float64]  # (people, outcomes)


def true_hazards(folder: Path) -> Hazards:
    return Hazards.from_json((Path(folder) / "truth" / "hazards.json").read_text(encoding="utf-8"))


def true_rates(
    folder: Path,
    *,
    date: datetime.date | None = None,
    age_days: ArrayLike | None = None,
    person_ids: Sequence[str] | None = None,
) -> TrueRates:
    """Each rate of a first record just after a date or an age (one for all, or one each), given all before it.

    People come in the order of `person_ids`, or else of `truth/people.parquet`. A rate is 0 while the person is not at
    risk: of a disease that is on their record or that their sex rules out, before entry, abroad, and from exit on.
    """
    if (date is None) == (age_days is None):
        raise ValueError("Give either date or age_days.")
    hazards = true_hazards(folder)
    people, covariates, onsets = (
        pq.read_table(Path(folder) / "truth" / f"{name}.parquet") for name in ("people", "covariates", "onsets")
    )
    if "recorded_age_days" not in onsets.column_names:  # format 1 recorded every onset on its day
        onsets = onsets.append_column("recorded_age_days", onsets["age_days"])
        covariates = covariates.drop_columns("diseases_from_age_days")
    onset_age_days, recorded_age_days = np.full((2, len(people), len(hazards.outcomes)), np.inf, dtype=np.float32)
    where = _places(onsets["person_id"], people["person_id"]), _places(onsets["code"], hazards.outcomes)
    onset_age_days[where] = onsets["age_days"].to_numpy()
    recorded_age_days[where] = onsets["recorded_age_days"].to_numpy()
    if person_ids is not None:
        rows = _places(pa.array(person_ids, people["person_id"].type), people["person_id"])
        people, covariates = people.take(rows), covariates.take(rows)
        onset_age_days, recorded_age_days = onset_age_days[rows], recorded_age_days[rows]

    birth = people["birth_date"].to_numpy()
    if date is not None:
        age_days = (np.datetime64(date, "D") - birth).astype(np.int64)
    ages = np.broadcast_to(np.asarray(age_days, dtype=np.float64), len(people))
    exposure = PeopleAtRisk.from_columns({name: covariates[name].to_numpy() for name in covariates.column_names[1:]})
    rates = hazards.rates_per_day(exposure, onset_age_days, ages)
    rates[(onset_age_days <= ages[:, None]) & (recorded_age_days > ages[:, None])] = 1 / MEAN_WAIT_DAYS
    entry, leaves = ((people[name].to_numpy() - birth).astype(np.int64) for name in ("entry_date", "exit_date"))
    rates[(ages < entry) | (ages >= leaves) | exposure.is_away(np.arange(len(ages)), ages)] = 0
    return TrueRates(people["person_id"].to_numpy(), hazards.outcomes, rates)


def _places(values: pa.Array | pa.ChunkedArray, among: pa.ChunkedArray | tuple[str, ...]) -> NDArray[np.int64]:
    places = pc.index_in(values, value_set=pa.array(among, values.type))
    if places.null_count:
        raise ValueError(f"{places.null_count} of the ids are not in truth/people.parquet.")
    return np.asarray(places, dtype=np.int64)
