"""The hospital module of MIMIC-IV, 1.0 to 3.1."""

from typing import cast

from lifecourse.assets.codes.maps import ccs_groups, ccsr_groups
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.database import count_fates
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.icd9 import code_by_version
from lifecourse.assets.extract.load import count_lost_results, load
from lifecourse.assets.extract.mimic.kinds import (
    ADMISSIONS,
    DIAGNOSES,
    KINDS,
    LABORATORY_ITEMS,
    PATIENTS,
    RECORDS,
    TRANSFERS,
)
from lifecourse.assets.extract.raw_records import name_measurements, write_raw_records
from lifecourse.assets.extract.source import Source
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.kinds import column_key
from lifecourse.assets.settings.sources import MimicCohort
from lifecourse.assets.study import Study
from lifecourse.expectations.extract import RAW_PEOPLE, UNUSABLE_ICD9
from lifecourse.expectations.mimic import MIMIC_RAW_DIAGNOSES, ONE_RELEASE, RAW_ADMISSIONS, VISITS
from lifecourse.expectations.suite import Measure
from lifecourse.sql import query


def _review(cohort: MimicCohort, delivery: Delivery) -> list[str]:
    for kind in KINDS:
        files = delivery.need(kind) if kind in (PATIENTS, ADMISSIONS, DIAGNOSES) else delivery.of(kind)
        if twin := next((f for f in files[1:] if f.file.plain_name.name == files[0].file.plain_name.name), None):
            raise InputError(
                f"{twin.file}: {files[0].file.name} holds {kind.name} too, perhaps of another release. "
                "Give the path of one release, or list the other under the setting ignore."
            )
    for found in delivery.of(DIAGNOSES):
        if found.file.plain_name.name.startswith("procedures"):
            raise InputError(
                f"{found.file}: it has no column chartdate, so its procedures would be taken for diagnoses. "
                "Add that column, or list the file under the setting ignore."
            )
    gaps = [] if delivery.of(TRANSFERS) else ["There is no file of transfers, so there are no centres."]
    if not all(found.has("dod") for found in delivery.of(PATIENTS)):
        gaps.append("The patients have no column dod, so only deaths in hospital are seen.")
    return gaps


