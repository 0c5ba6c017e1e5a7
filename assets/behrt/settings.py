"""The [behrt] section of the study file."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from lifecourse.assets.settings import Settings, Several


class BehrtSettings(Settings):
    """What is None is left to the preset."""

    enabled: bool = True
    cohorts: Several[str] | None = None  # None: those of MIMIC-IV, and those of events or MEDS that have centres
    preset: Literal["auto", "paper"] = "auto"
    seeds: Annotated[Several[Annotated[int, Field(ge=0, lt=2**31)]], Field(min_length=1, max_length=100)] | None = None
    min_visits: Annotated[Several[Annotated[int, Field(ge=1, le=1000)]], Field(min_length=1, max_length=20)] | None = (
        None
    )
    rounds: int | None = Field(None, ge=1, le=100_000)
    local_epochs: int | None = Field(None, ge=1, le=1000)
    client_share: float | None = Field(None, gt=0, le=1)
    fedprox: float = Field(0, ge=0, le=1000)
    device: Literal["auto", "cpu", "cuda"] = "auto"

    @field_validator("seeds", "min_visits")
    @classmethod
    def _each_once(cls, values: tuple[int, ...] | None) -> tuple[int, ...] | None:
        return values and tuple(dict.fromkeys(values))
