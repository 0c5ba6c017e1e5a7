"""Generated lives and the synthetic cohort."""

from lifecourse.expectations import generate
from lifecourse.release.rules import BOTH_SIDES, COUNT, HIGH, LOW, SCORE, digits, each, rate_ratio, ratio, sheet

# Generated counts are protected like real ones: a model can repeat its training people, and a checker cannot tell.
_GENERATED_COUNTS = each(COUNT, "n_people n_cases n_generated")
_GENERATED_RATES = {
    **each(COUNT, "person_years generated_person_years"),
    "rate_per_year": ratio("n_cases", "person_years"),
    "generated_rate_per_year": ratio("n_generated", "generated_person_years"),
}
_GENERATED_RATIO = each(rate_ratio("rate_ratio", "n_generated", "n_cases"), "rate_ratio ci_low ci_high")
SHEETS = (
    sheet(
        generate.GENERATED_INCIDENCE, "start code sex band_start_years", BOTH_SIDES, _GENERATED_COUNTS, _GENERATED_RATES
    ),
    sheet(generate.GENERATED_RATE_RATIOS, "start code", BOTH_SIDES, _GENERATED_COUNTS, _GENERATED_RATIO),
    sheet(generate.SYNTHETIC_RATE_RATIOS, "code", BOTH_SIDES, _GENERATED_COUNTS, _GENERATED_RATIO),
    sheet(
        generate.GENERATED_HITS,
        "model years_ahead",
        ("n_people", "n_hits", "n_cases - n_hits"),
        _GENERATED_COUNTS,
        {"n_hits": COUNT, "share_hit": ratio("n_hits", "n_cases")},
    ),
    sheet(
        generate.GENERATED_BURDEN,
        "grouping_name level outcome",
        ("n_cases", "n_people - n_with_it"),
        _GENERATED_COUNTS,
        _GENERATED_RATES,
        {"expected_per_person": digits(2).needing("n_generated")},
        supporting=("n_with_it",),
    ),
    sheet(
        generate.SYNTHETIC_PRIVACY,
        "measure is_flagged",
        ("n_train", "n_held_out"),
        each(COUNT, "n_synthetic n_train n_held_out n_copies n_held_out_copies"),
        each(digits(3), "value by_chance train_median held_out_median"),
        {"z": digits(1)},
        withheld=("flag_above",),
        shaping="Shares of copies are those of the rounded counts, and blank, with z, where there are few copies.",
    ),
    sheet(
        generate.SYNTHETIC_AUC,
        "code sex gap_months",
        ("n_cases", "n_cases_scored", "n_controls"),
        each(COUNT, "n_cases n_cases_scored n_teacher_people n_student_people"),
        each(SCORE, "teacher_auc student_auc age_sex_auc"),
        {"student_ci_low": LOW, "student_ci_high": HIGH},
        supporting=("n_controls",),
        shaping="The rows of women and of men leave as a pair or not at all.",
    ),
)
