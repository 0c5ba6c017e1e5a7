"""The allow-list: the tables and columns that may leave, and what each rests on. Anything not named here stays."""

from dataclasses import replace

import polars as pl

from lifecourse.assets.release.rules import (
    BRIER_SCORE,
    COEFFICIENT,
    COUNT,
    HIGH,
    INTERCEPT,
    LABEL,
    LOW,
    OBSERVED_RISK,
    QUARTILE,
    SCORE,
    Sheet,
    Treatment,
    digits,
    expected,
    precision,
    ratio,
    ratio_limit,
    recomputed,
    score,
)
from lifecourse.expectations import bands, behrt, evaluation, explain, extract, learned, model, split
from lifecourse.expectations.release import POPULATION
from lifecourse.expectations.suite import Suite

_COPIED = Treatment("Taken or worked out from the released auc.csv", lambda column, _: column.round(3))
_P_VALUE = digits(2)
_LOSS = digits(5)
_AUC = {"auc": SCORE, "ci_low": LOW, "ci_high": HIGH}
_BOTH_SIDES = ("n_cases", "n_people - n_cases")


def _each(treatment: Treatment, names: str) -> dict[str, Treatment]:
    return dict.fromkeys(names.split(), treatment)


def _sheet(
    suite: Suite, labels: str, needs: tuple[str, ...], *columns: dict[str, Treatment], **others: tuple[str, ...] | str
) -> Sheet:
    named = _each(LABEL, labels) | {name: treatment for part in columns for name, treatment in part.items()}
    in_order = {column.name: named[column.name] for column in suite.columns if column.name in named}
    return Sheet(suite, needs, in_order, **others)  # type: ignore[arg-type]


def _net_benefit(true: pl.Expr, false: pl.Expr) -> pl.Expr:
    return (true - false * pl.col("threshold") / (1 - pl.col("threshold"))) / pl.col("n_people")


_ATTRITION = _sheet(
    extract.ATTRITION,
    "step unit reason step_number",
    ("n_in",),
    {"count": COUNT.needing("n_in - count"), "n_in": COUNT, "n_out": COUNT},
    shaping="A reason with a small count has no row.",
)

_COHORT = (
    _ATTRITION,
    replace(_ATTRITION, suite=split.CUTOFF_ATTRITION),
    _sheet(
        extract.QUALITY_PROFILE,
        "section step measure source year",
        ("count", "out_of - count", "n_people"),
        {"count": COUNT, "out_of": COUNT, "share": ratio("count", "out_of")},
        backing=("n_people",),
    ),
    _sheet(
        POPULATION,
        "split",
        ("n_people",),
        _each(COUNT, "n_people n_diagnoses person_years"),
        {name: COUNT.needing(f"n_people - {name}") for name in ("n_female", "n_deaths")},
        *(
            _each(QUARTILE, f"{name}_q25 {name}_median {name}_q75")
            for name in ("entry_age_years", "exit_age_years", "diagnoses")
        ),
    ),
    _sheet(
        model.TRAINING_CURVE,
        "step is_best",
        ("n_train",),
        {"train_loss": _LOSS, "tuning_loss": _LOSS.needing("n_tuning")},
        backing=("n_train", "n_tuning"),
    ),
)

