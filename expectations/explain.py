"""Suites of the tables that explain a Delphi model: the map of diseases, SHAP, and its two classical checks."""

from lifecourse.expectations.suite import PERSON_ID, Column, Rule, Suite, doubles, known_people


def _counts(**descriptions: str) -> list[Column]:
    return [Column(name, "BIGINT", description) for name, description in descriptions.items()]


def _positive(*names: str) -> Rule:
    violation = " OR ".join(f"{name} <= 0 OR NOT isfinite({name})" for name in names)
    return Rule(f"{' or '.join(names)} not a positive number", violation)


def _estimate(prefix: str, description: str) -> list[Column]:
    lower = "Lower end of its 95% interval, which is widened for a pair that SHAP picked and the study does not name"
    described = {"ratio": description, "ci_low": lower, "ci_high": "Upper end of it"}
    return doubles(nullable=True, **{f"{prefix}_{name}": text for name, text in described.items()})


def _within_interval(prefix: str) -> Rule:
    return Rule(
        f"{prefix}_ratio outside its interval", f"{prefix}_ratio NOT BETWEEN {prefix}_ci_low AND {prefix}_ci_high"
    )


_CODE = Column("code", "VARCHAR", "A disease, or death")
_TOKEN = Column("token", "VARCHAR", "The earlier event: a disease, a sex or a level of lifestyle")
_OUTCOME = Column("outcome", "VARCHAR", "A disease, or death")
_BAND = (
    Column("years_since_low", "DOUBLE", "The band holds times of over this many years since the token was known"),
    Column("years_since_high", "DOUBLE", "And of up to this many; null for the last band", nullable=True),
)

DISEASE_MAP = Suite(
    "disease_map",
    "Each disease's place on a UMAP of the model's token embeddings, with its chapter and its incidence in the cohort.",
    (
        _CODE,
        Column("name", "VARCHAR", "The code's title"),
        Column("chapter", "VARCHAR", "The ICD-10 chapter's numeral and title, Death, or Other codes"),
        *doubles(x="The first UMAP coordinate; null for a model too small to map", y="The second", nullable=True),
        *_counts(n_people="People who were ever at risk", n_cases="First occurrences while at risk"),
        *doubles(person_years="Time at risk"),
        *doubles(rate_per_year="n_cases over person_years", nullable=True),
    ),
    key=("code",),
    rules=(
        Rule("coordinates that are not numbers", "NOT isfinite(x + y)"),
        Rule("counts that do not add up", "n_cases NOT BETWEEN 0 AND n_people OR person_years < 0"),
    ),
)

DISEASE_NEIGHBOURS = Suite(
    "disease_neighbours",
    "The ten diseases whose embeddings are nearest to each disease's.",
    (
        _CODE,
        Column("rank", "INTEGER", "1 for the nearest"),
        Column("neighbour", "VARCHAR", "The other disease"),
        *doubles(cosine_similarity="Of the two embeddings, before UMAP"),
        *_counts(n_cases="Cases of code in the cohort", n_neighbour_cases="Cases of neighbour in the cohort"),
    ),
    key=("code", "rank"),
    rules=(
        Rule("similarities outside -1 to 1", "cosine_similarity NOT BETWEEN -1 AND 1"),
        Rule("diseases that are their own neighbour", "code = neighbour"),
    ),
)

SHAP_VALUES = Suite(
    "shap_values",
    "What each of a person's tokens adds to their ten highest rates, at the end of their follow-up.",
    (
        PERSON_ID,
        Column("age_days", "INTEGER", "The age at which the rates are explained"),
        _OUTCOME,
        *doubles(
            rate_per_year="The model's rate at that age",
            masked_rate_per_year="The same with every token masked: no events, and the other sex",
        ),
        Column("token", "VARCHAR", "An earlier event, or other_records for all drugs, procedures and measurements"),
        Column("token_age_days", "INTEGER", "The age at which the token became known"),
        *doubles(
            shap_value="The token's share of log(rate_per_year / masked_rate_per_year)",
            rate_ratio="exp(shap_value)",
        ),
    ),
    key=("person_id", "outcome", "token"),
    rules=(
        known_people("follow_up"),
        _positive("rate_per_year", "masked_rate_per_year", "rate_ratio"),
        Rule("tokens after the age explained", "token_age_days > age_days"),
    ),
)

_EFFECT = (
    *_counts(n_people="People who, on the day drawn from their time at risk, had the token and not the outcome"),
    *doubles(rate_ratio="exp of their mean SHAP value, weighted by time at risk"),
    *doubles(shap_sd="The weighted standard deviation of those values; null for one person", nullable=True),
)
_EFFECT_RULES = (_positive("rate_ratio", "n_people"), Rule("tokens that explain themselves", "token = outcome"))

