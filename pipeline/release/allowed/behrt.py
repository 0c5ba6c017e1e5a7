"""BEHRT's experiments."""

from lifecourse.expectations import behrt
from lifecourse.release.rules import (
    AUC_WITH_INTERVAL,
    BOTH_SIDES,
    COUNT,
    HIGH,
    LOSS,
    LOW,
    SCORE,
    each,
    precision,
    score,
    sheet,
)

_CELL = "training pretraining pretraining_min_visits min_visits"
_NEXT_VISIT = (
    each(COUNT, "n_people n_people_new n_train"),
    {"average_precision": SCORE, **AUC_WITH_INTERVAL},
    each(score("n_people_new"), "new_average_precision new_auc"),
)
_NEW_CASES = ("n_cases_new", "n_people_new - n_cases_new")
SHEETS = (
    sheet(behrt.NEXT_VISIT, f"{_CELL} seed is_main", ("n_people", "n_train"), *_NEXT_VISIT),
    sheet(behrt.NEXT_VISIT_SUMMARY, f"{_CELL} seeds is_main", ("n_people", "n_train"), *_NEXT_VISIT),
    sheet(
        behrt.NEXT_VISIT_DIFFERENCES,
        f"{_CELL} against",
        ("n_people",),
        {"n_people": COUNT, "difference": SCORE, "ci_low": LOW, "ci_high": HIGH},
    ),
    sheet(
        behrt.NEXT_VISIT_GROUPS,
        f"{_CELL} disease_group name",
        BOTH_SIDES,
        each(COUNT, "n_people n_cases n_people_new"),
        {"average_precision": precision("auc"), "auc": SCORE, "n_cases_new": COUNT.needing(*_NEW_CASES)},
        {"new_average_precision": precision("new_auc", *_NEW_CASES), "new_auc": score(*_NEW_CASES)},
    ),
    sheet(
        behrt.NEXT_VISIT_CENTRES,
        "min_visits centre",
        ("n_people", "n_train"),
        each(COUNT, "n_people n_train"),
        each(SCORE, "local_average_precision federated_average_precision central_average_precision gain"),
        {"ci_low": LOW, "ci_high": HIGH},
    ),
    sheet(
        behrt.BEHRT_CURVE,
        f"stage {_CELL} seed round is_best bytes_sent",
        ("n_train",),
        {"n_train": COUNT, "n_tuning": COUNT, "train_loss": LOSS, "tuning_score": score("n_tuning")},
    ),
    sheet(
        behrt.BEHRT_TRAFFIC,
        f"stage {_CELL} seed rounds centres centres_per_round model_bytes bytes_sent",
        ("n_train",),
        {"n_train": COUNT},
    ),
)
