"""The base class and value types of every section of the study file."""

import difflib
import re
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo, model_validator

T = TypeVar("T")

_NAMED_MONTH_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d%b%Y")


def parse_day(value: Any) -> date:
    """A date as people type it, unless day and month could be either way round."""
    if isinstance(value, datetime):
        return value.date()
    if isinstance(value, date):
        return value
    text = str(value).strip()
    with suppress(ValueError):
        return datetime.fromisoformat(text).date()
    text = re.sub(r"[\s,./-]+", " ", text)
    readings = set()
    for spelling in ("%Y %m %d", "%d %m %Y", "%m %d %Y", *_NAMED_MONTH_FORMATS):
        with suppress(ValueError):
            readings.add(datetime.strptime(text, spelling).date())
    if len(readings) != 1:
        cause = "could have the day or the month first" if readings else "is not a date"
        raise ValueError(f"{value} {cause}; write it as YYYY-MM-DD")
    return readings.pop()


def _beside_study(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, Path):
        return value
    if not isinstance(value, str):
        raise ValueError("write the path in quotes")
    if not value.strip():
        raise ValueError("the path is empty")
    if re.search(r"[\x00-\x1f]", value):
        raise ValueError("TOML reads a backslash and the letter after it as one character; use / in paths")
    folder = (info.context or {}).get("folder", Path.cwd())
    return (folder / Path(value.strip().replace("\\", "/")).expanduser()).resolve()


Day = Annotated[date, BeforeValidator(parse_day)]
StudyPath = Annotated[Path, BeforeValidator(_beside_study)]
# A single value stands for a list of one.
Several = Annotated[tuple[T, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])]


def setting_name(key: str) -> str:
    return re.sub(r"[\s-]+", "_", key.strip().lower())


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [choice for choice in get_args(annotation) if isinstance(choice, str)]
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _as_declared(value: Any, choices: list[str]) -> Any:
    """`Day first` is the choice `day-first`."""
    if isinstance(value, list):
        return [_as_declared(item, choices) for item in value]
    spelled = {setting_name(choice): choice for choice in choices}
    return spelled.get(setting_name(value), value) if isinstance(value, str) else value


class Settings(BaseModel):
    """Keys and choices are read in any letter case. An unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known: dict[str, Any] = {}
        for key, value in given.items():
            name = setting_name(key)
            if name not in cls.model_fields:
                nearest = difflib.get_close_matches(name, cls.model_fields, n=1)
                hint = (
                    f'did you mean "{nearest[0]}"?'
                    if nearest
                    else f"the keys here are {', '.join(cls.model_fields)}. "
                    "If it belongs to another [section], put that heading above it, with no # in front"
                )
                if name == "output":
                    hint = "move it to the top of the file, above the first [section]"
                raise ValueError(f'unknown key "{key}"; {hint}')
            if name in known:
                raise ValueError(f'"{name}" is given twice; keep one')
            annotation = cls.model_fields[name].annotation
            if isinstance(value, bool) and {int, float} & {annotation, *get_args(annotation)}:
                raise ValueError(f'"{name}" must be a number')
            known[name] = _as_declared(value, _choices(annotation))
        return known
