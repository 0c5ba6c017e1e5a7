"""The UK Biobank Dementia Risk Score (Anatürk, Patel et al., BMJ Ment Health 2023;26:e300719)."""

import polars as pl
from numpy.typing import NDArray

from lifecourse.models.scores.coefficients import Floats, cox_risk, linear_predictor, terms
from lifecourse.models.scores.inputs import SEXES, Inputs, Scored

_FLAGS = (
    *("parental_dementia", "deprived", "diabetes", "depression"),
    *("stroke_tia", "hypertension", "high_cholesterol", "lives_alone"),
)


def ukbdrs(table: pl.DataFrame, *, apoe: bool = False, age_limit: bool = True) -> Floats:
    """Fourteen-year risk of dementia.

    `apoe` takes the model that also needs `apoe4`. Without `age_limit`, people outside 50 to 73 years are scored too.
    """
    return score_ukbdrs(table, apoe=apoe, age_limit=age_limit).risk


def score_ukbdrs(table: pl.DataFrame, *, apoe: bool = False, age_limit: bool = True) -> Scored:
    given = Inputs("ukbdrs", table)
    features: dict[str, NDArray] = {
        "male": given.levels("sex", SEXES)["male"],
        "age": given.amount("age", is_limited=age_limit) - 59.97,
        "education_years": given.amount("education_years") - 13.54,
        **{name: given.flag(name) for name in (*_FLAGS, *["apoe4"] * apoe)},
    }
    weights = terms("ukbdrs", "ukbdrs_apoe" if apoe else "ukbdrs")
    given.risk[given.is_valid] = cox_risk(weights, linear_predictor(weights, features, given.is_valid))
    return given.scored()
