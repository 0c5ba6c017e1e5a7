"""UK Biobank's main tables, from any of its export tools, and its tables of deaths, hospital stays and GP records."""

from collections.abc import Sequence
from typing import cast

import pyarrow as pa

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.extract.raw_records import write_raw_records
from lifecourse.assets.extract.source import Source
from lifecourse.assets.extract.ukb import codings
from lifecourse.assets.extract.ukb.answers import merge_answers
from lifecourse.assets.extract.ukb.entries import gather_entries
from lifecourse.assets.extract.ukb.fields import FIRST_OCCURRENCES
from lifecourse.assets.extract.ukb.icd9 import icd9_categories
from lifecourse.assets.extract.ukb.kinds import MAIN, columns_of, dates_of_people
from lifecourse.assets.extract.ukb.main_tables import read_main_tables
from lifecourse.assets.extract.ukb.record_tables import CARE_TABLES, CAUSES, DEATHS, as_delivered
from lifecourse.assets.extract.ukb.records import Rows, read_gp, read_hospital, united
from lifecourse.assets.extract.ukb.review import review, skipped_fields, with_origins
from lifecourse.assets.extract.ukb.visits import read_visit_measurements
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.headers import Found
from lifecourse.assets.settings.cohort import ByNation
from lifecourse.assets.settings.sources import UkbCohort
from lifecourse.assets.study import Study
from lifecourse.expectations.suite import Measure
from lifecourse.expectations.ukb import (
    COVARIATES,
    POLYGENIC_COLUMNS,
    RAW_COVARIATES,
    RAW_DEATHS,
    UKB_RAW_DIAGNOSES,
    UKB_RAW_PEOPLE,
    UKB_RAW_RECORDS,
)
from lifecourse.sql import query


def _read(build: Build, delivery: Delivery) -> None:
    cohort, main = with_origins(cast(UkbCohort, build.cohort), delivery), delivery.of(MAIN)
    for suite in SOURCE.raw:
        if suite is not RAW_DEATHS or not delivery.of(DEATHS):
            build.accounts[suite.table].origins += [str(found.file) for found in main]
    build.db.execute(query("extract/ukb/macros"))
    copies = read_main_tables(build, main, skipped_fields(cohort))
    merge_answers(build, copies)
    causes = delivery.of(CAUSES) if "death_causes" in cohort.diagnoses else []
    gather_entries(build, delivery, causes)

    build.db.register("register_ends", ends_by_nation(cohort))
    build.db.execute(f"CREATE TABLE participants AS {query('extract/ukb/participants')}")
    parts = [*read_hospital(build, cohort, delivery), *read_gp(build, cohort, delivery)]
    _write_people(build)
    _check_baskets_are_whole(build, main)
    _check_causes(build, causes)
    _write_diagnoses(build, parts)
    parts += read_visit_measurements(build, {name for copy in copies for name in copy.answers})
    write_raw_records(build, *united(parts, "raw_records"), "participants")
    for table in ("entries", "participants", "episodes", "register_entries"):
        build.db.execute(f"DROP TABLE IF EXISTS {table}")


def _write_people(build: Build) -> None:
    n_people, n_deaths = build.rows("participants"), build.value("SELECT count(*) FROM entries WHERE field = 40000")
    build.sift("raw_deaths", query("extract/ukb/raw_deaths"), n_in=n_deaths)
    build.sift("raw_people", query("extract/ukb/raw_people"), n_in=n_people, unit="people")
    build.set(corticosteroids=list(codings.CORTICOSTEROIDS), antipsychotics=list(codings.ATYPICAL_ANTIPSYCHOTICS))
    scores = ", ".join(f"f{field} AS {name}" for field, name in POLYGENIC_COLUMNS.items())
    covariates = f"SELECT *, {scores} FROM (\n{query('extract/ukb/raw_covariates')})"
    build.sift("raw_covariates", covariates, n_in=n_people, unit="people")
    for count, text in build.db.execute(query("extract/ukb/assumptions")).fetchall():
        build.note("people", f"People with {text}: {count:,}.")


