"""The steps from an extract to first occurrences, for a cohort of any source."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import pyarrow as pa

from lifecourse.assets.codes.maps import who_categories
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.database import make_enums
from lifecourse.assets.engine.rows import attrition_table
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.engine.withdrawn import key_path, withdrawals_version, withdrawn_from
from lifecourse.assets.extract.code_systems import (
    UNMAPPED,
    check_maps_are_used,
    map_files,
    map_settings,
    present_map_files,
    write_code_names,
)
from lifecourse.assets.extract.cohort import WRONG_SEX, check_late_deaths, check_withdrawals, write_people_and_diagnoses
from lifecourse.assets.extract.covariate_codes import covariate_code_steps
from lifecourse.assets.extract.drift import check_drift
from lifecourse.assets.extract.load import check_deaths_fit_diagnoses, check_people_in_doubt
from lifecourse.assets.extract.records import write_records
from lifecourse.assets.extract.source import Source
from lifecourse.assets.files.delivery import Delivery, survey
from lifecourse.assets.study import Study
from lifecourse.expectations.extract import (
    ATTRITION,
    CENTRES,
    CODE_NAMES,
    COVERAGE,
    DIAGNOSES,
    FIRST_OCCURRENCES,
    PEOPLE,
    QUALITY_PROFILE,
)
from lifecourse.expectations.records import DRUGS, MEASUREMENTS, PROCEDURES, RAW_RECORDS, RECORD_CODES
from lifecourse.expectations.suite import Suite
from lifecourse.sql import query


def source_of(study: Study, cohort: str) -> Source:
    source: Source = import_module(f"lifecourse.assets.extract.{_folder(study, cohort)}.source").SOURCE
    return source


def side_files(study: Study, cohort: str) -> dict[str, Path]:
    """The files behind a cohort that are not found by their columns."""
    settings = study.cohorts[cohort]
    lists = {f"withdrawals ({number})": path for number, path in enumerate(settings.withdrawals, 1)}
    return {**lists, **map_files(settings), **source_of(study, cohort).other_files(settings)}


def delivery_of(study: Study, cohort: str) -> Delivery:
    settings = study.cohorts[cohort]
    skip = (study.output, study.file, key_path(study), *settings.other_folders, *side_files(study, cohort).values())
    source = source_of(study, cohort)
    if source.survey:
        return source.survey(settings, skip)
    return survey(settings.path, source.kinds(settings), settings.read_options, skip)


def extract_steps(study: Study, cohort: str, for_prediction: bool = False) -> list[Step]:
    """With `for_prediction`, coverage does not matter, since a prediction estimates no rate."""
    source, settings = source_of(study, cohort), study.cohorts[cohort]
    diagnoses = replace(DIAGNOSES, unusable={**source.unusable, **DIAGNOSES.unusable})
    # One healthy person is enough to predict for.
    may_be_empty = (
        ("raw_diagnoses", "diagnoses") if for_prediction and settings.source in ("events", "sql", "omop") else ()
    )
    suites = (
        *_raw(source),
        PEOPLE,
        diagnoses,
        DRUGS,
        PROCEDURES,
        MEASUREMENTS,
        RECORD_CODES,
        CODE_NAMES,
        *(() if for_prediction else (COVERAGE,)),
    )
    # One step, so that no raw table of a refused extract replaces one of the last good extract.
    reading = Step(
        cohort,
        None,
        "extract",
        tuple(replace(suite, if_empty=None) if suite.table in may_be_empty else suite for suite in suites),
        partial(_read if for_prediction else _read_for_rates, source),
        settings={
            **{name: value for name, value in settings if name not in settings.after_reading and not _is_path(value)},
            **map_settings(settings),
            "quality.max_unusable_share": study.quality.max_unusable_share,
            "quality.max_wrong_sex_share": study.quality.max_wrong_sex_share,
            "quality.max_late_death_share": study.quality.max_late_death_share,
            "quality.min_recording_share": study.quality.min_recording_share,
            **({"may_be_empty": may_be_empty} if may_be_empty else {}),
        },
        files=partial(_files, study, cohort),
        withdrawals=partial(withdrawals_version, study, cohort),
    )

    people = Key(cohort, "people")
    both = (people, Key(cohort, "diagnoses"))
    counted = [
        reading,
        Step(cohort, None, "extract", (FIRST_OCCURRENCES,), _first_occurrences, inputs=both),
        Step(cohort, None, "extract", (CENTRES,), _centres, inputs=(people,)),
        *source.more_steps(study, cohort),
    ]
    accounts = Step(
        cohort,
        None,
        "extract",
        (ATTRITION, QUALITY_PROFILE),
        _accounts,
        inputs=tuple(key for step in counted for key in step.keys),
        reads_manifests=True,
    )
    return [*counted, accounts, *covariate_code_steps(study, cohort)]


def _raw(source: Source) -> tuple[Suite, ...]:
    """A source need not declare raw_records."""
    return source.raw if any(suite.table == "raw_records" for suite in source.raw) else (*source.raw, RAW_RECORDS)


def _folder(study: Study, cohort: str) -> str:
    return study.cohorts[cohort].source.replace("-", "_")


def _is_path(value: object) -> bool:
    """A file counts by its content, wherever it lies."""
    return isinstance(value, Path) or (isinstance(value, tuple) and any(isinstance(item, Path) for item in value))


def _files(study: Study, cohort: str) -> dict[str, Path]:
    delivery = delivery_of(study, cohort)
    source_of(study, cohort).review(study.cohorts[cohort], delivery)
    found = {found.file.name.removesuffix(f"/{found.file.member}"): found.file.path for found in delivery.found}
    settings = study.cohorts[cohort]
    return {**found, **present_map_files(settings), **source_of(study, cohort).other_files(settings)}


def _read(source: Source, build: Build) -> None:
    delivery = delivery_of(build.study, build.step.cohort or "")
    for gap in source.review(build.cohort, delivery):
        build.note("people", gap)
    if passed_over := delivery.passed_over().strip():
        build.caution("people", Caution.FILES_NOT_READ, passed_over)
    withdrawn = withdrawn_from(build.study, build.step.cohort or "")
    build.has_withdrawals = bool(withdrawn.hashes)
    withdrawn.define_in(build.db)

    source.read(build, delivery)
    if not any(build.folder("raw_records").iterdir()):
        build.write_rows("raw_records")
    check_people_in_doubt(build)
    build.has_withdrawals = False
    for table in ("people", "diagnoses"):
        build.accounts[table].origins = build.accounts[f"raw_{table}"].origins
    # The raw tables are judged before they are used, so that a fault is told at its cause.
    build.check(*(suite.table for suite in _raw(source)))
    check_withdrawals(build, withdrawn.listed, len(withdrawn.earlier_hashes))
    write_people_and_diagnoses(build)
    check_deaths_fit_diagnoses(build)
    write_records(build)
    write_code_names(build)
    check_drift(build)


def _read_for_rates(source: Source, build: Build) -> None:
    from lifecourse.assets.extract.coverage import check_coverage

    build.set(is_for_rates=True)
    _read(source, build)
    check_maps_are_used(build)
    check_late_deaths(build)
    build.check("people", "diagnoses")
    check_coverage(build, source.nation)


def _first_occurrences(build: Build) -> None:
    codes = "SELECT DISTINCT code FROM diagnoses"
    build.db.execute(f"CREATE TABLE code_tokens AS SELECT code, token_of(code) AS token FROM ({codes})")
    make_enums(build.db, "code_tokens", "token")
    build.write("first_occurrences", query("extract/first_occurrences"))
    n_in, n_out = build.rows("diagnoses"), build.rows("first_occurrences")
    repeats = {"repeat of a three-character code": n_in - n_out}
    build.count("first_occurrences", "first_occurrences", "rows", n_in, n_out, repeats)


def _centres(build: Build) -> None:
    build.write("centres", query("extract/centres"))


def _accounts(build: Build) -> None:
    build.write("attrition", attrition_table(flow for key in build.step.inputs for flow in build.manifest(key).flows))
    write_quality_profile(build)


def write_quality_profile(build: Build) -> None:
    checks = [(key.table, m) for key in build.step.inputs for m in build.manifest(key).checks]
    counted = [(table, m) for table, m in checks if m.name == WRONG_SEX or m.name.startswith(("unreadable", UNMAPPED))]
    columns = {
        "step": pa.array([table for table, _ in counted], pa.string()),
        "measure": pa.array([m.name for _, m in counted], pa.string()),
        "count": pa.array([m.count for _, m in counted], pa.int64()),
        "out_of": pa.array([m.out_of for _, m in counted], pa.int64()),
    }
    build.db.register("counted", pa.table(columns))
    build.db.register("who_categories", who_categories())
    build.write("quality_profile", query("extract/quality_profile"))
