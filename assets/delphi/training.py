"""The body of a training step."""

import json
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from lifecourse.assets.delphi.named_tokens import describe_tokens
from lifecourse.assets.delphi.overlap import describe_training_people
from lifecourse.assets.delphi.records import add_record_effects
from lifecourse.assets.delphi.same_day import describe_same_day
from lifecourse.assets.delphi.sources import OWN_VALIDATION, person_draw
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.models import Variant
from lifecourse.expectations.delphi import losses_not_finite

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from lifecourse.assets.engine.build import Build
    from lifecourse.models.delphi.training import Progress
    from lifecourse.models.histories import Histories

# Raise it when a change to training should retrain users' models: see docs/development.md.
TRAINING_VERSION = "Delphi 5"
TUNING_SHARE = 0.1
_CURVE_NAME = "curve.json"
_SUMMARY_ROWS = 12


def train_bundle(build: "Build", variant: Variant, validation: str) -> None:
    people, is_tuning, provenance = training_people(build, variant, validation)
    progress = fit_bundle(build, variant.bundle, variant, people, is_tuning, provenance)
    del people
    if not progress.n_not_finite:
        add_record_effects(build, variant.bundle, f"NOT ({validation})", variant.seed)

    keep_curve(build, variant.bundle, progress)
    if progress.curve[0].tuning_loss is None:
        build.caution(
            variant.bundle,
            Caution.NO_EARLY_STOPPING,
            "There are too few people for early stopping, so all of train was used for fitting.",
        )
    elif progress.best_step == 0:
        build.caution(
            variant.bundle,
            Caution.NO_TRAINING_PROGRESS,
            "No training step improved on the untrained model for the tuning people.",
        )
    if build.study.delphi.preset == "paper":
        build.caution(variant.bundle, Caution.PUBLISHED_RECIPE)


def training_people(
    build: "Build", variant: Variant, validation: str
) -> tuple["Histories", "NDArray", dict[str, object]]:
    """The people, which of them are for tuning, and what the bundle's provenance says of them."""
    from lifecourse.assets.split.histories import read_histories
    from lifecourse.models.delphi.vocabulary import observed_vocabulary

    people = read_histories(build.db, f"NOT ({validation})", with_records=False)
    if people is None:
        raise InputError(
            f"{build.study.file}: nobody in {build.step.cohort} is in the train split, so no model can be trained. "
            "Add people, lower validation_share under [split], or borrow a model with the cohort's setting `model`."
        )
    tuning = "tuning" if validation == OWN_VALIDATION else f"{person_draw(f'retune:{variant.seed}')} < {TUNING_SHARE}"
    flags = build.db.execute(f"SELECT {tuning} AS flag FROM follow_up WHERE NOT ({validation}) ORDER BY person_id")
    is_tuning = flags.fetchnumpy()["flag"]
    provenance = {
        "source": build.cohort.source,
        "is_simulated": build.cohort.is_simulated,
        "is_synthetic": build.cohort.is_synthetic,
        "is_resplit": validation != OWN_VALIDATION,
        **describe_training_people(build, f"NOT ({validation})"),
        **describe_tokens(build, observed_vocabulary(people)),
        **describe_same_day(build, f"NOT ({validation})", observed_vocabulary(people)),
    }
    return people, is_tuning, provenance


def keep_curve(build: "Build", table: str, progress: "Progress") -> None:
    rows = [{**check._asdict(), "is_best": check.step == progress.best_step} for check in progress.curve]
    (build.folder(table) / _CURVE_NAME).write_bytes(json.dumps(rows).encode())


def write_curve(build: "Build") -> None:
    (bundle,), (curve,) = build.step.inputs, build.step.outputs
    build.write_rows(curve.table, json.loads((build.path(bundle) / _CURVE_NAME).read_bytes()))


def fit_bundle(
    build: "Build",
    table: str,
    variant: Variant,
    people: "Histories",
    is_tuning: "NDArray",
    origin: dict[str, object],
    **changes: Any,
) -> "Progress":
    """Train by the study's recipe, with any changes to the job, and write the folder `table`."""
    from lifecourse.models.delphi import ModelError
    from lifecourse.models.delphi.devices import describe_device
    from lifecourse.models.delphi.job import DelphiJob
    from lifecourse.models.generate.enrolment import Enrolment

    settings, size, enrolment = build.study.delphi, variant.size, Enrolment.of(people)
    provenance = {
        "lifecourse": version("lifecourse"),
        **origin,
        "cutoff": build.step.cutoff,
        "content_hashes": {key.table: build.manifest(key).content_hash for key in build.step.inputs},
        "enrolment": enrolment and asdict(enrolment),
    }
    job = DelphiJob(
        str(build.folder(table)),
        provenance,
        **settings.model_dump(include={"preset", "steps", "outcomes_from", "device"}),
        size=(size.layers, size.width, size.heads) if size else None,
        seed=variant.seed,
        threads=build.threads,
        checkpoint=str(build.work / "checkpoint.safetensors"),
    )
    job = replace(job, **changes)
    try:
        build.progress(describe_device(settings.device))
        if settings.processes > 1:
            progress = job.run_in_processes(people, is_tuning, settings.processes, build.scratch)
        else:
            progress = job.run(people, is_tuning, build.progress)
    except ModelError as error:
        raise InputError(f"{build.study.file}: delphi: {error}") from None
    build.expect(table, losses_not_finite(progress.n_not_finite))
    build.show(table, _summary(progress))
    return progress


def _summary(progress: "Progress") -> str:
    every = -(-len(progress.curve) // _SUMMARY_ROWS)
    lines = [f"The weights are those of step {progress.best_step:,}, of {progress.step:,} made.", ""]
    lines += ["| Step | Train loss | Tuning loss |", "|---:|---:|---:|"]
    for place, (step, *losses) in enumerate(progress.curve):
        if place % every == 0 or step in (progress.best_step, progress.step):
            lines.append(f"| {step:,} | {' | '.join('' if loss is None else f'{loss:.4f}' for loss in losses)} |")
    return "\n".join(lines)
