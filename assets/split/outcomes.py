"""Outcomes made of several codes: the two of Shmatko et al. (Nature, 2025), and the study's own."""

from lifecourse.assets.code_lists import CodeRange
from lifecourse.assets.study import Study

_BUILT_IN = {
    "cvd": (CodeRange("G45", "G45"), CodeRange("I20", "I25"), CodeRange("I63", "I64")),
    "dementia": (CodeRange("F00", "F01"), CodeRange("F03", "F03"), CodeRange("G30", "G31")),
}


def named_outcomes(study: Study) -> dict[str, tuple[CodeRange, ...]]:
    return {**_BUILT_IN, **study.outcomes}
