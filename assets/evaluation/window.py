"""The people of one outcome window as arrays, and the measures taken of them as rows."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.assets.engine.rows import rows_table
from lifecourse.expectations.evaluation import CALIBRATION_DECILES, LONGITUDINAL, LONGITUDINAL_TOTALS, NET_BENEFIT
from lifecourse.expectations.suite import Suite
from lifecourse.models.metrics.longitudinal import Window
from lifecourse.models.metrics.window_measures import Measures
from lifecourse.models.tokens import OUTCOME_GROUPS
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

WINDOW_SUITES = (LONGITUDINAL, LONGITUDINAL_TOTALS, CALIBRATION_DECILES, NET_BENEFIT)
WINDOW_TABLES = ("windows", "labels", "subgroup_members")  # the inputs of a step that opens a window


def horizons_with_cases(build: "Build") -> list[int]:
    rows = build.db.execute("SELECT DISTINCT horizon_years FROM labels WHERE label = 'case' ORDER BY 1").fetchall()
    return [horizon for (horizon,) in rows]


def open_window(build: "Build", horizon: int) -> Window:
    """Also makes `window_people` and `day_labels`, whose `place` is a person's index in the arrays."""
    build.set(horizon_years=horizon)
    build.db.execute(f"CREATE OR REPLACE TABLE window_people AS {query('evaluation/window_people')}")
    build.view("day_labels", query("evaluation/day_labels"))
    people = build.db.sql("SELECT * EXCLUDE (person_id, split) FROM window_people ORDER BY place").to_arrow_table()
    return Window(
        gap_days=people["gap_days"][0].as_py(),
        window_days=people["window_days"][0].as_py(),
        age_days=people["cutoff_age_days"].to_numpy().astype(np.float32),
        observed_days=np.stack([people[f"{group}_days"] for group in OUTCOME_GROUPS], axis=1, dtype=np.float32),
        death_day=people["dies_on_day"].to_numpy(),
        sex=people["sex"].to_numpy(),
    )


def populations(build: "Build", validation: str) -> dict[str, NDArray[np.bool_]]:
    """A subgroup holds its validation people. With index dates nobody else is tested."""
    chosen = build.db.sql(f"SELECT {validation} FROM window_people ORDER BY place").to_arrow_table()[0].to_numpy()
    found = {"validation": chosen} if build.cohort.index else {"all": np.ones_like(chosen), "validation": chosen}
    members = "SELECT subgroup, list(place) FROM subgroup_members JOIN window_people USING (person_id) GROUP BY 1"
    for name, places in zip(*build.db.sql(f"{members} ORDER BY 1").to_arrow_table().columns, strict=True):
        found[name.as_py()] = chosen & np.isin(np.arange(len(chosen)), places.values.to_numpy())
    return found


class ResultRows:
    """Rows for several tables, gathered before any is written."""

    def __init__(self) -> None:
        self._rows: dict[str, list[Mapping[str, object]]] = defaultdict(list)

    def add(self, suite: Suite, row: Mapping[str, object]) -> None:
        self._rows[suite.table].append(row)

    def add_measures(self, about: Mapping[str, object], measures: Measures) -> None:
        if measures.summary["n_people"]:
            self.add(LONGITUDINAL, {**about, **measures.summary})
        for suite, columns in ((CALIBRATION_DECILES, measures.deciles), (NET_BENEFIT, measures.net_benefit)):
            for values in zip(*(column.tolist() for column in columns.values()), strict=True):
                self.add(suite, {**about, **dict(zip(columns, values, strict=True))})

    def table(self, suite: Suite) -> pa.Table:
        return rows_table(suite, self._rows[suite.table])
