"""The tables of hospital episodes and GP records, as views of diagnoses and of drugs, procedures and measurements."""

from collections.abc import Sequence
from typing import NamedTuple

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.database import count_fates
from lifecourse.assets.extract.load import load
from lifecourse.assets.extract.ukb import record_tables as tables
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.kinds import FileKind
from lifecourse.assets.settings.sources import UkbCohort
from lifecourse.sql import query


class Rows(NamedTuple):
    """A view, and how many rows it must hold, counted apart from its joins."""

    table: str  # raw_diagnoses or raw_records
    view: str
    n_rows: int


def read_hospital(build: Build, cohort: UkbCohort, delivery: Delivery) -> list[Rows]:
    diagnoses, operations = tables.hospital_diagnoses(cohort, delivery), delivery.of(tables.OPERATIONS)
    if not diagnoses and not operations:
        return []
    _load(build, "hesin", delivery.of(tables.EPISODES), tables.EPISODES, "raw_diagnoses")
    n_diagnoses = _load(build, "hesin_diag", diagnoses, tables.HOSPITAL_DIAGNOSES, "raw_diagnoses")
    n_operations = _load(build, "hesin_oper", operations, tables.OPERATIONS, "raw_records")
    build.db.execute(f"CREATE TABLE episodes AS {query('extract/ukb/episodes')}")
    build.view("hospital_diagnoses", query("extract/ukb/hospital_diagnoses"))
    build.view("operations", query("extract/ukb/operations"))
    return [Rows("raw_diagnoses", "hospital_diagnoses", n_diagnoses), Rows("raw_records", "operations", n_operations)]


def read_gp(build: Build, cohort: UkbCohort, delivery: Delivery) -> list[Rows]:
    """With GP diagnoses this limits the `participants` to their time with a GP. Else it marks those who have none."""
    events, drugs = delivery.of(tables.GP_EVENTS), delivery.of(tables.GP_PRESCRIPTIONS)
    build.db.execute("CREATE TABLE prescription_ends (person_id TEXT, prescriptions_end_date DATE)")
    if not events and not drugs:
        return []
    n_rows = _load(build, "gp_clinical", events, tables.GP_EVENTS, "raw_records")
    n_rows += _load(build, "gp_scripts", drugs, tables.GP_PRESCRIPTIONS, "raw_records")
    build.db.execute(query("extract/ukb/ends_of_providers"))
    _read_registrations(build, cohort, delivery)
    build.db.execute(f"INSERT INTO prescription_ends {query('extract/ukb/prescription_ends')}")
    build.view("gp_events", query("extract/ukb/gp_events"))
    build.view("gp_records", query("extract/ukb/gp_records"))
    counts = "SELECT count(diastolic), count(*) FILTER (kind = 'diagnosis') FROM gp_events"
    n_second_values, n_diagnoses = build.db.execute(counts).fetchall()[0]
    rows = [Rows("raw_records", "gp_records", n_rows + n_second_values)]
    if "gp" in cohort.diagnoses:
        build.db.execute(query("extract/ukb/follow_while_registered"))
        build.view("gp_diagnoses", query("extract/ukb/gp_diagnoses"))
        rows.append(Rows("raw_diagnoses", "gp_diagnoses", n_diagnoses))
    else:
        build.db.execute(f"CREATE TABLE gp_links AS {query('extract/ukb/gp_links')}")
        rows.append(Rows("raw_records", "gp_links", build.rows("gp_links")))
    return rows


def _read_registrations(build: Build, cohort: UkbCohort, delivery: Delivery) -> None:
    files = delivery.of(tables.GP_REGISTRATIONS)
    n_in = _load(build, "gp_registrations", files, tables.GP_REGISTRATIONS, "raw_records")
    build.set(reads_gp_diagnoses="gp" in cohort.diagnoses)
    for table in ("registrations", "gp_periods"):
        build.db.execute(f"CREATE TABLE {table} AS {query(f'extract/ukb/{table}')}")
    if files:
        n_out, fates = count_fates(build.db, "registrations")
        unusable = {"unknown person": f"{files[0].file.name} must have the ids of the main tables, written alike."}
        build.count("raw_people", "GP registrations", "rows", n_in, n_out, fates, unusable)


def united(parts: Sequence[Rows], table: str) -> tuple[str, int]:
    """A query of all the rows for one table, and their number."""
    own = [rows for rows in parts if rows.table == table]
    return " UNION ALL BY NAME ".join(f"FROM {rows.view}" for rows in own), sum(rows.n_rows for rows in own)


def _load(build: Build, view: str, files: Sequence[Found], kind: FileKind, table: str) -> int:
    return load(build, view, [tables.as_delivered(found) for found in files], kind.fields, table)
