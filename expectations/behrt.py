"""Suites of BEHRT's examples and results. Test people are those of the validation split who have an example."""

from dataclasses import replace

from lifecourse.expectations.mimic import VISITS
from lifecourse.expectations.split import SPLIT
from lifecourse.expectations.suite import PERSON_ID, Column, Measure, Rule, Suite, doubles, known_people

WAYS = ("central", "federated", "local")
BASELINES = ("repeat_last", "frequency")
COMPARISONS = ("federated", "local", *BASELINES, "no_pretraining")

_MIN_VISITS = Column("min_visits", "INTEGER", "Only examples with at least this many visits as input are used")
_CELL = (
    Column("training", "VARCHAR", "central, federated, local, or a plain baseline", values=(*WAYS, *BASELINES)),
    Column("pretraining", "VARCHAR", "How the masked model was trained, or none", values=("none", *WAYS)),
    Column("pretraining_min_visits", "INTEGER", "Pre-trained on people with at least this many visits; 0 with none"),
    _MIN_VISITS,
)
_CELL_KEY = tuple(column.name for column in _CELL)
_SEED = Column("seed", "INTEGER", "The training seed. The examples are the same for every seed")
_IS_MAIN = Column("is_main", "BOOLEAN", "In the comparison of the three ways and the baselines; else of pre-training")
_N_PEOPLE = Column("n_people", "BIGINT", "Test people")
_N_TRAIN = Column("n_train", "BIGINT", "Training people that the model was fitted to, without the tuning people")
_N_NEW = Column(
    "n_people_new", "BIGINT", "Test people whose next visit has a group that no earlier visit of theirs had"
)
_STAGE = Column("stage", "VARCHAR", "pretraining or next_visit", values=("pretraining", "next_visit"))
_PER_PERSON = (
    *doubles(
        average_precision="Over the disease groups, for each test person; then the mean over people",
        auc="AUROC, likewise",
    ),
    *doubles(
        nullable=True,
        new_average_precision="As average_precision, among the groups that are new to the person",
        new_auc="AUROC, likewise",
    ),
)


def _interval(of_what: str) -> list[Column]:
    return doubles(nullable=True, ci_low=f"Lower end of {of_what}", ci_high=f"Upper end of {of_what}")


def _shares(*columns: str) -> Rule:
    return Rule("measures outside 0 to 1", " OR ".join(f"{column} NOT BETWEEN 0 AND 1" for column in columns))


def _within_interval(column: str) -> Rule:
    return Rule(f"{column} outside its interval", f"{column} NOT BETWEEN ci_low AND ci_high")


_MEASURES = _shares("average_precision", "auc", "new_average_precision", "new_auc")
_PEOPLE_ADD_UP = Rule("counts that do not add up", "n_people < 1 OR n_people_new NOT BETWEEN 0 AND n_people")

DATED_VISITS = replace(
    VISITS,
    description="Each day on which diagnoses of a person became known, in order, with their blocks of ICD-10.",
    columns=(
        *VISITS.columns[:2],
        Column("age_years", "INTEGER", "Completed years of age"),
        Column("year", "INTEGER", "Calendar year"),
        Column("groups", "VARCHAR[]", "Blocks of WHO's ICD-10, each once; a category in no block stands for itself"),
        Column("known_date", "DATE", "The day of the visit"),
    ),
)

BEHRT_EXAMPLES = Suite(
    "behrt_examples",
    "Each person's visits as known at the cut-off, and how many of them are the input for predicting the next.",
    (
        PERSON_ID,
        SPLIT,
        Column("tuning", "BOOLEAN", "In the part of train on which rounds and epochs are chosen"),
        Column("centre", "VARCHAR", "The person's centre", nullable=True),
        Column("input_visits", "INTEGER", "The visit after these is predicted; null with one visit", nullable=True),
        Column("age_years", "INTEGER[]", "Age at each visit"),
        Column("years", "INTEGER[]", "Year of each visit"),
        Column("groups", "VARCHAR[][]", "The disease groups of each visit"),
    ),
    key=("person_id",),
    rules=(
        known_people("splits"),
        Rule("tuning on validation people", "tuning AND split <> 'train'"),
        Rule(
            "lists of unequal length", "len(groups) < 1 OR len(age_years) <> len(groups) OR len(years) <> len(groups)"
        ),
        Rule("examples with no input or no next visit", "input_visits NOT BETWEEN 1 AND len(groups) - 1"),
    ),
)

NEXT_VISIT = Suite(
    "next_visit",
    "How well each way of training predicts the disease groups of a test person's next visit.",
    (
        *_CELL,
        _SEED,
        *_PER_PERSON,
        *_interval("the 95% interval of average_precision over test people"),
        _N_PEOPLE,
        _N_NEW,
        _N_TRAIN,
        _IS_MAIN,
    ),
    key=(*_CELL_KEY, "seed"),
    rules=(_MEASURES, _within_interval("average_precision"), _PEOPLE_ADD_UP),
)

