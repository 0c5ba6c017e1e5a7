"""SCORE2 and, from 70 years, SCORE2-OP (Eur Heart J 2021;42:2439-2454 and 2455-2467)."""

import math
from itertools import product

import numpy as np
import polars as pl

from lifecourse.models.scores.coefficients import Floats, linear_predictor, rows_where, terms
from lifecourse.models.scores.inputs import SEXES, Inputs, Scored

_REGIONS = ("low", "moderate", "high", "very_high")


def score2(table: pl.DataFrame) -> Floats:
    """Ten-year risk of cardiovascular death, myocardial infarction or stroke."""
    return score_score2(table).risk


def score_score2(table: pl.DataFrame) -> Scored:
    given = Inputs("score2", table)
    sexes, regions = given.levels("sex", SEXES), given.levels("region", _REGIONS)
    age, sbp, total, hdl = map(given.amount, ("age", "sbp", "total_chol", "hdl"))
    shared = {"smoker": given.flag("smoker"), "diabetes": given.flag("diabetes"), "tc": total - 6}
    models = {
        "score2": (age < 70, {"age": (age - 60) / 5, "sbp": (sbp - 120) / 20, "hdl": (hdl - 1.3) / 0.5}),
        "score2_op": (age >= 70, {"age": age - 73, "sbp": sbp - 150, "hdl": hdl - 1.4}),
    }
    for (model, (is_of_age, features)), sex, region in product(models.items(), SEXES, _REGIONS):
        rows = is_of_age & sexes[sex] & regions[region] & given.is_valid
        weights = terms("score2", model=model, sex=sex)
        (scales,) = rows_where("score2_regions", model=model, sex=sex, region=region)
        # Rescaling the log hazard equals the published two steps, which overflow as the first nears 1.
        log_hazard = math.log(-math.log(weights["baseline_survival"])) - weights["mean_lp"]
        rescaled = float(scales["scale2"]) * (log_hazard + linear_predictor(weights, shared | features, rows))
        with np.errstate(over="ignore"):
            given.risk[rows] = -np.expm1(-np.exp(float(scales["scale1"]) + rescaled))
    return given.scored()
