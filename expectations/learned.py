"""The suites of the learned comparators."""

from lifecourse.expectations.evaluation import NOTICE
from lifecourse.expectations.suite import Column, Rule, Suite, doubles

COX_HAZARD_RATIOS = Suite(
    "cox_hazard_ratios",
    "The terms of each outcome's model in cox. The ratios are shrunk, and each is given all the others.",
    (
        Column("outcome", "VARCHAR", "A compared outcome"),
        Column("predictor", "VARCHAR", "age, male, year, a token, a habit, or diagnoses, drugs or procedures"),
        Column(
            "term",
            "VARCHAR",
            "Ever or in the last year; the latest value or its square; no answer; or a doubling of 1 + a count",
            values=("present", "last_year", "value", "value_squared", "unknown", "count", "count_last_year"),
        ),
        Column("per", "DOUBLE", "For a value, how much more of it the ratio is for: ten years, or one SD", True),
        Column("is_log", "BOOLEAN", "The value enters by its logarithm, so per is a factor"),
        Column("n_people", "BIGINT", "People with this term, among the sample of train that was fitted"),
        Column("n_cases", "BIGINT", "Cases among them"),
        *doubles(hazard_ratio="Cause-specific", ci_low="Lower end of its 95% interval", ci_high="Its upper end"),
    ),
    key=("outcome", "predictor", "term"),
    rules=(
        Rule(
            "ratios outside their interval", "NOT (0 < ci_low AND ci_low <= hazard_ratio AND hazard_ratio <= ci_high)"
        ),
        Rule("counts that do not add up", "n_cases NOT BETWEEN 0 AND n_people"),
    ),
)

RECRUITMENT_AUC = Suite(
    "recruitment_auc",
    "Delphi, linear models, risk scores and markers, judged on the years after recruitment, within sex and age.",
    (
        Column("model", "VARCHAR", "delphi, a linear model, a risk score, a single marker, health_rating or liver"),
        Column("outcome", "VARCHAR", "A code, death, a named outcome, or a marker's range of codes"),
        Column("sex", "VARCHAR", "female, male or both", values=("female", "male", "both")),
        Column("horizon_years", "INTEGER", "Length of the window that opens at recruitment; a risk score has its own"),
        Column("n_people", "BIGINT", "Validation people in the bands that the AUC rests on"),
        Column("n_cases", "BIGINT", "Cases among them"),
        Column("n_missing", "BIGINT", "Cases and controls left out because they lack the marker"),
        Column("n_bands", "INTEGER", "Bands of sex and age with enough cases"),
        Column("auc", "DOUBLE", "The plain mean of the bands' AUCs"),
        Column("ci_low", "DOUBLE", "Lower end of the AUC's 95% DeLong interval"),
        Column("ci_high", "DOUBLE", "Upper end of the AUC's 95% DeLong interval"),
        Column("delphi_auc", "DOUBLE", "Delphi's on the same people; null if it knows none of the codes", True),
        Column("p_value", "DOUBLE", "Of the paired DeLong test against Delphi, two-sided", True),
        NOTICE,
    ),
    key=("model", "outcome", "sex", "horizon_years"),
    rules=(
        Rule(
            "AUCs outside their interval, or outside 0 to 1",
            "NOT (0 <= ci_low AND ci_low <= auc AND auc <= ci_high AND ci_high <= 1 AND delphi_auc BETWEEN 0 AND 1)",
        ),
        Rule("p-values outside 0 to 1", "p_value NOT BETWEEN 0 AND 1"),
        Rule("counts that do not add up", "NOT (1 <= n_bands AND n_bands <= n_cases AND n_cases < n_people)"),
    ),
)
