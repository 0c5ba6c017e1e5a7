"""The steps of [behrt] at a cut-off."""

from functools import partial

from lifecourse.assets.behrt.examples import examples_step, has_behrt
from lifecourse.assets.behrt.experiments import MEASURES, MODELS, TRAINING_VERSION, train_models
from lifecourse.assets.behrt.results import write_results
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.study import Study
from lifecourse.expectations.behrt import RESULTS


def behrt_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    if not has_behrt(study, cohort):
        return []
    # The device is left out, as for Delphi: a change of machine retrains nothing.
    recipe = study.behrt.model_dump(exclude={"enabled", "cohorts", "device"})
    settings = {f"behrt.{name}": value for name, value in recipe.items()}
    settings["groups"] = study.cohorts[cohort].grouping
    settings["delphi.steps"] = study.delphi.steps if study.behrt.preset == "auto" else None
    inputs = (Key(cohort, "behrt_examples", cutoff),)
    step = partial(Step, cohort, cutoff, "evaluation", settings=settings)
    training = step((MODELS, MEASURES), train_models, inputs, training_version=TRAINING_VERSION, heavy=True)
    results = step(RESULTS, write_results, (*inputs, training.key(MEASURES.table)))
    return [examples_step(study, cohort, cutoff), training, results]
