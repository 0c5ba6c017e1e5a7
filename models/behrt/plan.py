"""The size of a model and how it is trained. `auto` depends on counts of people and on the kind of device only."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

Stage = Literal["masked", "next_visit"]
Way = Literal["central", "federated", "local"]

_WARMUP_SHARE = 0.1
_LARGE_PEOPLE, _LARGE_WIDTH = 50_000, 128
# More clients in a round would cost more and make the shared weights take no more steps.
_FEWEST_AUTO_CLIENTS, _MOST_AUTO_CLIENTS = 5, 20
# The examples that one training of the small network sees: three epochs of 200,000 people.
_MOST_EXAMPLES = 600_000


@dataclass(frozen=True)
class Shape:
    layers: int
    heads: int
    width: int
    feed_forward: int
    length: int  # tokens, with CLS
    # Otherwise: learned positions that count back from the latest visit, smooth ages and years, a recurrence head.
    is_published: bool


@dataclass(frozen=True)
class BehrtPlan:
    shape: Shape
    stage: Stage
    way: Way
    rounds: int  # central and local training have one client, so with one local epoch a round is an epoch
    batch_people: int
    learning_rate: float
    local_epochs: int = 1
    epoch_share: float = 1.0  # of a client's people, drawn anew for each round
    most_batches: int | None = None  # of a client in a round
    client_share: float = 1.0
    proximal: float = 0.0  # FedProx's mu
    optimiser: Literal["adamw", "bert_adam", "sgd"] = "adamw"
    weight_decay: float = 0.01
    dropout: float = 0.1
    min_visits: int = 1
    redraws_given: bool = False  # each epoch draws anew how many visits are given, from min_visits up
    check_every: int = 1
    seed: int = 0

    def n_batches(self, n_people: int) -> int:
        """Of a client in a round."""
        count = self.local_epochs * math.ceil(self.epoch_share * n_people / self.batch_people)
        return min(count, self.most_batches or count)

    def rates(self, round: int, n_people: int) -> list[float]:
        """Of each batch of a client in a round. Over the whole run, they rise and then fall in straight lines."""
        count = self.n_batches(n_people)
        if self.optimiser == "sgd":
            return [self.learning_rate] * count
        done = [(round - 1 + (step + 0.5) / count) / self.rounds for step in range(count)]
        return [self.learning_rate * min(d / _WARMUP_SHARE, (1 - d) / (1 - _WARMUP_SHARE)) for d in done]


def choose_shape(preset: str, n_people: int, device_type: str) -> Shape:
    """One shape for a whole comparison, from the number of training people in all centres."""
    if preset == "paper":
        return Shape(layers=6, heads=12, width=288, feed_forward=512, length=64, is_published=True)
    layers, width = (4, _LARGE_WIDTH) if n_people >= _LARGE_PEOPLE and device_type == "cuda" else (2, 48)
    return Shape(layers, max(2, width // 32), width, 2 * width, length=128, is_published=False)


def choose_plan(
    preset: str,
    shape: Shape,
    stage: Stage,
    way: Way,
    sizes: Sequence[int],
    *,
    seed: int = 0,
    min_visits: int = 1,
    most_steps: int | None = None,
) -> BehrtPlan:
    """`sizes` are the clients' numbers of fitting people; for `local`, that one centre's. `most_steps` caps `auto`."""
    sizes = sorted(size for size in sizes if size) if way == "federated" else [sum(sizes)]
    if not sum(sizes):
        raise ValueError("There is nobody to train on.")
    plan = _paper_plan(shape, stage, way) if preset == "paper" else _auto_plan(shape, stage, way, sizes, most_steps)
    return replace(plan, seed=seed, min_visits=min_visits)


def _paper_plan(shape: Shape, stage: Stage, way: Way) -> BehrtPlan:
    plan = BehrtPlan(shape, stage, way, rounds=500, batch_people=8, learning_rate=3e-5, optimiser="bert_adam")
    if way == "federated":
        return replace(plan, local_epochs=10, client_share=0.1)
    return replace(plan, batch_people=256) if (stage, way) == ("masked", "central") else plan


def _auto_plan(shape: Shape, stage: Stage, way: Way, sizes: list[int], most_steps: int | None) -> BehrtPlan:
    """All three ways follow one rule, so a centre alone makes more epochs than the pooled people do."""
    n_people = sum(sizes)
    share = min(max(0.5, _FEWEST_AUTO_CLIENTS / len(sizes)), 1.0, _MOST_AUTO_CLIENTS / len(sizes))
    plan = BehrtPlan(shape, stage, way, 1, 32, 3e-3, client_share=share, redraws_given=True)
    epochs = min(max(3, 40 / n_people**0.25), 12, n_people)
    plan = replace(plan, epoch_share=min(1.0, _MOST_EXAMPLES / (epochs * n_people)))
    epochs *= 0.5 if stage == "masked" else 1
    if shape.width >= _LARGE_WIDTH:
        plan, epochs = replace(plan, learning_rate=1e-3), 4 * epochs
    rounds = math.ceil(epochs / share)
    if most_steps:
        rounds = min(rounds, max(1, int(most_steps / (share * sum(map(plan.n_batches, sizes))))))
    return replace(plan, rounds=rounds, most_batches=most_steps, check_every=max(1, rounds // 8))
