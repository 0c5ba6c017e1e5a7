"""What a model is asked, at the command line or in Python, and what can be refused before any record is read."""

import json
import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.base import setting_name
from lifecourse.models.histories import DAYS_PER_YEAR
from lifecourse.models.tokens import RECORD_KINDS

USUAL_YEARS, MAX_YEARS = 5, 100
USUAL_FUTURES, MAX_FUTURES = 64, 4096
_PYTHON_NAMES = {"outcome": "outcomes", "set": "keywords"}


@dataclass(frozen=True)
class Question:
    histories: Path
    years: Sequence[float] = ()  # by default USUAL_YEARS, for a model that has horizons
    at: date | str | None = None
    outcomes: Sequence[str] = ()  # by default all
    source: str = "events"
    settings: Mapping[str, str] = field(default_factory=dict)  # of the cohort, each as TOML
    futures: int = USUAL_FUTURES
    inputs: Sequence[str] = ()  # the kinds of record that the histories hold
    is_command: bool = True

    def __post_init__(self) -> None:
        if not all(1 / DAYS_PER_YEAR <= years <= MAX_YEARS for years in self.years):
            raise InputError(f"{self.option('years')} must be at least a day and at most {MAX_YEARS}.")
        if not isinstance(self.futures, int) or not 1 <= self.futures <= MAX_FUTURES:
            raise InputError(f"{self.option('futures')} must be a whole number from 1 to {MAX_FUTURES:,}.")
        if (self.record_kinds or set()) - set(RECORD_KINDS):
            raise InputError(f"{self.option('inputs')} must be among diagnosis, {', '.join(RECORD_KINDS)}.")
        if taken := [key for key in self.settings if key in ("source", "path", "cutoffs", "model", "adapt", "index")]:
            raise InputError(
                f"{self.option('set')}: predict has no setting {taken[0]}. See its help for its arguments."
            )

    @property
    def record_kinds(self) -> set[str] | None:
        """The `inputs` besides diagnoses, or None if none are stated."""
        names = {name.strip().lower() for text in self.inputs for name in text.split(",")}
        return {name.removesuffix("s") for name in names - {"diagnosis", "diagnoses"}} if names else None

    def option(self, name: str) -> str:
        """As the user would type it."""
        return f"--{name}" if self.is_command else f"`{_PYTHON_NAMES.get(name, name)}`"

    def chosen(self, offered: Iterable[str], remedy: str) -> list[str]:
        """The outcomes asked for, as the model spells them."""
        names = list(offered)
        known = {name.lower(): name for name in names} | {name: name for name in names}
        # A name of the study's own may hold a comma.
        parts = ([text] if text.strip().lower() in known else text.split(",") for text in self.outcomes)
        asked = [name.strip() for part in parts for name in part if name.strip()]
        if unknown := [name for name in asked if name not in known and name.lower() not in known]:
            raise InputError(f"The model has no rate for {', '.join(unknown)}. Give {self.option('outcome')} {remedy}.")
        return list(dict.fromkeys(known.get(name) or known[name.lower()] for name in asked)) or names


def typed_settings(texts: Iterable[str]) -> dict[str, str]:
    """From KEY=VALUE as typed at a shell, where text needs no quotes."""
    settings = {}
    for text in texts:
        key, _, value = (part.strip() for part in text.partition("="))
        if not value or not setting_name(key).isidentifier() or "\n" in text:
            raise InputError(f"--set {text}: write it as KEY=VALUE, such as encoding=cp1252.")
        settings[setting_name(key)] = toml_value(value)
        with suppress(tomllib.TOMLDecodeError):
            tomllib.loads(f"key = {value}")
            if not os.path.exists(value):  # noqa: PTH110, as Path.exists raises for a long text
                settings[setting_name(key)] = value
    return settings


def toml_value(value: object) -> str:
    """A path starts at the working folder."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{toml_text(str(key))} = {toml_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple | set):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    if isinstance(value, int | float):
        return str(value).lower()
    text = str(value)
    return toml_text(str(Path(text).resolve()) if os.path.isfile(text) else text)  # noqa: PTH113


def toml_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
