"""The tables of hospital episodes and GP records, as views of diagnoses and of drugs, procedures and measurements."""

from collections.abc import Sequence
from typing import NamedTuple

from lifecourse.assets.engine.build import Build
from lifecourse.assets.extract.load import load
from lifecourse.assets.extract.ukb import record_tables as tables
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.kinds import FileKind
from lifecourse.assets.settings.sources import UkbCohort
from lifecourse.sql import query


class RowCounts(NamedTuple):
    """What the views must hold."""

    diagnoses: int
    records: int


def read_hospital(build: Build, cohort: UkbCohort, delivery: Delivery) -> RowCounts:
    """Make the table `episodes`, and the views `hospital_diagnoses` and `operations`."""
    diagnoses, operations = tables.hospital_diagnoses(cohort, delivery), delivery.of(tables.OPERATIONS)
    episodes = delivery.of(tables.EPISODES) if diagnoses or operations else []
    _load(build, "hesin", episodes, tables.EPISODES, "raw_diagnoses")
    n_diagnoses = _load(build, "hesin_diag", diagnoses, tables.HOSPITAL_DIAGNOSES, "raw_diagnoses")
    n_operations = _load(build, "hesin_oper", operations, tables.OPERATIONS, "raw_records")
    build.db.execute(f"CREATE TABLE episodes AS {query('extract/ukb/episodes')}")
    build.view("hospital_diagnoses", query("extract/ukb/hospital_diagnoses"))
    build.view("operations", query("extract/ukb/operations"))
    return RowCounts(n_diagnoses, n_operations)


def read_gp(build: Build, cohort: UkbCohort, delivery: Delivery) -> RowCounts:
    """Make the views `gp_diagnoses` and `gp_records`. GP diagnoses limit the `participants` too."""
    n_events = _load(build, "gp_clinical", delivery.of(tables.GP_EVENTS), tables.GP_EVENTS, "raw_records")
    n_drugs = _load(build, "gp_scripts", delivery.of(tables.GP_PRESCRIPTIONS), tables.GP_PRESCRIPTIONS, "raw_records")
    _load(build, "gp_registrations", delivery.of(tables.GP_REGISTRATIONS), tables.GP_REGISTRATIONS, "raw_records")
    has_diagnoses = "gp" in cohort.diagnoses
    build.set(reads_gp_diagnoses=has_diagnoses)
    build.db.execute(f"CREATE TABLE gp_periods AS {query('extract/ukb/gp_periods')}")
    if has_diagnoses:
        build.db.execute(query("extract/ukb/follow_while_registered"))
    build.view("gp_events", query("extract/ukb/gp_events"))
    build.view("gp_diagnoses", query("extract/ukb/gp_diagnoses"))
    build.view("gp_records", query("extract/ukb/gp_records"))
    n_pairs = build.value("SELECT count(*) FROM gp_events WHERE diastolic IS NOT NULL") if n_events else 0
    n_diagnoses = build.value("SELECT count(*) FROM gp_events WHERE kind = 'diagnosis'") if has_diagnoses else 0
    return RowCounts(n_diagnoses, n_events + n_pairs + n_drugs)


def _load(build: Build, view: str, files: Sequence[Found], kind: FileKind, table: str) -> int:
    return load(build, view, [tables.as_delivered(found) for found in files], kind.fields, table)
