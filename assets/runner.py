"""Building steps one after another in this process."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lifecourse.assets.errors import InputError, UnexpectedError
from lifecourse.assets.plan import Plan
from lifecourse.assets.steps import Key, Step
from lifecourse.assets.store.publish import bring_up_to_date


@dataclass(frozen=True)
class Outcome:
    step: Step
    was_built: bool
    error: InputError | UnexpectedError | None = None


def build_in_turn(plan: Plan, steps: Iterable[Step], held_back: Iterable[Key] = ()) -> Iterator[Outcome]:
    """A failure, or a table that is held back, stops only the steps that depend on it."""
    blocked = set(held_back)
    for step in steps:
        if blocked.intersection((*step.inputs, *step.keys)):
            blocked.update(step.keys)
            continue
        try:
            outcome = Outcome(step, bring_up_to_date(plan.study, step, plan.step_of))
        except (InputError, UnexpectedError) as error:
            outcome = Outcome(step, False, error)
            blocked.update(step.keys)
        yield outcome
