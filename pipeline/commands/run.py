"""`lifecourse run`."""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path

from lifecourse.assets.engine.checksums import checksum
from lifecourse.assets.engine.freshness import recipe_of
from lifecourse.assets.engine.step import Key, Stage, Step
from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract import drift
from lifecourse.assets.extract.arrival import wait_until_at_rest
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study
from lifecourse.commands.notes import print_cautions, stored_notes
from lifecourse.expectations import gate, judge
from lifecourse.startup import importing

# Long enough to see a copy in progress, and short enough for someone at the terminal.
_BRIEF_REST_SECONDS = 2
# With larger files, the memory of a second process matters more than the seconds that it saves.
_SMALL_STUDY_BYTES = 20_000_000


def run_study(
    path: Path,
    until: Stage | None = None,
    tables: Sequence[str] = (),
    *,
    accept_drift: bool = False,
    settle: bool = False,
) -> None:
    study = load_study(path)
    tidy_store(study)
    wait_until_at_rest(study, study.refresh.settle_seconds if settle else _BRIEF_REST_SECONDS)
    plan = Plan(study)
    steps = plan.select(until, tables)
    if accept_drift:
        for step in steps:
            if step.key("people") in step.keys:
                with suppress(InputError):  # the step itself will say what is wrong
                    drift.accept_drift(study, step.cohort or "", recipe_of(plan.store, step).files)
    build_steps(plan, steps)


def build_steps(plan: Plan, steps: Sequence[Step]) -> None:
    """Launch what is stale, then print the cautions and where the results are."""
    if all(plan.store.manifest(step.keys[0]) for step in steps) and all(map(plan.freshness().is_fresh, steps)):
        print("Everything is up to date.")
    else:
        with _libraries_loaded(plan, steps):
            from lifecourse.commands.durations import duration_lines
            from lifecourse.orchestration.launch import launch

            freshness = plan.freshness()
            for line in duration_lines(plan.study, [step for step in steps if not freshness.is_fresh(step)]):
                print(line, flush=True)
            if errors := launch(plan, steps):
                raise InputError("\nError: ".join(errors))
    print_cautions(stored_notes(plan.store, steps))
    freshness, chosen = plan.freshness(), {key for step in steps for key in step.keys}
    others = (key for step in plan.steps for key in step.keys if key.cohort and key not in chosen)
    if n_stale := sum(freshness.of(key).state == "stale" for key in others if plan.store.folder(key).exists()):
        print(f"Note: {n_stale} other tables are stale. Run `lifecourse run` with no options before you read them.")
    print(f"Tables: {plan.store.root}")
    if any(step.stage == "report" for step in steps):
        print(f"Report: {plan.store.folder(Key(None, 'report')) / 'index.html'}")


@contextmanager
def _libraries_loaded(plan: Plan, steps: Sequence[Step]) -> Iterator[None]:
    """Dagster and Great Expectations take seconds to load, and so do the checksums of a large extract."""
    run, sizes = plan.study.run, dict[Path, int]()
    for step in steps:
        with suppress(InputError, OSError):  # the step itself will say what is wrong
            sizes |= {path: path.stat().st_size for path in step.files().values()}
    needs_judge = run.executor == "in-process" and "great_expectations" not in sys.modules
    is_apart = needs_judge and run.machine_threads > 1 and sum(sizes.values()) < _SMALL_STUDY_BYTES
    with gate.judging_apart() if is_apart else nullcontext():
        with ThreadPoolExecutor(1) as thread, importing():
            for path in sizes:
                thread.submit(checksum, plan.store, path)
            import_module("lifecourse.orchestration.launch")
            if needs_judge and not is_apart:
                judge.load()
        yield
