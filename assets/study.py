"""A whole study: its cohorts and sections, and loading it from its file."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from lifecourse.assets.codes.lists import CodeList
from lifecourse.assets.settings.base import Settings, StudyPath, setting_name
from lifecourse.assets.settings.cohort import Cohort
from lifecourse.assets.settings.comparators import ComparatorSettings
from lifecourse.assets.settings.models import BehrtSettings, DelphiSettings
from lifecourse.assets.settings.sections import (
    EvaluationSettings,
    ExplainSettings,
    GenerateSettings,
    QualitySettings,
    RefreshSettings,
    ReleaseSettings,
    RunSettings,
    SplitSettings,
)
from lifecourse.assets.settings.sources import COHORT_TYPES
from lifecourse.assets.settings.study_file import read_study_file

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
