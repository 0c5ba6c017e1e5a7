"""The section on how Delphi was trained."""

from functools import partial

import polars as pl
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from lifecourse.assets.report.drawing import BLUE, GUIDE, draw
from lifecourse.assets.report.parts import Section
from lifecourse.assets.report.stored import Stored

_LOSSES = {"train_loss": "Training batches", "tuning_loss": "Tuning people"}


def training(stored: Stored) -> Section:
    section = Section("Training", notes=stored.notes(*stored.named("delphi"), *stored.named("training_curve")))
    if stored.build.study.cohorts[stored.cohort].model is not None:
        section.findings.append("Delphi was not trained on this cohort: the study borrows it.")
        section.notes.append("There is no training curve, because this cohort borrows its model.")
    elif "training_curve" not in stored.tables:
        section.notes.append("Delphi has not been trained at this cut-off.")
    elif (curve := stored.read("training_curve").sort("step"))["train_loss"].is_null().all():
        section.notes.append("There is no training curve, because no training step was taken.")
    else:
        caption = (
            "Delphi's loss; lower is better. The dashed line marks the weights that were kept. Tuning people, where "
            "there are enough, are held back from train, so that the validation people play no part in training."
        )
        section.blocks.append(draw(stored, caption, 3, partial(_curve, curve)))
    return section


def _curve(curve: pl.DataFrame, canvas: Canvas) -> None:
    # The training loss swings with the batch, and would flatten the tuning loss on a shared axis.
    losses = {column: title for column, title in _LOSSES.items() if curve[column].is_not_null().any()}
    for axes, column in zip(canvas.subplots(1, len(losses), squeeze=False)[0], losses, strict=True):
        seen = curve.drop_nulls(column)
        axes.plot(seen["step"], seen[column], marker="o", markersize=3, color=BLUE)
        for step in curve.filter("is_best")["step"]:
            axes.axvline(step, **GUIDE)
        axes.set(xlabel="Training step", ylabel="Loss", title=losses[column])
        axes.ticklabel_format(useOffset=False)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
