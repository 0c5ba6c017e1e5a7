"""The age-and-sex baseline as an asset. It is always the cohort's own, also where Delphi is borrowed."""

from typing import TYPE_CHECKING

from lifecourse.assets.engine.build import show_query
from lifecourse.assets.split.histories import history_batches
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.expectations.evaluation import AGE_SEX_CALENDAR, AGE_SEX_RATES
from lifecourse.models.age_sex import CALENDAR_SCHEMA, AgeSexModel, fit_rates, in_wide_spans
from lifecourse.models.calendar_time import last_day_of
from lifecourse.models.histories import keep_tokens
from lifecourse.models.tokens import SEXES, modelled_tokens

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

BASELINE = "age_sex"
BASELINE_SUITES = (AGE_SEX_RATES, AGE_SEX_CALENDAR)
BASELINE_TABLES = tuple(suite.table for suite in BASELINE_SUITES)


def build_baseline(build: "Build") -> None:
    train = "split = 'train'"
    counts = (
        f"SELECT token, count(*) FROM sequences SEMI JOIN (FROM follow_up WHERE {train}) USING (person_id) GROUP BY 1"
    )
    known = set(modelled_tokens(dict(build.db.execute(counts).fetchall())))
    unions = [known.intersection(outcome.tokens(known)) for outcome in named_outcomes(build.study).values()]
    exit_days = (
        f"SELECT birth_date - DATE '1970-01-01' + exit_age_days FROM follow_up WHERE {train} AND birth_date NOTNULL"
    )
    last_day = last_day_of(build.db.sql(exit_days).to_arrow_table().column(0).to_numpy())
    batches = (
        keep_tokens(each, each.indices_in([*SEXES, *known]) >= 0) for _, each in history_batches(build.db, train)
    )
    rates, levels = fit_rates(batches, unions, last_day)
    build.write(AGE_SEX_RATES.table, rates)
    build.write(AGE_SEX_CALENDAR.table, levels)
    if not rates.num_rows:
        build.note(AGE_SEX_RATES.table, "No training person has any time at risk, so the baseline has no rates.")
    show_query(build, AGE_SEX_RATES.table, "evaluation/age_sex_summary")


def open_baseline(build: "Build") -> AgeSexModel:
    return AgeSexModel.from_tables(*(build.db.table(table).to_arrow_table() for table in BASELINE_TABLES))


def open_baseline_for_everyone(build: "Build") -> AgeSexModel:
    """For ranking its own training people too. Like the borrowed model beside it, it has no level for each year."""
    rates = in_wide_spans(build.db.table(AGE_SEX_RATES.table).to_arrow_table())
    return AgeSexModel.from_tables(rates, CALENDAR_SCHEMA.empty_table())
