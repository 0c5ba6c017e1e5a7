"""The study file: its sections, and reading it."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from lifecourse.assets.behrt.settings import BehrtSettings
from lifecourse.assets.code_lists import CodeList
from lifecourse.assets.comparators.settings import ComparatorSettings
from lifecourse.assets.explain.settings import ExplainSettings
from lifecourse.assets.extract.delphi_bin.settings import DelphiBinCohort
from lifecourse.assets.extract.denmark.settings import DenmarkCohort
from lifecourse.assets.extract.events.settings import EventsCohort
from lifecourse.assets.extract.meds.settings import MedsCohort
from lifecourse.assets.extract.mimic.settings import MimicCohort
from lifecourse.assets.extract.settings import Cohort, check_age_range, check_time_zone
from lifecourse.assets.extract.ukb.settings import UkbCohort
from lifecourse.assets.generate.settings import GenerateSettings
from lifecourse.assets.model.settings import DelphiSettings
from lifecourse.assets.settings import Settings, Several, StudyPath, setting_name
from lifecourse.assets.study_file import read_study_file

COHORT_TYPES: dict[str, type[Cohort]] = {
    "ukb": UkbCohort,
    "denmark": DenmarkCohort,
    "mimic": MimicCohort,
    "meds": MedsCohort,
    "events": EventsCohort,
    "delphi-bin": DelphiBinCohort,
}
# Taken by folders of the output, or by schemas and catalogues of the warehouse.
_RESERVED_NAMES = {"report", "release", "warehouse", "system", "temp", "information_schema", "pg_catalog"}


def _cohort_of_its_source(given: Any, info: ValidationInfo) -> Any:
    if not isinstance(given, dict):
        raise ValueError("each cohort needs a section of its own, such as [cohorts.ukb]")
    key = next((key for key in given if setting_name(key) == "source"), "source")
    source = str(given.get(key, "")).strip().lower().replace("_", "-")
    if source not in COHORT_TYPES:
        raise ValueError(f"source must be one of {', '.join(COHORT_TYPES)}")
    return COHORT_TYPES[source].model_validate({**given, key: source}, context=info.context)


class SplitSettings(Settings):
    seed: int = Field(0, ge=0)
    validation_share: float = Field(0.2, gt=0, lt=1)


GroupingName = Literal["sex", "ethnicity", "deprivation", "earlier_diagnoses", "source"]


class EvaluationSettings(Settings):
    ages: tuple[int, int] = (50, 80)
    min_band_cases: int = Field(3, ge=1)
    gap_months: Several[Annotated[int, Field(ge=0, le=1200)]] = Field((0, 6, 12, 60, 120), min_length=1)
    horizon_years: Several[Annotated[int, Field(ge=1, le=100)]] = Field((1,), min_length=1)
    longitudinal_gap_months: int = Field(12, ge=0, le=1200)
    subgroups: Several[GroupingName] = get_args(GroupingName)
    min_subgroup_band_cases: int = Field(6, ge=2)
    calibration_step_months: int = Field(12, ge=1, le=60)
    published_auc: dict[str, StudyPath] = Field(default_factory=dict)

    _ages = field_validator("ages")(check_age_range)

    @field_validator("gap_months", "horizon_years")
    @classmethod
    def _each_once(cls, values: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(values)))


class QualitySettings(Settings):
    max_unusable_share: float | None = Field(None, ge=0, le=1)
    max_wrong_sex_share: float | None = Field(None, ge=0, le=1)
    max_late_death_share: float = Field(0.1, ge=0, le=1)
    min_recording_share: float = Field(0.15, ge=0, le=0.3)
    max_drift_share: float = Field(0.01, ge=0, le=1)

    def allowed_unusable(self, rows: int) -> int:
        """By default 5%, and in a small file 10 rows, as long as that is under half."""
        if self.max_unusable_share is None:
            return max(rows // 20, min(10, (rows - 1) // 2))
        return int(rows * self.max_unusable_share)

    def allowed_hidden_events(self, values: int) -> int:
        """Of unreadable values whose loss makes people seem healthier: by default one in a thousand."""
        return values // 1000 if self.max_unusable_share is None else int(values * self.max_unusable_share)


class RunSettings(Settings):
    executor: Literal["in-process", "multiprocess", "celery"] = "in-process"
    workers: int = Field(2, ge=1)
    threads: int | None = Field(None, ge=1)
    memory_gb: float = Field(2.5, ge=0.25)
    broker: str = "redis://127.0.0.1:6379/0"

    @property
    def steps_at_once(self) -> int:
        return 1 if self.executor == "in-process" else self.workers

    @property
    def machine_threads(self) -> int:
        # A cluster's scheduler may have given this process only some of the machine's cores.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.threads or cores or 1


class RefreshSettings(Settings):
    sensor: bool = True
    settle_seconds: int = Field(300, ge=1)
    cron: str | None = None
    timezone: str = "UTC"

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str | None) -> str | None:
        if cron is not None and len(cron.split()) != 5 and cron not in ("@hourly", "@daily", "@weekly", "@monthly"):
            raise ValueError('give minute, hour, day, month and weekday, as in "0 2 * * *" for two every night')
        return cron and " ".join(cron.split())

    _zone = field_validator("timezone")(check_time_zone)


class ReleaseSettings(Settings):
    min_count: int = Field(5, ge=1)


class Study(Settings):
    output: StudyPath = Field("out", validate_default=True)
    cohorts: dict[str, Annotated[Cohort, BeforeValidator(_cohort_of_its_source)]] = Field(min_length=1)
    outcomes: dict[str, CodeList] = Field(default_factory=dict)
    split: SplitSettings = SplitSettings()
    delphi: DelphiSettings = DelphiSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    comparators: ComparatorSettings = ComparatorSettings()
    explain: ExplainSettings = ExplainSettings()
    generate: GenerateSettings = GenerateSettings()
    behrt: BehrtSettings = BehrtSettings()
    quality: QualitySettings = QualitySettings()
    run: RunSettings = RunSettings()
    refresh: RefreshSettings = RefreshSettings()
    release: ReleaseSettings = ReleaseSettings()

    _file: Path
    _text: str

    @property
    def file(self) -> Path:
        return self._file

    @property
    def text(self) -> str:
        """Of the file, when it was read."""
        return self._text

    @field_validator("cohorts")
    @classmethod
    def _usable_as_folders(cls, cohorts: dict[str, Cohort]) -> dict[str, Cohort]:
        taken = set(_RESERVED_NAMES)
        for name in cohorts:
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", name):
                raise ValueError(f'"{name}" names a folder; use only the letters a to z, digits, _ and -')
            if setting_name(name) in taken:
                raise ValueError(f'the name "{name}" is taken; choose another')
            taken.add(setting_name(name))
        return cohorts

    @field_validator("outcomes")
    @classmethod
    def _names_are_free(cls, outcomes: dict[str, Any]) -> dict[str, Any]:
        for name in outcomes:
            if re.fullmatch(r"[a-z][0-9][0-9a-z]|cxx|death|cvd|dementia|", name.strip().lower()):
                raise ValueError(f'the name "{name}" is that of a code or a built-in outcome; choose another')
        return outcomes

    @model_validator(mode="after")
    def _behrt_names_cohorts(self) -> Self:
        for name in self.behrt.cohorts or ():
            if name not in self.cohorts:
                raise ValueError(f'behrt.cohorts: there is no cohort "{name}"; choose from {", ".join(self.cohorts)}')
        return self

    @model_validator(mode="after")
    def _output_holds_no_input(self) -> Self:
        for name, cohort in self.cohorts.items():
            if cohort.path.is_relative_to(self.output / name) or cohort.path == self.output:
                raise ValueError(f"the tables of {name} would be written into its extract; choose another output")
        return self


def load_study(path: Path) -> Study:
    """Read a study file, or the study.toml of a folder."""
    path = (path / "study.toml" if path.is_dir() else path).resolve()
    study = read_study_file(path, Study)
    study._file, study._text = path, path.read_text(encoding="utf-8-sig", errors="replace")
    return study