SHAP_EFFECTS = Suite(
    "shap_effects",
    "By how much the model multiplies each outcome's rate for each earlier token, on average. Not a causal effect.",
    (_TOKEN, _OUTCOME, *_EFFECT),
    key=("token", "outcome"),
    rules=_EFFECT_RULES,
)

SHAP_EFFECTS_BY_TIME = Suite(
    "shap_effects_by_time",
    "shap_effects by the time since the token. The first band rests on days that are drawn for it alone.",
    (_TOKEN, _OUTCOME, *_BAND, *_EFFECT),
    key=("token", "outcome", "years_since_low"),
    rules=_EFFECT_RULES,
)

RECORD_EFFECTS = Suite(
    "record_effects",
    "By how much the model multiplies a rate for a drug, procedure or measurement, given the others. Not a causal "
    "effect. A pair with no row has none.",
    (
        Column("token", "VARCHAR", "The drug, procedure or measurement"),
        _OUTCOME,
        Column(
            "contrast",
            "VARCHAR",
            "recorded today against never, or a value that is one standard deviation higher in normal scores",
            values=("recorded", "one_sd_higher"),
        ),
        Column("years_ahead", "INTEGER", "Years since the record, with nothing known of later ones"),
        *_counts(n_people="People of this cohort with the record"),
        *doubles(rate_ratio="The ratio of the model's rates"),
    ),
    key=("token", "outcome", "contrast", "years_ahead"),
    rules=(_positive("rate_ratio"),),
)

_THREE_ESTIMATES = (
    *_counts(n_shap_people="People behind shap_ratio"),
    *doubles(shap_ratio="The rate ratio by SHAP", nullable=True),
    *_counts(
        n_people="People at risk of the outcome in the Cox model",
        n_cases="Cases among them",
        n_exposed="Those of the people who were at risk after the token",
        n_exposed_cases="Cases after the token",
    ),
    *_estimate("cox", "The hazard ratio of the penalised Cox model; null unless there are cases with and without"),
    *_counts(
        n_matched="People at risk after the token for whom five controls were found",
        n_matched_cases="Cases among them",
        n_controls="Different people among their controls",
        n_control_cases="Cases among those",
    ),
    *_estimate("nelson_aalen", "The hazard of the matched over that of their controls; null unless both have cases"),
)
_ESTIMATE_RULES = (
    _positive("shap_ratio", "cox_ratio", "nelson_aalen_ratio"),
    _within_interval("cox"),
    _within_interval("nelson_aalen"),
    Rule(
        "counts that do not add up",
        "n_exposed_cases > least(n_cases, n_exposed) OR n_exposed > n_people OR n_matched > n_exposed "
        "OR n_matched_cases > n_exposed_cases OR n_control_cases > n_controls",
    ),
)

EFFECT_CHECKS = Suite(
    "effect_checks",
    "SHAP, a Cox model and a matched Nelson-Aalen ratio side by side, for the strongest and the named pairs. "
    "None is a causal effect.",
    (
        _TOKEN,
        _OUTCOME,
        Column("shap_rank", "INTEGER", "1 for the strongest pair; null beyond the 20 strongest", nullable=True),
        Column("is_named", "BOOLEAN", "Whether the study names the pair under [explain]"),
        *_THREE_ESTIMATES,
        Column("cox_adjusted_for", "VARCHAR", "The other tokens in the Cox model, beside age and the strata"),
    ),
    key=("token", "outcome"),
    rules=_ESTIMATE_RULES,
)

EFFECT_CHECKS_BY_TIME = Suite(
    "effect_checks_by_time",
    "effect_checks by the time since the token. Only n_people and n_cases are of all times.",
    (_TOKEN, _OUTCOME, *_BAND, *_THREE_ESTIMATES),
    key=("token", "outcome", "years_since_low"),
    rules=_ESTIMATE_RULES,
)

EFFECT_CURVES = Suite(
    "effect_curves",
    "The smoothed Nelson-Aalen hazards of people with a token and of their controls, by the time since it.",
    (
        _TOKEN,
        _OUTCOME,
        *doubles(years_since="The centre of the Gaussian kernel, whose standard deviation is a year"),
        *_counts(
            n_matched="People with the token who were at risk within two years of that time",
            n_matched_cases="Cases among them in those years",
            n_controls="Different controls who were at risk in those years",
            n_control_cases="Cases among those",
        ),
        *doubles(rate_per_year="The smoothed hazard after the token", control_rate_per_year="That of the controls"),
        *_estimate("nelson_aalen", "The first over the second; null unless both groups have cases in those years"),
    ),
    key=("token", "outcome", "years_since"),
    rules=(
        _positive("nelson_aalen_ratio"),
        _within_interval("nelson_aalen"),
        Rule("counts that do not add up", "n_matched_cases > n_matched OR n_control_cases > n_controls"),
    ),
)