NEXT_VISIT_SUMMARY = Suite(
    "next_visit_summary",
    "The means of next_visit over seeds.",
    (
        *_CELL,
        Column("seeds", "INTEGER", "Number of seeds; 1 for a baseline, which draws nothing"),
        *_PER_PERSON,
        *_interval("the 95% t interval of average_precision over seeds; null with one seed"),
        _N_PEOPLE,
        _N_NEW,
        _N_TRAIN,
        _IS_MAIN,
    ),
    key=_CELL_KEY,
    rules=(_MEASURES, _within_interval("average_precision"), _PEOPLE_ADD_UP),
)

NEXT_VISIT_DIFFERENCES = Suite(
    "next_visit_differences",
    "One model's average precision minus another's, paired by test person, in the mean over seeds.",
    (
        *_CELL,
        Column("against", "VARCHAR", "A main row's training, or the same with no_pretraining", values=COMPARISONS),
        Column("difference", "DOUBLE", "This row's average precision minus the other's"),
        *_interval("the difference's 95% interval over test people"),
        _N_PEOPLE,
    ),
    key=(*_CELL_KEY, "against"),
    rules=(_within_interval("difference"), Rule("impossible differences", "abs(difference) > 1 OR n_people < 1")),
)

NEXT_VISIT_GROUPS = Suite(
    "next_visit_groups",
    "For each disease group, how well the main models rank test people, in the mean over seeds.",
    (
        *_CELL,
        Column("disease_group", "VARCHAR", "The group, as in visits"),
        Column("name", "VARCHAR", "Its name in the public list"),
        _N_PEOPLE,
        Column("n_cases", "BIGINT", "Those whose next visit has the group"),
        *doubles(average_precision="Over test people", auc="AUROC over test people"),
        Column("n_people_new", "BIGINT", "Test people who have not had the group before"),
        Column("n_cases_new", "BIGINT", "Those of them whose next visit has it"),
        *doubles(nullable=True, new_average_precision="Over these people", new_auc="AUROC over these people"),
    ),
    key=(*_CELL_KEY, "disease_group"),
    rules=(
        _MEASURES,
        _PEOPLE_ADD_UP,
        Rule("impossible counts of cases", "n_cases NOT BETWEEN 1 AND n_people - 1 OR n_cases_new > n_cases"),
    ),
)

NEXT_VISIT_CENTRES = Suite(
    "next_visit_centres",
    "What each centre gains from federation on its own test people, in the mean over seeds.",
    (
        _MIN_VISITS,
        Column("centre", "VARCHAR", "A centre with both training and test people"),
        replace(_N_TRAIN, description="The centre's training people, without its tuning people"),
        replace(_N_PEOPLE, description="The centre's test people"),
        *doubles(
            local_average_precision="Of the model that the centre trained alone",
            federated_average_precision="Of the federated model",
            central_average_precision="Of the model trained on pooled records",
            gain="Federated minus local",
        ),
        *_interval("the gain's 95% interval over the centre's test people"),
    ),
    key=("min_visits", "centre"),
    rules=(
        _shares(*(f"{way}_average_precision" for way in WAYS)),
        _within_interval("gain"),
        Rule("centres with nobody", "least(n_train, n_people) < 1"),
    ),
)

_RUN = (
    _STAGE,
    *_CELL[:3],
    replace(_MIN_VISITS, description="The fewest visits of an example's input; 0 in pre-training"),
    _SEED,
)
_RUN_KEY = tuple(column.name for column in _RUN)

BEHRT_CURVE = Suite(
    "behrt_curve",
    "The course of each central and federated training. In pre-training, the column training repeats pretraining.",
    (
        *_RUN,
        Column("round", "INTEGER", "Federated rounds, or central epochs, made so far"),
        Column("train_loss", "DOUBLE", "Mean over the batches since the row before", nullable=True),
        Column("tuning_score", "DOUBLE", "On the tuning people; the highest decides which weights are kept", True),
        Column("is_best", "BOOLEAN", "The weights of this round are kept"),
        Column("bytes_sent", "BIGINT", "To and from the centres so far; 0 in central training"),
        _N_TRAIN,
        Column("n_tuning", "BIGINT", "Tuning people"),
    ),
    key=(*_RUN_KEY, "round"),
    rules=(Rule("negative rounds or bytes", "least(round, bytes_sent) < 0"),),
)

BEHRT_TRAFFIC = Suite(
    "behrt_traffic",
    "The weights that each federated training would send between the coordinator and the centres.",
    (
        *_RUN,
        Column("rounds", "INTEGER", "Rounds made"),
        Column("centres", "INTEGER", "Centres with training people"),
        Column("centres_per_round", "INTEGER", "Centres drawn in each round"),
        Column("model_bytes", "BIGINT", "Size of one copy of the weights"),
        Column("bytes_sent", "BIGINT", "In both directions, over all rounds"),
        _N_TRAIN,
    ),
    key=_RUN_KEY,
    rules=(Rule("counts that do not add up", "centres_per_round NOT BETWEEN 1 AND centres OR bytes_sent < 0"),),
)

RESULTS = (
    *(NEXT_VISIT, NEXT_VISIT_SUMMARY, NEXT_VISIT_DIFFERENCES, NEXT_VISIT_GROUPS, NEXT_VISIT_CENTRES),
    *(BEHRT_CURVE, BEHRT_TRAFFIC),
)


def scores_not_finite(count: int) -> Measure:
    return Measure("predictions that are not finite", count, remedy="Training diverged. Try other seeds under [behrt].")
