"""Suites of the baseline and of the result tables."""

from dataclasses import replace
from functools import partial

from lifecourse.expectations.split import HORIZON
from lifecourse.expectations.suite import Column, Rule, Suite, doubles

_MODEL = (
    Column("model", "VARCHAR", "delphi, age_sex, a further size of Delphi, or a comparator"),
    Column("seed", "INTEGER", "Delphi's training seed; 0 for every other model"),
)
_CODE = Column("code", "VARCHAR", "A disease, death, or a named outcome's token")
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
_VALID_CODES = Rule("invalid codes", "NOT is_outcome(code)")

AGE_SEX_RATES = Suite(
    "age_sex_rates",
    "The baseline: Nelson-Aalen rates of the training people, by outcome, sex and year of age.",
    (
        Column("outcome", "VARCHAR", "A token, or the first of several, as in I20+I21"),
        _SEX,
        Column("age_years", "INTEGER", "Completed years of age"),
        Column("n_cases", "BIGINT", "First occurrences at this age, while at risk"),
        Column("person_years", "DOUBLE", "Time at risk at this age"),
        Column("cumulative_hazard", "DOUBLE", "The Nelson-Aalen estimate at the end of this year of age"),
        Column("pooled_years", "INTEGER", "How many years of age the rate is taken from"),
        Column("rate_per_year", "DOUBLE", "The rate that the baseline forecasts"),
    ),
    key=("outcome", "sex", "age_years"),
    rules=(
        Rule("invalid codes", "NOT is_outcome(outcome) AND NOT is_outcome(split_part(outcome, '+', 1))"),
        Rule("rates that are not positive and finite", "NOT (rate_per_year > 0 AND isfinite(rate_per_year))"),
        Rule("cases with nobody at risk", "n_cases > 0 AND (person_years <= 0 OR cumulative_hazard <= 0)"),
        Rule("negative counts or times", "least(n_cases, person_years, cumulative_hazard) < 0"),
    ),
)

AGE_SEX_CALENDAR = Suite(
    "age_sex_calendar",
    "How often each outcome was recorded in each year, against the level that the baseline forecasts.",
    (
        Column("outcome", "VARCHAR", "As in age_sex_rates"),
        Column("year_end", "DATE", "The last day of the twelve months. The earliest also stands for all before it"),
        Column("level", "DOUBLE", "That year's rate over rate_per_year of age_sex_rates"),
    ),
    key=("outcome", "year_end"),
    rules=(Rule("levels that are not positive and finite", "NOT (level > 0 AND isfinite(level))"),),
)