def _check_baskets_are_whole(build: Build, main: Sequence[Found]) -> None:
    """Someone whom a file of first occurrences lacks would seem free of its diseases."""
    for number, found in enumerate(main if len(main) > 1 else ()):
        if not any(column.field in FIRST_OCCURRENCES for column in columns_of(found).values()):
            continue
        build.set(file=number)
        absent, people, lists_the_well = build.db.execute(query("extract/ukb/absent_people")).fetchall()[0]
        if absent:
            build.caution(
                "people",
                Caution.DIAGNOSES_UNSEEN,
                f"People who are not in {found.file.name}, taken as free of its diseases: {absent:,}.",
            )
        if lists_the_well:
            remedy = "Export it again for everybody, list them under withdrawals, or raise max_unusable_share."
            allowed = max(10, build.study.quality.allowed_unusable(people))
            build.expect(
                "raw_people", Measure(f"people who are not in {found.file.name}", absent, allowed, people, remedy)
            )


def _check_causes(build: Build, causes: Sequence[Found]) -> None:
    """Among all diagnoses the causes of death are so few that losing every one would stay under the limit."""
    if causes:
        lost, rows = build.db.execute(query("extract/ukb/lost_causes")).fetchall()[0]
        name = f"causes in {causes[0].file.name} with no code, or with an id that has no date of death"
        remedy = "All files must come from one application and release, with their ids written alike."
        build.expect("raw_diagnoses", Measure(name, lost, build.study.quality.allowed_unusable(rows), rows, remedy))


def _write_diagnoses(build: Build, in_tables: Sequence[Rows]) -> None:
    build.view("first_reports", query("extract/ukb/first_reports"))
    build.db.execute(f"CREATE TABLE register_entries AS {query('extract/ukb/register_entries')}")
    n_reports = build.value("SELECT count(*) FROM entries WHERE field >= 130000 AND is_date")
    in_fields = (
        Rows("raw_diagnoses", "first_reports", n_reports),
        # A date that has a code is part of that code's row.
        Rows("raw_diagnoses", "register_entries", build.rows("register_entries")),
    )
    rows, n_in = united([*in_fields, *in_tables], "raw_diagnoses")
    build.sift("raw_diagnoses", query("extract/ukb/raw_diagnoses").format(rows=rows), n_in=n_in)
    if unsourced := build.value("SELECT count(*) FROM raw_diagnoses WHERE source = 'first_occurrence'"):
        build.note("diagnoses", f"First occurrences whose source is missing or cannot be read: {unsourced:,}.")
    # Were they all, the gate would later see only that no diagnosis is left.
    lost, n_kept = build.value(query("extract/ukb/impossible_lives")), build.rows("raw_diagnoses")
    name, remedy = "diagnoses of people who died before birth or recruitment", "Check fields 34, 53 and 40000."
    build.expect("raw_diagnoses", Measure(name, lost, max(0, n_kept - 1), n_kept, remedy))
    build.db.from_arrow(icd9_categories()).to_table("icd9_categories")
    build.db.execute(f"CREATE TABLE meant_codes AS {query('extract/ukb/meant_codes')}")
    build.view("coded_diagnoses", query("extract/ukb/coded_diagnoses"))


def _covariates(build: Build) -> None:
    build.write("covariates", query("extract/ukb/covariates"))
    build.expect("covariates", Measure("people lost or doubled", abs(build.rows("covariates") - build.rows("people"))))


def _more_steps(study: Study, name: str) -> list[Step]:
    inputs = (Key(name, "people"), Key(name, "raw_covariates"))
    return [Step(name, None, "extract", (COVARIATES,), _covariates, inputs=inputs)]


SOURCE = Source(
    lambda cohort: (MAIN, DEATHS, CAUSES, *CARE_TABLES),
    review,
    _read,
    raw=(UKB_RAW_PEOPLE, RAW_DEATHS, UKB_RAW_DIAGNOSES, RAW_COVARIATES, UKB_RAW_RECORDS),
    nation="nation_of(centre::INTEGER)",
    sampled=lambda delivery: [*map(dates_of_people, delivery.of(MAIN)), *map(as_delivered, delivery.of(*CARE_TABLES))],
    more_steps=_more_steps,
)


def ends_by_nation(cohort: UkbCohort) -> pa.Table:
    """A row for each nation, and one for people of no known nation, who get the earliest of its dates."""
    columns = {"nation": pa.array([*ByNation.model_fields, None], pa.string())}
    for register, ends in cohort.register_ends:
        days = [min(day, cohort.follow_up_end or day) for _, day in ends] if ends else []
        columns[f"{register}_end_date"] = pa.array([*days, min(days)] if days else [None] * 4, pa.date32())
    return pa.table(columns)
