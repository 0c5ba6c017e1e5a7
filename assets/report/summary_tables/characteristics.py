"""Table 1, and which of the cohort's tokens Delphi uses."""

from typing import TYPE_CHECKING

from lifecourse.assets.delphi.sources import ModelSource
from lifecourse.expectations.summaries import CHARACTERISTICS, PREDICTORS
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

MOST_OF_A_KIND = 15


def build_characteristics(build: "Build") -> None:
    build.set(is_tested=bool(build.cutoff or build.cohort.index), most=MOST_OF_A_KIND)
    build.db.execute(query("report/predictor_kind"))
    for table in ("described", "held"):
        build.db.execute(f"CREATE TABLE {table} AS {query(f'report/characteristics/{table}')}")
    build.write(CHARACTERISTICS.table, query("report/characteristics/summary"))


def write_predictors(build: "Build", source: ModelSource) -> None:
    model = source.open(build)
    with_effects = model.record_effects.used_names if model.record_effects else ()
    build.set(used=[*model.vocabulary, *with_effects], known=[*model.vocabulary, *model.record_names])
    build.db.execute(query("report/predictor_kind"))
    build.write(PREDICTORS.table, query("report/predictors"))
