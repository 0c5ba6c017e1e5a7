"""The section on how Delphi was trained."""

from functools import partial

import polars as pl
import polars.selectors as cs
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from lifecourse.assets.report.drawing import BLUE, GREY, GUIDE, draw
from lifecourse.assets.report.parts import Section
from lifecourse.assets.report.stored import Stored


def training(stored: Stored) -> Section:
    section = Section("Training", notes=stored.notes(*stored.named("delphi"), *stored.named("training_curve")))
    if stored.build.study.cohorts[stored.cohort].model is not None:
        section.findings.append("Delphi was not trained on this cohort: the study borrows it.")
        section.notes.append("There is no training curve, because this cohort borrows its model.")
    elif "training_curve" not in stored.tables:
        section.notes.append("Delphi has not been trained at this cut-off.")
    elif (curve := stored.read("training_curve").sort("step")).is_empty():
        section.notes.append("There is no training curve, because no training step was taken.")
    else:
        caption = (
            "Delphi's loss; lower is better. The tuning people are a part of the training people that is held back, so "
            "that the validation people play no part in training."
        )
        section.blocks.append(draw(stored, caption, 3, partial(_curve, curve)))
    return section


def _curve(curve: pl.DataFrame, canvas: Canvas) -> None:
    axes = canvas.subplots()
    for column in curve.select(cs.ends_with("_loss")).columns:
        if not (seen := curve.drop_nulls(column)).is_empty():
            colour, label = BLUE if column == "tuning_loss" else GREY, column.replace("_", " ").capitalize()
            axes.plot(seen["step"], seen[column], marker="o", markersize=3, color=colour, label=label)
    for step in curve.filter("is_best")["step"]:
        axes.axvline(step, **GUIDE, label="The weights that were kept")
    axes.set(xlabel="Training step", ylabel="Loss")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend(loc="upper right")