_BY_BAND = (
    _sheet(
        evaluation.AUC,
        "model seed code sex gap_months",
        ("n_cases", "n_cases_scored", "n_controls"),
        _each(COUNT, "n_cases n_cases_scored"),
        _AUC,
        withheld=("n_bands",),
        backing=("n_controls",),
        shaping="The rows of women and of men leave as a pair or not at all.",
    ),
    _sheet(
        bands.AUC_EXTERNAL,
        "model seed code sex gap_months internal_cohort",
        (),
        _each(_COPIED, "n_cases auc ci_low ci_high internal_n_cases internal_auc internal_ci_low internal_ci_high"),
        _each(_COPIED, "auc_difference difference_ci_low difference_ci_high"),
    ),
    _sheet(
        bands.AUC_PUBLISHED,
        "model seed code sex gap_months publication variant published_auc",
        (),
        _each(_COPIED, "n_cases auc ci_low ci_high auc_difference"),
    ),
    _sheet(
        bands.AUC_SUBGROUPS,
        "model seed gap_months code grouping_name subgroup is_outlier",
        ("n_cases", "n_controls"),
        _each(COUNT, "n_cases n_controls"),
        _AUC,
        {"auc_difference": SCORE},
        _each(COEFFICIENT, "z paper_z"),
        _each(_P_VALUE, "p_value p_bonferroni paper_p_bonferroni"),
        withheld=("n_bands",),
        shaping="Contrasts and tests are blank unless every subgroup that they compare leaves.",
    ),
    _sheet(
        bands.SUBGROUP_TESTS,
        "model seed gap_months code grouping_name subgroups_differ",
        ("n_cases", "n_controls"),
        _each(digits(3), "chi_squared paper_chi_squared"),
        _each(_P_VALUE, "p_value p_bonferroni paper_p_bonferroni"),
        withheld=("n_subgroups", "degrees_of_freedom"),
        backing=("n_cases", "n_controls"),
        shaping="The counts are those of the smallest subgroup.",
    ),
    _sheet(
        bands.INCIDENCE,
        "model seed code sex age_years",
        ("n_cases", "person_years"),
        _each(COUNT, "n_cases person_years"),
        {"observed_rate_per_year": ratio("n_cases", "person_years"), "modelled_rate_per_year": digits(3)},
        {"expected_cases": expected("person_years")},
        shaping="Years of age are pooled in fives; age_years is the middle one, so 52 is 50 to 54.",
    ),
    _sheet(
        bands.INCIDENCE_CROSS_ENTROPY,
        "model seed sex age_years",
        ("n_cases / 10",),  # one person can have many
        {"n_cases": COUNT},
        _each(digits(3), "cross_entropy entropy"),
        withheld=("n_diseases",),
    ),
    _sheet(
        bands.CALIBRATION_BANDS,
        "model seed code bin_low_per_year bin_high_per_year",
        ("n_cases", "person_years"),
        _each(COUNT, "n_cases person_years"),
        {"observed_rate_per_year": ratio("n_cases", "person_years"), "modelled_rate_per_year": digits(3)},
        {"expected_cases": expected("person_years")},
        withheld=("sex", "band_start_years"),
        shaping="Sexes and ages are pooled, and a bin with too few cases is pooled with its neighbours.",
    ),
)

