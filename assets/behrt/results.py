"""The body of the step that writes BEHRT's result tables, from the measures that training left."""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from lifecourse.assets.behrt.experiments import MEASURES, RUN_NAME, experiment_on
from lifecourse.assets.codes.disease_groups import groups_of
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.rows import arrow_schema
from lifecourse.expectations.behrt import NEXT_VISIT, RESULTS

if TYPE_CHECKING:
    from lifecourse.assets.behrt.people import People
    from lifecourse.assets.behrt.training import Experiment

FEWEST_TO_JUDGE = 100


def write_results(build: Build) -> None:
    measures = build.path(build.step.key(MEASURES.table))
    run = json.loads((measures / RUN_NAME).read_bytes())
    experiment = _trained_experiment(build, run)
    rows = _result_rows(build, experiment, measures, run["pretraining"]) if experiment else {}
    for suite in RESULTS:
        build.write(suite.table, pa.Table.from_pylist(list(rows.get(suite.table, ())), arrow_schema(suite)))


def _trained_experiment(build: Build, run: Mapping[str, Any]) -> "Experiment | None":
    note = partial(build.note, NEXT_VISIT.table)
    if not build.rows("behrt_examples"):
        note(
            "There is no BEHRT, because the cohort has no centres or no visits. "
            "To train it centrally without centres, name the cohort in the setting cohorts under [behrt]."
        )
        return None
    from lifecourse.assets.behrt.people import read_people

    people = read_people(build.db, tuple(groups_of(build.cohort.grouping)))
    _note_centres(build, people)
    experiment = experiment_on(build, people, run["device"])
    if not experiment.grid.cells:
        note("There is no BEHRT, because it needs both training and validation people with enough visits.")
        return None
    if left_out := " or ".join(map(str, experiment.grid.left_out)):
        note(f"There are no BEHRT results for at least {left_out} visits, because too few people have that many.")
    remedy = "For more, raise cpu_hours under [behrt]."
    if experiment.grid.is_reduced:
        note(f"BEHRT has fewer seeds, thresholds of visits or kinds of pre-training than it could. {remedy}")
    fewest = experiment.grid.min_visits[0]
    n_local, n_centres = len(experiment.local_clients.get(fewest, ())), len(experiment.clients[fewest])
    if 0 < n_local < n_centres:
        build.caution(
            NEXT_VISIT.table,
            Caution.BEHRT_SAMPLED_CENTRES,
            f"Local BEHRT is trained at {n_local:,} of {n_centres:,} centres, drawn by their size, and weighted to "
            f"stand for all. Its intervals are for those centres' models. {remedy}",
        )
    return experiment


def _note_centres(build: Build, people: "People") -> None:
    from lifecourse.assets.behrt.people import NO_CENTRE

    if not (centres := people.named_centres):
        build.note(NEXT_VISIT.table, "There is no federated or local BEHRT, because no training example has a centre.")
        return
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


def _result_rows(
    build: Build, experiment: "Experiment", measures: Path, pretraining: list[Any]
) -> dict[str, Iterable[Mapping[str, Any]]]:
    from lifecourse.assets.behrt import tables
    from lifecourse.assets.behrt.grid import Cell

    results = experiment.results(measures) | dict(experiment.baselines())
    courses = {Cell(*cell): course for cell, course in pretraining}
    courses |= {cell: result.course for cell, result in results.items() if result.course}
    _note_small_numbers(build, experiment)
    if experiment.is_cut_short:
        build.caution(
            NEXT_VISIT.table,
            Caution.BEHRT_CUT_SHORT,
            "BEHRT's training is cut short by steps under [delphi], which holds local training back least.",
        )
    if build.cohort.has_admissions and any(cell.training == "local" for cell in results):
        text = "A patient's centre rests on all their stays, the predicted one too, which can favour local BEHRT."
        build.caution("next_visit_centres", Caution.BEHRT_CENTRE_FROM_ALL_STAYS, text)
    summary = list(tables.summary(results))
    build.show(NEXT_VISIT.table, _markdown(row for row in summary if row["is_main"]))
    return {
        "next_visit": tables.next_visit(results),
        "next_visit_summary": summary,
        "next_visit_differences": tables.differences(results),
        "next_visit_groups": tables.groups(results, experiment.judges, groups_of(build.cohort.grouping)),
        "next_visit_centres": tables.centres(results, experiment.judges, experiment.local_clients),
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
        build.caution(
            NEXT_VISIT.table,
            Caution.BEHRT_NO_TUNING,
            f"{beginning(untuned)} has too few tuning people to choose a round, so BEHRT keeps the last.",
        )


def _markdown(rows: Iterable[Mapping[str, Any]]) -> str:
    lines = ["| Visits | Training | Average precision | Test people |", "|---:|---|---:|---:|"]
    for row in sorted(rows, key=lambda row: row["min_visits"]):
        lines.append("| {min_visits} | {training} | {average_precision:.3f} | {n_people:,} |".format(**row))
    return "\n".join(lines)
