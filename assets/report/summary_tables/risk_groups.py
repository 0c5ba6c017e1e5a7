"""The cumulative incidence of the study's outcomes, in groups of Delphi's risk."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lifecourse.assets.evaluation.comparison import OutcomeInWindow, read_outcome, read_scores
from lifecourse.assets.evaluation.scorers import Scorer
from lifecourse.assets.evaluation.window import open_window, populations
from lifecourse.expectations.summaries import CUMULATIVE_INCIDENCE
from lifecourse.models.metrics.cumulative_incidence import aalen_johansen, risk_groups
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

POINTS_A_CURVE = 20


def write_cumulative_incidence(build: "Build", scorer: Scorer) -> None:
    """One horizon and one population: the groups of another would differ by a few people, whom a release would show."""
    rows = []
    for horizon, population, names in build.db.execute(query("report/longest_windows")).fetchall():
        window = open_window(build, horizon)
        is_member = populations(build, scorer.validation)[population]
        about = {"model": scorer.name, "seed": scorer.seed, "population": population}
        for name in names:
            outcome = read_outcome(build, window, horizon, name)
            risk = read_scores(build, scorer.predictions.table)["score"].to_numpy()
            people = np.flatnonzero(is_member & outcome.counts & ~np.isnan(risk))
            rows += [{**about, **outcome.about, **point} for point in _curves(outcome, horizon, people, risk[people])]
    build.write_rows(CUMULATIVE_INCIDENCE.table, rows)


def _curves(outcome: OutcomeInWindow, horizon: int, people: NDArray, risk: NDArray) -> Iterator[dict[str, Any]]:
    steps = np.arange(1, POINTS_A_CURVE + 1)
    days, group = steps * outcome.window.window_days // POINTS_A_CURVE, risk_groups(risk)
    for place in np.unique(group).tolist():
        own = people[group == place]
        curve = aalen_johansen(outcome.onset_day[own], outcome.window.death_day[own], outcome.seen_days[own], days)
        curve["years"] = steps[: len(curve["day"])] * horizon / POINTS_A_CURVE
        of_group = {"risk_group": place + 1, "n_people": len(own), "predicted_risk": risk[group == place].mean()}
        for values in zip(*(column.tolist() for column in curve.values()), strict=True):
            yield of_group | dict(zip(curve, values, strict=True))
