"""The [comparators] section of the study file."""

import re

from pydantic import field_validator

from lifecourse.assets.comparators.clinical.settings import ClinicalSettings
from lifecourse.assets.comparators.learned.settings import LearnedSettings
from lifecourse.assets.comparators.outside.settings import OutsideSettings
from lifecourse.assets.settings import Several


class ComparatorSettings(ClinicalSettings, LearnedSettings, OutsideSettings):
    outcomes: Several[str] = ()

    @field_validator("outcomes")
    @classmethod
    def _three_character_codes(cls, codes: tuple[str, ...]) -> tuple[str, ...]:
        codes = tuple(dict.fromkeys(code.strip().upper() for code in codes))
        if not all(re.fullmatch(r"[A-Z][0-9][0-9A-Z]", code) for code in codes):
            raise ValueError("give three-character codes; death and all of [outcomes] are compared anyway")
        return codes
