"""The steps of [delphi]: a bundle for each size and seed, and the cohort in the authors' file format."""

from dataclasses import asdict, replace
from functools import partial

from lifecourse.assets.delphi.adapting import as_adaptation
from lifecourse.assets.delphi.export import EXPORT, export_bin
from lifecourse.assets.delphi.named_tokens import trained_outcomes
from lifecourse.assets.delphi.sources import delphi_sources, validation_condition, variants_of
from lifecourse.assets.delphi.training import TRAINING_VERSION, train_bundle, write_curve
from lifecourse.assets.engine.step import Folder, Key, Step
from lifecourse.assets.study import Study
from lifecourse.expectations.delphi import TRAINING_CURVE


def delphi_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    settings, steps = study.delphi, []
    inputs = (Key(cohort, "sequences", cutoff), Key(cohort, "follow_up", cutoff))
    for variant in variants_of(study, cohort):
        validation = validation_condition(study, cohort, variant)
        bundle = Folder(variant.bundle, "The trained Delphi model: weights, vocabulary and settings.", is_model=True)
        # The device and the number of processes are left out: a change of machine retrains nothing.
        recipe = settings.model_dump(include={"preset", "steps", "outcomes_from"})
        recipe |= {"inputs": settings.inputs} if settings.inputs else {}
        steps.append(
            Step(
                cohort,
                cutoff,
                "model",
                (bundle,),
                partial(train_bundle, variant=variant, validation=validation),
                (*inputs, *[Key(cohort, "input_records", cutoff)] * bool(settings.record_kinds)),
                settings={**recipe, **asdict(variant), "validation": validation, **trained_outcomes(study)},
                training_version=TRAINING_VERSION,
                heavy=True,
            )
        )
        if way := study.cohorts[cohort].adapt:
            steps[-1] = as_adaptation(steps[-1], variant, delphi_sources(study, cohort, cutoff)[-1], way)
        curve = replace(TRAINING_CURVE, table=variant.curve)
        steps.append(Step(cohort, cutoff, "model", (curve,), write_curve, (Key(cohort, variant.bundle, cutoff),)))
    if settings.export_bin:
        steps.append(Step(cohort, cutoff, "model", (EXPORT,), export_bin, inputs))
    return steps
