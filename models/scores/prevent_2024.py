"""The ten-year PREVENT equations (Khan et al., Circulation 2024;149:430-449)."""

from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.models.scores.coefficients import Floats, check_choice, linear_predictor, terms
from lifecourse.models.scores.inputs import SEXES, Inputs, Scored

_OUTCOMES = ("total_cvd", "ascvd", "heart_failure", "chd", "stroke")


def prevent(table: pl.DataFrame, *, outcome: str = "total_cvd") -> Floats:
    """Ten-year risk of total_cvd, ascvd, heart_failure, chd or stroke.

    Each row gets the largest model that its `hba1c_percent` and `uacr_mg_g` allow; without them, the base model.
    """
    return score_prevent(table, outcome=outcome).risk


def rows_of_models(table: pl.DataFrame) -> dict[str, NDArray[np.bool_]]:
    given = Inputs("prevent", table)
    hba1c, uacr = (~np.isnan(given.optional_amount(name)) for name in ("hba1c_percent", "uacr_mg_g"))
    return {"base": ~hba1c & ~uacr, "hba1c": hba1c & ~uacr, "uacr": ~hba1c & uacr, "full": hba1c & uacr}


def score_prevent(table: pl.DataFrame, *, outcome: str = "total_cvd") -> Scored:
    check_choice("outcome", outcome, _OUTCOMES)
    given = Inputs("prevent", table)
    sexes = given.levels("sex", SEXES)
    age, total, hdl, sbp, bmi, egfr = map(given.amount, ("age", "total_chol", "hdl", "sbp", "bmi", "egfr"))
    features = {name: given.flag(name) for name in ("diabetes", "smoker", "bp_treated", "statin")}
    hba1c = given.optional_amount("hba1c_percent") - 5.3
    features |= {
        "intercept": np.ones(len(table)),
        "sdi_missing": np.ones(len(table)),  # the deprivation index of a US postcode
        "age": (age - 55) / 10,
        "non_hdl": total - hdl - 3.5,
        "hdl": (hdl - 1.3) / 0.3,
        # The upper pieces of pressure and eGFR are centred away from their knots.
        "sbp_low": (np.minimum(sbp, 110) - 110) / 20,
        "sbp_high": (np.maximum(sbp, 110) - 130) / 20,
        "egfr_low": (60 - np.minimum(egfr, 60)) / 15,
        "egfr_high": (90 - np.maximum(egfr, 60)) / 15,
        "bmi_low": (np.minimum(bmi, 30) - 25) / 5,
        "bmi_high": (np.maximum(bmi, 30) - 30) / 5,
        "hba1c_diabetic": hba1c * features["diabetes"],
        "hba1c_nondiabetic": hba1c * (1 - features["diabetes"]),
        "ln_uacr": np.log(given.optional_amount("uacr_mg_g")),
    }
    for (model, has_its_inputs), sex in product(rows_of_models(table).items(), SEXES):
        rows = has_its_inputs & sexes[sex] & given.is_valid
        log_odds = linear_predictor(terms("prevent", outcome, model=model, sex=sex), features, rows)
        given.risk[rows] = 1 / (1 + np.exp(-log_odds))
    return given.scored()
