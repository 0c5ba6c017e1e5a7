"""The comparators that read the history alone: fitted on landmarks or index dates, and then scaled to risks."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.assets.comparators.examples import Definitions, landmark_examples
from lifecourse.assets.comparators.predictions import (
    NO_WINDOW,
    learnable_outcomes,
    note_short_follow_up,
    note_too_few,
    scaled_rows,
    skip,
    write_predictions,
)
from lifecourse.assets.comparators.window_examples import tested_excerpts, window_examples, window_lengths
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.errors import InputError
from lifecourse.assets.split.histories import read_histories
from lifecourse.assets.split.outcomes import outcome_of
from lifecourse.models.comparators.examples import CASE, Examples
from lifecourse.models.histories import Histories

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

# With fewer, threads mostly wait for each other, and on a busy machine take many times as long as one.
_EXAMPLES_WORTH_THREADS = 200_000
# Trees then take an outcome a thread, and each holds its table in memory.
_MOST_OUTCOMES_AT_ONCE = 4

Fitted = Callable[[Histories, NDArray[np.float32]], dict[str, NDArray[np.floating]]]


def build_from_history(names: Sequence[str], build: "Build") -> None:
    if not build.rows("windows"):
        for name in names:
            skip(build, name, NO_WINDOW)
        return
    examples = landmark_examples(build)
    outcomes = learnable_outcomes(build, examples, slice(None))
    rows: dict[str, list[pa.Table]] = {name: [] for name in names}
    if outcomes and (histories := read_histories(build.db, "person_id IN (SELECT person_id FROM examples)")):
        is_small = len(examples.person) < _EXAMPLES_WORTH_THREADS and build.study.delphi.preset == "auto"
        threads = 1 if is_small else build.threads
        models = {name: _FITS[name](build, histories, examples.of(outcomes), threads) for name in names}
        del histories
        rows, outcomes = _risks(build, models, {outcome: outcome_of(build.study, outcome) for outcome in outcomes})
    lacking = [outcome for outcome in examples.outcomes if outcome not in outcomes]
    for name in names:
        write_predictions(build, name, rows[name])
        note_too_few(build, f"predictions_{name}", name, lacking, "their windows")


def _risks(
    build: "Build", models: Mapping[str, Fitted], outcomes: Definitions
) -> tuple[dict[str, list[pa.Table]], list[str]]:
    """Each model's rows, and the outcomes that they are of."""
    examples, lengths = window_examples(build, outcomes), window_lengths(build)
    batches = [{name: model(*excerpts) for name, model in models.items()} for excerpts in examples.excerpts(build)]
    scales = {
        (name, outcome): examples.risk_scales(outcome, np.concatenate([b[name][outcome] for b in batches]), lengths)
        for name in models
        for outcome in examples.survivals
    }
    rows: dict[str, list[pa.Table]] = {name: [] for name in models}
    for ids, excerpts in tested_excerpts(build):
        log_odds = {name: model(*excerpts) for name, model in models.items()}
        for (name, outcome), by_horizon in scales.items():
            rows[name] += scaled_rows(ids, outcome, log_odds[name][outcome], by_horizon)
    for name in models:
        note_short_follow_up(build, name, examples.survivals.values(), max(lengths.values()))
    return rows, list(examples.survivals)


def _boosting(build: "Build", histories: Histories, examples: Examples, threads: int) -> Fitted:
    from threadpoolctl import threadpool_limits

    from lifecourse.models.comparators.boosting import Boosting, fit_boosting

    settings, models = build.study.delphi, {}

    def fit(outcome: str) -> Boosting:
        with threadpool_limits(threads, "openmp"):  # each thread has a limit of its own
            return fit_boosting(histories, examples.of([outcome]), settings.seeds[0], settings.steps)

    with ThreadPoolExecutor(min(build.threads // threads, _MOST_OUTCOMES_AT_ONCE)) as workers:
        for outcome, model in zip(examples.outcomes, workers.map(fit, examples.outcomes), strict=True):
            models[outcome] = model
            build.progress(f"boosting, {outcome}: {model.trees.n_iter_:,} trees")
            if model.trees.n_iter_ == settings.steps:
                _note_cap(build, "boosting", "trees")

    def scores(batch: Histories, age_days: NDArray[np.float32]) -> dict[str, NDArray[np.floating]]:
        with threadpool_limits(threads):
            return {outcome: model.scores(batch, age_days) for outcome, model in models.items()}

    return scores


def _encoder(build: "Build", histories: Histories, examples: Examples, threads: int) -> Fitted:
    import torch

    from lifecourse.models.comparators.encoder import encoder_plan, fit_encoder
    from lifecourse.models.delphi import ModelError
    from lifecourse.models.delphi.devices import choose_device

    settings = build.study.delphi
    torch.set_num_threads(threads)
    try:
        device = choose_device(settings.device)
    except ModelError as error:
        raise InputError(f"{build.study.file}: delphi: {error}") from None
    # The paper has a network for each outcome. One for all costs less, and a rare outcome gains from the others.
    groups = [(outcome,) for outcome in examples.outcomes] if settings.preset == "paper" else [examples.outcomes]
    models = {}
    for group in groups:
        own = examples.of(group)
        plan = encoder_plan(settings.preset, int((own.labels == CASE).any(axis=1).sum()), device.type)
        if settings.steps and settings.steps < plan.steps:
            _note_cap(build, "encoder", "steps")
            plan = replace(plan, steps=settings.steps)
        models[group] = fit_encoder(
            histories, own, plan, settings.seeds[0], device, lambda text: build.progress(f"encoder: {text}")
        )
    return lambda batch, age_days: {
        outcome: scores
        for group, model in models.items()
        for outcome, scores in zip(group, model.scores(batch, age_days).T, strict=True)
    }


def _note_cap(build: "Build", name: str, unit: str) -> None:
    build.caution(
        f"predictions_{name}",
        Caution.COMPARATOR_CUT_SHORT,
        f"{name} was held to {build.study.delphi.steps:,} {unit} by steps under [delphi], and may do better with more.",
    )


_FITS = {"boosting": _boosting, "encoder": _encoder}
