"""The terms and the counts from which the coordinator and every site work out the same plans.

No plan travels. So a coordinator cannot ask for one of its own making, such as one plain gradient step on one person.
"""

import math
from dataclasses import replace
from importlib.metadata import version
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from lifecourse.assets.behrt.plans import plan_of
from lifecourse.assets.codes.disease_groups import Grouping, groups_of
from lifecourse.assets.engine.manifest import digest
from lifecourse.assets.engine.versions import parsed_code
from lifecourse.assets.settings.models import BehrtSettings
from lifecourse.models.behrt.plan import BehrtPlan, Shape, Stage, choose_plan, choose_shape
from lifecourse.sites.settings import Terms

Count = Annotated[int, Field(ge=0, le=10**10)]


class Exact(BaseModel):
    """Read from another machine: nothing unknown, and no number that is not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def own_version() -> str:
    """With a hash of the code that must agree, since two checkouts can have one version number."""
    code = parsed_code()
    return f"{version('lifecourse')}+{code.version(code.named('Answers', 'read_records'))[:8]}"


def vocabulary_of(grouping: Grouping) -> str:
    return f"{grouping}+{digest(list(groups_of(grouping)))[:8]}"


def stages_of(terms: Terms) -> dict[Stage, int]:
    """In order, each with the fewest visits of its people."""
    first: dict[Stage, int] = {"masked": terms.pretraining_min_visits} if terms.pretraining_min_visits else {}
    return {**first, "next_visit": terms.min_visits}


class Agreement(Exact):
    terms: Terms
    # Of the sites that were there at the start, in order of size. Later arrivals change no plan.
    sizes: dict[Stage, Annotated[tuple[Annotated[Count, Field(gt=0)], ...], Field(min_length=1)]]

    @property
    def groups(self) -> tuple[str, ...]:
        return tuple(groups_of(self.terms.groups))

    @property
    def shape(self) -> Shape:
        return choose_shape(self.terms.preset, max(map(sum, self.sizes.values())), self.terms.sized_for)

    def plan(self, stage: Stage) -> BehrtPlan:
        terms = self.terms
        settings = BehrtSettings(
            **terms.model_dump(include={"preset", "rounds", "local_epochs", "client_share", "fedprox"})
        )
        return plan_of(
            settings,
            self.shape,
            stage,
            "federated",
            self.sizes[stage],
            seed=terms.seed,
            min_visits=stages_of(terms)[stage],
        )

    def plan_alone(self, stage: Stage, size: int) -> BehrtPlan:
        """The preset's, and no fewer epochs than a site makes in the federation: a weak baseline would flatter that."""
        shared = self.plan(stage)
        plan = choose_plan(
            self.terms.preset, self.shape, stage, "local", [size], seed=shared.seed, min_visits=shared.min_visits
        )
        epochs = shared.rounds * shared.client_share * shared.local_epochs
        return replace(plan, rounds=max(plan.rounds, math.ceil(epochs / plan.local_epochs)))
