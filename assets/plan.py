"""Every step of a study, in an order in which they can be built, and building them in turn."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from graphlib import TopologicalSorter

from lifecourse.assets.behrt.examples import visits_steps
from lifecourse.assets.behrt.steps import behrt_steps
from lifecourse.assets.comparators.steps import comparator_steps
from lifecourse.assets.delphi.overlap import after_overlap_check
from lifecourse.assets.delphi.steps import delphi_steps
from lifecourse.assets.engine.freshness import Freshness, recipe_of
from lifecourse.assets.engine.publish import bring_up_to_date
from lifecourse.assets.engine.step import NO_CUTOFF, STAGES, Key, Stage, Step, study_cutoffs
from lifecourse.assets.engine.store import Store
from lifecourse.assets.engine.warehouse import refresh_warehouse
from lifecourse.assets.errors import InputError, UnexpectedError
from lifecourse.assets.evaluation.steps import evaluation_steps
from lifecourse.assets.explain.steps import explain_steps
from lifecourse.assets.extract.steps import extract_steps
from lifecourse.assets.generate.steps import generate_steps
from lifecourse.assets.report.steps import report_step, summary_steps
from lifecourse.assets.split.meds_export import export_cutoff_steps, export_steps
from lifecourse.assets.split.steps import split_steps
from lifecourse.assets.study import Study


def check_cutoff(study: Study, cohort: str, cutoff: str) -> None:
    """For one that was typed at the command line or in the UI."""
    if cutoff == NO_CUTOFF:
        return
    if study.cohorts[cohort].index:
        raise InputError(
            f"{study.file}: {cohort} is tested from each person's index date, so it can have no cut-off. For cut-offs, "
            "add a second cohort with the same path and no index."
        )
    if not study.cohorts[cohort].has_calendar:
        raise InputError(f"{study.file}: the dates of {cohort} are not calendar dates, so it can have no cut-off.")
    with suppress(ValueError):
        if date.fromisoformat(cutoff).isoformat() == cutoff and "1900" <= cutoff < "3000":
            return
    raise InputError(f'"{cutoff}" is no cut-off. Write a date from 1900 on as YYYY-MM-DD.')


def cohort_steps(study: Study, cohort: str) -> list[Step]:
    return [*extract_steps(study, cohort), *export_steps(study, cohort), *visits_steps(study, cohort)]


def cutoff_steps(study: Study, cohort: str, cutoff: str) -> list[Step]:
    def steps_of(*stages: Callable[[Study, str, str], list[Step]]) -> list[Step]:
        return [step for stage in stages for step in stage(study, cohort, cutoff)]

    def secondary(steps: list[Step]) -> list[Step]:
        return [replace(step, is_secondary=True) for step in steps]

    scoring = steps_of(comparator_steps, evaluation_steps, summary_steps)
    scoring += secondary(steps_of(explain_steps, generate_steps))
    return [
        *steps_of(split_steps, export_cutoff_steps, delphi_steps),
        *after_overlap_check(study, cohort, cutoff, scoring),
        *secondary(steps_of(behrt_steps)),
    ]


class Plan:
    """`steps` are what a run keeps up to date: the study's own cut-offs, and backfilled ones as far as they were built.

    `step_of` also knows the later stages of backfilled cut-offs, and those of `more_cutoffs`.
    """

    def __init__(self, study: Study, more_cutoffs: Mapping[str, Iterable[str]] | None = None) -> None:
        self.study = study
        self.store = Store(study.output)
        self.step_of: dict[Key, Step] = {}
        kept: list[Step] = []
        for cohort in study.cohorts:
            kept += self._add(cohort_steps(study, cohort))
            own, stored = study_cutoffs(study, cohort), set(self.store.stored_keys(cohort))
            can_backfill = study.cohorts[cohort].has_calendar and not study.cohorts[cohort].index
            backfilled = {key.cutoff for key in stored if key.cutoff and can_backfill}
            for cutoff in sorted({*own, *backfilled, *(more_cutoffs or {}).get(cohort, ())}):
                steps = self._add(cutoff_steps(study, cohort, cutoff))
                reached = max((STAGES.index(s.stage) for s in steps if stored.intersection(s.keys)), default=-1)
                kept += [step for step in steps if cutoff in own or STAGES.index(step.stage) <= reached]
        for step in list(self.step_of.values()):
            for key in step.inputs:
                if key not in self.step_of and key.cohort and key.cutoff:  # the cut-off of a borrowed model
                    self._add(cutoff_steps(study, key.cohort, key.cutoff))
        kept = self.with_inputs(kept)
        self.steps = kept + self._add([report_step(study, kept)])

    def with_inputs(self, steps: Iterable[Step]) -> list[Step]:
        """These steps and all that they need, each after its inputs, and otherwise stage by stage."""
        needs: dict[Key, set[Key]] = {}
        waiting = list(steps)
        while waiting:
            step = waiting.pop()
            if step.keys[0] not in needs:
                needs[step.keys[0]] = {self.step_of[key].keys[0] for key in step.inputs}
                waiting += [self.step_of[key] for key in step.inputs]
        place = {key: i for i, key in enumerate(self.step_of)}
        sorter, ordered = TopologicalSorter(needs), list[Step]()
        sorter.prepare()
        ready: list[Key] = []
        while sorter.is_active():
            ready += sorter.get_ready()
            first = min(ready, key=lambda key: (STAGES.index(self.step_of[key].stage), place[key]))
            ready.remove(first)
            sorter.done(first)
            ordered.append(self.step_of[first])
        return ordered

    def select(self, until: Stage | None = None, tables: Iterable[str] = ()) -> list[Step]:
        """The steps up to a stage, or those behind some tables, each named as `table` or `cohort/table`."""
        steps = [step for step in self.steps if until is None or STAGES.index(step.stage) <= STAGES.index(until)]
        chosen = []
        for name in tables:
            wanted = name.strip().lower().replace(".", "/")
            found = [s for s in steps if any(wanted in (k.table, f"{k.cohort}/{k.table}".lower()) for k in s.keys)]
            if not found:
                known = ", ".join(sorted({key.table for step in steps for key in step.keys}))
                raise InputError(f'{self.study.file}: there is no table "{name}" to select. Choose from {known}.')
            chosen += found
        return self.with_inputs(chosen or steps)

    def first_report(self) -> Step | None:
        """The report of what is fresh so far. None unless the main results are new, and others are to come."""
        freshness, (*steps, whole) = self.freshness(), self.steps
        waiting = [step for step in steps if not freshness.is_fresh(step)]
        if not waiting or not all(step.is_secondary for step in waiting):
            return None
        first = report_step(self.study, list(filter(freshness.is_fresh, steps)), is_preliminary=True)
        stored, now = self.store.manifest(whole.keys[0]), recipe_of(self.store, first).inputs
        main = (str(key) for step in steps if not step.is_secondary for key in step.keys)
        return None if stored and all(stored.recipe.inputs.get(name) == now[name] for name in main) else first

    def left_over(self) -> list[str]:
        """What is stored and no longer part of the study, such as a seed or a cohort that was taken out."""
        stored = (key for cohort in self.study.cohorts for key in self.store.stored_keys(cohort))
        gone = [cohort for cohort in self.store.stored_cohorts() if cohort not in self.study.cohorts]
        return [*gone, *(str(key) for key in stored if key not in self.step_of)]

    def freshness(self) -> Freshness:
        return Freshness(self.store, self.step_of)

    def _add(self, steps: list[Step]) -> list[Step]:
        self.step_of |= {key: step for step in steps for key in step.keys}
        return steps


@dataclass(frozen=True)
class StepResult:
    step: Step
    was_built: bool
    error: InputError | UnexpectedError | None = None


def build_in_turn(plan: Plan, steps: Iterable[Step], held_back: Iterable[Key] = ()) -> Iterator[StepResult]:
    """A failure, or a table that is held back, stops only the steps that depend on it."""
    blocked = set(held_back)
    for step in steps:
        if blocked.intersection((*step.inputs, *step.keys)):
            blocked.update(step.keys)
            continue
        try:
            outcome = StepResult(step, bring_up_to_date(plan.study, step, plan.step_of))
        except (InputError, UnexpectedError) as error:
            outcome = StepResult(step, False, error)
            blocked.update(step.keys)
        yield outcome
    refresh_warehouse(plan.study)
