"""The Danish national registers: diagnoses, prescriptions, laboratory results, people, migrations and deaths."""

from typing import cast

from lifecourse.assets.engine.build import Build
from lifecourse.assets.extract.denmark.codes import code_diagnoses
from lifecourse.assets.extract.denmark.diagnoses import load_hospital_files, write_raw_diagnoses
from lifecourse.assets.extract.denmark.kinds import KINDS
from lifecourse.assets.extract.denmark.names import pairs_of
from lifecourse.assets.extract.denmark.people import write_raw_people
from lifecourse.assets.extract.denmark.records import write_records
from lifecourse.assets.extract.denmark.review import records_start, review
from lifecourse.assets.extract.source import Source
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.settings.sources import DenmarkCohort
from lifecourse.expectations.denmark import DANISH_RAW_DIAGNOSES, DANISH_RAW_PEOPLE, DANISH_RAW_RECORDS, UNUSABLE_CODES


def _read(build: Build, delivery: Delivery) -> None:
    cohort, pairs = cast(DenmarkCohort, build.cohort), pairs_of(delivery)
    # First, since a file for each year may show how dates are counted.
    n_diagnoses = load_hospital_files(build, cohort, pairs)
    write_raw_people(build, delivery, records_start(cohort, pairs))
    write_records(build, delivery)
    write_raw_diagnoses(build, cohort, pairs, n_diagnoses)
    code_diagnoses(build, cohort, pairs)


SOURCE = Source(
    lambda cohort: KINDS,
    review,
    _read,
    raw=(DANISH_RAW_PEOPLE, DANISH_RAW_DIAGNOSES, DANISH_RAW_RECORDS),
    unusable=UNUSABLE_CODES,
    other_files=lambda cohort: {"icd8_map": cohort.icd8_map} if cohort.icd8_map else {},
    record_date="start_date",
)
