"""The models with a rate for every disease. Those that score only a few outcomes are comparators."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lifecourse.assets.delphi.sources import ModelSource, delphi_sources, person_draw
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.step import Key
from lifecourse.assets.evaluation.baseline import BASELINE, BASELINE_TABLES, open_baseline
from lifecourse.assets.study import Study
from lifecourse.expectations.comparators import predictions_of
from lifecourse.expectations.suite import Suite
from lifecourse.models.scoring import RateModel
from lifecourse.models.tokens import is_named, is_outcome
from lifecourse.models.workers import Map, in_order
from lifecourse.sql import literal

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build
    from lifecourse.models.delphi.model import Delphi

_PEOPLE_FOR_SCALES = 20_000
# Each holds a batch in memory, and more would mostly wait for Python's lock.
_MOST_WORKERS = 6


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
    records = Key(cohort, "input_records", cutoff)
    # A partial, unlike a bound method, puts the source into a step's version, with the kinds of record that it reads.
    delphis = [
        Scorer(s.name, s.seed, s.table, partial(_open_delphi, s), (*s.inputs, records), s.files, s.validation)
        for s in delphi_sources(study, cohort, cutoff)
    ]
    rates = tuple(Key(cohort, table, cutoff) for table in BASELINE_TABLES)
    return [*delphis, Scorer(BASELINE, 0, BASELINE, open_baseline, rates)]


def _open_delphi(source: ModelSource, build: "Build") -> "Delphi":
    """A model from elsewhere would read a measurement in another unit as an extreme value in everybody."""
    from lifecourse.assets.split.histories import read_histories
    from lifecourse.models.delphi.record_transfer import on_another_scale

    model = source.open(build)
    if not source.is_external or not model.record_effects:
        return model
    some = f"SELECT person_id FROM follow_up ORDER BY {person_draw('scales')} LIMIT {_PEOPLE_FOR_SCALES}"
    people = read_histories(build.db, f"person_id IN ({some})")
    rescaled = on_another_scale(model.record_effects, people.records) if people and people.records else []
    if not rescaled:
        return model
    text = f"{source.name} does not read measurements on another scale than its own: {', '.join(rescaled)}."
    build.note(build.step.outputs[0].table, f"{text} Give their units.")
    return model.without(rescaled)


@contextmanager
def in_threads(build: "Build", model: RateModel) -> Iterator[Map]:
    """A `map` that scores several batches of people at once, or one on a GPU."""
    from lifecourse.models.delphi.devices import single_threaded_workers, without_onednn
    from lifecourse.models.delphi.model import Delphi

    is_on_gpu = isinstance(model, Delphi) and model.device.type == "cuda"
    n_workers = 1 if is_on_gpu else min(build.threads, _MOST_WORKERS)
    with without_onednn(), single_threaded_workers(n_workers) as workers:
        yield partial(in_order, workers, n_workers)


def note_unknown_codes(build: "Build", table: str, name: str, model: RateModel, tokens: str) -> set[str]:
    """Note, and return, the outcomes that the model lacks. `tokens` is a query with a row for each occurrence."""
    counts = build.db.execute(f"SELECT token, count(*) FROM ({tokens}) GROUP BY token").fetchall()
    cases = {token: count for token, count in counts if is_outcome(token) and not is_named(token)}
    unknown = set(cases) - set(model.outcomes)
    if unknown:
        missed = sum(cases[code] for code in unknown)
        build.caution(
            table,
            Caution.UNKNOWN_CODES,
            f"{name} has no rate, and so no row, for {len(unknown):,} of the {len(cases):,} codes that occur here "
            f"({missed:,} of the {sum(cases.values()):,} cases).",
        )
    return unknown
