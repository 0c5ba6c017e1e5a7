"""The model stage: a Delphi bundle for each size and seed, and the cohort in the authors' file format."""

from dataclasses import asdict, replace
from functools import partial

from lifecourse.assets.model.export import EXPORT, export_bin
from lifecourse.assets.model.sources import validation_condition
from lifecourse.assets.model.training import train_bundle
from lifecourse.assets.split.histories import HISTORY_CODE
from lifecourse.assets.steps import Folder, Key, Step
from lifecourse.assets.study import Study
from lifecourse.expectations.model import TRAINING_CURVE

# What the weights depend on, so that a change to the sampler retrains nothing.
TRAINING_CODE = (
    "assets/model/training.py",
    *HISTORY_CODE,
    "models/histories.py",
    "models/knots.py",
    "models/risk_sets.py",
    "models/generate/editing.py",
    "models/generate/enrolment.py",
    *(
        f"models/delphi/{name}.py"
        for name in (
            *("age_rates", "batches", "bundle", "dropout", "job", "kernels", "losses"),
            *("network", "plan", "steppers", "training", "vocabulary"),
        )
    ),
)


def model_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    settings, steps = study.delphi, []
    inputs = (Key(cohort, "sequences", cutoff), Key(cohort, "follow_up", cutoff))
    for variant in settings.variants if study.cohorts[cohort].model is None else ():
        validation = validation_condition(study, cohort, variant)
        bundle = Folder(variant.bundle, "The trained Delphi model: weights, vocabulary and settings.", is_model=True)
        # The device and the number of processes are left out: a change of machine retrains nothing.
        recipe = settings.model_dump(include={"preset", "steps", "outcomes_from"})
        steps.append(
            Step(
                cohort,
                cutoff,
                "model",
                (bundle, replace(TRAINING_CURVE, table=variant.curve)),
                partial(train_bundle, variant=variant, validation=validation),
                inputs,
                settings={**recipe, **asdict(variant), "validation": validation},
                code=TRAINING_CODE,
                heavy=True,
            )
        )
    if settings.export_bin:
        code = ("assets/model/export.py", "sql/model", "models/delphi/vocabulary.py")
        steps.append(Step(cohort, cutoff, "model", (EXPORT,), export_bin, inputs, code=code))
    return steps
