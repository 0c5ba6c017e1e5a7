"""Whom the clinical scores are worked out for, and on which day."""

from typing import TYPE_CHECKING

from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.build import Build

AT_CUTOFF = "SELECT DISTINCT person_id, split, getvariable('cutoff')::DATE AS day FROM windows"


def ask_about(build: "Build", people: str) -> None:
    """`people` is a query for person_id, split and day. Leaves the views `asked` and `known_diagnoses`."""
    build.view("asked", people)
    build.view("known_diagnoses", query("comparators/clinical/known_diagnoses"))