_WINDOW = "model seed population horizon_years outcome"
_IN_WINDOW = (
    _sheet(
        evaluation.LONGITUDINAL,
        f"{_WINDOW} notice",
        ("n_cases", "n_people - n_cases - n_censored"),
        _each(COUNT, "n_people n_cases n_censored"),
        _AUC,
        {"weighted_auc": SCORE, "expected_cases": expected("n_people")},
        _each(precision("auc"), "average_precision weighted_average_precision"),
        {"predicted_risk": digits(3), "observed_risk": OBSERVED_RISK, "brier_score": BRIER_SCORE},
        _each(COEFFICIENT, "calibration_slope calibration_slope_low calibration_slope_high"),
        _each(INTERCEPT, "calibration_intercept calibration_intercept_low calibration_intercept_high"),
    ),
    _sheet(
        evaluation.CALIBRATION_DECILES,
        f"{_WINDOW} decile",
        _BOTH_SIDES,
        {"n_people": COUNT, "n_cases": COUNT, "predicted_risk": digits(3), "observed_risk": OBSERVED_RISK},
        shaping="A tenth with too few cases is pooled with its neighbours; decile is the lowest of a pool.",
    ),
    _sheet(
        evaluation.NET_BENEFIT,
        f"{_WINDOW} threshold",
        ("n_true_seen", "n_true", "n_false", "n_cases - n_true", "n_people - n_cases - n_false"),
        {
            "share_above": recomputed(
                "from the rounded true and false positives",
                lambda _: (pl.col("n_true") + pl.col("n_false")) / pl.col("n_people"),
            ),
            "net_benefit": recomputed(
                "from the rounded true and false positives",
                lambda _: _net_benefit(pl.col("n_true"), pl.col("n_false")),
            ),
            "net_benefit_of_all": recomputed(
                "from the rounded cases and people",
                lambda _: _net_benefit(pl.col("n_cases"), pl.col("n_people") - pl.col("n_cases")),
            ),
        },
        backing=("n_people", "n_cases", "n_true", "n_true_seen", "n_false"),
    ),
    _sheet(
        evaluation.PAIRED_AUC,
        f"{_WINDOW} other_model other_seed notice",
        ("n_cases", "n_controls"),
        _each(COUNT, "n_cases n_controls"),
        _each(SCORE, "auc other_auc auc_difference"),
        {"average_precision": precision("auc"), "other_average_precision": precision("other_auc")},
        {"difference_low": LOW, "difference_high": HIGH, "z": COEFFICIENT, "p_value": _P_VALUE},
    ),
    _sheet(
        evaluation.COMPARATOR_COVERAGE,
        "model status population horizon_years outcome reason",
        (),
        {"n_people": COUNT, "n_cases": COUNT.needing("n_people - n_cases")},
        shaping="A row with few people is left out, and a reason for skipping that could hold a count is replaced.",
    ),
    _sheet(
        learned.RECRUITMENT_AUC,
        "model outcome sex horizon_years",
        _BOTH_SIDES,
        _each(COUNT, "n_people n_cases n_missing"),
        _AUC,
        {"delphi_auc": SCORE, "p_value": _P_VALUE},
        withheld=("n_bands",),
        shaping="The rows of women and of men leave as a pair or not at all.",
    ),
)

_CELL = "training pretraining pretraining_min_visits min_visits"
_NEXT_VISIT = (
    _each(COUNT, "n_people n_people_new n_train"),
    {"average_precision": SCORE, **_AUC},
    _each(score("n_people_new"), "new_average_precision new_auc"),
)
_NEW_CASES = ("n_cases_new", "n_people_new - n_cases_new")
_BEHRT = (
    _sheet(behrt.NEXT_VISIT, f"{_CELL} seed is_main", ("n_people", "n_train"), *_NEXT_VISIT),
    _sheet(behrt.NEXT_VISIT_SUMMARY, f"{_CELL} seeds is_main", ("n_people", "n_train"), *_NEXT_VISIT),
    _sheet(
        behrt.NEXT_VISIT_DIFFERENCES,
        f"{_CELL} against",
        ("n_people",),
        {"n_people": COUNT, "difference": SCORE, "ci_low": LOW, "ci_high": HIGH},
    ),
    _sheet(
        behrt.NEXT_VISIT_GROUPS,
        f"{_CELL} disease_group name",
        _BOTH_SIDES,
        _each(COUNT, "n_people n_cases n_people_new"),
        {"average_precision": precision("auc"), "auc": SCORE, "n_cases_new": COUNT.needing(*_NEW_CASES)},
        {"new_average_precision": precision("new_auc", *_NEW_CASES), "new_auc": score(*_NEW_CASES)},
    ),
    _sheet(
        behrt.NEXT_VISIT_CENTRES,
        "min_visits centre",
        ("n_people", "n_train"),
        _each(COUNT, "n_people n_train"),
        _each(SCORE, "local_average_precision federated_average_precision central_average_precision gain"),
        {"ci_low": LOW, "ci_high": HIGH},
    ),
    _sheet(
        behrt.BEHRT_CURVE,
        f"stage {_CELL} seed round is_best bytes_sent",
        ("n_train",),
        {"n_train": COUNT, "n_tuning": COUNT, "train_loss": _LOSS, "tuning_score": score("n_tuning")},
    ),
    _sheet(
        behrt.BEHRT_TRAFFIC,
        f"stage {_CELL} seed rounds centres centres_per_round model_bytes bytes_sent",
        ("n_train",),
        {"n_train": COUNT},
    ),
)


