"""What a token's text says: its kind, coding system, register, sex and families. `sql/macros.sql` says the same.

    I21, snomed:22298006      a disease: a category of ICD-10, or a whole code of another system
    outcome:NAME              the diagnoses of a named outcome, where they are no union of diseases
    death, death:NAME         death, and the part of it that is from a named outcome's causes
    drug:atc:C10AA            input only, as are procedure:... and measurement:...

Models predict the two named kinds and never read them, so they change no history and are in no total over diseases.
Where one is followed by the cancer register or belongs to one sex, it ends in that: `outcome:breast [cancer, female]`.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Literal, cast

NO_EVENT = "no_event"
DEATH = "death"
SEXES = ("female", "male")
LIFESTYLE = tuple(f"{habit}_{level}" for habit in ("bmi", "smoking", "alcohol") for level in ("low", "mid", "high"))
# Follow-up can end on a different day for each of these.
OUTCOME_GROUPS = ("hospital", "cancer", "death")

Kind = Literal["filler", "sex", "lifestyle", "disease", "outcome", "death", "cause", "drug", "procedure", "measurement"]
RECORD_KINDS = ("drug", "procedure", "measurement")
# 1 for someone whom a register of records does not cover, such as the GPs' in UK Biobank, and 0 once it does.
UNLINKED = "measurement:local:unlinked"
# No coding system can have these names.
PREFIXES = ("outcome", DEATH, *RECORD_KINDS)
ICD10 = "icd10"
CATEGORY_PATTERN = "[A-Z][0-9][0-9A-Z]|CXX"
SYSTEM_PATTERN = "[a-z][a-z0-9_]*"
# ICD-10 has about 2,000 categories. Time and memory grow with people times outcomes, so other systems get as many.
MOST_OTHER_CODES = 2000

# Categories of WHO's ICD-10 that belong to one sex: genital neoplasms and diseases, pregnancy, and malformations.
ONE_SEX_CODES = {
    "female": (("C51", "C58"), ("D06", "D06"), ("D25", "D28"), ("D39", "D39"), ("E28", "E28"), ("N70", "N98"),
               ("O00", "O9A"), ("Q50", "Q52")),
    "male": (("C60", "C63"), ("D29", "D29"), ("D40", "D40"), ("E29", "E29"), ("N40", "N53"), ("Q53", "Q55")),
}  # fmt: skip

_WHOLE: dict[str, Kind] = {
    **dict.fromkeys(("padding", NO_EVENT), "filler"),
    **dict.fromkeys(SEXES, "sex"),
    **dict.fromkeys(LIFESTYLE, "lifestyle"),
    DEATH: "death",
}
_NAMED = re.compile(r"(?:outcome|death):(.*?)(?: \[(cancer)?(?:, )?(female|male)?\])?", re.DOTALL)
# A code of another system may hold a plus sign. In a union, such codes come after those of ICD-10.
_NEXT_MEMBER = re.compile(rf"\+(?=death(?:\+|$)|{SYSTEM_PATTERN}:)")


@cache
def kind_of(token: str) -> Kind:
    prefix, colon, _ = token.partition(":")
    if colon and prefix in PREFIXES:
        return "cause" if prefix == DEATH else cast(Kind, prefix)
    return _WHOLE.get(token, "disease")


def is_disease(token: str) -> bool:
    return kind_of(token) == "disease"


def is_named(token: str) -> bool:
    return kind_of(token) in ("outcome", "cause")


def is_outcome(token: str) -> bool:
    """Whether models give it a rate."""
    return kind_of(token) in ("disease", "outcome", "death", "cause")


def system_of(token: str) -> str | None:
    """Of a disease, drug, procedure or measurement."""
    if is_disease(token):
        return token.partition(":")[0] if ":" in token else ICD10
    return token.split(":")[1] if kind_of(token) in RECORD_KINDS else None


def named_token(kind: Literal["outcome", "cause"], name: str, is_cancer: bool = False, sex: str | None = None) -> str:
    marks = ", ".join(filter(None, ("cancer" * is_cancer, sex)))
    return f"{DEATH if kind == 'cause' else kind}:{name}" + (f" [{marks}]" if marks else "")


def name_of(token: str) -> str | None:
    """The named outcome that a token belongs to."""
    return named[1] if (named := _NAMED.fullmatch(token)) else None


@cache
def outcome_group(outcome: str) -> int:
    """The place in OUTCOME_GROUPS of the register that follows it."""
    if kind_of(outcome) in ("death", "cause"):
        return OUTCOME_GROUPS.index("death")
    is_cancer = named[2] if (named := _NAMED.fullmatch(outcome)) else "C00" <= outcome <= "D48"
    return OUTCOME_GROUPS.index("cancer" if is_cancer else "hospital")


@cache
def only_sex(token: str) -> str | None:
    """The sex that alone can have it, if there is one. Nothing is known of the codes of other systems."""
    if named := _NAMED.fullmatch(token):
        return named[3]
    return next((sex for sex, spans in ONE_SEX_CODES.items() if any(a <= token[:3] <= b for a, b in spans)), None)


def families(token: str) -> tuple[str, str]:
    """A wide and a narrow family, whose members borrow strength from each other: I and I2 for I21.

    The ids of SNOMED and other long numbers tell nothing of kinship, so they share only their system.
    """
    if kind_of(token) == "cause":
        return DEATH, token
    if (system := system_of(token)) is None:
        return token, token
    if ":" not in token:
        return token[:1], token[:2]
    prefix = token[: token.index(f"{system}:") + len(system) + 1]
    code = token.removeprefix(prefix)
    if system == "snomed" or (code.isdigit() and len(code) > 5):
        return prefix, token
    if phecode := re.fullmatch(r"(([A-Z]+_|\d)\d\d+)(\.\d+)?", code):  # CV_404.1, or 411.2
        return prefix + phecode[2], prefix + phecode[1]
    return prefix + code[:1], prefix + code[: 3 if system == "atc" else 2]


def modelled_tokens(n_people: Mapping[str, int]) -> list[str]:
    """The outcomes that get a rate, in order, from how many training people have each token.

    That is all of them, but only the commonest codes of other systems than ICD-10.
    """
    outcomes = {token for token, count in n_people.items() if count and is_outcome(token)}
    others = sorted((-n_people[token], token) for token in outcomes if system_of(token) not in (None, ICD10))
    return sorted(outcomes - {token for _, token in others[MOST_OTHER_CODES:]})


def union_name(tokens: Iterable[str]) -> str:
    """For the first of several outcomes, as in I20+I21."""
    return "+".join(sorted(tokens))


def members_of(union: str) -> list[str]:
    first, *others = _NEXT_MEMBER.split(union)
    return [*([first] if ":" in first else first.split("+")), *others]
