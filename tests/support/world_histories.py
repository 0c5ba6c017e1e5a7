"""A simulated world as histories, without running a study."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from lifecourse.models.histories import Histories
from lifecourse.models.records import Records


def histories_of_world(population, washout_days=0):
    """Records start when the register opens, as they do in a study with `records_start`."""
    world, people = population.world, population.people.with_row_index("person")

    def age(day):
        return (day - pl.col("birth_date")).dt.total_days()

    def column(name):
        return pl.col(name) if name in people.columns else pl.col("birth_date")

    start = pl.max_horizontal(
        column("records_start_date"), pl.lit(getattr(world, "register_opens", None) or date(1900, 1, 1))
    )
    spans = people.select(
        start=age(start),
        entry=age(pl.max_horizontal(start, column("entry_date"))),
        end=age(pl.col("death_date").fill_null(world.end)),
        birth=pl.col("birth_date").cast(pl.Int32),
    )
    death = age(pl.col("death_date"))
    diagnoses, records = people.join(population.events, on="person_id"), None
    if "kind" in diagnoses.columns:
        others = diagnoses.filter(pl.col("kind") != "diagnosis")
        records = _records(others.with_columns(age=age(pl.col("date"))), len(people))
        diagnoses = diagnoses.filter(kind="diagnosis").with_columns(known_date="date")
    tokens = pl.concat(
        [
            people.select("person", token="sex", age=0, known=0),
            diagnoses.select("person", token="code", age=age(pl.col("date")), known=age(pl.col("known_date"))),
            people.drop_nulls("death_date").select("person", token=pl.lit("death"), age=death, known=death),
        ],
        how="vertical_relaxed",
    ).sort("person", "age", maintain_order=True)
    names = sorted(tokens["token"].unique())
    histories = Histories.of(
        names,
        np.append(0, np.bincount(tokens["person"]).cumsum()),
        tokens["token"].cast(pl.Enum(names)).to_physical(),
        tokens["age"],
        spans["start"],
        spans["entry"],
        np.repeat(spans["end"].to_numpy()[:, None], 3, axis=1),
        np.arange(len(people)),
    )
    return replace(
        histories,
        known_age_days=tokens["known"].to_numpy().astype(np.float32),
        washout_end_age_days=histories.records_start_age_days + np.float32(washout_days),
        birth_day=spans["birth"].to_numpy().astype(np.float32),
        records=records,
    )


def _records(rows, n_people):
    rows = rows.with_columns(token=pl.concat_str("kind", "system", "code", separator=":"))
    rows, names = rows.sort("person", "token", "age"), sorted(rows["token"].unique())
    return Records(
        tuple(names),
        np.searchsorted(rows["person"].to_numpy(), np.arange(n_people + 1)),
        rows["token"].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int32),
        *(rows[name].to_numpy().astype(np.float32) for name in ("age", "value")),
    )
