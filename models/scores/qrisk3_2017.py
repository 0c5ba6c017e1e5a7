"""QRISK3 (Hippisley-Cox, Coupland and Brindle, BMJ 2017;357:j2099). This is not an official implementation."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.models.scores.coefficients import Floats, cox_risk, linear_predictor, shipped_text, terms
from lifecourse.models.scores.inputs import SEXES, Inputs, Scored

QRISK3_DISCLAIMER = shipped_text("qrisk3_disclaimer.txt")

_LEVELS = {
    "ethnicity": (
        *("white", "indian", "pakistani", "bangladeshi", "other_asian"),
        *("black_caribbean", "black_african", "chinese", "other"),
    ),
    "smoking": ("never", "ex", "light", "moderate", "heavy"),
}
_FLAGS = (
    *("family_history", "ckd", "corticosteroid", "atypical_antipsychotic", "treated_hypertension"),
    *("atrial_fibrillation", "migraine", "rheumatoid_arthritis", "sle", "severe_mental_illness"),
    *("diabetes_type1", "diabetes_type2"),
)
_AGE_POWERS = {"female": (-2, 1), "male": (-1, 3)}


def qrisk3(table: pl.DataFrame) -> Floats:
    """Ten-year risk of coronary heart disease, ischaemic stroke or TIA.

    ClinRisk's licence requires `QRISK3_DISCLAIMER` to be kept with the results, and shown or linked wherever they are.
    """
    return score_qrisk3(table).risk


def score_qrisk3(table: pl.DataFrame) -> Scored:
    given = Inputs("qrisk3", table)
    sexes, decades, bmi = given.levels("sex", SEXES), given.amount("age") / 10, given.amount("bmi") / 10
    features: dict[str, NDArray] = {"bmi1": bmi**-2, "bmi2": bmi**-2 * np.log(bmi)}
    features |= {name: given.amount(name) for name in ("chol_hdl_ratio", "sbp", "sbp_sd", "townsend")}
    for name, levels in _LEVELS.items():
        rows_of = given.levels(name, levels, unstated="white" if name == "ethnicity" else None)
        features |= {f"{name}={level}": rows for level, rows in rows_of.items()}
    features |= {name: given.flag(name) for name in _FLAGS}
    features["erectile_dysfunction"] = given.flag("erectile_dysfunction", needed=sexes["male"])
    given.refuse(features["diabetes_type1"] + features["diabetes_type2"] == 2, "both types of diabetes")

    for sex, (first, second) in _AGE_POWERS.items():
        own = {**features, "age1": decades**first, "age2": decades**second}
        own |= {name: own[name] - centre for name, centre in terms("qrisk3", sex=sex, kind="centre").items()}
        (survival,) = terms("qrisk3", sex=sex, kind="baseline_survival").values()
        rows = sexes[sex] & given.is_valid
        predictor = linear_predictor(terms("qrisk3", sex=sex, kind="beta"), own, rows)
        given.risk[rows] = cox_risk({"baseline_survival": survival}, predictor)
    return given.scored()
