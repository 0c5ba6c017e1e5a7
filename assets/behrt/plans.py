"""A preset's plan of training, with what the study file overrides."""

from collections.abc import Sequence
from dataclasses import replace

from lifecourse.assets.settings.models import BehrtSettings
from lifecourse.models.behrt.plan import BehrtPlan, Shape, Stage, Way, choose_plan


def plan_of(
    settings: BehrtSettings,
    shape: Shape,
    stage: Stage,
    way: Way,
    sizes: Sequence[int],
    *,
    seed: int,
    min_visits: int,
    most_steps: int | None = None,
) -> BehrtPlan:
    """`sizes` are the clients' numbers of fitting people."""
    plan = choose_plan(
        settings.preset, shape, stage, way, sizes, seed=seed, min_visits=min_visits, most_steps=most_steps
    )
    if settings.rounds:
        plan = replace(plan, rounds=settings.rounds, check_every=min(plan.check_every, max(1, settings.rounds // 10)))
    if way != "federated":
        return plan
    return replace(
        plan,
        client_share=settings.client_share or plan.client_share,
        local_epochs=settings.local_epochs or plan.local_epochs,
        proximal=settings.fedprox,
    )
