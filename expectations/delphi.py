"""Suites of the model stage."""

from lifecourse.expectations.suite import Column, Measure, Rule, Suite

TRAINING_CURVE = Suite(
    "training_curve",
    "Delphi's loss during training. Under the preset auto it is minus the log likelihood per person.",
    (
        Column("step", "INTEGER", "Training steps made"),
        Column("train_loss", "DOUBLE", "Mean over the batches since the row before, with dropout", nullable=True),
        Column("tuning_loss", "DOUBLE", "On the tuning people, if there are enough of them", nullable=True),
        Column("is_best", "BOOLEAN", "The bundle holds the weights of this step"),
    ),
    key=("step",),
    rules=(Rule("negative steps", "step < 0"),),
    if_empty="Training made no step. Please report this as a fault in Lifecourse.",
)

MODEL_OVERLAP = Suite(
    "model_overlap",
    "One row, where the model is borrowed from a file or from a cohort of another extract.",
    (Column("has_seen_train", "BOOLEAN", "It has learned from this cohort's train, so only validation is scored"),),
    key=("has_seen_train",),
    if_empty="The check gave no answer. Please report this as a fault in Lifecourse.",
)


def losses_not_finite(count: int) -> Measure:
    return Measure(
        "losses that are not finite",
        count,
        remedy="Training diverged. Try another seed or a smaller size under [delphi].",
    )
