"""Suites of the tables that describe a study's people, predictors and own outcomes."""

from lifecourse.expectations.evaluation import IN_WINDOW, WINDOW_KEY
from lifecourse.expectations.split import SPLIT
from lifecourse.expectations.suite import Column, Rule, Suite, doubles

CHARACTERISTICS = Suite(
    "characteristics",
    "Table 1: the people of the longitudinal test at the cut-off or on their index date; with neither, everyone as "
    "last seen.",
    (
        SPLIT,
        Column(
            "kind",
            "VARCHAR",
            "What the row is about",
            values=("person", "subgroup", "lifestyle", "diagnosis", "drug", "procedure", "measurement"),
        ),
        Column(
            "name",
            "VARCHAR",
            "age_years, female, follow_up_years, a subgroup, one of the commonest tokens of its kind, or any",
        ),
        Column("n_people", "BIGINT", "People of this split"),
        Column("n_with", "BIGINT", "Those who have it, or a value of it"),
        Column("n_yes", "BIGINT", "Of a measurement that is only ever 0 or 1: those whose latest is 1", nullable=True),
        *doubles(
            nullable=True,
            q25="Lower quartile of the values; of a measurement, of each person's latest",
            median="Their median",
            q75="Their upper quartile",
        ),
    ),
    key=("split", "kind", "name"),
    rules=(
        Rule("counts that do not add up", "n_with NOT BETWEEN 0 AND n_people OR n_yes > n_with"),
        Rule("quartiles out of order", "median NOT BETWEEN q25 AND q75"),
    ),
)

PREDICTORS = Suite(
    "predictors",
    "Each token that the cohort's training people have, and whether the first Delphi uses it.",
    (
        Column("token", "VARCHAR", "Of sequences or of input_records"),
        Column("kind", "VARCHAR", "lifestyle, diagnosis, drug, procedure or measurement"),
        Column("n_people", "BIGINT", "Training people who have it"),
        Column(
            "status",
            "VARCHAR",
            "used; tried, for a record that was given no effect; or unread",
            values=("used", "tried", "unread"),
        ),
    ),
    key=("token",),
)

CUMULATIVE_INCIDENCE = Suite(
    "cumulative_incidence",
    "Aalen-Johansen curves of the study's outcomes over the longest window, by group of the first Delphi's risk.",
    (
        *IN_WINDOW,
        Column("risk_group", "INTEGER", "1 is the lowest 50% of risks, 2 the next 30%, 3 the next 10%, 4 the highest"),
        *doubles(years="Since the window opened"),
        Column("n_people", "BIGINT", "People in the group when the window opens"),
        Column("n_at_risk", "BIGINT", "Those still seen on this day, alive and free of the outcome"),
        Column("n_cases", "BIGINT", "Those who have had it so far"),
        *doubles(
            predicted_risk="The group's mean risk over the whole window",
            observed_risk="The cumulative incidence so far, with death as a competing risk",
            observed_low="Lower end of its 95% interval",
            observed_high="Upper end of its 95% interval",
        ),
    ),
    key=(*WINDOW_KEY, "risk_group", "years"),
    rules=(
        Rule("counts that do not add up", "least(n_at_risk, n_cases) < 0 OR n_at_risk + n_cases > n_people"),
        Rule("risks outside their interval", "observed_risk NOT BETWEEN observed_low - 1e-9 AND observed_high + 1e-9"),
    ),
)

CALIBRATION_TESTS = Suite(
    "calibration_tests",
    "Whether the first Delphi's risks of the study's outcomes are miscalibrated, allowing for the number of tests.",
    (
        *IN_WINDOW,
        Column(
            "measure", "VARCHAR", "The column of longitudinal", values=("expected_over_observed", "calibration_slope")
        ),
        Column("n_cases", "BIGINT", "As in longitudinal"),
        *doubles(
            p_value="Two-sided, that the measure is 1: an exact Poisson test of the ratio, a Wald test of the slope",
            p_holm="After Holm's correction over all rows of this table",
        ),
        Column(
            "verdict",
            "VARCHAR",
            "too_high or too_low: the measure is outside 0.8 to 1.25, and p_holm is under 0.05. Otherwise unproven",
            values=("too_high", "too_low", "unproven"),
        ),
    ),
    key=(*WINDOW_KEY, "measure"),
    rules=(Rule("p-values out of order", "NOT (0 <= p_value AND p_value <= p_holm AND p_holm <= 1)"),),
)
