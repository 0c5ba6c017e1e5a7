"""A named outcome, as a protocol defines it, and the tokens that stand for it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from pydantic import TypeAdapter

from lifecourse.assets.codes.lists import CodeRange, diseases_touched
from lifecourse.assets.codes.systems import CATEGORIES
from lifecourse.models.tokens import DEATH, ICD10, ONE_SEX_CODES, OUTCOME_GROUPS, named_token, outcome_group


@dataclass(frozen=True)
class Outcome:
    """The first of its diagnoses, or else a death that counts. The three rules in the middle are on the diagnoses."""

    name: str
    codes: tuple[CodeRange, ...] = ()
    sources: tuple[str, ...] = ()
    main_only: bool = False
    second_record_days: tuple[int, int | None] | None = None  # the fewest and the most after an earlier record
    death: bool = False  # of any cause
    death_from: tuple[CodeRange, ...] = ()
    any_cause: bool = False  # contributing causes count, and not only the underlying one
    sex: str | None = None

    @classmethod
    def of_token(cls, token: str) -> Self:
        """A disease, or death."""
        return cls(token, death=True) if token == DEATH else cls(token, (CodeRange(token, token),))

    @classmethod
    def from_json(cls, definition: Any) -> Self:
        return TypeAdapter(cls).validate_python(definition)

    def to_json(self) -> dict[str, Any]:
        return dict(TypeAdapter(Outcome).dump_python(self, mode="json", exclude_defaults=True))

    @property
    def is_union(self) -> bool:
        """Whether its diagnoses are just those of some diseases, so that models have their rates anyway."""
        has_rules = self.sources or self.main_only or self.second_record_days
        return not has_rules and not any(span.splits_categories for span in self.codes)

    @property
    def only_sex(self) -> str | None:
        return self.sex or (None if self.death else _sex_of((*self.codes, *self.death_from)))

    @cached_property
    def own_tokens(self) -> dict[str, str]:
        """For its diagnoses, by register: each sees people for a time of its own."""
        sex, groups = self.sex or _sex_of(self.codes), sorted(set(map(outcome_group, self._diseases(()))))
        registers = [OUTCOME_GROUPS[group] for group in groups]
        return {name: named_token("outcome", self.name, name == "cancer", sex) for name in registers}

    @property
    def cause_token(self) -> str | None:
        sex = self.sex or _sex_of(self.death_from)
        return named_token("cause", self.name, sex=sex) if self.death_from else None

    @property
    def registers(self) -> tuple[str, ...]:
        """All must see a person for the outcome to count."""
        return (*self.own_tokens, *[DEATH] * bool(self.death or self.death_from))

    def tokens(self, known: Collection[str]) -> list[str]:
        """The outcome is the first of these, for a model with rates of `known`. It need not know them all.

        Where the model lacks the outcome's own tokens, they are the nearest: whole diseases, and death of any cause.
        """
        own = list(self.own_tokens.values())
        deaths = [self.cause_token if self.cause_token and self.cause_token in known else DEATH]
        diagnoses = own if any(token in known for token in own) else self._diseases(known)
        return diagnoses + deaths * (DEATH in self.registers)

    def has_risk(self, known: Collection[str], seen: Collection[str] = ()) -> bool:
        """Whether `tokens` are the outcome itself, and not a wider one. `seen` are the named tokens of the cohort."""
        own = set(self.own_tokens.values())
        has_diagnoses = not own.isdisjoint(known) or (self.is_union and own.isdisjoint(seen))
        return has_diagnoses and (not self.cause_token or self.cause_token in known)

    def in_words(self) -> str:
        diagnosis = ["main diagnosis" if self.main_only else "diagnosis", "of", _listed(self.codes)]
        diagnosis += [f"in {' or '.join(self.sources)} records"] * bool(self.sources)
        if self.second_record_days:
            fewest, most = self.second_record_days
            days = f"{fewest} to {most} days" if most else f"at least {fewest} day{'s' * (fewest > 1)}"
            diagnosis.append(f"that follows another by {days}")
        cause = "any recorded cause" if self.any_cause else "the underlying cause"
        parts = {
            f"a {' '.join(diagnosis)}": self.codes,
            "death of any cause": self.death,
            f"death with {_listed(self.death_from)} as {cause}": self.death_from,
        }
        among = {"female": ", in women", "male": ", in men"}.get(self.sex or "", "")
        return ", or ".join(words for words, is_part in parts.items() if is_part) + among

    def _diseases(self, known: Collection[str]) -> list[str]:
        # A range's own start may be a category with a letter inside, such as C4A, or a code that nobody has.
        starts = {span.low[:3] if span.system == ICD10 else span.low.removesuffix("*") for span in self.codes}
        return diseases_touched(self.codes, sorted({*CATEGORIES, *known, *(s for s in starts if len(s) > 2)}))


def _listed(ranges: Sequence[CodeRange]) -> str:
    return ", ".join(map(str, ranges))


def _sex_of(ranges: Sequence[CodeRange]) -> str | None:
    ends = [(codes.low[:3].ljust(3, "0"), codes.high[:3].ljust(3, "9")) for codes in ranges]
    for sex, spans in ONE_SEX_CODES.items():
        if ends and all(any(first <= low and high <= last for first, last in spans) for low, high in ends):
            return sex
    return None
