"""The tables that a report is drawn from."""

import polars as pl

from lifecourse.expectations import bands, behrt, evaluation, explain, generate, summaries
from lifecourse.expectations.delphi import TRAINING_CURVE
from lifecourse.expectations.extract import ATTRITION, CODE_NAMES, COVERAGE, QUALITY_PROFILE
from lifecourse.expectations.learned import COX_HAZARD_RATIOS, RECRUITMENT_AUC
from lifecourse.expectations.report import CALIBRATION_BINS, CHECKS, NOTES, POPULATION
from lifecourse.expectations.split import CUTOFF_ATTRITION

STORED = (
    *(ATTRITION, QUALITY_PROFILE, COVERAGE, CODE_NAMES, CUTOFF_ATTRITION, TRAINING_CURVE),
    *(evaluation.AUC, bands.AUC_CHAPTERS, bands.AUC_SUBGROUPS, bands.SUBGROUP_TESTS),
    *(bands.AUC_EXTERNAL, bands.AUC_PUBLISHED),
    *(bands.INCIDENCE, bands.INCIDENCE_CROSS_ENTROPY, bands.CALIBRATION_BANDS, bands.CALIBRATION_TOTALS),
    *(evaluation.LONGITUDINAL, evaluation.LONGITUDINAL_TOTALS, evaluation.CALIBRATION_DECILES, evaluation.NET_BENEFIT),
    *(evaluation.PAIRED_AUC, evaluation.COMPARATOR_COVERAGE, RECRUITMENT_AUC, COX_HAZARD_RATIOS),
    *(explain.DISEASE_MAP, explain.DISEASE_NEIGHBOURS, explain.SHAP_EFFECTS, explain.SHAP_EFFECTS_BY_TIME),
    explain.RECORD_EFFECTS,
    *(explain.EFFECT_CHECKS, explain.EFFECT_CHECKS_BY_TIME, explain.EFFECT_CURVES),
    *(generate.GENERATED_INCIDENCE, generate.GENERATED_RATE_RATIOS, generate.GENERATED_HITS, generate.GENERATED_BURDEN),
    *(generate.SYNTHETIC_RATE_RATIOS, generate.SYNTHETIC_PRIVACY, generate.SYNTHETIC_AUC),
    *behrt.RESULTS,
    *(summaries.CHARACTERISTICS, summaries.PREDICTORS, summaries.CUMULATIVE_INCIDENCE, summaries.CALIBRATION_TESTS),
)
# These are gathered for a release alone.
NOT_DRAWN = ("auc_chapters", "shap_effects_by_time", "next_visit", "next_visit_groups")
SUITES = {suite.table: suite for suite in (*STORED, POPULATION, CALIBRATION_BINS, NOTES, CHECKS)}

_TYPES = {"VARCHAR": pl.String, "BOOLEAN": pl.Boolean, "INTEGER": pl.Int64, "BIGINT": pl.Int64}


def schema_of(table: str) -> pl.Schema:
    return pl.Schema({column.name: _TYPES.get(column.type, pl.Float64) for column in SUITES[table].columns})
