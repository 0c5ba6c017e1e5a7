"""How Delphi was trained, and the checks of a cut-off's tables."""

import polars as pl

from lifecourse.assets.report.parts import Axis, Figure, Layer, Panel, Section, Topic
from lifecourse.assets.report.sections.quality import checks_table
from lifecourse.assets.report.summaries import first_row
from lifecourse.assets.report.view import View
from lifecourse.assets.report.wording import ADAPTATIONS, SOURCES, counted

_LOSSES = {"train_loss": "Training batches", "tuning_loss": "Tuning people"}


def training(view: View) -> Section:
    section = Section("training", "Training and checks", notes=view.notes("delphi.*", "training_curve.*"))
    curve, model = view.table("training_curve").sort("step"), view.model
    if borrowed := view.borrowed:
        source = SOURCES.get(borrowed.trained_on.get("source", ""))
        origin = f"from {borrowed.lender}" if borrowed.lender else "from a file"
        origin += f" ({source})" if source else ""
        section.find(
            Topic.WHO,
            f"Delphi was borrowed {origin}, and {ADAPTATIONS.get(view.adaptation, 'adapted')} on the training people."
            if view.adaptation
            else f"Delphi was not trained on this cohort: the study borrows it {origin}.",
        )
    if model is None:
        section.notes.append("Delphi has not been trained at this cut-off.")
    elif model.is_borrowed:
        section.notes.append("There is no training curve, because this cohort borrows its model.")
    elif view.adaptation == "recalibrate":
        section.notes.append("There is no training curve, because recalibration leaves the network as it was.")
    else:
        section.add(_curve(curve))
        if not section.blocks and not view.facts.release_rule:
            section.notes.append("There is no training curve, because no training step was taken.")
        elif not section.blocks:
            section.notes += view.why_empty("training_curve")
        if model.steps_run and model.best_step == model.steps_run and curve["tuning_loss"].is_not_null().any():
            section.find(
                Topic.CAUTION,
                f"Delphi was still improving when training ended after {counted(model.steps_run, 'step')}, so a "
                "longer run may do better.",
            )
    section.add(checks_table(view))
    return section


def _curve(curve: pl.DataFrame) -> Figure:
    steps = Axis("Training step", guide=first_row(curve, is_best=True).get("step"))
    # The training loss swings with the batch, and would flatten the tuning loss on a shared axis.
    panels = [
        Panel(steps, Axis("Loss"), [Layer("line+points", "step", column)], title) for column, title in _LOSSES.items()
    ]
    caption = (
        "Lower is better. The dashed line marks the weights that were kept. Tuning people, where there are enough, are "
        "held back from train, so that the validation people play no part in training."
    )
    return Figure("training", "Delphi's loss in training", caption, curve, panels, height=300)
