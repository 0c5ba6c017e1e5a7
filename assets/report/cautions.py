"""The cautions that follow from a cohort's facts, whatever its results."""

from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.report.view import View
from lifecourse.assets.report.wording import FAULTS

_MADE_UP = {
    "simulated": "These people are made up. The figures show that the pipeline works, and say nothing about any real "
    "population.",
    "synthetic": "These people were drawn from a model. The figures describe what that model has learned, and no real "
    "population.",
}
_OF_SOURCE = {
    "ukb": "UK Biobank's volunteers are healthier than the population, and had to live until recruitment to be in it.",
    "denmark": "The Danish patient register sees hospital contacts, and misses what general practice treats.",
    "mimic": "MIMIC-IV sees people only when one hospital admits them, so its rates are not those of a population.",
}


def cautions(view: View) -> list[str]:
    facts, model = view.facts, view.model
    found = [_MADE_UP.get(facts.data_kind) or _OF_SOURCE.get(facts.source)]
    if facts.data_kind == "real" and (kind := kind_of_training_data(view)):
        found.append(f"The model was trained on {kind} people, so its results say nothing of one trained on real ones.")
    if view.results.is_preliminary:
        found.append(
            "This is the first report of a run, drawn before explanations, generated lives and BEHRT. The run replaces "
            "it when they are built."
        )
    if not view.at_cutoff.is_evaluated:
        found.append("This cut-off has not been evaluated. To do so, run lifecourse backfill without --until.")
    elif model and not model.is_borrowed:
        fitted = "adapted to" if view.adaptation else "trained on"
        found.append(f"The model is judged within the cohort that it was {fitted}, and may do worse elsewhere.")
    elif facts.scores_everyone:
        found.append("Incidence by age is of everyone, so the baseline's fit to it is no test of the baseline.")
    # An authors' checkpoint records no recipe.
    if model and (model.recipe.get("preset") == "paper" or (model.weights_sha256 and not model.architecture)):
        found.append(Caution.PUBLISHED_RECIPE.value)
    # Where the faults themselves are told, the sentence that stands in for them is not needed.
    is_told = view.table("calibration_tests")["verdict"].is_in(list(FAULTS)).any()
    raised = (text for text in view.at_cutoff.cautions if not (is_told and text == Caution.MISCALIBRATED.value))
    return [text for text in dict.fromkeys((*found, *raised)) if text]


def kind_of_training_data(view: View) -> str | None:
    """Whether the model's training data were synthetic or simulated. None if they were real, or it is not recorded."""
    origins = [model.trained_on for model in view.at_cutoff.models]
    return next((kind for kind in ("synthetic", "simulated") if any(o.get(f"is_{kind}") for o in origins)), None)
