"""The coordinator's file."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from lifecourse.assets.codes.disease_groups import Grouping
from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.base import Settings, StudyPath
from lifecourse.assets.settings.study_file import read_study_file
from lifecourse.sites.address import DEFAULT_PORT, Address, parse_address

COORDINATOR_FILE = "coordinator.toml"


def _address(given: Any) -> Address:
    return parse_address(str(given))


class Terms(Settings):
    """What decides the model. Every site is told these. What is None is left to the preset."""

    groups: Grouping = "ccs"
    preset: Literal["auto", "paper"] = "auto"
    sized_for: Literal["cpu", "cuda"] = "cpu"
    seed: int = Field(0, ge=0, lt=2**31)
    min_visits: int = Field(1, ge=1, le=1000)
    pretraining_min_visits: int = Field(1, ge=0, le=1000)  # 0: no pre-training
    rounds: int | None = Field(None, ge=1, le=100_000)
    local_epochs: int | None = Field(None, ge=1, le=1000)
    client_share: float | None = Field(None, gt=0, le=1)
    fedprox: float = Field(0, ge=0, le=1000)


class CoordinatorSettings(Settings):
    listen: Annotated[Address, BeforeValidator(_address)] = Address("127.0.0.1", DEFAULT_PORT)
    output: StudyPath = Field("out", validate_default=True)
    min_sites: int = Field(2, ge=1)
    wait_minutes: float = Field(60, gt=0, le=100_000)
    behrt: Terms = Terms()

    _file: Path

    @property
    def file(self) -> Path:
        return self._file


def load_coordinator(path: Path) -> CoordinatorSettings:
    """Read the file, or the coordinator.toml of a folder."""
    path = (path / COORDINATOR_FILE if path.is_dir() else path).resolve()
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. `lifecourse keys coordinator` writes one.")
    settings = read_study_file(path, CoordinatorSettings)
    settings._file = path
    return settings
