"""From what is known of each person to complete inputs, in the columns and units of the scores."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lifecourse.assets.comparators.clinical.catalogue import FIELDS, PREVENT_OPTIONS
from lifecourse.models.imputation import imputations
from lifecourse.models.scores import egfr

# QRISK3 takes an unstated ethnicity as white, and PREVENT has smaller models for those who lack its optional inputs.
NOT_IMPUTED = ("ethnicity", *PREVENT_OPTIONS["full"])

_ASKED_IF_SMOKER_IS = {"smoking_level": 1, "ex_smoker": 0}
# With one of its fields absent, each of these can take this value only, which imputation would then give to everybody.
_ONE_SIDED = {
    **dict.fromkeys(("family_history", "parental_dementia", "erectile_dysfunction"), True),
    "education_years": 16,
    "smoking_level": 1,
}
_CHAINED = [name for name in FIELDS if name not in (*NOT_IMPUTED, *_ASKED_IF_SMOKER_IS)]
_PREDICTORS = (
    pl.col("age", "diabetes", "diabetes_type1", "atrial_fibrillation", "migraine", "rheumatoid_arthritis", "sle"),
    pl.col("ckd", "severe_mental_illness", "depression", "stroke_tia", "hypertension", "high_cholesterol"),
    pl.col("sex") == "male",
    pl.col("ethnicity").is_in(["indian", "pakistani", "bangladeshi"]).fill_null(False).alias("south_asian"),
    pl.col("ethnicity").str.starts_with("black").fill_null(False).alias("black"),
)
_CHOLESTEROL_MG_DL_PER_MMOL_L = 38.67
_MOST_DEPRIVED_FIFTH_TOWNSEND = 0.758


def answers_of(known: pl.DataFrame, name: str) -> pl.Series:
    """Of the people to whom the question applies."""
    if name in _ASKED_IF_SMOKER_IS:
        return known[name].filter(known["smoker"] == bool(_ASKED_IF_SMOKER_IS[name]))
    return known[name]


def is_absent(known: pl.DataFrame, name: str) -> bool:
    answers = answers_of(known, name)
    return answers.has_nulls() and set(answers.drop_nulls().unique()) <= {_ONE_SIDED.get(name)}


def completed_copies(known: pl.DataFrame, copies: int, seed: int) -> Iterator[pl.DataFrame]:
    """With no copies asked for, there is one in which the gaps stay."""
    known = known.with_columns(pl.col(*_CHAINED, *_ASKED_IF_SMOKER_IS).cast(pl.Float64))
    if not copies:
        yield _derived(known)
        return
    # Men and women answer some questions in separate fields, and an extract may have only one of them.
    has_donors = known.select((pl.col(_CHAINED).is_not_null() & pl.col("is_train")).any().over("sex"))
    numbers = known.select(*_CHAINED, *_PREDICTORS).cast(pl.Float64).to_numpy()
    chains = imputations(numbers, known["is_train"].to_numpy(), copies=copies, seed=seed)
    for number, values in enumerate(chains):
        filled = known.with_columns(
            pl.when(has_donors[name]).then(pl.Series(values[:, j], nan_to_null=True)).otherwise(name).alias(name)
            for j, name in enumerate(_CHAINED)
        )
        yield _derived(_with_smoking_details(filled, values, seed * copies + number))


def _with_smoking_details(filled: pl.DataFrame, predictors: np.ndarray, seed: int) -> pl.DataFrame:
    """Only smokers have a level, and only the others can have stopped. Each is imputed within its own group."""
    for name, smoker in _ASKED_IF_SMOKER_IS.items():
        answers, asked = filled[name].to_numpy(writable=True), filled["smoker"].to_numpy() == smoker
        values = np.column_stack([answers[asked], predictors[asked]])
        (completed,) = imputations(values, filled["is_train"].to_numpy()[asked], copies=1, seed=seed, cycles=1)
        answers[asked] = completed[:, 0]
        filled = filled.with_columns(pl.Series(name, answers, nan_to_null=True))
    return filled


def _derived(filled: pl.DataFrame) -> pl.DataFrame:
    """Worked out after imputation, so that they agree with their parts."""
    is_treated = pl.col("bp_treated") == 1
    return filled.with_columns(
        smoking=pl.when(pl.col("smoker") == 1)
        .then(pl.col("smoking_level").replace_strict({1.0: "light", 2.0: "moderate", 3.0: "heavy"}, default=None))
        .otherwise(pl.col("ex_smoker").replace_strict({0.0: "never", 1.0: "ex"}, default=None)),
        chol_hdl_ratio=pl.col("total_chol") / pl.col("hdl"),
        total_chol_mg_dl=pl.col("total_chol") * _CHOLESTEROL_MG_DL_PER_MMOL_L,
        hdl_mg_dl=pl.col("hdl") * _CHOLESTEROL_MG_DL_PER_MMOL_L,
        egfr=pl.coalesce(pl.Series(egfr(filled), nan_to_null=True), "egfr"),
        treated_hypertension=is_treated,
        diabetes_type2=pl.col("diabetes") & ~pl.col("diabetes_type1"),
        deprived=pl.col("townsend") > _MOST_DEPRIVED_FIFTH_TOWNSEND,
        hypertension=pl.col("hypertension") | is_treated,
        high_cholesterol=pl.col("high_cholesterol") | (pl.col("statin") == 1),
    )
