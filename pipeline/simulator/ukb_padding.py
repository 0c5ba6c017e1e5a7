"""The columns that bring a simulated main table to the size of a real one."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.simulator.columns import dates
from lifecourse.simulator.ukb_fields import Columns, first_occurrence_fields
from lifecourse.simulator.ukb_sources import HOSPITAL, PRIMARY_CARE, SELF_REPORT


def padding(table: Columns, people: int, columns: int) -> Columns:
    """Empty columns up to that number, the id's included: the other first occurrences, then later visits."""
    no_dates, no_numbers = (pl.repeat(None, people, dtype=dtype, eager=True) for dtype in (pl.Date, pl.Int8))
    spare: Columns = {}
    for field in first_occurrence_fields().values():
        spare |= {(field, 0, 0): no_dates, (field + 1, 0, 0): no_numbers}
    for instance in (1, 2, 3):
        spare |= {(field, instance, 0): no_numbers for field in (50, 1239, 1558, 2178, 20116, 21001, 21002)}
    spare |= {(field, 1, 0): no_numbers for field, _, _ in table if 30_000 <= field < 40_000}
    wanted = [column for column in spare if column not in table][: max(columns - 1 - len(table), 0)]
    return {column: spare[column] for column in wanted}


def chance_diseases(
    rng: np.random.Generator, table: Columns, spare: Columns, per_person: float, birth: NDArray, exit_day: NDArray
) -> tuple[Columns, list[pl.DataFrame]]:
    """Spare columns, filled until people have that many first occurrences on average, and their true diagnoses.

    These diseases strike at random in the later half of a life, and change no risk.
    """
    fields = first_occurrence_fields()
    empty = {code: field for code, field in fields.items() if (field + 1, 0, 0) in spare}
    lacking = per_person * len(birth) - sum(table[f, 0, 0].count() for f in fields.values() if (f, 0, 0) in table)
    filled: Columns = {}
    diagnoses = []
    for code, field in empty.items() if lacking > 0 else ():
        n_cases = rng.binomial(len(birth), min(lacking / len(empty) / len(birth), 1))
        person = np.sort(rng.choice(len(birth), n_cases, replace=False))
        date = dates(rng.integers((birth[person] + exit_day[person]) // 2, exit_day[person] + 1))
        source = rng.choice([PRIMARY_CARE, HOSPITAL, SELF_REPORT], n_cases) + (rng.random(n_cases) < 0.3)
        for column, values in {(field, 0, 0): date, (field + 1, 0, 0): source}.items():
            filled[column] = spare[column].clone().scatter(person, values)
        diagnoses.append(
            pl.DataFrame({"person": person, "code": pl.Series([code] * n_cases, dtype=pl.String), "date": date})
        )
    return filled, diagnoses
