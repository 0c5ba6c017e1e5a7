"""The [delphi] section of the study file."""

from typing import Literal

from pydantic import Field

from lifecourse.assets.settings import Settings


class DelphiSettings(Settings):
    preset: Literal["auto", "paper"] = "auto"
    steps: int | None = Field(None, ge=1)
