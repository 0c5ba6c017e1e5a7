"""The settings that cohorts of every source have."""

import codecs
import json
from datetime import date
from typing import ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from lifecourse.assets.code_lists import CodeList
from lifecourse.assets.settings import Day, Settings, Several, StudyPath

SIMULATED_MARK = "SIMULATED.json"
SYNTHETIC_MARK = "SYNTHETIC.json"


def check_age_range(ages: tuple[int, int] | None) -> tuple[int, int] | None:
    if ages and not 0 <= ages[0] < ages[1] <= 150:
        raise ValueError("give the lower age first, as in [50, 80]")
    return ages


class Eligibility(Settings):
    """Judged on one day, by what was known then: `on`, or else each person's entry."""

    on: Day | None = None
    ages: tuple[int, int] | None = None
    sex: Literal["female", "male"] | None = None
    without: CodeList | None = None
    having: CodeList | None = None
    min_history_years: float | None = Field(None, ge=0, le=150)

    _ages = field_validator("ages")(check_age_range)


class Cohort(Settings):
    # Where dates are shifted or nominal, a calendar cut-off means nothing.
    has_calendar: ClassVar[bool] = True
    # Settings that later steps apply, so that changing one does not read the extract again.
    after_reading: ClassVar[frozenset[str]] = frozenset({"cutoffs", "model", "export_meds"})

    source: str
    path: StudyPath
    cutoffs: Several[Day] = ()
    follow_up_end: Day | None = None
    withdrawals: Several[StudyPath] = ()
    model: str | None = None
    eligibility: Eligibility = Eligibility()
    export_meds: bool = False

    ignore: Several[str] = ()
    encoding: str = "utf-8"
    date_order: Literal["day-first", "month-first"] | None = None
    day_numbers: Literal["sas", "excel"] | None = None
    id_digits: int | None = Field(None, ge=1, le=40)

    @field_validator("cutoffs")
    @classmethod
    def _each_once(cls, cutoffs: tuple[date, ...]) -> tuple[date, ...]:
        return tuple(sorted(set(cutoffs)))

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError('unknown encoding; usual ones are "utf-8", "cp1252", "latin-1" and "utf-16"') from None
        return codecs.lookup(encoding).name

    @model_validator(mode="after")
    def _dates_need_a_calendar(self) -> Self:
        if not self.has_calendar and (self.cutoffs or self.follow_up_end or self.eligibility.on):
            raise ValueError(
                f"the dates of a {self.source} extract are not calendar dates; "
                "remove cutoffs, follow_up_end and eligibility.on"
            )
        return self

    @property
    def is_simulated(self) -> bool:
        """Made up by the simulator, or drawn from a model of such people."""
        try:
            return json.loads((self.path / SYNTHETIC_MARK).read_bytes())["is_simulated"] is True
        except (OSError, ValueError, LookupError, TypeError):
            return (self.path / SIMULATED_MARK).is_file()

    @property
    def is_synthetic(self) -> bool:
        """Drawn from a trained model."""
        return (self.path / SYNTHETIC_MARK).is_file()
