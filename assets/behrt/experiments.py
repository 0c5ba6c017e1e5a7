"""The body of the step that trains and judges BEHRT."""

import json
import shutil
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from lifecourse.assets.behrt.vocabulary import disease_groups, grouping_of
from lifecourse.assets.build import Build
from lifecourse.assets.cautions import Caution
from lifecourse.assets.errors import InputError
from lifecourse.assets.rows import arrow_schema
from lifecourse.assets.steps import Folder
from lifecourse.expectations.behrt import NEXT_VISIT, RESULTS, scores_not_finite

if TYPE_CHECKING:
    from lifecourse.assets.behrt.reading import People
    from lifecourse.assets.behrt.running import Experiment

MODELS = Folder("behrt", "The central and federated BEHRT models of the first seed, a bundle each.", is_model=True)

FORMAT_VERSION = 1
FEWEST_TO_JUDGE = 100


def run_experiments(build: Build) -> None:
    rows: Mapping[str, Iterable[Mapping[str, Any]]] = {}
    if experiment := _prepare(build):
        rows = _run(build, experiment)
        shutil.copytree(experiment.bundles, build.folder(MODELS.table), dirs_exist_ok=True)
    for suite in RESULTS:
        schema = arrow_schema(suite)
        build.write(suite.table, pa.Table.from_pylist(list(rows.get(suite.table, ())), schema))
    folder = build.folder(MODELS.table)
    index = {"format_version": FORMAT_VERSION, "models": sorted(path.name for path in folder.iterdir())}
    (folder / "models.json").write_bytes(json.dumps(index, indent=1).encode() + b"\n")


def _prepare(build: Build) -> "Experiment | None":
    if not build.rows("behrt_examples"):
        build.note(
            NEXT_VISIT.table,
            "There is no BEHRT, because the cohort has no centres or no visits. "
            "To train it centrally without centres, name the cohort in the setting cohorts under [behrt].",
        )
        return None
    from lifecourse.assets.behrt.grid import choose_grid
    from lifecourse.assets.behrt.reading import read_people
    from lifecourse.assets.behrt.running import Experiment
    from lifecourse.models.delphi.devices import choose_device
    from lifecourse.models.delphi.errors import ModelError

    settings, groups = build.study.behrt, tuple(disease_groups(build.cohort))
    try:
        device = choose_device(settings.device)
    except ModelError as error:
        raise InputError(f"{build.study.file}: behrt: {error}") from None
    people, has_centres = _with_centres(build, read_people(build.db, groups))
    grid = choose_grid(settings, people, has_centres, device.type)
    if not grid.cells:
        build.note(
            NEXT_VISIT.table,
            "There is no BEHRT, because it needs both training and validation people with enough visits.",
        )
        return None
    if grid.left_out:
        listed = " or ".join(map(str, grid.left_out))
        build.note(
            NEXT_VISIT.table,
            f"There are no BEHRT results for at least {listed} visits, because too few people have that many.",
        )
    provenance = {
        "lifecourse": version("lifecourse"),
        "source": build.cohort.source,
        "is_simulated": build.cohort.is_simulated,
        "is_synthetic": build.cohort.is_synthetic,
        "cutoff": build.step.cutoff,
        "grouping": grouping_of(build.cohort),
    }
    # The grid and the size of the model depend on the kind of device, so results of the two never mix.
    work = build.work / device.type
    most_steps = build.study.delphi.steps
    return Experiment(
        settings, grid, people, groups, most_steps, provenance, work, device, build.threads, build.progress
    )


