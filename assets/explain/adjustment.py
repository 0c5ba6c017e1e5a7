"""The covariates that a study names for the Cox checks of effects."""

from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.assets.codes.systems import disease_token
from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.base import setting_name
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.study import Study
from lifecourse.models.tokens import LIFESTYLE

# The fit tallies time by each pattern of them.
MOST_COVARIATES = 16


def adjustment_set(study: Study) -> dict[str, Outcome | None] | None:
    """Each token, or each named outcome with its definition. None where the study names no set."""
    if study.explain.adjust_for is None:
        return None
    place, named = f"{study.file}: explain.adjust_for", named_outcomes(study)
    covariates: dict[str, Outcome | None] = {}
    for text in study.explain.adjust_for:
        levels = [level for level in LIFESTYLE if setting_name(text) in (level, level.partition("_")[0])]
        if text in named:
            covariates[text] = named[text]
        elif tokens := levels or list(filter(None, [disease_token(text)])):
            covariates |= dict.fromkeys(tokens)
        else:
            raise InputError(
                f'{place}: "{text}" is no disease, habit or named outcome. Write as in ["E11", "smoking", "cvd"], and '
                "name a list of codes under [outcomes]. Age and sex are always adjusted for."
            )
    if len(covariates) > MOST_COVARIATES:
        raise InputError(
            f"{place}: that is {len(covariates)} covariates, with three for a habit, and the limit is "
            f"{MOST_COVARIATES}. Join related codes in one list under [outcomes]."
        )
    return covariates
