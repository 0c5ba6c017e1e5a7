"""Handing a study's tables to the user's own assets."""

from pathlib import Path
from typing import Any

import dagster as dg

from lifecourse.assets.engine.freshness import FRESH
from lifecourse.assets.engine.step import Key, cutoff_date
from lifecourse.assets.errors import InputError
from lifecourse.assets.plan import Plan, check_cutoff
from lifecourse.assets.study import load_study

IO_MANAGER = "lifecourse_tables"


class TableLoader(dg.ConfigurableIOManager):
    """Loads a fresh table as the type that the argument asks for. It never writes."""

    study_file: str

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        raise dg.Failure(f"{IO_MANAGER} only reads. Write your result yourself, and return a MaterializeResult.")

    def load_input(self, context: dg.InputContext) -> Any:
        try:
            return self._load(context)
        except InputError as error:
            raise dg.Failure(str(error), allow_retries=False) from None

    def _load(self, context: dg.InputContext) -> Any:
        import pandas as pd
        import polars as pl

        plan, keys = self._fresh_keys(context)
        wanted = context.dagster_type.typing_type
        paths = [plan.store.data(key) for key in keys]
        if wanted is Path and len(keys) == 1:
            return paths[0] if paths[0].exists() else plan.store.folder(keys[0])
        if wanted not in (Any, pl.DataFrame, pl.LazyFrame, pd.DataFrame) or not paths[0].exists():
            raise InputError(
                f"{context.asset_key.to_user_string()} cannot be loaded as that type. Ask for a table as a Polars "
                "DataFrame or LazyFrame or a pandas DataFrame, or for one cut-off of a table or folder as a Path."
            )
        parts = [pl.scan_parquet(path, glob=False, hive_partitioning=False) for path in paths]
        table = pl.concat(
            part.with_columns(cutoff=pl.lit(cutoff_date(key.cutoff), pl.Date)) if key.cutoff else part
            for key, part in zip(keys, parts, strict=True)
        )
        if wanted is pl.LazyFrame:
            return table
        return table.collect().to_pandas() if wanted is pd.DataFrame else table.collect()

    def _fresh_keys(self, context: dg.InputContext) -> tuple[Plan, list[Key]]:
        study = load_study(Path(self.study_file))
        cohort, table = [None, *context.asset_key.path][-2:]
        assert table
        if context.has_asset_partitions and cohort in study.cohorts and context.has_partition_key:
            for cutoff in (cutoffs := context.asset_partition_keys):
                check_cutoff(study, cohort, cutoff)
            plan = Plan(study, {cohort: cutoffs})
            keys = [key for cutoff in sorted(cutoffs) if (key := Key(cohort, table, cutoff)) in plan.step_of]
        else:
            # Every cut-off at which the study keeps this table up to date.
            plan = Plan(study)
            kept = (key for step in plan.steps for key in step.keys)
            keys = sorted((key for key in kept if (key.cohort, key.table) == (cohort, table)), key=str)
        if not keys:
            raise InputError(f"{study.file}: the study no longer has {context.asset_key.to_user_string()}.")
        freshness = plan.freshness()
        for key in keys:
            if (verdict := freshness.of(key)) != FRESH:
                raise InputError(f"{key} is {verdict.state}: {verdict.reason.rstrip('.')}. Launch the job refresh.")
        return plan, keys
