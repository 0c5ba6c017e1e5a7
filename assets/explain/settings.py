"""The [explain] section of the study file."""

import re
from typing import Any

from pydantic import Field, field_validator

from lifecourse.assets.settings import Settings, setting_name
from lifecourse.models.histories import DEATH, LIFESTYLE

_MOST_PAIRS = 1000
_EXAMPLE = 'as in pairs = [["K80", "K85"], ["smoking_high", "death"]]'


class ExplainSettings(Settings):
    enabled: bool = True
    people: int | None = Field(None, ge=1, le=10**9)
    pairs: tuple[tuple[str, str], ...] = ()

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
    earlier, later = _code(token) or setting_name(token), _code(outcome) or setting_name(outcome)
    if not _code(token) and earlier not in LIFESTYLE:
        raise ValueError(f'"{token}" is neither a three-character code nor a level of lifestyle; write it {_EXAMPLE}')
    if not _code(outcome) and later != DEATH:
        raise ValueError(f'"{outcome}" is neither a three-character code nor death; write it {_EXAMPLE}')
    if earlier == later:
        raise ValueError(f"{earlier} cannot follow itself, as only first occurrences count; name two different codes")
    return earlier, later


def _code(text: str) -> str | None:
    code = text.strip().upper()
    return code if re.fullmatch(r"[A-Z][0-9][0-9A-Z]|CXX", code) else None
