"""Each source's kind of cohort: what the source has, and its own settings."""

import re
from datetime import date
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from lifecourse.assets.codes.disease_groups import Grouping
from lifecourse.assets.codes.systems import system_name
from lifecourse.assets.files.kinds import DayOrigin
from lifecourse.assets.settings.base import Day, Settings, Several, StudyPath, setting_name
from lifecourse.assets.settings.cohort import Cohort

Icd9Choice = Literal["map", "drop"]
Origin = Literal["first_occurrences", "cancers", "death_causes", "hospital", "gp"]

# Main, secondary, underlying, referral, temporary, complication, add-on.
DiagnosisType = Literal["A", "B", "G", "H", "M", "C", "+"]
DIAGNOSIS_TYPES: tuple[str, ...] = get_args(DiagnosisType)

_Names = Several[str]
# 1 and "1" are one value.
_Spellings = Several[
    Annotated[str, BeforeValidator(lambda value: str(value).strip().lower().removesuffix(".0").rstrip("."))]
]


class UkbCohort(Cohort):
    has_nations: ClassVar[bool] = True
    has_recruitment: ClassVar[bool] = True

    cutoffs: Several[Day] = (date(2020, 6, 30),)
    diagnoses: Several[Origin] = Field((), min_length=1)  # by default, as `with_origins` says

    @field_validator("diagnoses", mode="before")
    @classmethod
    def _in_any_spelling(cls, given: Any) -> Any:
        return sorted({setting_name(str(name)) for name in (given if isinstance(given, list | tuple) else [given])})


class DenmarkCohort(Cohort):
    usual_day_numbers: ClassVar[DayOrigin | None] = "sas"

    cutoffs: Several[Day] = (date(2016, 1, 1),)
    icd8_map: StudyPath | None = None
    short_icd8: Literal["pad", "drop"] | None = None
    diagnosis_types: tuple[DiagnosisType, ...] = Field(("A", "B", "G"), min_length=1)

    @field_validator("diagnosis_types", mode="before")
    @classmethod
    def _letters(cls, given: Any) -> Any:
        texts = given if isinstance(given, list | tuple) else [given]
        return sorted({letter for text in texts for letter in re.findall(r"[^\s,;]+", str(text).upper())})


class MimicCohort(Cohort):
    has_admissions: ClassVar[bool] = True
    trains_behrt_by_default: ClassVar[bool] = True
    after_reading: ClassVar[frozenset[str]] = Cohort.after_reading | {"groups"}

    calendar: Literal[False] = False
    icd9: Icd9Choice = "map"
    groups: Literal["ccs", "ccsr"] = "ccs"

    @property
    def grouping(self) -> Grouping:
        return self.groups


class MedsCohort(Cohort):
    trains_behrt_by_default: ClassVar[bool] = True

    icd9: Icd9Choice = "map"
    icd10_prefixes: Several[str] = ()
    held_out: Several[str] = ()
    follow_up: Literal["after-events", "between-events", "from-birth"] | None = None


class OmopCohort(Cohort):
    trains_behrt_by_default: ClassVar[bool] = True

    icd9: Icd9Choice = "map"
    follow_up: Literal["periods", "after-events"] | None = None
    source_system: Annotated[str, AfterValidator(system_name)] | None = None


class DelphiBinCohort(Cohort):
    has_given_split: ClassVar[bool] = True
    uses_authors_auc: ClassVar[bool] = True

    calendar: Literal[False] = False
    end_age_years: float | None = Field(None, gt=0, le=150)


class Columns(Settings):
    """Each key is one of ours, with the name or names that the files have for it."""

    person_id: _Names = ()
    sex: _Names = ()
    birth_date: _Names = ()
    records_start_date: _Names = ()
    entry_date: _Names = ()
    exit_date: _Names = ()
    death_date: _Names = ()
    died: _Names = ()
    hospital_end_date: _Names = ()
    cancer_end_date: _Names = ()
    death_end_date: _Names = ()
    lifestyle_date: _Names = ()
    centre: _Names = ()
    split: _Names = ()
    bmi: _Names = ()
    smoking: _Names = ()
    alcohol: _Names = ()
    code: _Names = ()
    date: _Names = ()
    known_date: _Names = ()
    source: _Names = ()
    system: _Names = ()
    kind: _Names = ()
    value: _Names = ()
    unit: _Names = ()
    is_main: _Names = ()
    refuted: _Names = ()


class _Levels(Settings):
    missing: _Spellings = ()

    @model_validator(mode="after")
    def _one_level_each(self) -> Self:
        spellings = [text for _, texts in self for text in set(texts)]
        if twice := [text for text in spellings if spellings.count(text) > 1]:
            raise ValueError(f'"{twice[0]}" is given for two levels; keep one')
        return self


class Sexes(_Levels):
    female: _Spellings = ()
    male: _Spellings = ()


class Habit(_Levels):
    low: _Spellings = ()
    mid: _Spellings = ()
    high: _Spellings = ()


class Values(Settings):
    sex: Sexes = Sexes()
    bmi: Habit = Habit()
    smoking: Habit = Habit()
    alcohol: Habit = Habit()


class EventsCohort(Cohort):
    has_own_exit_dates: ClassVar[bool] = False
    trains_behrt_by_default: ClassVar[bool] = True

    icd9: Icd9Choice = "map"
    columns: Columns = Columns()
    values: Values = Values()


class SqlCohort(EventsCohort):
    people: StudyPath = Field("people.sql", validate_default=True)
    events: StudyPath = Field("events.sql", validate_default=True)


COHORT_TYPES: dict[str, type[Cohort]] = {
    "ukb": UkbCohort,
    "denmark": DenmarkCohort,
    "mimic": MimicCohort,
    "meds": MedsCohort,
    "omop": OmopCohort,
    "events": EventsCohort,
    "sql": SqlCohort,
    "delphi-bin": DelphiBinCohort,
}
