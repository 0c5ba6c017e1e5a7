"""Suites of generated trajectories, synthetic cohorts and their privacy."""

from collections.abc import Sequence
from dataclasses import replace

from lifecourse.expectations.suite import Column, Measure, Rule, Suite, doubles

ALL_DISEASES = "all_diseases"

_START = Column(
    "start",
    "VARCHAR",
    "birth: generated from sex alone. history: from the person's own history at the first of [generate] ages",
    values=("birth", "history"),
)
_CODE = Column("code", "VARCHAR", "A disease, or death")
_COUNTS = (
    Column("n_people", "BIGINT", "Real people who were at risk"),
    Column("n_cases", "BIGINT", "First occurrences among the real people"),
    Column("n_generated", "BIGINT", "First occurrences among the generated people, while they are followed"),
)
_RATES = (
    *doubles(person_years="Real time at risk", generated_person_years="Generated time at risk"),
    *doubles(
        nullable=True,
        rate_per_year="n_cases over person_years",
        generated_rate_per_year="n_generated over generated_person_years",
    ),
)
_CASES_NEED_TIME = Rule(
    "cases with no time at risk",
    "(n_cases > 0 AND person_years <= 0) OR (n_generated > 0 AND generated_person_years <= 0)",
)
_NO_MORE_CASES_THAN_PEOPLE = Rule("more cases than people", "n_cases > n_people")

GENERATED_INCIDENCE = Suite(
    "generated_incidence",
    "Generated against observed incidence by sex and age. Each real person has one generated life, followed alike.",
    (
        _START,
        _CODE,
        Column("sex", "VARCHAR", "female or male", values=("female", "male")),
        Column("band_start_years", "INTEGER", "The youngest age of a band of five years"),
        *_COUNTS,
        *_RATES,
    ),
    key=("start", "code", "sex", "band_start_years"),
    rules=(_CASES_NEED_TIME, _NO_MORE_CASES_THAN_PEOPLE),
)

GENERATED_RATE_RATIOS = Suite(
    "generated_rate_ratios",
    "Generated over observed incidence of each disease, at equal sex and age.",
    (
        _START,
        _CODE,
        *_COUNTS,
        *doubles(
            nullable=True,
            rate_ratio="Mantel-Haenszel, over the bands of sex and age; 1 is right. Null without a real case",
            ci_low="Lower end of its 95% interval",
            ci_high="Upper end of its 95% interval",
        ),
    ),
    key=("start", "code"),
    rules=(
        _NO_MORE_CASES_THAN_PEOPLE,
        Rule("ratios outside their interval", "NOT (0 <= ci_low AND ci_low <= rate_ratio AND rate_ratio <= ci_high)"),
    ),
)

GENERATED_HITS = Suite(
    "generated_hits",
    "The share of the diseases that people really got, by year, that are in the life generated from their history.",
    (
        Column("model", "VARCHAR", "What the life was drawn from", values=("delphi", "age_sex")),
        Column("years_ahead", "INTEGER", "1 is the first year after the age at which generation starts"),
        Column("n_people", "BIGINT", "Real people followed in this year"),
        Column("n_cases", "BIGINT", "Diseases that they first had in this year"),
        Column("n_hits", "BIGINT", "Those that the same person's generated life has, at any age up to its end"),
        Column("share_hit", "DOUBLE", "n_hits over n_cases", nullable=True),
        Column("n_generated", "BIGINT", "Diseases generated in this year while followed; compare with n_cases"),
    ),
    key=("model", "years_ahead"),
    rules=(Rule("more hits than cases", "n_hits > n_cases"),),
)

GENERATED_BURDEN = Suite(
    "generated_burden",
    "Observed and generated disease after the starting age, by what was known of people at that age.",
    (
        Column("grouping_name", "VARCHAR", "all, sex, smoking, alcohol, bmi, earlier_diseases, or as in had_cvd"),
        Column("level", "VARCHAR", "The group within that grouping"),
        Column("outcome", "VARCHAR", f"A disease, death, or {ALL_DISEASES}, which counts every disease"),
        *_COUNTS,
        *_RATES,
        *doubles(
            expected_per_person="Generated first occurrences per person of the group, to death or the last age, "
            "however long the real person was followed"
        ),
    ),
    key=("grouping_name", "level", "outcome"),
    rules=(
        _CASES_NEED_TIME,
        Rule("outcomes expected more than once a person", f"outcome <> '{ALL_DISEASES}' AND expected_per_person > 1"),
    ),
)

