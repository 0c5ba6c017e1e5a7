"""The published tables of one cohort, or of one of its cut-offs, as the report reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import Formatter

import polars as pl

from lifecourse.assets.build import Build
from lifecourse.assets.steps import Key, Step
from lifecourse.assets.store.database import scan_parquet


@dataclass(frozen=True)
class Stored:
    build: Build
    steps: Sequence[Step]  # those of this cohort and cut-off
    cohort: str
    cutoff: str | None

    @property
    def is_simulated(self) -> bool:
        return self.build.study.cohorts[self.cohort].is_simulated

    @property
    def tables(self) -> list[str]:
        return [key.table for step in self.steps for key in step.keys]

    def notes(self, *tables: str) -> list[str]:
        manifests = [self.build.manifest(self._key(table)) for table in tables if table in self.tables]
        return list(dict.fromkeys(note for manifest in manifests for note in manifest.notes))

    def named(self, start: str) -> list[str]:
        return [table for table in self.tables if table.startswith(start)]

    def select(self, sql: str) -> pl.DataFrame:
        """Run a query in which `{name}` stands for a table."""
        names = {name for _, name, _, _ in Formatter().parse(sql) if name}
        scans = {name: scan_parquet(self.build.path(self._key(name))) for name in names}
        return self.build.db.sql(sql.format(**scans)).pl()

    def read(self, table: str) -> pl.DataFrame:
        return self.select(f"FROM {{{table}}} ORDER BY ALL")

    def _key(self, table: str) -> Key:
        return Key(self.cohort, table, self.cutoff)
