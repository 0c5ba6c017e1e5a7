"""Suites of the tables that are cut at a cut-off."""

from dataclasses import replace

from lifecourse.expectations.extract import AGE_DAYS, ATTRITION, REGISTERS
from lifecourse.expectations.suite import PERSON_ID, Column, Rule, Suite, known_people

SPLIT = Column("split", "VARCHAR", "train or validation", values=("train", "validation"))
HORIZON = Column("horizon_years", "INTEGER", "Length of the outcome window")
_PREDICTION_DATE = Column("prediction_date", "DATE", "The cut-off, or the person's index date")

SPLITS = Suite(
    "splits",
    "Who trains the model, who validates it, and who is in the longitudinal test.",
    (
        PERSON_ID,
        SPLIT,
        Column("longitudinal", "BOOLEAN", "Followed, and within the study's ages, at the cut-off or index date"),
        Column("tuning", "BOOLEAN", "In the part of train that is held back for early stopping"),
        replace(_PREDICTION_DATE, description="That date, for those in longitudinal", nullable=True),
    ),
    key=("person_id",),
    rules=(known_people("people"), Rule("tuning on validation people", "tuning AND split <> 'train'")),
    if_empty="Nobody had entered the cohort by this cut-off. Choose a later one with the setting cutoffs.",
)

FOLLOW_UP = Suite(
    "follow_up",
    "The ages between which each person is observed, clipped to the cut-off.",
    (
        PERSON_ID,
        Column("sex", "VARCHAR", "female or male", values=("female", "male")),
        SPLIT,
        Column("tuning", "BOOLEAN", "In the part of train that is held back for early stopping"),
        Column("birth_date", "DATE", "Null where dates are not calendar dates", nullable=True),
        Column("records_start_age_days", "INTEGER", "Diagnoses are seen from this age"),
        Column("washout_end_age_days", "INTEGER", "Diagnoses up to this age are history, and not new"),
        Column("entry_age_days", "INTEGER", "Nothing is at risk before this age"),
        Column("exit_age_days", "INTEGER", "Age at exit or at the cut-off, whichever is first"),
        *(Column(f"{name}_end_age_days", "INTEGER", f"The {name} register sees up to this age") for name in REGISTERS),
        Column(
            "absences",
            "STRUCT(leave_age_days INTEGER, return_age_days INTEGER, washout_end_age_days INTEGER)[]",
            "The stretches in which no register saw the person, in order",
        ),
    ),
    key=("person_id",),
    rules=(
        known_people("splits"),
        Rule("negative ages", "least(records_start_age_days, entry_age_days) < 0"),
        Rule("wash-outs that end before the records start", "washout_end_age_days < records_start_age_days"),
        Rule("exit before entry", "exit_age_days < greatest(records_start_age_days, entry_age_days)"),
        Rule(
            "registers that end after exit",
            "greatest(hospital_end_age_days, cancer_end_age_days, death_end_age_days) > exit_age_days",
        ),
    ),
)

AT_RISK = Suite(
    "at_risk",
    "The stretches of age, up to the cut-off, in which a register would have seen a new event of each person.",
    (
        PERSON_ID,
        Column("register", "VARCHAR", "cancer for C00 to D48, hospital for other codes, or death", values=REGISTERS),
        Column("from_age_days", "INTEGER", "At risk after this age"),
        Column("to_age_days", "INTEGER", "At risk up to and at this age"),
    ),
    key=("person_id", "register", "from_age_days"),
    rules=(known_people("follow_up"), Rule("empty stretches", "to_age_days <= from_age_days")),
)

SEQUENCES = Suite(
    "sequences",
    "Each person's tokens as known at the cut-off: sex, lifestyle, first occurrences and death.",
    (
        PERSON_ID,
        AGE_DAYS,
        Column("token", "VARCHAR", "A disease, a sex, a lifestyle level, death, or a named outcome's token"),
        Column("known_age_days", "INTEGER", "The token is input to a model from this age"),
    ),
    key=("person_id", "token"),
    rules=(
        known_people("follow_up"),
        Rule(
            "invalid tokens",
            "NOT is_outcome(token)"
            " AND NOT regexp_full_match(token, 'female|male|(bmi|smoking|alcohol)_(low|mid|high)')",
            per_value_of="token",
        ),
        Rule("tokens before birth", "age_days < 0"),
        Rule("tokens known before they happened", "known_age_days < age_days"),
        Rule(
            "tokens after exit or the cut-off",
            "age_days > (SELECT max(exit_age_days) FROM follow_up WHERE follow_up.person_id = sequences.person_id)",
        ),
    ),
)

WINDOWS = Suite(
    "windows",
    "How much of the outcome window each register could see, for each person in the longitudinal test.",
    (
        PERSON_ID,
        Column("sex", "VARCHAR", "female or male", values=("female", "male")),
        SPLIT,
        HORIZON,
        _PREDICTION_DATE,
        Column("cutoff_age_days", "INTEGER", "Age on that date"),
        Column("gap_days", "INTEGER", "Days from that date to the opening of the window"),
        Column("window_days", "INTEGER", "Length of the window"),
        *(
            Column(f"{name}_days", "INTEGER", f"Days seen by the {name} register, death aside; 0 if not followed")
            for name in REGISTERS
        ),
        Column("died_in_window", "BOOLEAN", "Died within the window while followed"),
        Column("dies_on_day", "INTEGER", "Days from the opening of the window to any later death", nullable=True),
    ),
    key=("person_id", "horizon_years"),
    rules=(
        Rule(
            "people outside the longitudinal test", "person_id NOT IN (SELECT person_id FROM splits WHERE longitudinal)"
        ),
        Rule(
            "days outside the window",
            "least(hospital_days, cancer_days, death_days) < 0"
            " OR greatest(hospital_days, cancer_days, death_days) > window_days",
        ),
    ),
)

LABELS = Suite(
    "labels",
    "Who first has an outcome within the window, and who had it before. "
    "Nobody else has a row, nor has a sex that cannot have the code.",
    (
        PERSON_ID,
        HORIZON,
        Column("outcome", "VARCHAR", "A disease, death or a named outcome"),
        Column("label", "VARCHAR", "case or prevalent", values=("case", "prevalent")),
        Column("onset_day", "INTEGER", "For a case, the day of the window, from 1", nullable=True),
    ),
    key=("person_id", "horizon_years", "outcome"),
    rules=(known_people("windows"), Rule("cases with no day", "label = 'case' AND coalesce(onset_day, 0) < 1")),
)

SUBGROUP_MEMBERS = Suite(
    "subgroup_members",
    "Who is in each of the study's own subgroups at the cut-off, or on their index date.",
    (PERSON_ID, Column("subgroup", "VARCHAR", "Its name under [subgroups]")),
    key=("person_id", "subgroup"),
    rules=(known_people("splits"),),
)

CUTOFF_ATTRITION = replace(
    ATTRITION,
    table="cutoff_attrition",
    description="Every row and person dropped at this cut-off, with the reason.",
    rules=tuple(replace(r, violation=r.violation.replace("attrition", "cutoff_attrition")) for r in ATTRITION.rules),
)
