"""The models with a rate for every disease. Those that score only a few outcomes are comparators."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lifecourse.assets.evaluation.baseline import BASELINE, BASELINE_TABLES, open_baseline
from lifecourse.assets.model.sources import delphi_sources
from lifecourse.assets.steps import Key
from lifecourse.assets.study import Study
from lifecourse.expectations.comparators import predictions_of
from lifecourse.expectations.suite import Suite
from lifecourse.models.scoring import RateModel
from lifecourse.sql import literal

if TYPE_CHECKING:
    from lifecourse.assets.build import Build


@dataclass(frozen=True)
class Scorer:
    name: str
    seed: int
    table: str  # the ending of its own tables' names
    open: Callable[["Build"], RateModel]
    inputs: tuple[Key, ...]
    files: Callable[[], Mapping[str, Path]] = dict
    validation: str = "split = 'validation'"  # a SQL condition on person_id and split

    @property
    def columns(self) -> str:
        return f"{literal(self.name)} AS model, {self.seed}::INTEGER AS seed"

    @property
    def predictions(self) -> Suite:
        return predictions_of(
            self.table, f"Each person's risk in the window by {self.table}, for the compared outcomes."
        )


def scorers(study: Study, cohort: str, cutoff: str) -> list[Scorer]:
    delphis = [
        Scorer(s.name, s.seed, s.table, s.open, s.inputs, s.files, s.validation)
        for s in delphi_sources(study, cohort, cutoff)
    ]
    rates = tuple(Key(cohort, table, cutoff) for table in BASELINE_TABLES)
    return [*delphis, Scorer(BASELINE, 0, BASELINE, open_baseline, rates)]
