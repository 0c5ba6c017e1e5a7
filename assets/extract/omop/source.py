"""An extract in the OMOP Common Data Model, with or without its vocabulary."""

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.extract.load import count_lost_results, load
from lifecourse.assets.extract.omop.kinds import (
    CARE_SITE,
    CLINICAL,
    CONCEPT,
    CONDITION,
    DEATH,
    KINDS,
    MEASUREMENT,
    OBSERVATION,
    PERIOD,
    PERSON,
    VISIT,
    VOCABULARY,
    survey_tables,
)
from lifecourse.assets.extract.omop.people import write_people
from lifecourse.assets.extract.omop.records import define_facts, write_records
from lifecourse.assets.extract.source import Source
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.settings.sources import OmopCohort
from lifecourse.expectations.extract import UNUSABLE_ICD9
from lifecourse.expectations.omop import OMOP_RAW_DIAGNOSES, OMOP_RAW_PEOPLE


def _review(cohort: OmopCohort, delivery: Delivery) -> list[str]:
    delivery.need(PERSON)
    delivery.need(CONDITION)
    if cohort.follow_up == "periods":
        delivery.need(PERIOD)
    remarks: list[str] = [
        Caution.VALUES_UNSEEN.saying(f"{found.file.name} has no column value_as_number, so its results are left out.")
        for found in delivery.of(MEASUREMENT)
        if not found.has("value") and not found.has("source_result")
    ]
    if not delivery.of(DEATH):
        text = "There is no table death, so nobody dies and there are no results for death."
        remarks.append(Caution.NO_DATES_OF_DEATH.saying(text))
    if not delivery.of(CONCEPT):
        remarks.append("There is no table concept, so codes come from source values and concept ids, with no names.")
    return remarks


def _read(build: Build, delivery: Delivery) -> None:
    n_people = load(build, "person_file", delivery.of(PERSON), PERSON.fields, "raw_people")
    n_rows = {}
    for view, kind, table in (
        ("period_file", PERIOD, "raw_people"),
        ("death_file", DEATH, "raw_people"),
        ("care_site_file", CARE_SITE, "raw_people"),
        *((f"{each.name}_file", each, "raw_diagnoses" if each == CONDITION else "raw_records") for each in CLINICAL),
        ("visit_file", VISIT, "raw_diagnoses"),
    ):
        n_rows[kind] = load(build, view, delivery.of(kind), kind.fields, table)
    for kind in (MEASUREMENT, OBSERVATION):
        count_lost_results(build, f"{kind.name}_file", delivery.of(kind))
    if delivery.of(DEATH) and not n_rows[DEATH]:
        text = "The table death has no rows, so nobody dies and there are no results for death."
        build.caution("people", Caution.NO_DATES_OF_DEATH, text)
    define_facts(build)
    write_people(build, n_people)
    write_records(build, delivery)


SOURCE = Source(
    lambda cohort: KINDS,
    _review,
    _read,
    raw=(OMOP_RAW_PEOPLE, OMOP_RAW_DIAGNOSES),
    unusable=UNUSABLE_ICD9,
    survey=survey_tables,
    sampled=lambda delivery: [found for found in delivery.found if found.kind not in VOCABULARY],
    record_date="date",
)
