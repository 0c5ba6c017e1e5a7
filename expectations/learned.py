"""The suite of the comparison at recruitment."""

from lifecourse.expectations.evaluation import NOTICE
from lifecourse.expectations.suite import Column, Rule, Suite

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