AUC = Suite(
    "auc",
    "Each model's AUC by disease, sex and gap: the mean over five-year age bands.",
    (
        *_MODEL,
        _CODE,
        Column("sex", "VARCHAR", "female, male or both", values=("female", "male", "both")),
        _GAP,
        Column("n_cases", "BIGINT", "Cases among the people scored, at any age; the same for every gap"),
        Column("auc", "DOUBLE", "The plain mean of the bands' AUCs"),
        *_INTERVAL,
        Column("n_cases_scored", "BIGINT", "Cases in the bands that the AUC rests on"),
        Column("n_bands", "INTEGER", "Bands of sex and age with enough cases and a control"),
        Column(
            "control_error", "DOUBLE", "The part of the standard error that is due to the controls, whom diseases share"
        ),
        Column(
            "sampling",
            "VARCHAR",
            "The rule for cases and controls: at_risk, or the authors'",
            values=("at_risk", "authors"),
        ),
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
        Column(
            "band_start_years",
            "INTEGER",
            "The youngest age of the band: at the event, or under the authors' rule at the token scored",
        ),
        Column("n_cases", "BIGINT", "Cases in the band"),
        Column(
            "n_controls",
            "BIGINT",
            "People at risk on their random day of the band; under the authors' rule, who never get it",
        ),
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

_POPULATION = Column("population", "VARCHAR", "validation, all, or the validation people of a subgroup by its name")
_OUTCOME = Column("outcome", "VARCHAR", "A disease, death or a named outcome")
IN_WINDOW = (*_MODEL, _POPULATION, HORIZON, _OUTCOME)
WINDOW_KEY = tuple(column.name for column in IN_WINDOW)
NOTICE = Column("notice", "VARCHAR", "What a model's owners require to be shown with its results", nullable=True)


_measures = partial(doubles, nullable=True)


def _shares(name: str, *columns: str) -> Rule:
    return Rule(f"{name} outside 0 to 1", " OR ".join(f"{column} NOT BETWEEN 0 AND 1" for column in columns))


_RISKS = _measures(
    predicted_risk="The mean risk of these people over the whole window",
    observed_risk="The share with the outcome by the end of the window, weighted for censoring",
)

EXPECTED_OVER_OBSERVED = _measures(
    expected_over_observed="expected_cases over n_cases",
    ratio_low="Lower end of that ratio's 95% interval",
    ratio_high="Upper end of that ratio's 95% interval; null with no case",
)
VERDICT = Column(
    "calibration",
    "VARCHAR",
    "too_high or too_low: the ratio is outside 0.8 to 1.25 and its interval excludes 1. "
    "good: the interval is within 0.8 to 1.25. Otherwise uncertain",
    values=("good", "uncertain", "too_high", "too_low"),
)

LONGITUDINAL = Suite(
    "longitudinal",
    "Each model's risks at the cut-off or the index dates, against what happened in the outcome window.",
    (
        *IN_WINDOW,
        Column("n_people", "BIGINT", "People with a score who are at risk when the window opens"),
        Column("n_cases", "BIGINT", "Those who first have it in the window"),
        Column("n_censored", "BIGINT", "Those seen for only part of the window, and so neither case nor control"),
        *_measures(expected_cases="The sum of the people's risks while they are seen"),
        *EXPECTED_OVER_OBSERVED,
        *_measures(auc="The chance that a case has a higher risk than a control, without the censored"),
        *(replace(column, nullable=True) for column in _INTERVAL),
        *_measures(
            average_precision="The mean precision at the risks of the cases, likewise",
            weighted_auc="The AUC, weighted for censoring. The report shows this one",
            weighted_ci_low="Lower end of the weighted AUC's 95% interval",
            weighted_ci_high="Upper end of the weighted AUC's 95% interval",
            weighted_average_precision="The average precision, weighted for censoring",
        ),
        *_RISKS,
        *_measures(
            brier_score="The mean squared difference of risk and outcome, weighted for censoring",
            calibration_slope="Of the outcome on the logit of the risk. Under 1, the risks are too extreme",
            calibration_slope_low="Lower end of the slope's 95% interval",
            calibration_slope_high="Upper end of the slope's 95% interval",
            calibration_intercept="With the slope held at 1. Above 0, the risks are too low",
            calibration_intercept_low="Lower end of the intercept's 95% interval",
            calibration_intercept_high="Upper end of the intercept's 95% interval",
        ),
        NOTICE,
    ),
    key=WINDOW_KEY,
    rules=(
        _AUC_WITHIN_INTERVAL,
        Rule("counts that do not add up", "least(n_cases, n_censored) < 0 OR n_cases + n_censored > n_people"),
        Rule("expected cases below 0 or above the people", "expected_cases NOT BETWEEN 0 AND n_people * 1.0001"),
        _shares("average precisions", "average_precision"),
        _shares("weighted measures", "weighted_auc", "weighted_average_precision", "brier_score"),
        _shares("risks", "predicted_risk", "observed_risk"),
        Rule(
            "slopes or intercepts that are not finite",
            "NOT (isfinite(calibration_slope) AND isfinite(calibration_intercept))",
        ),
        Rule("AUCs with no case or no control", "auc IS NOT NULL AND n_cases IN (0, n_people - n_censored)"),
    ),
)

LONGITUDINAL_TOTALS = Suite(
    "longitudinal_totals",
    "The sums of longitudinal over all diseases, however rare, without death and the named outcomes.",
    (
        *_MODEL,
        _POPULATION,
        HORIZON,
        Column("n_cases", "BIGINT", "First diagnoses in the window, of the diseases that the model knows"),
        Column("n_people_with_cases", "BIGINT", "People with one or more of them"),
        *doubles(expected_cases="The sum of the risks of those diseases"),
        *EXPECTED_OVER_OBSERVED,
        *doubles(dispersion="The variance of n_cases over a Poisson count's. Above 1, cases cluster in people"),
        VERDICT,
        Column("diseases_judged", "INTEGER", "Diseases with 25 expected cases or more"),
        Column("diseases_too_high", "INTEGER", "Those whose own ratio is too high, by the rule of calibration"),
        Column("diseases_too_low", "INTEGER", "Those whose own ratio is too low"),
    ),
    key=("model", "seed", "population", "horizon_years"),
    rules=(
        Rule("counts that do not add up", "n_people_with_cases NOT BETWEEN 0 AND n_cases"),
        Rule("ratios outside their interval", "expected_over_observed NOT BETWEEN ratio_low AND ratio_high"),
    ),
)

CALIBRATION_DECILES = Suite(
    "calibration_deciles",
    "Predicted against observed risk in the outcome window, by tenths of the predicted risk.",
    (
        *IN_WINDOW,
        Column("decile", "INTEGER", "From 1, the lowest risks, to 10. Equal risks share one, so some may be absent"),
        Column("n_people", "BIGINT", "People in it, the censored included"),
        Column("n_cases", "BIGINT", "Those who first have the outcome in the window"),
        *_RISKS,
        *_measures(observed_low="Lower end of observed_risk's 95% interval", observed_high="Its upper end"),
    ),
    key=(*WINDOW_KEY, "decile"),
    rules=(
        Rule("counts that do not add up", "n_cases NOT BETWEEN 0 AND n_people OR decile NOT BETWEEN 1 AND 10"),
        _shares("risks", "predicted_risk", "observed_risk"),
    ),
)

NET_BENEFIT = Suite(
    "net_benefit",
    "Decision curves: what is gained by acting on everyone whose risk reaches a threshold, weighted for censoring.",
    (
        *IN_WINDOW,
        Column("threshold", "DOUBLE", "The risk in the window from which one acts"),
        Column("share_above", "DOUBLE", "The share of people whose risk reaches it"),
        Column("net_benefit", "DOUBLE", "True positives, less false ones times the threshold's odds, per person"),
        Column("net_benefit_of_all", "DOUBLE", "The same for acting on everyone. Acting on nobody gives 0"),
    ),
    key=(*WINDOW_KEY, "threshold"),
    rules=(Rule("more benefit than people acted on", "NOT (net_benefit <= share_above AND share_above < 1.0001)"),),
)

PAIRED_AUC = Suite(
    "paired_auc",
    "DeLong's test of two models' AUCs in the outcome window, on the people whom both score, weighted for censoring.",
    (
        *IN_WINDOW,
        Column("other_model", "VARCHAR", "The model that it is compared with"),
        Column("other_seed", "INTEGER", "That model's training seed"),
        Column("n_cases", "BIGINT", "Cases that both models score"),
        Column("n_controls", "BIGINT", "Controls that both models score"),
        *_measures(
            auc="The model's AUC on these people",
            other_auc="The other model's",
            average_precision="The model's average precision on these people",
            other_average_precision="The other model's",
            auc_difference="auc less other_auc",
            difference_low="Lower end of the difference's 95% interval",
            difference_high="Upper end of the difference's 95% interval",
            z="The difference over its standard error; null with a lone case or control",
            p_value="Two-sided, and not corrected for the number of tests",
            p_holm="After Holm's correction, over all horizons, outcomes and other models of this model and population",
        ),
        NOTICE,
    ),
    key=(*WINDOW_KEY, "other_model", "other_seed"),
    rules=(
        Rule("pairs with no case or no control", "least(n_cases, n_controls) < 1"),
        _shares("measures", "auc", "other_auc", "average_precision", "other_average_precision", "p_value"),
    ),
)

COMPARATOR_COVERAGE = Suite(
    "comparator_coverage",
    "Whom each comparator scored, why it left people out, and why it was skipped if it was.",
    (
        _MODEL[0],
        Column("status", "VARCHAR", "scored, not_scored or skipped", values=("scored", "not_scored", "skipped")),
        *(replace(column, nullable=True) for column in (_POPULATION, HORIZON, _OUTCOME)),
        Column("reason", "VARCHAR", "Why these people have no score, or why the comparator has no rows", nullable=True),
        Column("n_people", "BIGINT", "Of those followed, and free of the outcome, when the window opens", True),
        Column("n_cases", "BIGINT", "Those among them who first have it in the window", nullable=True),
    ),
    key=("model", "population", "horizon_years", "outcome", "reason"),
    rules=(
        Rule("omissions with no reason", "(reason IS NULL) <> (status = 'scored')"),
        Rule("counts that do not add up", "(n_people IS NULL) <> (status = 'skipped') OR n_cases > n_people"),
    ),
)


def of_one_model(suite: Suite, model: str) -> Suite:
    return replace(suite, table=f"{suite.table}_{model}", description=f"The rows of {suite.table} for {model}.")
