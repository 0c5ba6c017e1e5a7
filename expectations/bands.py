"""Suites of the measures by sex and age band that go beyond `auc`: chapters, subgroups, calibration and other AUCs."""

from lifecourse.expectations.evaluation import AUC, AUC_BANDS, EXPECTED_OVER_OBSERVED, LONGITUDINAL_TOTALS
from lifecourse.expectations.suite import Column, Rule, Suite, doubles


def _of(suite: Suite, *names: str) -> list[Column]:
    columns = {column.name: column for column in suite.columns}
    return [columns[name] for name in names]


def _shares(*names: str) -> Rule:
    return Rule(f"{' or '.join(names)} outside 0 to 1", " OR ".join(f"{name} NOT BETWEEN 0 AND 1" for name in names))


_GROUPING = Column("grouping_name", "VARCHAR", "sex, ethnicity, deprivation, earlier_diagnoses or source")
_P_VALUES = doubles(
    p_value="Null where no band holds two subgroups whose scores vary",
    p_bonferroni="p_value times this model's number of such tests in the grouping, and at most 1",
    nullable=True,
)
_PAPER_P = "The same for the paper's statistic, which alarms too often"
_CASES = Column("n_cases", "BIGINT", "First occurrences while at risk")
_AGE = Column("age_years", "INTEGER", "Completed years of age")
_OUR_AUC = _of(AUC, "model", "seed", "code", "sex", "gap_months", "n_cases", "auc", "ci_low", "ci_high")

AUC_CHAPTERS = Suite(
    "auc_chapters",
    "The spread of the diseases' AUCs in each ICD-10 chapter, among the diseases that all models have an AUC for.",
    (
        *_of(AUC, "model", "seed"),
        Column("chapter", "VARCHAR", "The chapter's numeral and title, Death, Other codes, or All"),
        *_of(AUC, "sex", "gap_months"),
        Column("min_cases", "INTEGER", "Only diseases with at least this many cases count: 1, 25 or 100"),
        Column("n_diseases", "BIGINT", "Those diseases"),
        *doubles(
            mean_auc="The plain mean of their AUCs",
            ci_low="Lower end of the mean's 95% interval, for these diseases in other people",
            ci_high="Upper end of that interval",
            auc_q025="The 2.5% quantile",
            auc_q25="The lower quartile",
            median_auc="The median",
            auc_q75="The upper quartile",
            auc_q975="The 97.5% quantile",
        ),
    ),
    key=("model", "seed", "chapter", "sex", "gap_months", "min_cases"),
    rules=(_shares("mean_auc", "auc_q025", "auc_q975"),),
)

AUC_SUBGROUPS = Suite(
    "auc_subgroups",
    "Each disease's AUC in each subgroup, and whether it stands out from the other subgroups'.",
    (
        *_of(AUC, "model", "seed", "gap_months", "code"),
        _GROUPING,
        Column("subgroup", "VARCHAR", "A level of the grouping"),
        Column("n_cases", "BIGINT", "Cases in the bands that the AUC rests on"),
        *_of(AUC, "n_bands", "auc", "ci_low", "ci_high"),
        *doubles(
            auc_difference="This subgroup's AUC less that of the others in the same bands",
            z="That difference over its standard error",
            nullable=True,
        ),
        *_P_VALUES,
        Column("is_outlier", "BOOLEAN", "Whether p_bonferroni is under 0.05"),
        *doubles(paper_z="The paper's standardised residual", paper_p_bonferroni=_PAPER_P, nullable=True),
        Column("n_controls", "BIGINT", "Controls in the fullest band of each sex; the AUC rests on at least so many"),
    ),
    key=("model", "seed", "code", "grouping_name", "subgroup"),
    rules=(_shares("auc", "p_value", "p_bonferroni"), Rule("subgroups with under two bands", "n_bands < 2")),
)

SUBGROUP_TESTS = Suite(
    "subgroup_tests",
    "Whether a disease's AUC differs between the subgroups of a grouping.",
    (
        *_of(AUC, "model", "seed", "gap_months", "code"),
        _GROUPING,
        Column("n_subgroups", "INTEGER", "Subgroups with an AUC"),
        Column("degrees_of_freedom", "INTEGER", "One less than the subgroups, where all are linked by shared bands"),
        Column("chi_squared", "DOUBLE", "The score statistic of the differences within bands", nullable=True),
        *_P_VALUES,
        Column("subgroups_differ", "BOOLEAN", "Whether p_bonferroni is under 0.05"),
        *doubles(paper_chi_squared="The sum of the squares of paper_z", paper_p_bonferroni=_PAPER_P, nullable=True),
    ),
    key=("model", "seed", "code", "grouping_name"),
    rules=(
        _shares("p_value", "p_bonferroni"),
        Rule("counts that do not add up", "n_subgroups < 2 OR degrees_of_freedom >= n_subgroups"),
    ),
)

