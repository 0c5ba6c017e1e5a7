"""What a step declares: the tables it makes, and everything that they depend on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from lifecourse.assets.study import Study
from lifecourse.expectations.suite import Suite

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build


Stage = Literal["extract", "split", "model", "evaluation", "report"]
STAGES: tuple[Stage, ...] = get_args(Stage)

NO_CUTOFF = "none"


@dataclass(frozen=True)
class Key:
    """One stored table or folder. The report has no cohort; extraction tables have no cut-off."""

    cohort: str | None
    table: str
    cutoff: str | None = None  # YYYY-MM-DD, or NO_CUTOFF in a cohort that has none

    def __str__(self) -> str:
        return "/".join(filter(None, (self.cohort, self.table, self.cutoff and f"cutoff={self.cutoff}")))


def cutoff_date(cutoff: str | None) -> date | None:
    return None if cutoff is None or cutoff == NO_CUTOFF else date.fromisoformat(cutoff)


@dataclass(frozen=True)
class Folder:
    """An output that is not one table: a bundle, an export or the report. It has no suite; its step adds the checks."""

    table: str
    description: str
    holds_ids: bool = False  # removed when someone withdraws
    is_model: bool = False  # marked as withdrawn when someone in its cohort withdraws
    is_preliminary: bool = False  # stands in until the whole can be built, and is never fresh


@dataclass(frozen=True)
class Step:
    """A unit of work. Its outputs are checked together, and published only if all pass."""

    cohort: str | None
    cutoff: str | None
    stage: Stage
    outputs: tuple[Suite | Folder, ...]
    build: Callable[["Build"], None]

    # A change in any of the next five makes the outputs stale.
    inputs: tuple[Key, ...] = ()
    settings: Mapping[str, object] = field(default_factory=dict)  # no paths: a study may move
    files: Callable[[], Mapping[str, Path]] = dict  # outside the store, by a name that survives a move
    withdrawals: Callable[[], str] = str  # a hash of the withdrawals, for a step that reads ids from files
    # Set by hand for a step that trains a model. Other steps are versioned by the code that they reach (`versions.py`).
    training_version: str | None = None

    reads_manifests: bool = False  # also stale when its inputs' counts, notes or check results change
    heavy: bool = False  # takes a machine's cores and GPU, so only one runs there at a time
    is_secondary: bool = False  # waits until the main results have been reported

    @property
    def keys(self) -> tuple[Key, ...]:
        return tuple(self.key(output.table) for output in self.outputs)

    @property
    def feature(self) -> str:
        """The folder under assets/ that holds the step's body."""
        body = self.build
        while isinstance(body, partial):
            body = body.func
        return body.__module__.split(".")[2]

    def key(self, table: str) -> Key:
        return Key(self.cohort, table, self.cutoff)

    def __str__(self) -> str:
        tables = ", ".join(output.table for output in self.outputs)
        at = f" at {self.cutoff}" if cutoff_date(self.cutoff) else ""
        return f"{self.cohort}: {tables}{at}" if self.cohort else tables


def study_cutoffs(study: Study, cohort: str) -> list[str]:
    return [day.isoformat() for day in study.cohorts[cohort].cutoffs] or [NO_CUTOFF]
