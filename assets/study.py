"""A whole study: its cohorts and sections, and loading it from its file."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from lifecourse.assets.codes.systems import looks_like_token
from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.base import Settings, StudyPath, setting_name
from lifecourse.assets.settings.cohort import Cohort, Subgroup
from lifecourse.assets.settings.comparators import ComparatorSettings
from lifecourse.assets.settings.models import BehrtSettings, DelphiSettings
from lifecourse.assets.settings.outcomes import OutcomeSettings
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
from lifecourse.models.tokens import name_of, named_token

# Taken by folders of the output, or by schemas and catalogues of the warehouse.
_RESERVED_NAMES = {"report", "release", "warehouse", "system", "temp", "information_schema", "pg_catalog"}
_DEFAULTS_WITH_INDEX = {"ages": (0, 150), "longitudinal_gap_months": 0, "horizon_years": (1, 5)}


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
    outcomes: dict[str, OutcomeSettings] = Field(default_factory=dict)
    subgroups: dict[str, Subgroup] = Field(default_factory=dict)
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

    def check_cohort(self, cohort: str) -> None:
        if cohort not in self.cohorts:
            raise InputError(f'{self.file}: there is no cohort "{cohort}". Choose from {", ".join(self.cohorts)}.')

    def evaluation_of(self, cohort: str) -> EvaluationSettings:
        """The settings of a cohort's longitudinal test, which has other defaults with index dates."""
        defaults = _DEFAULTS_WITH_INDEX if self.cohorts[cohort].index else {}
        given = self.evaluation.model_fields_set
        return self.evaluation.model_copy(update={key: value for key, value in defaults.items() if key not in given})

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
            if not name.strip() or looks_like_token(name) or name_of(named_token("outcome", name)) != name:
                raise ValueError(f'the name "{name}" could be that of a code or of death; choose another')
        return outcomes

    @field_validator("subgroups")
    @classmethod
    def _named_and_defined(cls, subgroups: dict[str, Subgroup]) -> dict[str, Subgroup]:
        for name, rules in subgroups.items():
            if name.strip().lower() in ("all", "validation", "train", ""):
                raise ValueError(f'the name "{name}" is taken; choose another')
            if not rules.model_fields_set:
                raise ValueError(f'"{name}" has no rule; give one, as in {{ having = "K76" }}')
        return subgroups

    @model_validator(mode="after")
    def _one_split(self) -> Self:
        resplits = any(variant.split_seed is not None for variant in self.delphi.variants)
        for name, cohort in self.cohorts.items():
            if resplits and (cohort.index or cohort.validation_centres):
                raise ValueError(
                    f"delphi.resplit would train on the people on whom {name} is tested; remove it, "
                    "or that cohort's index and validation_centres"
                )
            lender = self.cohorts.get(re.split(r"[/\\]", (cohort.model or "").strip())[0])
            if lender and lender.path == cohort.path and {*lender.validation_centres} != {*cohort.validation_centres}:
                raise ValueError(
                    f"{name} borrows a model that has learned from its validation people; give both cohorts the "
                    "same validation_centres"
                )
        return self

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