def _read(build: Build, delivery: Delivery) -> None:
    n_patients = load(build, "patients", delivery.of(PATIENTS), PATIENTS.fields, "raw_people")
    n_admissions = load(build, "admissions", delivery.of(ADMISSIONS), ADMISSIONS.fields, "raw_admissions")
    n_transfers = load(build, "transfers", delivery.of(TRANSFERS), TRANSFERS.fields, "raw_people")
    n_diagnoses = load(build, "diagnoses_icd", delivery.of(DIAGNOSES), DIAGNOSES.fields, "raw_diagnoses")

    build.sift("raw_admissions", query("extract/mimic/raw_admissions"), n_in=n_admissions)
    build.check("raw_admissions")  # first, for a fault here would show in all the other files
    build.view("judged_transfers", query("extract/mimic/judged_transfers"))
    if n_transfers:
        _count_transfers(build, n_transfers)
    if not _sees_later_deaths(build, delivery):
        build.caution("people", Caution.DEATHS_IN_HOSPITAL_ONLY)
    build.view("contacts", query("extract/mimic/contacts"))
    build.view("lapses", query("extract/lapses"))
    build.sift("raw_people", query("extract/mimic/raw_people"), n_in=n_patients, unit="people")
    build.sift("raw_diagnoses", query("extract/mimic/raw_diagnoses"), n_in=n_diagnoses)
    if len(delivery.of(DIAGNOSES)) > 1:
        twice = build.value(query("extract/mimic/repeated_diagnoses"))
        remedy = "Visits would hold them twice. Remove the copy, or list it under the setting ignore."
        build.expect("raw_diagnoses", Measure("diagnoses that are in several files", twice, 0, n_diagnoses, remedy))
    bare = build.value("SELECT count(*) FROM raw_admissions ANTI JOIN raw_diagnoses USING (admission_id)")
    if bare > max(10, n_admissions // 20):
        build.note("diagnoses", f"{bare:,} of {n_admissions:,} admissions have no diagnosis. Is that file whole?")

    versioned = (
        "SELECT *, CASE WHEN date IS NULL THEN 'unknown person or admission' END AS drop_reason FROM raw_diagnoses"
    )
    code_by_version(build, versioned, cast(MimicCohort, build.cohort).icd9, has_whole_codes=True)
    _read_records(build, delivery)


def _read_records(build: Build, delivery: Delivery) -> None:
    n_in = sum(load(build, view, delivery.of(kind), kind.fields, "raw_records") for view, kind in RECORDS.items())
    if n_in:
        count_lost_results(build, "labevents", delivery.of(RECORDS["labevents"]))
        build.db.execute(f"CREATE TABLE hospital_days AS {query('extract/mimic/hospital_days')}")
        build.view("outpatient_values", query("extract/mimic/outpatient_values"))
        n_in += build.value("SELECT count(*) FROM omr WHERE lower(tidy_name(code)) ^@ 'blood pressure'")
        write_raw_records(build, query("extract/mimic/records"), n_in, "patients")
        load(build, "d_labitems", delivery.of(LABORATORY_ITEMS), LABORATORY_ITEMS.fields, "raw_records")
        names = "SELECT item::VARCHAR AS code, concat(label, ' in ' || lower(fluid)) AS name FROM d_labitems"
        name_measurements(build, "mimic", names)


def _count_transfers(build: Build, n_transfers: int) -> None:
    n_used, fates = count_fates(build.db, "judged_transfers")
    build.count(
        "raw_people", "transfers", "rows", n_transfers, n_used, fates, {"unknown person or admission": ONE_RELEASE}
    )


def _sees_later_deaths(build: Build, delivery: Delivery) -> bool:
    """From release 2.0, state records give deaths for a year after discharge."""
    deaths, dated, later = build.db.execute(query("extract/mimic/deaths")).fetchall()[0]
    is_first_release = any("ethnicity" in map(column_key, found.header.names) for found in delivery.of(ADMISSIONS))
    has_dod = all(found.has("dod") for found in delivery.of(PATIENTS)) and (dated > 0 or deaths == 0)
    # A few deaths cannot show what is recorded, so the columns must. In 2.2's demo, half the deaths come later.
    return bool(later * 50 > deaths or (deaths < 20 and has_dod and not is_first_release))


def _visits(build: Build) -> None:
    cohort = cast(MimicCohort, build.cohort)
    build.set(maps_icd9=cohort.icd9 == "map")
    build.db.register("grouper", ccs_groups() if cohort.groups == "ccs" else ccsr_groups())
    build.db.execute(f"CREATE TABLE grouped AS {query('extract/mimic/grouped')}")
    build.sift("visits", query("extract/mimic/visits"), n_in=build.rows("raw_admissions"))
    if ungrouped := build.value("SELECT sum(n_ungrouped) FROM grouped"):
        build.note("visits", f"{ungrouped:,} diagnoses have no {cohort.groups.upper()} group, and keep their code.")


def _more_steps(study: Study, name: str) -> list[Step]:
    cohort = cast(MimicCohort, study.cohorts[name])
    return [
        Step(
            name,
            None,
            "extract",
            (VISITS,),
            _visits,
            inputs=tuple(Key(name, table) for table in ("people", "raw_admissions", "raw_diagnoses")),
            settings={"icd9": cohort.icd9, "groups": cohort.groups},
        )
    ]


SOURCE = Source(
    lambda cohort: KINDS,
    _review,
    _read,
    raw=(RAW_PEOPLE, RAW_ADMISSIONS, MIMIC_RAW_DIAGNOSES),
    unusable={"unknown person or admission": ONE_RELEASE, **UNUSABLE_ICD9},
    more_steps=_more_steps,
)
