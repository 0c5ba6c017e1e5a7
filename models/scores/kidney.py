"""Kidney function from creatinine (CKD-EPI 2021: Inker et al., N Engl J Med 2021;385:1737-1749)."""

import numpy as np
import polars as pl

from lifecourse.models.scores.coefficients import Floats
from lifecourse.models.scores.inputs import SEXES, Inputs

_UMOL_L_PER_MG_DL = 88.4


def egfr(table: pl.DataFrame) -> Floats:
    """The estimated glomerular filtration rate in mL/min/1.73 m², from `sex`, `age` and `creatinine_umol_l`."""
    given = Inputs("egfr", table)
    is_female, age = given.levels("sex", SEXES)["female"], given.amount("age")
    ratio = given.amount("creatinine_umol_l") / _UMOL_L_PER_MG_DL / np.where(is_female, 0.7, 0.9)
    power = np.where(ratio > 1, -1.2, np.where(is_female, -0.241, -0.302))
    return np.where(given.is_valid, 142 * ratio**power * 0.9938**age * np.where(is_female, 1.012, 1), np.nan)