def _hazard_ratio(method: str, cases: tuple[str, ...], *needs: str) -> dict[str, Treatment]:
    limit = ratio_limit(f"{method}_ratio", *cases).needing(*needs)
    return {f"{method}_ratio": digits(2).needing(*needs), **_each(limit, f"{method}_ci_low {method}_ci_high")}


def _cases_among(people: str, cases: str) -> dict[str, Treatment]:
    return {people: COUNT, cases: COUNT.needing(f"{people} - {cases}")}


_MATCHED = ("n_matched_cases", "n_control_cases", "n_matched - n_matched_cases", "n_controls - n_control_cases")
_NELSON_AALEN = (
    _cases_among("n_matched", "n_matched_cases"),
    _cases_among("n_controls", "n_control_cases"),
    _hazard_ratio("nelson_aalen", _MATCHED[:2], *_MATCHED),
)
_EXPOSED = ("n_exposed_cases", "n_exposed - n_exposed_cases", "n_cases - n_exposed_cases")
_THREE_ESTIMATES = (
    _each(COUNT, "n_shap_people n_people n_cases n_exposed"),
    {"shap_ratio": digits(3).needing("n_shap_people"), "n_exposed_cases": COUNT.needing(*_EXPOSED)},
    _hazard_ratio("cox", _EXPOSED[:1], *_EXPOSED),
    *_NELSON_AALEN,
)
_EFFECT = {"n_people": COUNT, "rate_ratio": digits(3), "shap_sd": digits(2)}
_YEARS = "years_since_low years_since_high"
_EXPLAIN = (
    _sheet(
        explain.DISEASE_MAP,
        "code name chapter",
        _BOTH_SIDES,
        _each(COEFFICIENT, "x y"),
        _each(COUNT, "n_people n_cases person_years"),
        {"rate_per_year": ratio("n_cases", "person_years")},
    ),
    _sheet(
        explain.DISEASE_NEIGHBOURS,
        "code rank neighbour",
        ("n_cases", "n_neighbour_cases"),
        {"cosine_similarity": SCORE, "n_cases": COUNT, "n_neighbour_cases": COUNT},
    ),
    # A model knows every code that one training person has, so an outcome's mere row would tell of that person.
    *(
        _sheet(suite, labels, ("n_people", "n_outcome_cases"), _EFFECT, backing=("n_outcome_cases",))
        for suite, labels in (
            (explain.SHAP_EFFECTS, "token outcome"),
            (explain.SHAP_EFFECTS_BY_TIME, f"token outcome {_YEARS}"),
        )
    ),
    _sheet(
        explain.EFFECT_CHECKS,
        "token outcome shap_rank is_named",
        (*_BOTH_SIDES, "n_exposed"),
        *_THREE_ESTIMATES,
        withheld=("cox_adjusted_for",),
    ),
    _sheet(explain.EFFECT_CHECKS_BY_TIME, f"token outcome {_YEARS}", (*_BOTH_SIDES, "n_exposed"), *_THREE_ESTIMATES),
    _sheet(
        explain.EFFECT_CURVES,
        "token outcome years_since",
        _MATCHED,
        _each(digits(2), "rate_per_year control_rate_per_year"),
        *_NELSON_AALEN,
    ),
)

SHEETS = {sheet.suite.table: sheet for sheet in (*_COHORT, *_BY_BAND, *_IN_WINDOW, *_EXPLAIN, *_BEHRT)}

# A table with a person_id needs no reason.
WITHHELD = {
    "age_sex_rates": "Its hazards and rates give back the cases of each year of age.",
    "auc_bands": "A small band's AUC could be had from the mean and the other bands.",
    "auc_chapters": "It counts rare diseases. The report draws the chapters from the released auc.",
}
