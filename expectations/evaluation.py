"""Suites of the baseline and of the result tables."""

from dataclasses import replace

from lifecourse.expectations.split import HORIZON
from lifecourse.expectations.suite import Column, Rule, Suite

_MODEL = (
    Column("model", "VARCHAR", "delphi, age_sex, or a further size of Delphi"),
    Column("seed", "INTEGER", "The model's training seed; 0 for a model that has none"),
)
_CODE = Column("code", "VARCHAR", "A three-character code, or death")
_SEX = Column("sex", "VARCHAR", "female or male", values=("female", "male"))
_GAP = Column("gap_months", "INTEGER", "The model sees only tokens more than this long before the event")
_INTERVAL = (
    Column("ci_low", "DOUBLE", "Lower end of the AUC's 95% DeLong interval"),
    Column("ci_high", "DOUBLE", "Upper end of the AUC's 95% DeLong interval"),
)
_AUC_WITHIN_INTERVAL = Rule(
    "AUCs outside their interval, or outside 0 to 1",
    "NOT (0 <= ci_low AND ci_low <= auc AND auc <= ci_high AND ci_high <= 1)",
)
_VALID_CODES = Rule("invalid codes", "NOT (is_icd10(code) OR code = 'death')")

AGE_SEX_RATES = Suite(
    "age_sex_rates",
    "The baseline: Nelson-Aalen rates of the training people, by outcome, sex and year of age.",
    (
        Column("outcome", "VARCHAR", "A three-character code, death, or the first of several codes, as in I20+I21"),
        _SEX,
        Column("age_years", "INTEGER", "Completed years of age"),
        Column("n_cases", "BIGINT", "First occurrences at this age, while at risk"),
        Column("person_years", "DOUBLE", "Time at risk at this age"),
        Column("cumulative_hazard", "DOUBLE", "The Nelson-Aalen estimate at the end of this year of age"),
        Column("pooled_years", "INTEGER", "How many years of age the rate is taken from"),
        Column("rate_per_year", "DOUBLE", "The rate that the baseline predicts"),
    ),
    key=("outcome", "sex", "age_years"),
    rules=(
        Rule("invalid codes", "outcome <> 'death' AND NOT list_bool_and([is_icd10(c) FOR c IN split(outcome, '+')])"),
        Rule("rates that are not positive and finite", "NOT (rate_per_year > 0 AND isfinite(rate_per_year))"),
        Rule("cases with nobody at risk", "n_cases > 0 AND (person_years <= 0 OR cumulative_hazard <= 0)"),
        Rule("negative counts or times", "least(n_cases, person_years, cumulative_hazard) < 0"),
    ),
)

AUC = Suite(
    "auc",
    "Each model's AUC by disease, sex and gap: the mean over five-year age bands.",
    (
        *_MODEL,
        _CODE,
        Column("sex", "VARCHAR", "female, male or both", values=("female", "male", "both")),
        _GAP,
        Column("n_cases", "BIGINT", "Cases among the people scored, at any age; the same for every gap and model"),
        Column("auc", "DOUBLE", "The plain mean of the bands' AUCs"),
        *_INTERVAL,
        Column("n_cases_scored", "BIGINT", "Cases in the bands that the AUC rests on"),
        Column("n_bands", "INTEGER", "Bands of sex and age with enough cases and a control"),
    ),
    key=("model", "seed", "code", "sex", "gap_months"),
    rules=(
        _VALID_CODES,
        _AUC_WITHIN_INTERVAL,
        Rule(
            "counts that do not add up",
            "NOT (1 <= n_bands AND n_bands <= n_cases_scored AND n_cases_scored <= n_cases)",
        ),
    ),
)

AUC_BANDS = Suite(
    "auc_bands",
    "The AUC within each band of sex and age, from which auc takes its means.",
    (
        *_MODEL,
        _CODE,
        _SEX,
        _GAP,
        Column("band_start_years", "INTEGER", "The youngest age of the band, at the token that is scored"),
        Column("n_cases", "BIGINT", "Cases in the band"),
        Column("n_controls", "BIGINT", "People in the band who never have the disease"),
        Column("auc", "DOUBLE", "The chance that a case scores above a control; ties count half"),
        Column("auc_variance", "DOUBLE", "DeLong's variance of the AUC"),
    ),
    key=("model", "seed", "code", "sex", "gap_months", "band_start_years"),
    rules=(
        _VALID_CODES,
        Rule("bands with no case or no control", "least(n_cases, n_controls) < 1"),
        Rule("AUCs or variances outside 0 to 1", "auc NOT BETWEEN 0 AND 1 OR auc_variance NOT BETWEEN 0 AND 1"),
    ),
)

LONGITUDINAL = Suite(
    "longitudinal",
    "Each model's risks at the cut-off, against what happened in the outcome window.",
    (
        *_MODEL,
        Column("population", "VARCHAR", "validation or all", values=("validation", "all")),
        HORIZON,
        Column("outcome", "VARCHAR", "A three-character code, death or a named outcome"),
        Column("n_people", "BIGINT", "People followed, and free of the outcome, when the window opens"),
        Column("n_cases", "BIGINT", "Those who first have it in the window"),
        Column("n_censored", "BIGINT", "Those seen for only part of the window, and so neither case nor control"),
        Column("expected_cases", "DOUBLE", "The sum of the people's risks while they are seen", nullable=True),
        Column("auc", "DOUBLE", "The chance that a case has a higher risk than a control", nullable=True),
        *(replace(column, nullable=True) for column in _INTERVAL),
        Column("average_precision", "DOUBLE", "The mean precision at the risks of the cases", nullable=True),
    ),
    key=("model", "seed", "population", "horizon_years", "outcome"),
    rules=(
        _AUC_WITHIN_INTERVAL,
        Rule("counts that do not add up", "least(n_cases, n_censored) < 0 OR n_cases + n_censored > n_people"),
        Rule("expected cases below 0 or above the people", "expected_cases NOT BETWEEN 0 AND n_people * 1.0001"),
        Rule("average precisions outside 0 to 1", "average_precision NOT BETWEEN 0 AND 1"),
        Rule("AUCs with no case or no control", "auc IS NOT NULL AND n_cases IN (0, n_people - n_censored)"),
    ),
)


def of_one_model(suite: Suite, model: str) -> Suite:
    return replace(suite, table=f"{suite.table}_{model}", description=f"The rows of {suite.table} for {model}.")
