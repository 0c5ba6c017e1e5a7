"""A study's named outcomes: the two of Shmatko et al. (Nature, 2025), unless it defines those itself, and its own."""

from lifecourse.assets.codes.lists import CodeRange
from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.assets.study import Study
from lifecourse.models.tokens import only_sex

BUILT_IN = (
    Outcome("cvd", (CodeRange("G45", "G45"), CodeRange("I20", "I25"), CodeRange("I63", "I64"))),
    Outcome("dementia", (CodeRange("F00", "F01"), CodeRange("F03", "F03"), CodeRange("G30", "G31"))),
)


def named_outcomes(study: Study) -> dict[str, Outcome]:
    own = (settings.named(name) for name, settings in study.outcomes.items())
    return {outcome.name: outcome for outcome in (*BUILT_IN, *own)}


def outcome_of(study: Study, name: str) -> Outcome:
    """A named outcome, a disease or death."""
    return named_outcomes(study).get(name) or Outcome.of_token(name)


def sex_of_outcome(study: Study, name: str) -> str | None:
    """The sex that alone can have a disease or a named outcome, if there is one."""
    return study.outcomes[name].named(name).only_sex if name in study.outcomes else only_sex(name)
