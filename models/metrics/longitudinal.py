"""The longitudinal test: risks predicted at a cut-off, against what happens in a window after it.

People count for a target if they are followed and free of it when the window opens. Those who are seen for only part
of the window, and are no case in that part, are censored: they add their risk while seen to the expected cases, and are
never controls. Ranks use the risk over the whole window, since the length of follow-up is not known at the cut-off.
"""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.models.histories import Histories
from lifecourse.models.metrics.ranking import Ranking, auc_interval, refuse_nan
from lifecourse.models.risk_sets import target_days
from lifecourse.models.scoring import RateModel

NO_LABEL, CASE, PREVALENT = 0, 1, 2

LONGITUDINAL_SCHEMA = pa.schema(
    {
        "population": pa.string(),
        "outcome": pa.string(),
        "n_people": pa.int64(),
        "n_cases": pa.int64(),
        "n_censored": pa.int64(),
        "expected_cases": pa.float64(),
        "auc": pa.float64(),
        "ci_low": pa.float64(),
        "ci_high": pa.float64(),
        "average_precision": pa.float64(),
    }
)


@dataclass(frozen=True)
class WindowBatch:
    histories: Histories
    age_days: NDArray[np.float32]  # (people,): at the cut-off
    gap_days: float
    window_days: float
    observed_days: NDArray[np.float32]  # (people, OUTCOME_GROUPS), death aside
    labels: NDArray[np.int8]  # (people, targets)
    members: NDArray[np.bool_]  # (people, populations)


def longitudinal_test(
    model: RateModel,
    batches: Iterable[WindowBatch],
    targets: Mapping[str, Sequence[str]],
    populations: Sequence[str],
    scratch: Path,
) -> pa.Table:
    """A row per population and target. The controls' risks wait in a file under `scratch` until all cases are known."""
    sums = np.zeros((2, len(populations), len(targets)))
    cases: list[list[tuple[NDArray[np.int32], NDArray[np.float32]]]] = [[] for _ in populations]
    n_batches = 0
    with tempfile.TemporaryFile(dir=scratch) as spool:
        for batch in batches:
            days = target_days(batch.observed_days, list(targets.values()))
            risk, risk_while_seen = _risks(model, batch, list(targets.values()))
            counts = (days > 0) & (batch.labels != PREVALENT)
            is_case = counts & (batch.labels == CASE)
            for population, is_member in enumerate(batch.members.T):
                here = counts & is_member[:, None]
                sums[:, population] += here.sum(axis=0), risk_while_seen.sum(axis=0, where=here, dtype=np.float64)
                person, target = np.nonzero(is_case & here)
                cases[population].append((target.astype(np.int32), risk[person, target]))
            np.save(spool, np.where(counts & ~is_case & (days >= batch.window_days), risk, np.float32("nan")))
            np.save(spool, batch.members)
            n_batches += 1
        if not n_batches:
            return LONGITUDINAL_SCHEMA.empty_table()

        rankings = []
        for found in cases:
            case_target, case_risk = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
            rankings.append(Ranking(case_target, case_risk, len(targets)))
        spool.seek(0)
        for _ in range(n_batches):
            control_risk, members = np.load(spool), np.load(spool)
            for ranking, is_member in zip(rankings, members.T, strict=True):
                scores = control_risk[is_member].T
                ranking.add_controls(scores, ~np.isnan(scores))
    return pa.concat_tables(_tables(list(targets), populations, rankings, sums))


def _risks(
    model: RateModel, batch: WindowBatch, targets: Sequence[Sequence[str]]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each (people, targets): the risk in the whole window, and in the part of it that is observed."""
    whole_window = np.full_like(batch.observed_days, batch.window_days)
    risk = refuse_nan(model.window_risks(batch.histories, batch.age_days, batch.gap_days, whole_window, targets))
    cut_short = np.flatnonzero(((batch.observed_days > 0) & (batch.observed_days < batch.window_days)).any(axis=1))
    if not len(cut_short):
        return risk, risk
    while_seen = risk.copy()
    while_seen[cut_short] = model.window_risks(
        batch.histories.take(cut_short),
        batch.age_days[cut_short],
        batch.gap_days,
        batch.observed_days[cut_short],
        targets,
    )
    return risk, refuse_nan(while_seen)


def _tables(
    targets: Sequence[str], populations: Sequence[str], rankings: Sequence[Ranking], sums: NDArray[np.float64]
) -> Iterator[pa.Table]:
    for population, ranking, n_people, expected in zip(populations, rankings, *sums, strict=True):
        result = ranking.result()
        counts = (n_people, result.n_cases, n_people - result.n_cases - result.n_controls)
        measures = (result.auc, *auc_interval(result.auc, result.auc_variance), result.average_precision)
        columns = [[population] * len(targets), targets, *counts, expected]
        columns += [pa.array(values, mask=np.isnan(values)) for values in measures]
        yield pa.table(columns, schema=LONGITUDINAL_SCHEMA).filter(n_people > 0)
