"""AutoPrognosis 2 (Imrie et al., 2023) on the covariates, fitted and run in an interpreter of its own."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from lifecourse.assets.comparators.comparator import NO_ROWS, write_scores
from lifecourse.assets.comparators.examples import landmark_examples
from lifecourse.assets.comparators.outside.pipes import run_piped
from lifecourse.assets.engine.build import Build
from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.comparators import AutoPrognosis
from lifecourse.expectations.suite import Column
from lifecourse.expectations.ukb import COVARIATES, POLYGENIC_COLUMNS
from lifecourse.sql import identifier, literal, query

TABLE = "predictions_autoprognosis"

_SCRIPT = Path(__file__).with_name("autoprognosis_script.py")
_NOT_OF_THE_SEARCH = {"python", "cohorts", "outcomes", "covariates", "seed", "max_search_sample_size"}
_TRAIN = """
    SELECT person_id, is_case, age_days, start_date AS day
    FROM examples JOIN example_labels USING (example) WHERE outcome = getvariable('outcome')"""
_ASKED = """
    SELECT DISTINCT person_id, false AS is_case, cutoff_age_days AS age_days, prediction_date AS day
    FROM windows"""


def covariate_columns(settings: AutoPrognosis, study_file: Path) -> list[Column]:
    known = {
        column.name: column for column in COVARIATES.columns if column.name != "person_id" and column.type != "DATE"
    }
    if settings.covariates is None:
        polygenic = set(POLYGENIC_COLUMNS.values())
        return [column for name, column in known.items() if name not in polygenic]
    names = dict.fromkeys(name.strip().lower() for name in settings.covariates)
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f'{study_file}: comparators.autoprognosis.covariates: there is no covariate "{unknown[0]}". '
            f"Age and sex are always used; choose the others from {', '.join(known)}."
        )
    return [known[name] for name in names]


def skip_without_covariates(build: Build) -> None:
    build.note(TABLE, "AutoPrognosis is skipped, because only UK Biobank extracts have the covariates that it reads.")
    build.write(TABLE, NO_ROWS)


def write_autoprognosis(settings: AutoPrognosis, outcomes: Sequence[str], build: Build) -> None:
    if not build.rows("windows"):
        build.write(TABLE, NO_ROWS)
        return
    if not shutil.which(settings.python):
        raise InputError(
            f"{settings.python}: there is no such interpreter. Mend python under [comparators.autoprognosis]."
        )
    landmark_examples(build, landmarks=1)
    build.set(seed=settings.seed)
    columns = covariate_columns(settings, build.study.file)
    ids, _, asked = _rows(build, _ASKED, columns)
    # Under a new name each time, in case the child of a killed run is still writing.
    folder, tasks = Path(tempfile.mkdtemp(dir=build.scratch)), {}
    for number, outcome in enumerate(outcomes):
        if _write_task(build, settings, outcome, columns, asked, folder / f"task{number}.npz"):
            tasks[f"task{number}"] = outcome
    if not tasks:
        build.write(TABLE, NO_ROWS)
        return

    _run(build, settings, folder, tasks)
    parts = []
    for task, outcome in tasks.items():
        with np.load(folder / f"{task}-scores.npz", allow_pickle=False) as result:
            scores, model = result["scores"], str(result["model"])
        if scores.shape != (len(ids),) or not np.isfinite(scores).all():
            raise InputError(
                f"{settings.python}: its model for {outcome} leaves people unscored. Try other classifiers."
            )
        build.note(TABLE, f"For {outcome}, AutoPrognosis chose {model}.")
        parts.append(pa.table({"person_id": ids, "outcome": pa.repeat(outcome, len(ids)), "score": scores}))
    build.db.register("scores", pa.concat_tables(parts))
    write_scores(build, TABLE, query("comparators/outside/covariate_predictions"))


def _rows(build: Build, aged: str, columns: Sequence[Column]) -> tuple[pa.ChunkedArray, np.ndarray, np.ndarray]:
    """Ids, labels, and (people, features) with NaN for what is missing. Each level of a category is a feature."""
    features = [
        f"({identifier(column.name)}{f' = {literal(level)}' if level else ''})::DOUBLE"
        for column in columns
        for level in column.values or [None]
    ]
    build.view("aged", aged)
    rows = build.db.sql(query("comparators/outside/covariate_rows").format(covariates=", ".join(features)))
    ids, is_case, *values = rows.to_arrow_table().columns
    return ids, is_case.to_numpy(), np.column_stack([column.to_numpy() for column in values])


def _write_task(
    build: Build, settings: AutoPrognosis, outcome: str, columns: Sequence[Column], asked: np.ndarray, path: Path
) -> bool:
    build.set(outcome=outcome)
    _, is_case, train = _rows(build, _TRAIN, columns)
    n_cases, least = int(is_case.sum()), build.study.comparators.min_training_cases
    counts = f"{n_cases:,} cases among {len(train):,} training people"
    if min(n_cases, len(train) - n_cases) < least or not len(asked):
        build.note(TABLE, f"AutoPrognosis is skipped for {outcome}: it has {counts}, and needs {least:,} of each kind.")
        return False
    varies = np.fmin.reduce(train) < np.fmax.reduce(train)
    if not varies[2:].any():
        build.note(TABLE, f"AutoPrognosis is skipped for {outcome}, because the extract has none of its covariates.")
        return False
    build.note(TABLE, f"For {outcome}, AutoPrognosis is fitted on {counts}, with {varies.sum():,} features.")
    searched = search_sample(is_case, settings.max_search_sample_size)
    np.savez(path, train=train[:, varies], is_case=is_case, searched=searched, asked=asked[:, varies])
    return True


def search_sample(is_case: np.ndarray, size: int) -> np.ndarray:
    """The first cases, up to half the sample, and then the first controls.

    AutoPrognosis's own sample favours the larger class: with 1% of cases, 10,000 of 400,000 people hold about one.
    """
    cases = is_case & (np.cumsum(is_case) <= max(size // 2, size - (~is_case).sum()))
    return cases | (~is_case & (np.cumsum(~is_case) <= size - cases.sum()))


def _run(build: Build, settings: AutoPrognosis, folder: Path, tasks: dict[str, str]) -> None:
    search = {**settings.model_dump(exclude=_NOT_OF_THE_SEARCH, exclude_none=True), "random_state": settings.seed}
    variables = {
        # Given a port, it shares its trials with any Redis that answers there, and takes up those of earlier runs.
        "REDIS_PORT": "off",
        "N_OPT_JOBS": "1",
        "N_LEARNER_JOBS": str(build.threads),
        "OMP_NUM_THREADS": str(build.threads),
        "PYTHONHASHSEED": "0",
    }
    # Run from here, the script would import this module in place of the package.
    script = Path(shutil.copy(_SCRIPT, folder))
    extras = {"folder": str(folder), "tasks": tasks, "search": search}
    run_piped(settings.python, script, extras, variables, lambda text: build.progress(f"AutoPrognosis: {text}"))
