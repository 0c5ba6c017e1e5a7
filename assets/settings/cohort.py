"""The settings that cohorts of every source have."""

import codecs
import json
import zoneinfo
from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from lifecourse.assets.codes.disease_groups import Grouping
from lifecourse.assets.codes.lists import CodeList
from lifecourse.assets.files.kinds import DateOrder, DayOrigin, ReadOptions
from lifecourse.assets.settings.base import Day, Settings, Several, StudyPath, parse_day, setting_name
from lifecourse.assets.settings.code_maps import CodeMaps, NameFiles
from lifecourse.assets.settings.covariates import Covariates

SIMULATED_MARK = "SIMULATED.json"
SYNTHETIC_MARK = "SYNTHETIC.json"

Assumption = Literal[
    "unseen_deaths", "unseen_migrations", "long_contacts", "unconfirmed_diagnoses", "time_after_last_token"
]


def check_age_range(ages: tuple[int, int] | None) -> tuple[int, int] | None:
    if ages and not 0 <= ages[0] < ages[1] <= 150:
        raise ValueError("give the lower age first, as in [50, 80]")
    return ages


def check_time_zone(name: str) -> str:
    if name not in zoneinfo.available_timezones():
        raise ValueError('unknown time zone; give one such as "UTC" or "Europe/Copenhagen"')
    return name


class Subgroup(Settings):
    """Rules that are judged on one day, by what was known then: the cut-off, or each person's index date."""

    ages: tuple[int, int] | None = None
    sex: Literal["female", "male"] | None = None
    without: CodeList | None = None
    having: CodeList | None = None
    min_history_years: float | None = Field(None, ge=0, le=150)

    _ages = field_validator("ages")(check_age_range)


class Eligibility(Subgroup):
    """The same rules, judged `on` a day, or else at each person's entry."""

    on: Day | None = None


class FirstDiagnosis(Settings):
    first: CodeList


class ByNation(Settings):
    england: Day
    scotland: Day
    wales: Day


class RegisterEnds(Settings):
    """The last day on which each register is complete. A single date stands for all nations."""

    hospital: ByNation | None = None
    cancer: ByNation | None = None
    death: ByNation | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _one_for_all(cls, given: Any) -> Any:
        return given if isinstance(given, dict | None) else dict.fromkeys(ByNation.model_fields, parse_day(given))

    @property
    def differ_by_nation(self) -> bool:
        return any(ends and len({day for _, day in ends}) > 1 for _, ends in self)


