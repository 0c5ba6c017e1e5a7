"""Building some tables of a study of one cohort in this process, and reading them."""

from pathlib import Path

import polars as pl

from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.plan import Plan, build_in_turn
from lifecourse.assets.study import load_study


def build(folder: Path, *tables: str) -> None:
    study = load_study(folder)
    tidy_store(study)
    plan = Plan(study)
    for outcome in build_in_turn(plan, plan.select(tables=tables)):
        if outcome.error:
            raise outcome.error


def stored(folder: Path, name: str) -> Path:
    study = load_study(folder)
    return study.output / next(iter(study.cohorts)) / name


def table(folder: Path, name: str) -> pl.DataFrame:
    return pl.read_parquet(stored(folder, name) / "**/*.parquet", hive_partitioning=False)