SYNTHETIC_RATE_RATIOS = replace(
    GENERATED_RATE_RATIOS,
    table="synthetic_rate_ratios",
    description="The incidence of each disease in the synthetic cohort over that in real people, at equal sex and age "
    "and at the latest level of recording.",
    columns=GENERATED_RATE_RATIOS.columns[1:],
    key=("code",),
)

PRIVACY_MEASURES = ("copies", "long_copies", "nearer_to_training", "loss_auc", "relative_loss_auc")

SYNTHETIC_PRIVACY = Suite(
    "synthetic_privacy",
    "Signs that the model, or its synthetic cohort, gives training people away. A quiet table is no proof of privacy.",
    (
        Column("measure", "VARCHAR", "What is measured", values=PRIVACY_MEASURES),
        Column("n_synthetic", "BIGINT", "Synthetic people behind the figure; 0 for the loss"),
        Column("n_train", "BIGINT", "Training people behind it"),
        Column("n_held_out", "BIGINT", "Held-out people behind it"),
        Column("n_copies", "BIGINT", "Synthetic people with a training person's sex and diseases", nullable=True),
        Column("n_held_out_copies", "BIGINT", "Held-out people of whom the same is true", nullable=True),
        *doubles(
            value="The share of synthetic people that are copies or nearer to a training person, or the AUC",
            by_chance="What the value would be if the model had learned nothing about single people",
            z="The excess of value over by_chance, in standard errors",
            flag_above="The flag needs a value above this, and a z above 3",
        ),
        *doubles(
            nullable=True,
            train_median="The median distance to the nearest training person, or their median loss",
            held_out_median="The same for held-out people",
        ),
        Column("is_flagged", "BOOLEAN", "The value is too high to be chance, and high enough to matter"),
    ),
    key=("measure",),
    rules=(
        Rule("shares outside 0 to 1", "NOT (value BETWEEN 0 AND 1 AND by_chance BETWEEN 0 AND 1)"),
        Rule("z values that are not finite", "NOT isfinite(z)"),
    ),
)

SYNTHETIC_AUC = Suite(
    "synthetic_auc",
    "On real people, the AUC of a student trained on synthetic people alone, next to the teacher that generated them.",
    (
        _CODE,
        Column("sex", "VARCHAR", "female, male or both", values=("female", "male", "both")),
        Column("gap_months", "INTEGER", "The models see only tokens more than this long before the event"),
        Column("n_cases", "BIGINT", "Cases among the people scored, as in auc"),
        Column("n_cases_scored", "BIGINT", "Cases in the bands that the AUCs rest on"),
        *doubles(teacher_auc="Delphi's, from auc"),
        *doubles(
            nullable=True,
            student_auc="Null for a disease that no synthetic person has",
            student_ci_low="Lower end of its 95% DeLong interval",
            student_ci_high="Upper end of its 95% DeLong interval",
            age_sex_auc="The baseline's, from auc",
        ),
        Column(
            "n_teacher_people",
            "BIGINT",
            "People that the teacher was trained on. Null if it was adapted, or does not say",
            nullable=True,
        ),
        Column(
            "n_student_people",
            "BIGINT",
            "Synthetic people that the student was trained on. With fewer than the teacher, its AUC is lower for that "
            "reason too",
        ),
    ),
    key=("code", "sex", "gap_months"),
    rules=(Rule("AUCs outside 0 to 1", "NOT (teacher_auc BETWEEN 0 AND 1 AND student_auc BETWEEN 0 AND 1)"),),
)


def impossible_lives(counts: Sequence[int]) -> list[Measure]:
    names = ("generated events after death", "diseases generated twice in one person", "generated deaths before entry")
    return [Measure(name, int(count)) for name, count in zip(names, counts, strict=True)]
