"""The short sections of the study file."""

import os
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, field_validator

from lifecourse.assets.codes.systems import disease_token
from lifecourse.assets.settings.base import Settings, Several, StudyPath, setting_name
from lifecourse.assets.settings.cohort import check_age_range, check_time_zone
from lifecourse.models.tokens import DEATH, LIFESTYLE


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
        """The limit on unreadable values whose loss would make people seem healthier: by default 0.1%."""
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


_MOST_PAIRS = 1000
_EXAMPLE = 'as in pairs = [["K80", "K85"], ["smoking_high", "death"]]'

MOST_PEOPLE = 100_000_000
LARGEST_SEED = 2**31 - 1
OLDEST_YEARS = 120


class ExplainSettings(Settings):
    enabled: bool = True
    people: int | None = Field(None, ge=1, le=10**9)
    pairs: tuple[tuple[str, str], ...] = ()
    adjust_for: Several[str] | None = None  # None: the tokens that move each outcome's modelled rate the most

    @field_validator("pairs", mode="before")
    @classmethod
    def _tokens_and_outcomes(cls, given: Any) -> list[tuple[str, str]]:
        if isinstance(given, list | tuple) and given and all(isinstance(item, str) for item in given):
            given = [given]
        if not isinstance(given, list | tuple) or not all(isinstance(p, list | tuple) and len(p) == 2 for p in given):
            raise ValueError(f"write each pair as the earlier event and then the outcome, {_EXAMPLE}")
        if len(given) > _MOST_PAIRS:
            raise ValueError(f"name at most {_MOST_PAIRS:,} pairs; shap_effects has all of them")
        return sorted({_pair(*map(str, pair)) for pair in given})


def _pair(token: str, outcome: str) -> tuple[str, str]:
    earlier, later = disease_token(token) or setting_name(token), disease_token(outcome) or setting_name(outcome)
    if not disease_token(token) and earlier not in LIFESTYLE:
        raise ValueError(
            f'"{token}" is neither a three-character code, a system:CODE nor a level of lifestyle; write it {_EXAMPLE}'
        )
    if not disease_token(outcome) and later != DEATH:
        raise ValueError(f'"{outcome}" is neither a three-character code, a system:CODE nor death; write it {_EXAMPLE}')
    if earlier == later:
        raise ValueError(f"{earlier} cannot follow itself, as only first occurrences count; name two different codes")
    return earlier, later


class GenerateSettings(Settings):
    enabled: bool = True
    ages: tuple[int, int] = (60, 80)
    people: int | None = Field(None, ge=1, le=MOST_PEOPLE)
    trajectories: int | None = Field(None, ge=1, le=MOST_PEOPLE)
    seed: int = Field(0, ge=0, le=LARGEST_SEED)
    retrain: bool | None = None  # None: where the cohort trains a model of its own

    @field_validator("ages")
    @classmethod
    def _in_order(cls, ages: tuple[int, int]) -> tuple[int, int]:
        if not 0 <= ages[0] < ages[1] <= OLDEST_YEARS:
            raise ValueError(f"give the lower age first, as in [60, 80], and none above {OLDEST_YEARS}")
        return ages
