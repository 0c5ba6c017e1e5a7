"""One file of people and one of events; either may come in several parts."""

from lifecourse.assets.build import Build
from lifecourse.assets.extract.files.delivery import Delivery
from lifecourse.assets.extract.files.kinds import Field, FileKind
from lifecourse.assets.extract.files.loading import load
from lifecourse.assets.extract.settings import Cohort
from lifecourse.assets.extract.source import Source
from lifecourse.expectations.suite import Measure
from lifecourse.sql import query

_PERSON_ID = Field("person_id", "id")
_DAYS = ("records_start", "entry", "exit", "death", "hospital_end", "cancer_end", "death_end", "lifestyle")
_HABITS = ("bmi", "smoking", "alcohol")

PEOPLE_FILE = FileKind(
    "people",
    (
        _PERSON_ID,
        Field("sex"),
        Field("birth_date", "date", ("birth_date", "date_of_birth")),
        *(Field(f"{name}_date", "date", (f"{name}_date", f"date_of_{name}"), required=False) for name in _DAYS),
        Field("centre", aliases=("centre", "center"), required=False),
        *(Field(name, required=False) for name in _HABITS),
    ),
)
EVENTS_FILE = FileKind(
    "events",
    (
        _PERSON_ID,
        Field("code"),
        Field("date", "date"),
        Field("known_date", "date", required=False),
        Field("source", required=False),
    ),
)


def _review(cohort: Cohort, delivery: Delivery) -> list[str]:
    people, _ = delivery.need(PEOPLE_FILE), delivery.need(EVENTS_FILE)
    return [
        f"{found.file.name} has no column death_date, so nobody in it dies and there are no results for death."
        for found in people
        if not found.has("death_date")
    ]


def _read(build: Build, delivery: Delivery) -> None:
    n_people = load(build, "people_file", delivery.of(PEOPLE_FILE), PEOPLE_FILE.fields, "raw_people")
    if numbers := build.value("SELECT count(try_cast(sex AS DOUBLE)) FROM people_file"):
        remedy = "Registers differ in which number is which sex. Write female and male, or F and M."
        allowed = build.study.quality.allowed_unusable(n_people)
        build.expect("raw_people", Measure("people whose sex is a number", numbers, allowed, n_people, remedy))
    for habit in _HABITS:
        if others := build.value(
            f"SELECT count(*) FROM people_file WHERE lower({habit}) NOT IN ('low', 'mid', 'high')"
        ):
            build.note("raw_people", f"{others:,} values of {habit} are not low, mid or high, and count as missing.")
    build.sift("raw_people", query("extract/events/raw_people"), n_in=n_people, unit="people")
    n_events = load(build, "events_file", delivery.of(EVENTS_FILE), EVENTS_FILE.fields, "raw_diagnoses")
    build.sift("raw_diagnoses", query("extract/events/raw_diagnoses"), n_in=n_events)


SOURCE = Source((PEOPLE_FILE, EVENTS_FILE), _review, _read)
