"""A cohort's own maps of diagnosis codes, and its lists of names."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, field_validator, model_validator

from lifecourse.assets.codes.systems import system_name
from lifecourse.assets.settings.base import Settings, StudyPath
from lifecourse.models.tokens import ICD10


class NameFile(Settings):
    path: StudyPath
    columns: tuple[str, str] | None = None  # of the code, and of what it leads to

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"path": given}

    @field_validator("columns")
    @classmethod
    def _two_columns(cls, columns: tuple[str, str] | None) -> tuple[str, str] | None:
        if columns and columns[0].lower() == columns[1].lower():
            raise ValueError("name two different columns")
        return columns


class CodeMap(NameFile):
    to: Annotated[str, AfterValidator(system_name)] = ICD10
    unmapped: Literal["keep", "drop"] = "keep"


def _by_system(given: Any) -> Any:
    if not isinstance(given, dict):
        raise ValueError('give each file under the name of its coding system, as in { snomed = "snomed.csv" }')
    named = {system_name(system): file for system, file in given.items()}
    if len(named) < len(given):
        raise ValueError("two of these name the same coding system; join their files")
    return named


def _lead_somewhere(maps: dict[str, CodeMap]) -> dict[str, CodeMap]:
    for system, own in maps.items():
        if own.to == system:
            raise ValueError(
                f'say which other system the map of {system} leads to, as in {{ path = "...", to = "phecode" }}'
            )
        if own.to in maps and own.to != ICD10:
            raise ValueError(f"{system} leads to {own.to}, which is mapped again; give one map that does both")
    return maps


CodeMaps = Annotated[dict[str, CodeMap], BeforeValidator(_by_system), AfterValidator(_lead_somewhere)]
NameFiles = Annotated[dict[str, NameFile], BeforeValidator(_by_system)]
