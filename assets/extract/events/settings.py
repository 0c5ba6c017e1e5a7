"""The settings of an `events` cohort: which column is which, and which value."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, model_validator

from lifecourse.assets.extract.settings import Cohort
from lifecourse.assets.settings import Settings, Several

_Names = Several[str]
# 1 and "1" are one value.
_Spellings = Several[
    Annotated[str, BeforeValidator(lambda value: str(value).strip().lower().removesuffix(".0").rstrip("."))]
]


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
    bmi: _Names = ()
    smoking: _Names = ()
    alcohol: _Names = ()
    code: _Names = ()
    date: _Names = ()
    known_date: _Names = ()
    source: _Names = ()
    system: _Names = ()
    kind: _Names = ()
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

    icd9: Literal["map", "drop"] = "map"
    columns: Columns = Columns()
    values: Values = Values()
