"""The steps of [behrt] at a cut-off."""

from lifecourse.assets.behrt.examples import examples_step, has_behrt
from lifecourse.assets.behrt.experiments import MODELS, run_experiments
from lifecourse.assets.behrt.vocabulary import VOCABULARY_CODE, grouping_of
from lifecourse.assets.steps import Key, Step
from lifecourse.assets.study import Study
from lifecourse.expectations.behrt import RESULTS

MODEL_CODE = ("models/behrt", *(f"models/delphi/{name}.py" for name in ("dropout", "kernels", "job")))
_CODE = ("assets/behrt", "sql/behrt", "expectations/behrt.py", *VOCABULARY_CODE, *MODEL_CODE)


def behrt_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    if not has_behrt(study, cohort):
        return []
    # The device is left out, as for Delphi: a change of machine retrains nothing.
    recipe = study.behrt.model_dump(exclude={"enabled", "cohorts", "device"})
    settings = {f"behrt.{name}": value for name, value in recipe.items()}
    settings["groups"] = grouping_of(study.cohorts[cohort])
    settings["delphi.steps"] = study.delphi.steps if study.behrt.preset == "auto" else None
    inputs = (Key(cohort, "behrt_examples", cutoff),)
    training = Step(
        cohort, cutoff, "evaluation", (*RESULTS, MODELS), run_experiments, inputs, settings, code=_CODE, heavy=True
    )
    return [examples_step(study, cohort, cutoff), training]
