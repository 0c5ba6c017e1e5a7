"""The measures by sex and age band."""

from lifecourse.expectations import bands, evaluation, report
from lifecourse.release.rules import (
    AUC_WITH_INTERVAL,
    COEFFICIENT,
    COUNT,
    FITTED,
    HIGH,
    MODELLED,
    P_VALUE,
    SCORE,
    Treatment,
    digits,
    each,
    exact,
    expected,
    expected_over_observed,
    ratio,
    sheet,
)

_COPIED = Treatment("Taken or worked out from the released auc.csv", lambda column, _: column.round(3))
_RATES = {
    **each(COUNT, "n_cases person_years"),
    "observed_rate_per_year": ratio("n_cases", "person_years"),
    "modelled_rate_per_year": MODELLED,
    "expected_cases": expected("person_years").needing(*FITTED),
}

SHEETS = (
    sheet(
        evaluation.AUC,
        "model seed code sex gap_months sampling",
        ("n_cases", "n_cases_scored", "n_controls"),
        each(COUNT, "n_cases n_cases_scored"),
        AUC_WITH_INTERVAL,
        {"control_error": HIGH},
        withheld=("n_bands",),
        supporting=("n_controls",),
        shaping="The rows of women and of men leave as a pair or not at all.",
    ),
    sheet(
        bands.AUC_EXTERNAL,
        "model seed code sex gap_months internal_cohort",
        (),
        each(_COPIED, "n_cases auc ci_low ci_high internal_n_cases internal_auc internal_ci_low internal_ci_high"),
        each(_COPIED, "auc_difference difference_ci_low difference_ci_high control_error internal_control_error"),
    ),
    sheet(
        bands.AUC_PUBLISHED,
        "model seed code sex gap_months publication variant published_auc",
        (),
        each(_COPIED, "n_cases auc ci_low ci_high auc_difference"),
    ),
    sheet(
        bands.AUC_SUBGROUPS,
        "model seed gap_months code grouping_name subgroup is_outlier",
        ("n_cases", "n_controls"),
        each(COUNT, "n_cases n_controls"),
        AUC_WITH_INTERVAL,
        {"auc_difference": SCORE},
        each(COEFFICIENT, "z paper_z"),
        each(P_VALUE, "p_value p_bonferroni paper_p_bonferroni"),
        withheld=("n_bands",),
        shaping="No subgroup leaves alone. Contrasts and tests are blank unless all that they compare leave.",
    ),
    sheet(
        bands.SUBGROUP_TESTS,
        "model seed gap_months code grouping_name subgroups_differ",
        ("n_cases", "n_controls"),
        each(digits(3), "chi_squared paper_chi_squared"),
        each(P_VALUE, "p_value p_bonferroni paper_p_bonferroni"),
        withheld=("n_subgroups", "degrees_of_freedom"),
        supporting=("n_cases", "n_controls"),
        shaping="The counts are those of the smallest subgroup.",
    ),
    sheet(
        bands.INCIDENCE,
        "model seed code sex age_years",
        ("n_cases", "person_years"),
        _RATES,
        supporting=FITTED,
        shaping="Years of age are pooled in fives; age_years is the middle one, so 52 is 50 to 54.",
    ),
    sheet(
        bands.INCIDENCE_CROSS_ENTROPY,
        "model seed sex age_years",
        ("n_cases / 10",),  # one person can have many
        {"n_cases": COUNT},
        each(digits(3), "cross_entropy entropy"),
        withheld=("n_diseases",),
    ),
    sheet(
        bands.CALIBRATION_BANDS,
        "model seed code bin_low_per_year bin_high_per_year",
        ("n_cases", "person_years"),
        _RATES,
        supporting=FITTED,
        withheld=("sex", "band_start_years"),
        shaping="Sexes and ages are pooled, and a bin with too few cases is pooled with its neighbours.",
    ),
    sheet(
        report.CALIBRATION_BINS,
        "model seed bin_low_per_year",
        ("n_cases", "person_years"),
        each(COUNT, "n_cases person_years"),
        {"expected_cases": MODELLED},
        supporting=FITTED,
        shaping="Summed before suppression. A bin with too few cases is pooled with its neighbours.",
    ),
    sheet(
        bands.CALIBRATION_TOTALS,
        "model seed outcomes calibration",
        ("n_cases", "n_people_with_cases"),
        each(COUNT, "n_cases n_people_with_cases"),
        {"expected_cases": MODELLED, "dispersion": digits(2)},
        expected_over_observed(
            lambda _: exact("expected_cases").round_sig_figs(3), exact("dispersion").round_sig_figs(2)
        ),
        supporting=FITTED,
        shaping="Summed before suppression. The verdict in calibration is that of the exact counts.",
    ),
)
