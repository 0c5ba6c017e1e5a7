"""The age-and-sex baseline as an asset. It is always the cohort's own, also where Delphi is borrowed."""

from typing import TYPE_CHECKING

from lifecourse.assets.evaluation.summary import show_query
from lifecourse.assets.split.histories import history_batches
from lifecourse.expectations.evaluation import AGE_SEX_RATES
from lifecourse.models.age_sex import AgeSexModel, fit_rates

if TYPE_CHECKING:
    from lifecourse.assets.build import Build

BASELINE = "age_sex"
BASELINE_CODE = ("assets/evaluation/baseline.py", "models/age_sex.py")


def build_baseline(build: "Build") -> None:
    rates = fit_rates(histories for _, histories in history_batches(build.db, "split = 'train'"))
    build.write(AGE_SEX_RATES.table, rates)
    if not rates.num_rows:
        build.note(AGE_SEX_RATES.table, "No training person has any time at risk, so the baseline has no rates.")
    show_query(build, AGE_SEX_RATES.table, "evaluation/age_sex_summary")


def open_baseline(build: "Build") -> AgeSexModel:
    return AgeSexModel.from_table(build.db.table(AGE_SEX_RATES.table).to_arrow_table())
