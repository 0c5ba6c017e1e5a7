"""What was known at recruitment and at the cut-off, as the groups of inputs of the linear models."""

from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lifecourse.assets.comparators.covariates import define_known_covariates
from lifecourse.expectations.ukb import POLYGENIC_COLUMNS
from lifecourse.models.imputation import imputations
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

Floats = NDArray[np.float64]

LIVER_TESTS = (
    *("alp_u_l", "alt_u_l", "ggt_u_l", "total_protein_g_l", "albumin_g_l", "bilirubin_umol_l", "glucose_mmol_l"),
)
BIOMARKERS = (
    *LIVER_TESTS,
    *("hba1c_mmol_mol", "haemoglobin_g_dl", "mcv_fl", "total_chol_mmol_l", "hdl_mmol_l", "ldl_mmol_l"),
    *("creatinine_umol_l", "urine_albumin_mg_l", "urine_creatinine_umol_l", "bmi_kg_m2", "height_cm", "sbp_mmhg"),
    *("dbp_mmhg", "triglycerides_mmol_l", "crp_mg_l", "egfr", "uacr_mg_g"),
)
RATINGS = ("excellent", "good", "fair", "poor")
N_IMPUTATIONS = 5
WHAT_A_GROUP_NEEDS = {
    "polygenic": "a polygenic score",
    "biomarkers": "a biomarker",
    "health_rating": "the health rating",
    "liver": "each of the seven liver tests",
}


@dataclass(frozen=True)
class Measurements:
    """A row for each of the table `recruits`, then of `tested`, and then of `scaling`."""

    is_male: NDArray[np.bool_]
    measured: dict[str, Floats]  # with NaN for a gap
    groups: dict[str, Floats]  # (recruits, inputs) without gaps; only those that the cohort has


def most_missing_share(build: "Build") -> float:
    """Shmatko et al. drop a biomarker that a fifth of people lack. In routine care, most people lack most tests."""
    return 0.8 if build.cohort.covariates else 0.2


def list_recruits(build: "Build") -> None:
    """Make the tables `recruits`, `tested` and, of those in `sampled`, `scaling`.

    Each has the covariates known on its people's `day`.
    """
    build.set(cutoff=build.cutoff or date.max, needs_recruitment=build.cohort.has_recruitment)
    start = "visit" if build.cohort.has_recruitment else "index" if build.cohort.index else "landmark"
    starts, tests = query(f"comparators/learned/recruits_at_{start}"), query("comparators/learned/tested")
    n_before = 0
    for table, people in (("recruits", starts), ("tested", tests), ("scaling", "FROM sampled")):
        build.view("asked", people)
        define_known_covariates(build)
        build.set(first_number=n_before)
        build.db.execute(f"CREATE TABLE {table} AS {query('comparators/learned/recruits')}")
        n_before += build.rows(table)


def read_measurements(build: "Build") -> Measurements:
    """Whatever is estimated here comes from the training people."""
    names = (*BIOMARKERS, *POLYGENIC_COLUMNS.values(), "is_male", "is_train", "age_days")
    rating = f"list_position({list(RATINGS)}, health_rating)::DOUBLE AS health_rating"
    columns = ", ".join(f"{name}::DOUBLE AS {name}" for name in names)
    both = "FROM recruits UNION ALL SELECT * REPLACE (false AS is_train) FROM (FROM tested UNION ALL FROM scaling)"
    rows = build.db.sql(f"SELECT {columns}, {rating} FROM ({both}) ORDER BY recruit").fetchnumpy()
    measured = {name: np.ma.filled(values, np.nan) for name, values in rows.items()}
    is_train = measured["is_train"] == 1
    usable = {
        name for name, values in measured.items() if np.isnan(values[is_train]).mean() <= most_missing_share(build)
    }

    groups = {}
    if scores := [measured[name] for name in POLYGENIC_COLUMNS.values() if name in usable]:
        # The scores are missing together, so none says anything of another's gaps.
        groups["polygenic"] = np.column_stack([np.nan_to_num(s, nan=np.nanmean(s[is_train])) for s in scores])
    if "health_rating" in usable:
        level = np.nan_to_num(measured["health_rating"])  # no answer is a level of its own
        groups["health_rating"] = (level[:, None] == [0, 1, 3, 4]).astype(np.float64)
    if biomarkers := [name for name in BIOMARKERS if name in usable and (measured[name][is_train] > 0).any()]:
        logs = [_log_without_outliers(measured[name], is_train) for name in biomarkers]
        table = np.column_stack([*logs, measured["is_male"], measured["age_days"]])
        # A linear score of the mean copy is the mean of the copies' scores.
        copies = imputations(table, is_train, copies=N_IMPUTATIONS, seed=build.study.delphi.seeds[0])
        groups["biomarkers"] = np.asarray(sum(copies))[:, : len(logs)] / N_IMPUTATIONS
        if set(LIVER_TESTS) <= set(biomarkers):
            groups["liver"] = groups["biomarkers"][:, : len(LIVER_TESTS)]
    return Measurements(measured["is_male"] == 1, measured, groups)


def _log_without_outliers(values: Floats, is_train: NDArray[np.bool_]) -> Floats:
    return np.log(np.clip(values, *np.quantile(values[is_train & (values > 0)], [0.001, 0.999])))
