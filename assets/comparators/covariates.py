"""What is known of people's covariates on a day: from the records that the study names, or else from recruitment."""

from typing import TYPE_CHECKING

from lifecourse.assets.engine.rows import rows_table
from lifecourse.assets.engine.step import Key
from lifecourse.assets.settings.covariates import COVARIATE_NAMES, FLAGS
from lifecourse.assets.study import Study
from lifecourse.expectations.ukb import COVARIATES
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

NO_COVARIATES = "the cohort's setting covariates does not say which measurement is which input"


def covariate_inputs(study: Study, cohort: str) -> tuple[Key, ...]:
    """Empty for a cohort that has no covariates."""
    settings = study.cohorts[cohort]
    named = ("covariate_codes", "drugs", "measurements") if settings.covariates else ()
    return tuple(Key(cohort, table) for table in (*(("covariates",) if settings.has_recruitment else ()), *named))


def define_known_covariates(build: "Build") -> None:
    """Make the view `known_covariates`, with a row for each of `asked`, which has one `day` for each person."""
    named = build.cohort.covariates
    if not build.cohort.has_recruitment:
        build.db.register("covariates", rows_table(COVARIATES))
    if named:
        build.view("covariate_measurements", query("extract/records/covariate_measurements"))
    no_values = "SELECT person_id, '' AS covariate, 0::DOUBLE AS value FROM asked WHERE false"
    build.view("latest_values", query("comparators/latest_values") if named else no_values)
    columns = []
    for name in COVARIATE_NAMES:
        assumed = named[name].assume if name in named else None
        value = f"coalesce(max(value) FILTER (covariate = '{name}'), {'NULL' if assumed is None else assumed})"
        columns.append(f"{value}::{'BOOLEAN' if name in FLAGS else 'DOUBLE'} AS {name}")
    pivot = f"SELECT person_id, {', '.join(columns)} FROM asked LEFT JOIN latest_values USING (person_id) GROUP BY 1"
    build.view("named_covariates", pivot if named else f"{pivot} LIMIT 0")
    build.view("known_covariates", query("comparators/known_covariates"))
