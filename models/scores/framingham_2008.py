"""Framingham's general CVD score with laboratory values (D'Agostino et al., Circulation 2008;117:743-753)."""

import numpy as np
import polars as pl

from lifecourse.models.scores.coefficients import Floats, cox_risk, linear_predictor, terms
from lifecourse.models.scores.inputs import SEXES, Inputs, Scored


def framingham(table: pl.DataFrame) -> Floats:
    """Ten-year risk of any cardiovascular disease. Unlike the other scores, it takes cholesterol in mg/dL."""
    return score_framingham(table).risk


def score_framingham(table: pl.DataFrame) -> Scored:
    given = Inputs("framingham", table)
    sexes = given.levels("sex", SEXES)
    age, total, hdl, sbp = map(given.amount, ("age", "total_chol_mg_dl", "hdl_mg_dl", "sbp"))
    treated = given.flag("bp_treated")
    features = {
        "ln_age": np.log(age),
        "ln_total_chol": np.log(total),
        "ln_hdl": np.log(hdl),
        "ln_sbp_treated": np.log(sbp) * treated,
        "ln_sbp_untreated": np.log(sbp) * (1 - treated),
        "smoker": given.flag("smoker"),
        "diabetes": given.flag("diabetes"),
    }
    for sex in SEXES:
        rows, weights = sexes[sex] & given.is_valid, terms("framingham", sex)
        given.risk[rows] = cox_risk(weights, linear_predictor(weights, features, rows))
    return given.scored()
