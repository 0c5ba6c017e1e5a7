"""Roughly how long each part of a study will take on this machine. No result depends on it."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import duckdb
import numpy as np
from threadpoolctl import threadpool_limits

from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.engine.store import Store
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.steps import delivery_of
from lifecourse.assets.extract.ukb.kinds import MainTable
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.sample import evenly_spaced
from lifecourse.assets.files.sizes import FileSize, rough_size
from lifecourse.assets.generate.sizes import most_trajectories, synthetic_people
from lifecourse.assets.study import Study
from lifecourse.sql import scan_parquet

# In the order in which a run builds them, by the folder of their steps.
_PARTS = {
    "extract": "reading",
    "split": "reading",
    "delphi": "training Delphi",
    "comparators": "comparators",
    "evaluation": "evaluation",
    "explain": "explanations",
    "generate": "generated lives",
    "behrt": "BEHRT",
}
# The costs below are CPU seconds on a core that takes this long for `_slowness`, with a cohort of these numbers.
_PROBE_SECONDS, _USUAL_DISEASES, _USUAL_EVENTS_A_PERSON = 0.013, 1250, 24
_SERIAL_SHARE, _MOST_USEFUL_THREADS = 0.25, 8
_FILES_OF_A_KIND = 20
_ROWS_A_PERSON = 40  # where no file is known to have a row for each


class CohortSize(NamedTuple):
    people: float
    events: float  # first occurrences
    diseases: float
    has_centres: bool
    files: FileSize


def duration_lines(study: Study, steps: Sequence[Step]) -> Iterator[str]:
    """A line for each cohort of these steps, and one on the device. A cohort that cannot be read has none."""
    threads = study.run.machine_threads
    factor = _slowness() * (_SERIAL_SHARE + (1 - _SERIAL_SHARE) / min(threads, _MOST_USEFUL_THREADS))
    for cohort in dict.fromkeys(step.cohort for step in steps if step.cohort):
        with suppress(InputError, OSError, ValueError, duckdb.Error):  # the step itself will say what is wrong
            size = cohort_size(study, cohort)
            seconds = cpu_seconds(study, [step for step in steps if step.cohort == cohort], size)
            parts = "; ".join(f"{part} {_in_words(factor * value)}" for part, value in seconds.items())
            if parts:
                yield f"Rough time for {cohort}, on {threads} {'core' if threads == 1 else 'cores'}: {parts}."
    if any(step.heavy for step in steps):
        from lifecourse.models.delphi.devices import describe_device
        from lifecourse.models.errors import ModelError

        with suppress(ModelError):  # the models may run on another machine, or say so themselves
            where = describe_device(study.delphi.device)
            yield f"Models: {where}" + " The times above are those without it." * where.startswith("On the GPU")


def cohort_size(study: Study, cohort: str) -> CohortSize:
    """From the last extraction, or else from the files."""
    kinds: dict[str, list[Found]] = defaultdict(list)
    for found in delivery_of(study, cohort).found:
        kinds[found.kind.name].append(found)
    sizes = {kind: _size_of(files) for kind, files in kinds.items()}
    files = FileSize(sum(size.rows for size in sizes.values()), sum(size.unpacked_bytes for size in sizes.values()))
    store = Store(study.output)
    if all(store.data(Key(cohort, table)).is_file() for table in ("people", "first_occurrences", "centres")):
        with duckdb.connect(config={"threads": 1}) as db:

            def count(table: str, what: str = "*") -> int:
                rows = scan_parquet(store.data(Key(cohort, table)))
                return db.sql(f"SELECT count({what}) FROM {rows}").fetchall()[0][0]

            firsts, diseases = count("first_occurrences"), count("first_occurrences", "DISTINCT code")
            return CohortSize(count("people"), firsts, diseases, count("centres") > 0, files)

    # One file for each year, or for each set of columns, holds the same people as the next.
    of_people = [
        sizes[kind].rows / (len(alike) if alike[0].kind.may_come_by_year else len({f.header.names for f in alike}))
        for kind, alike in kinds.items()
        if any(map(_has_a_row_a_person, alike))
    ]
    people = max(of_people, default=files.rows / _ROWS_A_PERSON)
    is_wide = any(isinstance(alike[0].kind, MainTable) for alike in kinds.values())
    events = min(_USUAL_EVENTS_A_PERSON * people, math.inf if is_wide else files.rows)
    has_centres = study.cohorts[cohort].has_admissions or any(
        f.has("centre") for alike in kinds.values() for f in alike
    )
    return CohortSize(people, events, min(_USUAL_DISEASES, 4 * math.sqrt(events)), has_centres, files)


def _size_of(files: Sequence[Found]) -> FileSize:
    sizes = [rough_size(found) for found in evenly_spaced(files, _FILES_OF_A_KIND)]
    return FileSize(*(np.mean(sizes, axis=0) * len(files)).tolist())


def _has_a_row_a_person(found: Found) -> bool:
    return isinstance(found.kind, MainTable) or any(map(found.has, ("sex", "gender", "year_of_birth")))


def cpu_seconds(study: Study, steps: Sequence[Step], size: CohortSize) -> dict[str, float]:
    """By part. A part costs in full at each cut-off at which any of its heavy steps is to be built."""
    people, validation = size.people, size.people * study.split.validation_share
    vocabulary = (size.diseases + 100) / (_USUAL_DISEASES + 100)
    history = (size.events / max(1, people) + 12) / (_USUAL_EVENTS_A_PERSON + 12)
    scoring = (0.2 + 0.8 * vocabulary) * history
    synthetic = synthetic_people(study, round(people - validation))
    once = {
        "extract": 5 + size.files.unpacked_bytes / 30e6 + 7e-6 * size.files.rows,
        "split": 2 + 2e-6 * size.events,
        "comparators": 4 + 2e-3 * min(people, 300_000) * history,
        "evaluation": 4 + 30 * vocabulary + 2.5e-3 * people * scoring,
        "explain": 5 + 4e-3 * min(validation, study.explain.people or 5000) * scoring + 5e-5 * people,
        "generate": 3
        + 15 * vocabulary
        + (3.5e-3 * min(validation, most_trajectories(study)) + 2e-3 * synthetic) * scoring,
        "behrt": min(3600 * study.behrt.cpu_hours, 0.06 * people if size.has_centres else 0.015 * people),
    }
    seconds, counted = defaultdict[str, float](float), set[tuple[str, str | None]]()
    for step in sorted((step for step in steps if step.feature in _PARTS), key=lambda s: list(_PARTS).index(s.feature)):
        part, place = _PARTS[step.feature], (step.feature, step.cutoff)
        # The paper's grid has no budget to estimate it by.
        if step.feature == "behrt" and (study.behrt.preset == "paper" or not (size.has_centres or study.behrt.cohorts)):
            continue
        if step.training_version and step.feature != "behrt":
            n_people = synthetic if step.feature == "generate" else people - validation
            is_skipped = step.feature == "generate" and synthetic < 1000
            seconds[part] += 0 if is_skipped else _training(study, size, n_people, vocabulary, history)
        elif step.feature in once and place not in counted and (step.heavy or step.stage in ("extract", "split")):
            counted.add(place)
            seconds[part] += once[step.feature]
    return dict(seconds)


def _training(study: Study, size: CohortSize, n_people: float, vocabulary: float, history: float) -> float:
    from lifecourse.models.delphi.plan import auto_plan, paper_plan

    settings, count = study.delphi, max(1, round(n_people))
    events = round(size.events * n_people / max(1, size.people))
    if settings.preset == "paper":
        plan = paper_plan(count, settings.steps)
    else:
        # A small cohort is allowed more steps, but its tuning people stop it near the usual number.
        plan = auto_plan(count, events, round(size.diseases), "cpu", settings.steps, can_stop=False)
    shape = settings.sizes[0] if settings.sizes else plan.shape
    step = 0.02 + (0.09 + 8e-6 * shape.layers * shape.width**2) * history * plan.batch_people / 128
    return 3 + 12 * vocabulary + 5e-4 * min(count, 100_000) * vocabulary + plan.steps * step


def _slowness() -> float:
    """Of one core, by its own clock, so that other work on the machine does not count."""
    matrix, best = np.ones((384, 384), np.float32), math.inf
    with threadpool_limits(1):
        for _ in range(3):
            started = time.thread_time()
            for _ in range(8):
                matrix @ matrix
            best = min(best, time.thread_time() - started)
    # Most of a run is not products of matrices, and differs less between processors. A coarse clock gives 0.
    return math.sqrt(best / _PROBE_SECONDS) or 1.0


def _in_words(seconds: float) -> str:
    if seconds < 45:
        return "under a minute"
    value, unit = (seconds / 60, "minute") if seconds < 90 * 60 else (seconds / 3600, "hour")
    rounded = round(value) if value < 15 else 5 * round(value / 5)
    return f"{rounded:,} {unit}{'s' * (rounded != 1)}"
