"""The [comparators] section. Outside comparators are off until the study names them."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from lifecourse.assets.codes.systems import disease_token
from lifecourse.assets.settings.base import Day, Settings, Several, StudyPath

ScoreName = Literal["qrisk3", "score2", "prevent", "framingham", "ukbdrs", "charlson", "elixhauser"]

Learned = Literal["cox", "boosting", "encoder", "linear"]


class ClinicalSettings(Settings):
    clinical_scores: Several[ScoreName] = get_args(ScoreName)
    imputations: int = Field(5, ge=0, le=100)
    score2_region: Literal["low", "moderate", "high", "very_high"] = "low"
    prevent_outcome: Literal["total_cvd", "ascvd", "heart_failure", "chd", "stroke"] = "total_cvd"
    prevent_model: Literal["base", "hba1c", "uacr", "full"] = "base"
    ukbdrs_age_limit: bool = True
    comorbidity_mode: Literal["expand", "exact"] = "expand"
    comorbidity_codes: Literal["recorded", "three-character"] = "recorded"
    comorbidity_hierarchy: bool = True
    charlson_weights: Literal["original", "quan"] = "original"

    @field_validator("clinical_scores", mode="before")
    @classmethod
    def _all_or_none(cls, given: Any) -> Any:
        if isinstance(given, bool):
            return get_args(ScoreName) if given else ()
        return given


class LearnedSettings(Settings):
    learned: Several[Learned] = get_args(Learned)
    landmarks: int | None = Field(None, ge=1, le=50)
    landmark_years: int = Field(2, ge=1, le=50)
    recruitment_years: int = Field(5, ge=1, le=50)
    min_training_cases: int = Field(20, ge=5)


def _model_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
        raise ValueError(f'"{name}" names a table; use up to 40 small letters, digits and _, with a letter first')
    return name


def _interpreter(value: Any, info: ValidationInfo) -> Path:
    """Links are not followed: a virtual environment's python is one, to an interpreter without its packages."""
    if not isinstance(value, str | Path) or not str(value).strip() or re.search(r"[\x00-\x1f]", str(value)):
        raise ValueError('write the path in quotes and with /, such as "autoprognosis/bin/python"')
    folder = (info.context or {}).get("folder", Path.cwd())
    return Path(os.path.normpath(folder / Path(str(value).strip().replace("\\", "/")).expanduser()))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


ModelName = Annotated[str, AfterValidator(_model_name)]


class GivenPredictions(Settings):
    path: StudyPath
    cohort: str | None = None
    scores: Literal["risk", "rank"] = "risk"
    fitted_elsewhere: bool = False  # on none of this study's people
    # For a file that has no such column.
    outcome: str | None = None
    horizon_years: int | None = Field(None, ge=1, le=100)
    prediction_time: Day | None = None


class LanguageModel(Settings):
    model: str = Field(min_length=1)
    url: str = "http://127.0.0.1:11434/v1"
    allow_remote: bool = False
    api_key_variable: str | None = None
    cohorts: Several[str] = ()
    outcomes: Several[str] = ()
    people: int | None = Field(None, ge=1)
    seed: int = Field(0, ge=0)
    years: int = Field(5, ge=1, le=100)
    max_tokens: int = Field(64, ge=1)
    requests_at_once: int = Field(1, ge=1, le=256)
    timeout_seconds: float = Field(300, gt=0)

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        url = url.strip().rstrip("/").removesuffix("/chat/completions")
        if not re.fullmatch(r"https?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(/[A-Za-z0-9._~%/-]*)?", url):
            raise ValueError('give an address such as "http://127.0.0.1:11434/v1", with no password or query in it')
        if urlsplit(url).port == 0:  # raises for one that is too high
            raise ValueError("0 is no port")
        return url

    @field_validator("api_key_variable")
    @classmethod
    def _a_name_and_no_key(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", name):
            raise ValueError("give the name, in capitals, of the environment variable that holds the key")
        return name

    @model_validator(mode="after")
    def _stays_on_this_machine(self) -> Self:
        remedy = "prompts hold medical histories, so set allow_remote = true only if they may go there"
        if not self.allow_remote and not _is_loopback(urlsplit(self.url).hostname or ""):
            raise ValueError(f"the url is not on this machine (127.0.0.1, [::1] or localhost); {remedy}")
        if not self.allow_remote and re.search(r"[:-]cloud$", self.model.strip().lower()):
            raise ValueError(f"Ollama passes the prompts of a cloud model on to its own servers; {remedy}")
        return self


class AutoPrognosis(Settings):
    """The search's defaults are AutoPrognosis's own."""

    python: Annotated[Path, BeforeValidator(_interpreter)]
    cohorts: Several[str] = ()
    outcomes: Several[str] = Field(("cvd",), min_length=1)
    covariates: Several[str] | None = Field(None, min_length=1)
    seed: int = Field(0, ge=0)
    max_search_sample_size: int = Field(10_000, ge=100)
    imputers: Several[str] = Field(("mice",), min_length=1)
    classifiers: Several[str] | None = Field(None, min_length=1)
    feature_scaling: Several[str] | None = Field(None, min_length=1)
    feature_selection: Several[str] | None = Field(None, min_length=1)
    num_iter: int | None = Field(None, ge=1)
    num_study_iter: int | None = Field(None, ge=1)
    num_ensemble_iter: int | None = Field(None, ge=1)
    n_folds_cv: int | None = Field(None, ge=2)
    timeout: int | None = Field(None, ge=1)


class OutsideSettings(Settings):
    predictions: dict[ModelName, GivenPredictions] = Field(default_factory=dict)
    language_models: dict[ModelName, LanguageModel] = Field(default_factory=dict)
    autoprognosis: AutoPrognosis | None = None


class ComparatorSettings(ClinicalSettings, LearnedSettings, OutsideSettings):
    outcomes: Several[str] = ()

    @field_validator("outcomes")
    @classmethod
    def _diseases(cls, codes: tuple[str, ...]) -> tuple[str, ...]:
        tokens = list(filter(None, map(disease_token, codes)))
        if len(tokens) < len(codes):
            raise ValueError(
                "give three-character codes, or system:CODE. Define any other outcome under [outcomes]: all of those, "
                "and death, are compared anyway"
            )
        return tuple(dict.fromkeys(tokens))
