"""Outcomes made of several codes: the two of Shmatko et al. (Nature, 2025), and the study's own."""

from lifecourse.assets.codes.lists import CodeRange
from lifecourse.assets.study import Study
from lifecourse.models.risk_sets import ONE_SEX_CODES, only_sex

_BUILT_IN = {
    "cvd": (CodeRange("G45", "G45"), CodeRange("I20", "I25"), CodeRange("I63", "I64")),
    "dementia": (CodeRange("F00", "F01"), CodeRange("F03", "F03"), CodeRange("G30", "G31")),
}


def named_outcomes(study: Study) -> dict[str, tuple[CodeRange, ...]]:
    return {**_BUILT_IN, **study.outcomes}


def sex_of_outcome(study: Study, outcome: str) -> str | None:
    """The sex that alone can have a code or a named outcome, if there is one."""
    ranges = named_outcomes(study).get(outcome)
    if ranges is None:
        return only_sex(outcome)
    ends = [(codes.low[:3].ljust(3, "0"), codes.high[:3].ljust(3, "9")) for codes in ranges]
    for sex, spans in ONE_SEX_CODES.items():
        if all(any(first <= low and high <= last for first, last in spans) for low, high in ends):
            return sex
    return None
