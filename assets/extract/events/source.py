"""One file of people and one of events; either may come in several parts."""

from collections.abc import Sequence
from typing import cast

from lifecourse.assets.codes.maps import icd9_targets
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.events.kinds import DOUBTED, EVENTS_FILE, PEOPLE_FILE, kinds_of
from lifecourse.assets.extract.events.record_kinds import sort_events
from lifecourse.assets.extract.icd9 import code_by_version
from lifecourse.assets.extract.load import load
from lifecourse.assets.extract.source import Source
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.kinds import column_key
from lifecourse.assets.settings.sources import EventsCohort
from lifecourse.expectations.extract import EVENTS_RAW_DIAGNOSES, RAW_PEOPLE, UNUSABLE_ICD9
from lifecourse.expectations.records import EVENTS_RAW_RECORDS
from lifecourse.sql import query

# In a smaller cohort it may well be that nobody died.
_PEOPLE_WITH_A_DEATH = 300


def _review(cohort: EventsCohort, delivery: Delivery) -> list[str]:
    people, events = delivery.need(PEOPLE_FILE), delivery.need(EVENTS_FILE)
    read = {column_key(found.header.names[place]) for found in delivery.found for place in found.columns}
    for ours, names in cohort.columns:
        if absent := [name for name in names if column_key(name) not in read]:
            raise InputError(
                f"{cohort.path}: no file that is read has the column {absent[0]}, which the setting columns gives for "
                f"{ours}. Mend that name.{delivery.passed_over()}"
            )
    for field in (field for field in PEOPLE_FILE.fields if field.name in ("death_date", "exit_date")):
        keys = set(map(column_key, field.columns))
        for found in events if not any(found.has(field.name) for found in people) else ():
            ignored = set(map(column_key, cohort.ignore_columns))
            if name := next((name for name in found.header.names if column_key(name) in keys - ignored), None):
                raise InputError(
                    f"{found.file}: the column {name} is read only from the file of people, which lacks it. Move it "
                    f'there, or give the setting ignore_columns = ["{name}"].'
                )
    return [
        Caution.NO_DATES_OF_DEATH.saying(
            f"{found.file.name} has no column death_date, so nobody in it dies and there are no results for death."
        )
        for found in people
        if not found.has("death_date")
    ]


def _read(build: Build, delivery: Delivery) -> None:
    cohort = cast(EventsCohort, build.cohort)
    people, events = kinds_of(cohort)
    # First, since a file for each year may show how dates are counted.
    n_events = load(build, "events_file", delivery.of(events), events.fields, "raw_diagnoses")
    n_people = load(build, "people_file", delivery.of(people), people.fields, "raw_people")
    unended = [f for f in delivery.of(people) if not any(map(f.has, ("death_date", "died", "exit_date")))]
    if unended and n_people >= _PEOPLE_WITH_A_DEATH:
        text = "has neither death_date nor exit_date. Rates need one, to tell who is still at risk: add it."
        build.caution("people", Caution.DEATHS_UNSEEN, f"{unended[0].file.name} {text}")
    build.db.execute(
        "INSERT INTO people_in_doubt SELECT person_id FROM people_file "
        "WHERE died = 'yes' AND coalesce(year(death_date) = 9999, true)"
    )
    build.view("dated_people", query("extract/events/dated_people"))
    build.sift("raw_people", query("extract/events/raw_people"), n_in=n_people, unit="people")

    build.db.execute(query("extract/events/macros"))
    counts = sort_events(build)
    build.view("dated_events", query("extract/events/dated_events"))
    build.set(doubted=DOUBTED, icd9_with_letters=_icd9_with_letters(build))
    build.sift("raw_diagnoses", query("extract/events/raw_diagnoses"), n_in=counts["diagnosis"])
    _write_records(build, delivery.of(events), n_events - counts["diagnosis"])
    code_by_version(build, query("extract/prefixed_diagnoses"), cohort.icd9)


def _write_records(build: Build, files: Sequence[Found], n_events: int) -> None:
    build.accounts["raw_records"].origins = build.accounts["raw_diagnoses"].origins
    build.view("dated_bmi", query("extract/events/dated_bmi"))
    if not (n_in := n_events + build.rows("dated_bmi")):
        return
    build.sift("raw_records", query("extract/events/raw_records"), n_in=n_in)
    for number, found in enumerate(files):
        measured = f"SELECT EXISTS (FROM events_of_kinds WHERE file = {number} AND kind = 'measurement')"
        if n_events and not found.has("value") and build.value(measured):
            text = 'has measurements and no column value, so they are left out. Name it: columns = { value = "..." }.'
            build.caution("measurements", Caution.VALUES_UNSEEN, f"{found.file.name} {text}")


def _icd9_with_letters(build: Build) -> list[str]:
    """The codes that could be of either version, if the extract shows any sign of ICD-9."""
    if not build.value(query("extract/events/icd9_rows")):
        return []
    return [code for code in icd9_targets(with_beginnings=False)["icd9"].to_pylist() if code[0].isalpha()]


SOURCE = Source(
    kinds_of,
    _review,
    _read,
    raw=(RAW_PEOPLE, EVENTS_RAW_DIAGNOSES, EVENTS_RAW_RECORDS),
    unusable=UNUSABLE_ICD9,
    record_date="date",
)
