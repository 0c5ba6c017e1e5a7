"""What people call a disease, for the report's search."""

import re
import tomllib
from functools import cache
from pathlib import Path


@cache
def phrases_by_name() -> dict[str, list[str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    return {
        name: re.compile(rf"\b({'|'.join(map(re.escape, phrases))})", re.IGNORECASE)
        for name, phrases in phrases_by_name().items()
    }


def everyday_names(full_name: str) -> list[str]:
    return [name for name, pattern in _patterns().items() if pattern.search(full_name)]