def _with_centres(build: Build, people: "People") -> tuple["People", bool]:
    """The three ways must learn from the same people to be compared."""
    from dataclasses import replace

    from lifecourse.assets.behrt.reading import NO_CENTRE

    centres = tuple(centre for centre in people.centres if centre.name != NO_CENTRE)
    if not any(centre.fitting.given.any() for centre in centres):
        build.note(NEXT_VISIT.table, "There is no federated or local BEHRT, because no training example has a centre.")
        return people, False
    if without := sum(len(c.fitting) + len(c.tuning) for c in people.centres if c.name == NO_CENTRE):
        build.caution(
            NEXT_VISIT.table,
            Caution.BEHRT_PEOPLE_WITHOUT_CENTRE,
            f"BEHRT leaves out {without:,} training people who have no centre, from central training too.",
        )
    if len(centres) == 1:
        build.caution(
            NEXT_VISIT.table,
            Caution.BEHRT_ONE_CENTRE,
            "The training people have only one centre, so BEHRT's three ways all see the same records.",
        )
    return replace(people, centres=centres), True


def _run(build: Build, experiment: "Experiment") -> dict[str, Iterable[Mapping[str, Any]]]:
    from lifecourse.assets.behrt import tables
    from lifecourse.models.delphi.errors import ModelError

    try:
        results, courses = experiment.run()
    except ModelError as error:
        raise InputError(f"{build.study.file}: behrt: {error}") from None
    courses |= {cell: result.course for cell, result in results.items() if result.course}
    build.expect(NEXT_VISIT.table, scores_not_finite(sum(result.n_not_finite for result in results.values())))
    _note_small_numbers(build, experiment)
    if experiment.is_cut_short:
        build.caution(
            NEXT_VISIT.table,
            Caution.BEHRT_CUT_SHORT,
            "BEHRT's training is cut short by steps under [delphi], which holds local training back least.",
        )
    if build.cohort.source == "mimic" and any(cell.training == "local" for cell in results):
        text = "A patient's centre rests on all their stays, the predicted one too, which can favour local BEHRT."
        build.caution("next_visit_centres", Caution.BEHRT_CENTRE_FROM_ALL_STAYS, text)
    summary = list(tables.summary(results))
    build.show(MODELS.table, _markdown(row for row in summary if row["is_main"]))
    return {
        "next_visit": tables.next_visit(results),
        "next_visit_summary": summary,
        "next_visit_differences": tables.differences(results),
        "next_visit_groups": tables.groups(results, experiment.judges, disease_groups(build.cohort)),
        "next_visit_centres": tables.centres(results, experiment.judges, experiment.clients),
        "behrt_curve": tables.curve(courses),
        "behrt_traffic": tables.traffic(courses),
    }


def _note_small_numbers(build: Build, experiment: "Experiment") -> None:
    from lifecourse.models.delphi.job import FEWEST_TUNING_PEOPLE

    def beginning(thresholds: list[int]) -> str:
        return "This cohort" if thresholds[0] == 1 else f"From {thresholds[0]} visits on, this cohort"

    if small := [m for m, judge in experiment.judges.items() if len(judge.people) < FEWEST_TO_JUDGE]:
        cause = f"BEHRT has fewer than {FEWEST_TO_JUDGE} test people"
        build.caution(
            NEXT_VISIT.table,
            Caution.BEHRT_FEW_TEST_PEOPLE,
            f"{beginning(small)} is too small to judge a model: {cause}.",
        )
    n_tuning = {m: sum(len(client.tuning) for client in clients) for m, clients in experiment.clients.items()}
    if untuned := [m for m, count in n_tuning.items() if count < FEWEST_TUNING_PEOPLE]:
        build.note(
            NEXT_VISIT.table,
            f"{beginning(untuned)} has too few tuning people to choose a round, so BEHRT keeps the last.",
        )


def _markdown(rows: Iterable[Mapping[str, Any]]) -> str:
    lines = ["| Visits | Training | Average precision | Test people |", "|---:|---|---:|---:|"]
    for row in sorted(rows, key=lambda row: row["min_visits"]):
        lines.append("| {min_visits} | {training} | {average_precision:.3f} | {n_people:,} |".format(**row))
    return "\n".join(lines)
