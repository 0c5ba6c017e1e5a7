"""Table 1, the predictors, the curves and tests of the study's own outcomes, and the names of codes."""

from lifecourse.expectations import extract, summaries
from lifecourse.release.rules import (
    BOTH_SIDES,
    COUNT,
    FITTED,
    MODELLED,
    OBSERVED_INTERVAL,
    OBSERVED_RISK,
    SCALED_QUARTILE,
    each,
    sheet,
)

_WINDOW = "model seed population horizon_years outcome"
SHEETS = (
    sheet(
        summaries.CHARACTERISTICS,
        "split kind name",
        ("n_with",),
        {"n_people": COUNT, "n_with": COUNT.needing("n_people - n_with"), "n_yes": COUNT.needing("n_with - n_yes")},
        each(SCALED_QUARTILE, "q25 median q75"),
    ),
    sheet(summaries.PREDICTORS, "token kind status", ("n_people",), withheld=("n_people",), supporting=("n_people",)),
    sheet(
        summaries.CUMULATIVE_INCIDENCE,
        f"{_WINDOW} risk_group years",
        BOTH_SIDES,
        each(COUNT, "n_people n_at_risk n_cases"),
        {"predicted_risk": MODELLED, "observed_risk": OBSERVED_RISK, **OBSERVED_INTERVAL},
        supporting=FITTED,
        shaping="A curve keeps only those points between which it gains a number of cases that is not small.",
    ),
    # With the expected cases, a p-value would give the exact cases back.
    sheet(
        summaries.CALIBRATION_TESTS,
        f"{_WINDOW} measure verdict",
        ("n_cases",),
        withheld=("n_cases", "p_value", "p_holm"),
        supporting=("n_cases",),
        shaping="The verdict is that of the exact counts.",
    ),
    sheet(extract.CODE_NAMES, "code name", (), shaping="Only the codes that the other files hold."),
)