CALIBRATION_BANDS = Suite(
    "calibration_bands",
    "Expected and observed cases by sex, five-year age band and bin of the modelled rate.",
    (
        *_of(AUC_BANDS, "model", "seed", "code", "sex"),
        Column("band_start_years", "INTEGER", "The youngest age of the band"),
        Column("bin_low_per_year", "DOUBLE", "The lowest modelled rate of the bin"),
        Column("bin_high_per_year", "DOUBLE", "The lowest of the next bin; null for the last", nullable=True),
        _CASES,
        *doubles(
            person_years="Time at risk with a modelled rate in the bin, going by the sampled days",
            expected_cases="The modelled rate summed over that time",
        ),
        *doubles(
            observed_rate_per_year="n_cases over person_years",
            modelled_rate_per_year="expected_cases over person_years",
            nullable=True,
        ),
    ),
    key=("model", "seed", "code", "sex", "band_start_years", "bin_low_per_year"),
    rules=(
        Rule("negative counts or times", "least(n_cases, person_years, expected_cases) < 0"),
        Rule(
            "mean rates outside their bin",
            "modelled_rate_per_year NOT BETWEEN bin_low_per_year * 0.999 AND bin_high_per_year * 1.001",
        ),
    ),
)

INCIDENCE = Suite(
    "incidence",
    "Modelled and observed incidence by sex and year of age.",
    (
        *_of(AUC_BANDS, "model", "seed", "code", "sex"),
        _AGE,
        _CASES,
        *doubles(
            person_years="Time at risk",
            observed_rate_per_year="n_cases over person_years",
            modelled_rate_per_year="expected_cases over person_years",
            expected_cases="The modelled rate summed over the time at risk",
        ),
    ),
    key=("model", "seed", "code", "sex", "age_years"),
    rules=(Rule("negative counts or no time at risk", "least(n_cases, expected_cases) < 0 OR person_years <= 0"),),
)

CALIBRATION_TOTALS = Suite(
    "calibration_totals",
    "The sums of incidence over both sexes and all ages: for all diseases, however rare, and for death.",
    (
        *_of(AUC_BANDS, "model", "seed"),
        Column("outcomes", "VARCHAR", "diseases or death", values=("diseases", "death")),
        _CASES,
        *_of(LONGITUDINAL_TOTALS, "n_people_with_cases"),
        Column("expected_cases", "DOUBLE", "The modelled rates summed over the time at risk"),
        *EXPECTED_OVER_OBSERVED,
        *_of(LONGITUDINAL_TOTALS, "dispersion", "calibration"),
    ),
    key=("model", "seed", "outcomes"),
    rules=LONGITUDINAL_TOTALS.rules,
)

INCIDENCE_CROSS_ENTROPY = Suite(
    "incidence_cross_entropy",
    "The cross-entropy of observed and modelled annual incidence, summed over the diseases that all models know.",
    (
        *_of(AUC_BANDS, "model", "seed", "sex"),
        _AGE,
        Column("n_diseases", "BIGINT", "The diseases in the sum, with death"),
        _CASES,
        *doubles(
            cross_entropy="In nats; lower is better",
            entropy="What the observed incidence itself would score, and so the lowest possible",
        ),
    ),
    key=("model", "seed", "sex", "age_years"),
    rules=(Rule("cross-entropies under the entropy", "NOT (entropy >= 0 AND cross_entropy >= entropy - 1e-6)"),),
)

AUC_EXTERNAL = Suite(
    "auc_external",
    "A borrowed model's AUC here, beside that among the validation people of the cohort that trained it.",
    (
        *_OUR_AUC,
        Column("internal_cohort", "VARCHAR", "The cohort that trained the model"),
        Column("internal_n_cases", "BIGINT", "n_cases there"),
        *doubles(
            internal_auc="auc there",
            internal_ci_low="ci_low there",
            internal_ci_high="ci_high there",
            auc_difference="auc less internal_auc",
        ),
        *doubles(
            difference_ci_low="Lower end of its 95% interval; null where the cohorts share an extract",
            difference_ci_high="Upper end of that interval",
            control_error="As in auc",
            internal_control_error="control_error there",
            nullable=True,
        ),
    ),
    key=AUC.key,
    rules=(_shares("auc", "internal_auc"),),
)

AUC_PUBLISHED = Suite(
    "auc_published",
    "Each model's AUC beside a published one for the same code.",
    (
        *_OUR_AUC,
        Column("publication", "VARCHAR", "The table's name under published_auc in the study"),
        Column("variant", "VARCHAR", "Which of the table's models, such as prognostic; empty if it has one"),
        *doubles(published_auc="The AUC in that table", auc_difference="auc less published_auc"),
    ),
    key=(*AUC.key, "publication", "variant"),
    rules=(_shares("auc", "published_auc"),),
)
