"""The body of the step that trains BEHRT."""

import json
import shutil
from dataclasses import replace
from importlib.metadata import version
from typing import TYPE_CHECKING

from lifecourse.assets.codes.disease_groups import groups_of
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.step import Folder
from lifecourse.assets.errors import InputError
from lifecourse.expectations.behrt import scores_not_finite

if TYPE_CHECKING:
    from lifecourse.assets.behrt.people import People
    from lifecourse.assets.behrt.training import Experiment

MODELS = Folder("behrt", "The central and federated BEHRT models of the first seed, a bundle each.", is_model=True)
MEASURES = Folder(
    "behrt_measures",
    "Each BEHRT model's measures on each test person, since keeping every model would take gigabytes.",
    holds_ids=True,
)

# Raise it when a change to training should retrain users' models: see docs/development.md.
TRAINING_VERSION = "BEHRT 2"
FORMAT_VERSION = 1
RUN_NAME = "run.json"


def train_models(build: Build) -> None:
    models = build.folder(MODELS.table)
    run = _train(build) if build.rows("behrt_examples") else {}
    (build.folder(MEASURES.table) / RUN_NAME).write_bytes(json.dumps(run).encode())
    index = {"format_version": FORMAT_VERSION, "models": sorted(path.name for path in models.iterdir())}
    (models / "models.json").write_bytes(json.dumps(index, indent=1).encode() + b"\n")


def _train(build: Build) -> dict[str, object]:
    """Returns what the result tables need besides the measures."""
    from lifecourse.assets.behrt.people import read_people
    from lifecourse.models.delphi.devices import choose_device, describe_device
    from lifecourse.models.errors import ModelError

    try:
        device = choose_device(build.study.behrt.device).type
        experiment = experiment_on(build, read_people(build.db, tuple(groups_of(build.cohort.grouping))), device)
        if not experiment.grid.cells:
            return {"device": device}
        build.progress(describe_device(build.study.behrt.device))
        courses = experiment.train()
    except ModelError as error:
        raise InputError(f"{build.study.file}: behrt: {error}") from None
    shutil.copytree(experiment.bundles, build.folder(MODELS.table), dirs_exist_ok=True)
    shutil.copytree(experiment.measures, build.folder(MEASURES.table), dirs_exist_ok=True)
    results = experiment.results(experiment.measures).values()
    build.expect(MODELS.table, scores_not_finite(sum(result.n_not_finite for result in results)))
    return {"device": device, "pretraining": list(courses.items())}


def experiment_on(build: Build, people: "People", device: str) -> "Experiment":
    from lifecourse.assets.behrt.grid import choose_grid
    from lifecourse.assets.behrt.training import Experiment

    settings, groups, centres = build.study.behrt, tuple(groups_of(build.cohort.grouping)), people.named_centres
    # The three ways must learn from the same people to be compared.
    people = replace(people, centres=centres or people.centres)
    grid = choose_grid(settings, people, bool(centres), device)
    provenance = {
        "lifecourse": version("lifecourse"),
        "source": build.cohort.source,
        "is_simulated": build.cohort.is_simulated,
        "is_synthetic": build.cohort.is_synthetic,
        "cutoff": build.step.cutoff,
        "grouping": build.cohort.grouping,
        "has_calendar": build.cohort.has_calendar,
    }
    # The grid and the size of the model depend on the kind of device, so results of the two never mix.
    work = build.work / device
    most_steps = build.study.delphi.steps
    return Experiment(
        settings, grid, people, groups, most_steps, provenance, work, device, build.threads, build.progress
    )