class Cohort(Settings):
    """The class variables declare what a source has. Later stages ask these, and never the source's name."""

    has_nations: ClassVar[bool] = False
    has_recruitment: ClassVar[bool] = False  # a visit, whose answers are the table `covariates`
    has_admissions: ClassVar[bool] = False  # extraction writes `visits`, and a centre rests on all of a person's stays
    has_given_split: ClassVar[bool] = False  # which is kept, since a model that comes with the files was trained on it
    has_own_exit_dates: ClassVar[bool] = True  # otherwise `predict` ends follow-up on the day of the prediction
    uses_authors_auc: ClassVar[bool] = False
    trains_behrt_by_default: ClassVar[bool] = False
    usual_day_numbers: ClassVar[DayOrigin | None] = None
    # Settings that later steps apply, so that changing one does not read the extract again.
    after_reading: ClassVar[frozenset[str]] = frozenset(
        {
            "cutoffs",
            "index",
            "validation_centres",
            "model",
            "adapt",
            "export_meds",
            "washout_days",
            "assume_no",
            "covariates",
        }
    )

    source: str
    path: StudyPath
    calendar: bool = True
    cutoffs: Several[Day] = ()
    index: Literal["entry", "washout_end"] | FirstDiagnosis | None = None
    validation_centres: Several[str] = ()
    records_start: Day | None = None
    records_gaps: tuple[tuple[Day, Day], ...] = ()
    follow_up_end: Day | None = None
    register_ends: RegisterEnds = RegisterEnds()
    washout_days: int | None = Field(None, ge=0, le=36_500)
    death_after_exit_days: int = Field(30, ge=0, le=36_500)
    assume_no: Several[Assumption] = ()
    withdrawals: Several[StudyPath] = ()
    model: str | None = None
    adapt: Literal["recalibrate", "finetune"] | None = None
    code_maps: CodeMaps = Field(default_factory=dict)
    code_names: NameFiles = Field(default_factory=dict)
    eligibility: Eligibility = Eligibility()
    covariates: Covariates = Field(default_factory=dict)
    export_meds: bool = False

    ignore: Several[str] = ()
    ignore_columns: Several[str] = ()
    encoding: str = "utf-8"
    date_order: DateOrder | None = None
    day_numbers: DayOrigin | None = None
    time_zone: Annotated[str, AfterValidator(check_time_zone)] | None = None
    id_digits: int | None = Field(None, ge=1, le=40)

    @model_validator(mode="before")
    @classmethod
    def _index_replaces_cutoffs(cls, given: Any) -> Any:
        named = {setting_name(key): value for key, value in given.items()} if isinstance(given, dict) else {}
        if "index" not in named:
            return given
        if named.get("cutoffs"):
            raise ValueError("with index, each person has a date of their own; remove index or cutoffs")
        return given if "cutoffs" in named else {**given, "cutoffs": ()}

    @field_validator("index", mode="before")
    @classmethod
    def _one_kind_of_index(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, dict):
            return FirstDiagnosis.model_validate(given, context=info.context)
        if given not in ("entry", "washout_end"):
            raise ValueError('write "entry", "washout_end", or some codes as in index = { first = ["K76"] }')
        return given

    @field_validator("cutoffs")
    @classmethod
    def _each_once(cls, cutoffs: tuple[date, ...]) -> tuple[date, ...]:
        return tuple(sorted(set(cutoffs)))

    @field_validator("records_gaps", mode="before")
    @classmethod
    def _first_and_last_days(cls, given: Any) -> Any:
        are_pairs = isinstance(given, list | tuple) and all(isinstance(g, list | tuple) and len(g) == 2 for g in given)
        if not are_pairs or any(parse_day(first) > parse_day(last) for first, last in given):
            raise ValueError("give each gap's first and last day, as in [[2010-01-01, 2010-12-31]]")
        return given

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
        dated = [name for name in ("cutoffs", "records_start", "records_gaps", "follow_up_end") if getattr(self, name)]
        dated += ["register_ends"] * any(ends for _, ends in self.register_ends)
        dated += ["eligibility.on"] * bool(self.eligibility.on)
        if dated and not self.has_calendar:
            whose = (
                "with calendar = false, the dates"
                if "calendar" in self.model_fields_set
                else f"the dates of a {self.source} extract"
            )
            raise ValueError(f"{whose} are not calendar dates; remove {', '.join(dated)}")
        if self.register_ends.differ_by_nation and not self.has_nations:
            raise ValueError("only UK Biobank has nations; give each of register_ends one date")
        return self

    @model_validator(mode="after")
    def _adapts_a_borrowed_model(self) -> Self:
        if self.adapt and self.model is None:
            raise ValueError("adapt fits a borrowed model to this cohort; name one with model, or remove adapt")
        return self

    @property
    def fits_delphi(self) -> bool:
        """Whether it has a bundle of its own, new or adapted."""
        return self.model is None or self.adapt is not None

    @property
    def is_tested_in_windows(self) -> bool:
        """Whether it can have a longitudinal test, and so comparators."""
        return self.has_calendar or self.index is not None

    @property
    def has_calendar(self) -> bool:
        """Where dates are shifted or nominal, a cut-off means nothing, and nor does a trend over the years."""
        return self.calendar

    @property
    def grouping(self) -> Grouping:
        """Of BEHRT's diseases. CCS needs the full American codes, and most sources have WHO's, often cut short."""
        return "icd10_blocks"

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(**{option.name: getattr(self, option.name) for option in fields(ReadOptions)})

    @property
    def other_folders(self) -> list[Path]:
        """Within `path`, and no part of the extract."""
        return [self.path / "truth"] if self.is_simulated else []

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
