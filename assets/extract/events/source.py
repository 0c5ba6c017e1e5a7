"""One file of people and one of events; either may come in several parts."""

from collections.abc import Iterator
from difflib import get_close_matches

from lifecourse.assets.build import Build
from lifecourse.assets.extract.files.delivery import Delivery
from lifecourse.assets.extract.files.headers import Found
from lifecourse.assets.extract.files.kinds import Field, FileKind, column_key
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
        Field("sex", labelled=True),
        Field("birth_date", "date", ("birth_date", "date_of_birth")),
        *(Field(f"{name}_date", "date", (f"{name}_date", f"date_of_{name}"), required=False) for name in _DAYS),
        Field("centre", aliases=("centre", "center"), required=False, labelled=True),
        *(Field(name, required=False, labelled=True) for name in _HABITS),
    ),
)
EVENTS_FILE = FileKind(
    "events",
    (
        _PERSON_ID,
        Field("code", labelled=True),
        Field("date", "date"),
        Field("known_date", "date", required=False),
        Field("source", required=False, labelled=True),
    ),
)


def _review(cohort: Cohort, delivery: Delivery) -> list[str]:
    people, _ = delivery.need(PEOPLE_FILE), delivery.need(EVENTS_FILE)
    return [remark for found in delivery.found for remark in _misspelt_columns(found)] + [
        f"{found.file.name} has no column death_date, so nobody in it dies and there are no results for death."
        for found in people
        if not found.has("death_date")
    ]


def _misspelt_columns(found: Found) -> Iterator[str]:
    """An optional column under a wrong name would change follow-up without a word."""
    known = {column_key(name) for kind in SOURCE.kinds for field in kind.fields for name in field.columns}
    unused = {column_key(name): name for name in found.header.names if column_key(name) not in known}
    for field in found.kind.fields:
        if not found.has(field.name):
            for key in get_close_matches(column_key(field.name), unused, n=1, cutoff=0.75):
                yield f"{found.file.name}: the column {unused[key]} is not read. If it is {field.name}, rename it."


def _read(build: Build, delivery: Delivery) -> None:
    n_people = load(build, "people_file", delivery.of(PEOPLE_FILE), PEOPLE_FILE.fields, "raw_people")
    if numbers := build.value("SELECT count(try_cast(sex AS DOUBLE)) FROM people_file"):
        remedy = "Registers differ in which number is which sex. Write female and male, or F and M."
        allowed = build.study.quality.allowed_unusable(n_people)
        build.expect("raw_people", Measure("people whose sex is a number", numbers, allowed, n_people, remedy))
    elif others := build.value("SELECT count(sex) - count(named_sex(sex)) FROM people_file"):
        build.note("raw_people", f"{others:,} values of sex are not female, male, F or M. Those people are left out.")
    for habit in _HABITS:
        if others := build.value(
            f"SELECT count(*) FROM people_file WHERE lower({habit}) NOT IN ('low', 'mid', 'high')"
        ):
            build.note("raw_people", f"{others:,} values of {habit} are not low, mid or high, and count as missing.")
    build.sift("raw_people", query("extract/events/raw_people"), n_in=n_people, unit="people")
    n_events = load(build, "events_file", delivery.of(EVENTS_FILE), EVENTS_FILE.fields, "raw_diagnoses")
    build.sift("raw_diagnoses", query("extract/events/raw_diagnoses"), n_in=n_events)


SOURCE = Source((PEOPLE_FILE, EVENTS_FILE), _review, _read)
