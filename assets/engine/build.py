"""What a step's body works with: its inputs as DuckDB views, and a staging folder for its outputs."""

import logging
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from lifecourse.assets.engine.cautions import Caution, CautionText
from lifecourse.assets.engine.database import MOST_IN_DICTIONARY, connect, scan_parquet, set_variables, write_in_parts
from lifecourse.assets.engine.manifest import Flow, Manifest
from lifecourse.assets.engine.rows import rows_table
from lifecourse.assets.engine.step import Key, Step, cutoff_date
from lifecourse.assets.engine.store import DATA_NAME, Store
from lifecourse.assets.errors import RefusedError
from lifecourse.assets.files.reader import Reader
from lifecourse.assets.settings.cohort import Cohort
from lifecourse.assets.study import Study
from lifecourse.expectations import gate
from lifecourse.expectations.suite import Measure, Suite
from lifecourse.sql import identifier, literal, query

if TYPE_CHECKING:
    import polars as pl


# Not from getLogger, so it has no parent: only the handler that a Dagster step adds gets its lines.
PROGRESS = logging.Logger("lifecourse.progress")


@dataclass
class Account:
    """The checks, attrition and notes of one output. They go to the gate and into the manifest."""

    measures: list[Measure] = field(default_factory=list)
    flows: list[Flow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cautions: dict[str, str] = field(default_factory=dict)
    origins: list[str] = field(default_factory=list)  # the extract's files behind the table, for messages
    summary: str | None = None


class Build:
    def __init__(self, study: Study, step: Step, staging: Path, work: Path) -> None:
        self.study = study
        self.step = step
        self.store = Store(study.output)
        self.cutoff = cutoff_date(step.cutoff)
        self.scratch = staging / ".scratch"  # removed when the step ends
        self.work = work  # for checkpoints: kept while the recipe is unchanged; the step creates it
        self.accounts = {output.table: Account() for output in step.outputs}
        self.has_withdrawals = False  # then queries have `is_withdrawn(id)`
        self.failures = gate.failures

        run = study.run
        self.threads = run.machine_threads if step.heavy else max(1, run.machine_threads // run.steps_at_once)
        self.scratch.mkdir(parents=True)
        self.memory_gb = run.memory_gb / run.steps_at_once
        self.db = connect(self.scratch / "spill", self.threads, self.memory_gb)
        self._staging = staging
        self._suites = {output.table: output for output in step.outputs if isinstance(output, Suite)}
        self._checked = set[str]()
        self._dropped: Counter[str] = Counter()
        self._dropped_lock = threading.Lock()
        self.db.create_function("count_dropped", self._count_dropped, side_effects=True)
        for key in step.inputs:
            if key.cohort == step.cohort and key.cutoff in (None, step.cutoff) and self.store.data(key).exists():
                self.view(key.table, f"FROM {scan_parquet(self.store.data(key))}")

    def close(self) -> None:
        self.db.close()

    @property
    def cohort(self) -> Cohort:
        return self.study.cohorts[self.step.cohort or ""]

    @cached_property
    def reader(self) -> Reader:
        """For the user's files, by the cohort's settings."""
        return Reader(self.db, self.scratch, self.cohort.read_options, self.progress)

    def path(self, key: Key) -> Path:
        """The Parquet file or the folder of an input."""
        return self.store.data(key) if self.manifest(key).rows is not None else self.store.folder(key)

    def manifest(self, key: Key) -> Manifest:
        manifest = self.store.manifest(key)
        if manifest is None or key not in self.step.inputs:
            raise LookupError(f"{key} is not an input of this step")
        return manifest

    def set(self, **variables: object) -> None:
        """Give values to a query's `getvariable('name')`."""
        set_variables(self.db, variables)

    def view(self, name: str, query: str) -> None:
        self.db.execute(f"CREATE OR REPLACE VIEW {identifier(name)} AS {query}")

    def value(self, query: str) -> Any:
        return self.db.execute(query).fetchall()[0][0]

    def rows(self, table: str) -> int:
        return int(self.value(f"SELECT count(*) FROM {identifier(table)}"))

    def folder(self, table: str) -> Path:
        """Where to write the files of an output."""
        folder = self._staging / table
        folder.mkdir(exist_ok=True)
        return folder

    def write(self, table: str, rows: "str | pl.DataFrame | pa.Table | pa.RecordBatchReader") -> None:
        """Write a table from a query or a frame, and make it a view. Absent columns that may be null are added."""
        if not isinstance(rows, str):
            self.db.register("frame_to_write", rows)
            rows = "FROM frame_to_write"
        path = self.folder(table) / DATA_NAME
        # Bloom filters, and attempts at a dictionary of ids or amounts, take over a third of the time of writing.
        most = 256 if self._suites[table].key == ("person_id",) else MOST_IN_DICTIONARY
        options = f"FORMAT parquet, DICTIONARY_SIZE_LIMIT {most}, WRITE_BLOOM_FILTER false"
        self.db.execute(f"COPY ({self._in_columns_of(table, rows)}) TO {literal(path)} ({options})")
        self.view(table, f"FROM {scan_parquet(path)}")

    def write_rows(self, table: str, rows: Sequence[Mapping[str, object]] = ()) -> None:
        self.write(table, rows_table(self._suites[table], rows))

    def sift(
        self,
        table: str,
        query: str,
        *,
        n_in: int,
        unit: str = "rows",
        rules: Iterable[str] = (),
        parts: Sequence[Mapping[str, object]] = (),
    ) -> None:
        """Write the rows whose `drop_reason` is null, and count the others by reason. Withdrawn people are dropped too.

        The caller counts `n_in` separately, so that the gate sees a join that loses or doubles rows. The reasons in
        `rules` get a line of the attrition even if they drop nothing. With `parts`, the query is run once for each set
        of variables, so that a large join need not spill.
        """
        reason = "drop_reason::VARCHAR"
        if self.has_withdrawals:
            reason = f"CASE WHEN is_withdrawn(person_id) THEN 'withdrawn' ELSE {reason} END"
        self._dropped = Counter(dict.fromkeys(rules, 0))
        # Counting on the way through spares a second pass over the largest tables.
        kept = (
            f"FROM (SELECT * REPLACE ({reason} AS drop_reason) FROM (\n{query.rstrip().removesuffix(';')}\n)) "
            "WHERE CASE WHEN drop_reason IS NULL THEN true ELSE count_dropped(drop_reason) END"
        )
        if parts:
            path = self.folder(table) / DATA_NAME
            write_in_parts(self.db, self._in_columns_of(table, kept), parts, path)
            self.view(table, f"FROM {scan_parquet(path)}")
        else:
            self.write(table, kept)
        self.count(table, table, unit, n_in, self.rows(table), self._dropped)

    def count(
        self,
        table: str,
        step: str,
        unit: str,
        n_in: int,
        n_out: int,
        dropped: Mapping[str, int],
        unusable: Mapping[str, str] | None = None,
    ) -> None:
        """Record one step of the attrition, for the gate to check that it adds up.

        `unusable` has the reasons for dropping that mean a faulty extract, each with its remedy. The gate limits their
        share. By default they are those of the table's suite.
        """
        account = self.accounts[table]
        account.flows.append(Flow(step, unit, n_in, n_out, dict(sorted(dropped.items()))))
        account.measures.append(Measure(f"{unit} lost or doubled in {step}", abs(n_in - n_out - sum(dropped.values()))))
        if unusable is None:
            unusable = self._suites[table].unusable if table in self._suites else {}
        # Rows dropped by design do not dilute the share of faulty ones.
        judged = n_out + sum(dropped.get(reason, 0) for reason in unusable)
        allowed = self.study.quality.allowed_unusable(judged)
        for reason, remedy in unusable.items():
            remedy += " To accept the loss, raise max_unusable_share under [quality]."
            self.expect(table, Measure(f"{unit} with {reason}", dropped.get(reason, 0), allowed, judged, remedy))
        if faults := [f"{dropped[reason]:,} with {reason}" for reason in unusable if dropped.get(reason)]:
            self.note(table, f"{step}: of {judged:,} {unit}, these are left out: {'; '.join(faults)}.")
        if unusable:
            remedy = "No one fault is over the limit, but together they are. Raise max_unusable_share to accept them."
            self.expect(table, Measure(f"unusable {unit} in all", judged - n_out, allowed, judged, remedy))

    def expect(self, table: str, *measures: Measure) -> None:
        self.accounts[table].measures += measures

    def check(self, *tables: str) -> None:
        """Put outputs through the gate now. Any that the step leaves unchecked are checked before publishing."""
        tables = tuple(table for table in tables if table not in self._checked)
        self._checked.update(tables)
        for table in tables:
            is_written = any(self.folder(table).iterdir())
            # The first failure is reported. So these come after the step's own measures, which name the cause.
            self.expect(table, Measure("outputs that were not written", int(not is_written)))
            if is_written and table in self._suites:
                self.expect(table, *self._suites[table].profile(self.db))
        if failures := self.failures({table: self.accounts[table].measures for table in tables}):
            table, (first, *_) = next(iter(failures.items()))
            origins = self.accounts[table].origins
            files = ", ".join(origins[:3]) + (f" and {len(origins) - 3} more files" if len(origins) > 3 else "")
            message = f"{self.step.key(table)} is refused: {first} Any tables of an earlier run stay as they were."
            raise RefusedError(f"{files}: {message}" if files else message, failures)

    def note(self, table: str, text: str) -> None:
        """A plain sentence for `status`, the UI and the report. It never leaves in a release."""
        if text not in self.accounts[table].notes:
            self.accounts[table].notes.append(str(text))
        if isinstance(text, CautionText):
            self.accounts[table].cautions[str(text)] = text.caution.name

    def caution(self, table: str, caution: Caution, text: str | None = None) -> None:
        """A note that a result may mislead. It is printed at the end of a run; a release gets its fixed sentence."""
        self.note(table, caution.saying(text or caution.value))

    def show(self, table: str, markdown: str) -> None:
        """A small table or plot of aggregates for the Dagster UI."""
        self.accounts[table].summary = markdown

    def progress(self, text: str) -> None:
        print(f"  {text}", file=sys.stderr, flush=True)
        PROGRESS.info(text)

    def _in_columns_of(self, table: str, query: str) -> str:
        relation = f"(\n{query.rstrip().removesuffix(';')}\n)"
        given = self.db.sql(f"FROM {relation}").columns
        columns = [
            identifier(column.name) if column.name in given else f"NULL::{column.type} AS {identifier(column.name)}"
            for column in self._suites[table].columns
            if column.name in given or column.nullable
        ]
        return f"SELECT {', '.join(columns)} FROM {relation}"

    def _count_dropped(self, reason: str) -> bool:
        """Row by row: with a few dropped rows in every batch, handing over Arrow arrays costs far more."""
        with self._dropped_lock:
            self._dropped[reason] += 1
        return False


def show_query(build: "Build", table: str, query_name: str) -> None:
    """Show in the Dagster UI the rows of a query over `{table}`, if there are any."""
    summary = build.db.sql(query(query_name).format(table=identifier(table)))
    if rows := summary.fetchall():
        lines = [summary.columns, ["---"] * len(summary.columns), *([_cell(value) for value in row] for row in rows)]
        build.show(table, "\n".join(f"| {' | '.join(line)} |" for line in lines))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.3f}"
    return "" if value is None else str(value)
