"""Which outcomes a learned comparator can cover, and writing its risks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.assets.comparators.comparator import write_scores
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.errors import listed
from lifecourse.models.comparators.examples import CASE, CONTROL, Examples
from lifecourse.models.comparators.survival import Survival
from lifecourse.models.histories import DAYS_PER_YEAR
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build
    from lifecourse.models.comparators.risk_scale import RiskScale

NO_WINDOW = "nobody is followed into an outcome window"
_NEARLY_ALL = 0.9
_SCORES = pa.schema(
    {"person_id": pa.string(), "horizon_years": pa.int32(), "outcome": pa.string(), "score": pa.float64()}
)


def learnable_outcomes(build: "Build", examples: Examples, is_train: NDArray[np.bool_] | slice) -> list[str]:
    labels = examples.labels[is_train]
    counts = np.minimum((labels == CASE).sum(axis=0), (labels == CONTROL).sum(axis=0))
    fewest = build.study.comparators.min_training_cases
    return [outcome for outcome, count in zip(examples.outcomes, counts, strict=True) if count >= fewest]


def note_too_few(build: "Build", table: str, name: str, outcomes: Sequence[str], windows: str) -> None:
    if outcomes:
        build.note(
            table,
            f"{name} is skipped for {listed(outcomes)}: the training people have under "
            f"{build.study.comparators.min_training_cases} cases or controls in {windows}.",
        )


def note_short_follow_up(build: "Build", name: str, survivals: Iterable[Survival], window_days: int) -> None:
    reach_days = min((survival.reach_days for survival in survivals), default=window_days)
    if reach_days < _NEARLY_ALL * window_days:
        build.caution(
            f"predictions_{name}",
            Caution.COMPARATOR_EXTRAPOLATED,
            f"Few training people are seen for more than {reach_days / DAYS_PER_YEAR:.1f} years of a window, so "
            f"{name} takes its mean hazard until then for the rest.",
        )


def risk_rows(ids: pa.Array, horizon_years: int, risks: Mapping[str, NDArray[np.float64]]) -> list[pa.Table]:
    return [
        pa.table([ids, np.full(len(ids), horizon_years), pa.repeat(outcome, len(ids)), values], _SCORES.names).cast(
            _SCORES
        )
        for outcome, values in risks.items()
    ]


def scaled_rows(ids: pa.Array, outcome: str, log_odds: NDArray, scales: Mapping[int, "RiskScale"]) -> list[pa.Table]:
    return [rows for years, scale in scales.items() for rows in risk_rows(ids, years, {outcome: scale.risks(log_odds)})]


def write_predictions(build: "Build", name: str, rows: Iterable[pa.Table] = ()) -> None:
    build.db.register("learned_scores", pa.concat_tables([_SCORES.empty_table(), *rows]))
    write_scores(build, f"predictions_{name}", query("comparators/learned/predictions"))


def skip(build: "Build", name: str, reason: str) -> None:
    write_predictions(build, name)
    build.note(f"predictions_{name}", f"{name} is skipped: {reason}.")
