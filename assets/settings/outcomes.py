"""An entry of [outcomes]: a code list, or a table with its rules."""

import re
from typing import Any, Literal, Self

from pydantic import ValidationInfo, field_validator, model_validator

from lifecourse.assets.codes.lists import CodeList, CodeRange, parse_list
from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.assets.settings.base import Settings, Several
from lifecourse.models.tokens import DEATH

_LONGEST_DAYS = 36_500
_DEATH_AMONG_CODES = re.compile(r"(?:^|[,;|])\s*death\s*(?=$|[,;|])", re.IGNORECASE)


class OutcomeSettings(Settings):
    codes: tuple[CodeRange | Literal["death"], ...] = ()
    sources: Several[str] = ()
    main_only: bool = False
    second_record_days: tuple[int, int | None] | None = None
    death_from: CodeList | None = None
    any_cause: bool = False
    sex: Literal["female", "male"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _list_alone(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"codes": given}

    @field_validator("codes", mode="before")
    @classmethod
    def _codes_and_death(cls, given: Any, info: ValidationInfo) -> Any:
        items = [str(item) for item in (given if isinstance(given, list | tuple) else [given])]
        others = [_DEATH_AMONG_CODES.sub("", item) for item in items]
        if others == items:
            return parse_list(items, info)
        return (*(parse_list(others, info) if "".join(others).strip() else ()), DEATH)

    @field_validator("sources")
    @classmethod
    def _as_stored(cls, sources: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted({source.strip().lower() for source in sources}))

    @field_validator("second_record_days", mode="before")
    @classmethod
    def _fewest_and_most(cls, given: Any) -> Any:
        days = list(given) if isinstance(given, list | tuple) else [given]
        are_days = len(days) in (1, 2) and all(type(day) is int and 1 <= day <= _LONGEST_DAYS for day in days)
        if not are_days or days != sorted(days):
            raise ValueError("give the fewest days between the two records, from 1, or the fewest and most: [30, 730]")
        return [*days, None][:2]

    @model_validator(mode="after")
    def _rules_have_their_codes(self) -> Self:
        if not self.codes and not self.death_from:
            raise ValueError('give codes, death_from or both, as in { codes = "I21", death_from = "I00-I99" }')
        if DEATH in self.codes and self.death_from:
            raise ValueError('"death" among the codes is death of any cause; remove it or death_from')
        if self.any_cause and not self.death_from:
            raise ValueError("any_cause is a rule on death_from; add that or remove it")
        if (self.sources or self.main_only or self.second_record_days) and not set(self.codes) - {DEATH}:
            raise ValueError("sources, main_only and second_record_days are rules on diagnoses; give their codes")
        return self

    def named(self, name: str) -> Outcome:
        rules = self.model_dump(exclude={"codes", "death_from"})
        codes = tuple(span for span in self.codes if isinstance(span, CodeRange))
        return Outcome(name, codes, death=DEATH in self.codes, death_from=self.death_from or (), **rules)
