"""The age-and-sex baseline as an asset. It is always the cohort's own, also where Delphi is borrowed."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from lifecourse.assets.code_lists import CodeRange
from lifecourse.assets.evaluation.summary import show_query
from lifecourse.assets.split.histories import history_batches
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.expectations.evaluation import AGE_SEX_RATES
from lifecourse.models.age_sex import AgeSexModel, fit_rates
from lifecourse.models.histories import DEATH, is_outcome

if TYPE_CHECKING:
    from lifecourse.assets.build import Build

BASELINE = "age_sex"


def codes_touched(ranges: Sequence[CodeRange], codes: Iterable[str]) -> list[str]:
    return [code for code in codes if any(span.touches(code) for span in ranges)]


def build_baseline(build: "Build") -> None:
    train = "split = 'train'"
    tokens = f"SELECT DISTINCT token FROM sequences SEMI JOIN (FROM follow_up WHERE {train}) USING (person_id)"
    codes = [token for (token,) in build.db.execute(tokens).fetchall() if is_outcome(token) and token != DEATH]
    unions = [codes_touched(ranges, codes) for ranges in named_outcomes(build.study).values()]
    rates = fit_rates((histories for _, histories in history_batches(build.db, train)), unions)
    build.write(AGE_SEX_RATES.table, rates)
    if not rates.num_rows:
        build.note(AGE_SEX_RATES.table, "No training person has any time at risk, so the baseline has no rates.")
    show_query(build, AGE_SEX_RATES.table, "evaluation/age_sex_summary")


def open_baseline(build: "Build") -> AgeSexModel:
    return AgeSexModel.from_table(build.db.table(AGE_SEX_RATES.table).to_arrow_table())
