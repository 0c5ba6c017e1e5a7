"""Which outcomes a learned comparator can cover, and writing its scores."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.assets.comparators.comparator import write_scores
from lifecourse.assets.errors import listed
from lifecourse.models.comparators.examples import CASE, CONTROL, Examples
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

NO_WINDOW = "nobody is followed into an outcome window"
_SCORES = pa.schema({"person_id": pa.string(), "outcome": pa.string(), "score": pa.float64()})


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
            f"{build.study.comparators.min_training_cases} cases or controls in {windows} by the cut-off.",
        )


def score_rows(ids: pa.Array, scores: Mapping[str, NDArray[np.floating]]) -> list[pa.Table]:
    return [
        pa.table([ids, pa.repeat(outcome, len(ids)), values.astype(np.float64)], names=_SCORES.names).cast(_SCORES)
        for outcome, values in scores.items()
    ]


def write_predictions(build: "Build", name: str, rows: Iterable[pa.Table] = ()) -> None:
    build.db.register("learned_scores", pa.concat_tables([_SCORES.empty_table(), *rows]))
    write_scores(build, f"predictions_{name}", query("comparators/learned/predictions"))


def skip(build: "Build", name: str, reason: str) -> None:
    write_predictions(build, name)
    build.note(f"predictions_{name}", f"{name} is skipped: {reason}.")
