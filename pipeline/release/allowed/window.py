"""The measures in a window after the cut-off, or after recruitment."""

import polars as pl

from lifecourse.expectations import evaluation, learned
from lifecourse.release.rules import (
    AUC_WITH_INTERVAL,
    BOTH_SIDES,
    BRIER_SCORE,
    COEFFICIENT,
    COUNT,
    FITTED,
    HIGH,
    INTERCEPT,
    LOW,
    MODELLED,
    OBSERVED_INTERVAL,
    OBSERVED_RISK,
    P_VALUE,
    SCORE,
    Rounding,
    Treatment,
    digits,
    each,
    exact,
    expected,
    expected_over_observed,
    precision,
    rate_ratio,
    recomputed,
    sheet,
)


def _net_benefit(true: pl.Expr, false: pl.Expr) -> pl.Expr:
    return (true - false * pl.col("threshold") / (1 - pl.col("threshold"))) / pl.col("n_people")


def _expected_in_all(column: pl.Expr, rounding: Rounding) -> pl.Expr:
    """Scale the expected total by the rounding of the observed one, which preserves their ratio.

    If the suppressed rows expect few cases, the released rows give the unscaled total away, and with it the exact
    cases. Then the total is only rounded.
    """
    scaled = column * pl.col("n_cases") / exact("n_cases")
    return pl.when(rounding.is_met("expected_unreleased")).then(scaled).otherwise(column.round()).round_sig_figs(3)


_EXPECTED = expected("n_people").needing(*FITTED)
_WINDOW = "model seed population horizon_years outcome"
SHEETS = (
    sheet(
        evaluation.LONGITUDINAL,
        f"{_WINDOW} notice",
        ("n_cases", "n_people - n_cases - n_censored"),
        each(COUNT, "n_people n_cases n_censored"),
        AUC_WITH_INTERVAL,
        {"weighted_auc": SCORE, "weighted_ci_low": LOW, "weighted_ci_high": HIGH, "expected_cases": _EXPECTED},
        expected_over_observed(lambda rounding: _EXPECTED.value(exact("expected_cases"), rounding)),
        each(precision("auc"), "average_precision weighted_average_precision"),
        {"predicted_risk": MODELLED, "observed_risk": OBSERVED_RISK, "brier_score": BRIER_SCORE},
        each(COEFFICIENT, "calibration_slope calibration_slope_low calibration_slope_high"),
        each(INTERCEPT.needing(*FITTED), "calibration_intercept calibration_intercept_low calibration_intercept_high"),
        supporting=FITTED,
    ),
    sheet(
        evaluation.LONGITUDINAL_TOTALS,
        "model seed population horizon_years calibration diseases_judged diseases_too_high diseases_too_low",
        ("n_cases", "n_people_with_cases"),
        each(COUNT, "n_cases n_people_with_cases"),
        {
            "expected_cases": Treatment(
                "To 3 significant digits. Scaled to the rounded n_cases where suppressed rows expect a count that is "
                "not small, and otherwise a whole number",
                _expected_in_all,
                FITTED,
            ),
            "dispersion": digits(2),
        },
        expected_over_observed(
            lambda rounding: _expected_in_all(exact("expected_cases"), rounding), exact("dispersion").round_sig_figs(2)
        ),
        supporting=("expected_unreleased", *FITTED),
        shaping="Summed before suppression. The verdict in calibration is that of the exact counts.",
    ),
    sheet(
        evaluation.CALIBRATION_DECILES,
        f"{_WINDOW} decile",
        BOTH_SIDES,
        {"n_people": COUNT, "n_cases": COUNT, "predicted_risk": MODELLED, "observed_risk": OBSERVED_RISK},
        OBSERVED_INTERVAL,
        supporting=FITTED,
        shaping="A tenth with too few cases is pooled with its neighbours; decile is the lowest of a pool.",
    ),
    sheet(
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
        supporting=("n_people", "n_cases", "n_true", "n_true_seen", "n_false"),
    ),
    sheet(
        evaluation.PAIRED_AUC,
        f"{_WINDOW} other_model other_seed notice",
        ("n_cases", "n_controls"),
        each(COUNT, "n_cases n_controls"),
        each(SCORE, "auc other_auc auc_difference"),
        {"average_precision": precision("auc"), "other_average_precision": precision("other_auc")},
        {"difference_low": LOW, "difference_high": HIGH, "z": COEFFICIENT},
        each(P_VALUE, "p_value p_holm"),
    ),
    sheet(
        evaluation.COMPARATOR_COVERAGE,
        "model status population horizon_years outcome reason",
        (),
        {"n_people": COUNT, "n_cases": COUNT.needing("n_people - n_cases")},
        shaping="A row with few people is left out, and the reason for skipping a comparator is replaced.",
    ),
    sheet(
        learned.COX_HAZARD_RATIOS,
        "outcome predictor term is_log",
        BOTH_SIDES,
        {"per": digits(3), "n_people": COUNT, "n_cases": COUNT},
        each(rate_ratio("hazard_ratio", "n_cases"), "hazard_ratio ci_low ci_high"),
        shaping="A yes-or-no term that nearly all cases have is left out.",
    ),
    sheet(
        learned.RECRUITMENT_AUC,
        "model outcome sex horizon_years notice",
        BOTH_SIDES,
        each(COUNT, "n_people n_cases n_missing"),
        AUC_WITH_INTERVAL,
        {"delphi_auc": SCORE, "p_value": P_VALUE},
        withheld=("n_bands",),
        shaping="The rows of women and of men leave as a pair or not at all.",
    ),
)
