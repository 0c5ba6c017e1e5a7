"""The map of diseases, and the effects of one on another."""

from lifecourse.expectations import explain
from lifecourse.release.rules import (
    BOTH_SIDES,
    COEFFICIENT,
    COUNT,
    SCORE,
    Treatment,
    digits,
    each,
    rate_ratio,
    ratio,
    sheet,
)


def _hazard_ratio(method: str, cases: tuple[str, ...], *needs: str) -> dict[str, Treatment]:
    names = f"{method}_ratio {method}_ci_low {method}_ci_high"
    return each(rate_ratio(f"{method}_ratio", *cases).needing(*needs), names)


def _cases_among(people: str, cases: str) -> dict[str, Treatment]:
    return {people: COUNT, cases: COUNT.needing(f"{people} - {cases}")}


_MATCHED = ("n_matched_cases", "n_control_cases", "n_matched - n_matched_cases", "n_controls - n_control_cases")
_NELSON_AALEN = (
    _cases_among("n_matched", "n_matched_cases"),
    _cases_among("n_controls", "n_control_cases"),
    _hazard_ratio("nelson_aalen", _MATCHED[:2], *_MATCHED),
)
_EXPOSED = ("n_exposed_cases", "n_exposed - n_exposed_cases", "n_cases - n_exposed_cases")
_THREE_ESTIMATES = (
    each(COUNT, "n_shap_people n_people n_cases n_exposed"),
    {"shap_ratio": digits(3).needing("n_shap_people"), "n_exposed_cases": COUNT.needing(*_EXPOSED)},
    _hazard_ratio("cox", _EXPOSED[:1], *_EXPOSED),
    *_NELSON_AALEN,
)
_YEARS = "years_since_low years_since_high"
SHEETS = (
    sheet(
        explain.DISEASE_MAP,
        "code name chapter",
        BOTH_SIDES,
        each(COEFFICIENT, "x y"),
        each(COUNT, "n_people n_cases person_years"),
        {"rate_per_year": ratio("n_cases", "person_years")},
    ),
    sheet(
        explain.DISEASE_NEIGHBOURS,
        "code rank neighbour",
        ("n_cases", "n_neighbour_cases"),
        {"cosine_similarity": SCORE, "n_cases": COUNT, "n_neighbour_cases": COUNT},
    ),
    # A model knows every code that one training person has, so an outcome's row alone could disclose that person.
    sheet(
        explain.SHAP_EFFECTS,
        "token outcome",
        ("n_people", "n_outcome_cases"),
        {"n_people": COUNT, "rate_ratio": digits(3), "shap_sd": digits(2)},
        supporting=("n_outcome_cases",),
    ),
    sheet(
        explain.RECORD_EFFECTS,
        "token outcome contrast years_ahead",
        ("n_people", "n_outcome_cases"),
        {"n_people": COUNT, "rate_ratio": digits(3)},
        supporting=("n_outcome_cases",),
    ),
    sheet(
        explain.EFFECT_CHECKS,
        "token outcome shap_rank is_named",
        (*BOTH_SIDES, "n_exposed"),
        *_THREE_ESTIMATES,
        withheld=("cox_adjusted_for",),
    ),
    sheet(explain.EFFECT_CHECKS_BY_TIME, f"token outcome {_YEARS}", (*BOTH_SIDES, "n_exposed"), *_THREE_ESTIMATES),
    sheet(
        explain.EFFECT_CURVES,
        "token outcome years_since",
        _MATCHED,
        each(digits(2), "rate_per_year control_rate_per_year"),
        *_NELSON_AALEN,
    ),
)
