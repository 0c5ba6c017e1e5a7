"""What a client does: train the shared weights on its own people, and judge them on its tuning people."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from queue import SimpleQueue
from threading import Event
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lifecourse.models.behrt.batches import example_rows, packed, round_batches, seed_of
from lifecourse.models.behrt.encoding import NO_TARGET, EncodedRows
from lifecourse.models.behrt.graphs import GraphLearner
from lifecourse.models.behrt.learners import CpuLearner, Learner, Mapper
from lifecourse.models.behrt.network import Weights
from lifecourse.models.behrt.plan import BehrtPlan
from lifecourse.models.behrt.visits import Client
from lifecourse.models.delphi.devices import single_threaded_workers

MOST_GPU_STREAMS = 8
PEOPLE_PER_PASS = 128


class Update(NamedTuple):
    weights: Weights
    n_examples: int
    loss: float  # the mean over the round's batches, with dropout


class ScoreSums(NamedTuple):
    """Sums, so that those of several clients add up."""

    loss_sum: float
    score_sum: float  # of people's average precision, or the number of masked tokens guessed right
    count: int  # type: ignore[assignment]  # of people, or of masked tokens
    n_people: int


class Trainer:
    """A client's update depends on the weights, its own people and name, the plan and the round, and nothing else.

    Only central and local training keep the optimiser from round to round, so there a Trainer serves one client.
    """

    def __init__(
        self, plan: BehrtPlan, n_groups: int, device: torch.device, threads: int = 1, stop: Event | None = None
    ) -> None:
        self.plan, self.n_groups, self.device = plan, n_groups, device
        # Ctrl-C reaches only the main thread, which then waits for the others.
        self._stops = [Event(), stop or Event()]
        self.n_workers = MOST_GPU_STREAMS if device.type == "cuda" else threads
        self.learners: list[Learner] = []
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self.workers = self._stack.enter_context(single_threaded_workers(self.n_workers))
        return self

    def __exit__(self, *error: object) -> None:
        self._stops[0].set()
        self._stack.close()
        self.learners.clear()

    def update(self, weights: Weights, client: Client, round: int) -> Update:
        return self._update(self._learners(1)[0], weights, client, round, self.workers.map)

    def update_each(self, weights: Weights, clients: Sequence[Client], round: int) -> dict[str, Update]:
        """Side by side, the largest first."""
        if len(clients) <= 1 or self.n_workers == 1:
            return {client.name: self.update(weights, client, round) for client in clients}
        idle: SimpleQueue[Learner] = SimpleQueue()
        for learner in self._learners(min(len(clients), self.n_workers)):
            idle.put(learner)

        def update(client: Client) -> tuple[str, Update]:
            learner = idle.get()
            try:
                return client.name, self._update(learner, weights, client, round, map)
            finally:
                idle.put(learner)

        return dict(self.workers.map(update, sorted(clients, key=lambda client: -len(client.fitting))))

    def judge(self, weights: Weights, client: Client) -> ScoreSums:
        return self.judge_each(weights, [client])[client.name]

    def judge_each(self, weights: Weights, clients: Sequence[Client]) -> dict[str, ScoreSums]:
        self._learners(1)[0].hold(weights)
        each = self.workers.map if self.device.type == "cpu" else map
        scores = {}
        for client in clients:
            places = range(0, len(client.tuning), PEOPLE_PER_PASS)
            loss, score, count = sum(each(self._sums, [client] * len(places), places), torch.zeros(3)).tolist()
            scores[client.name] = ScoreSums(loss, score, int(count), len(client.tuning))
        return scores

    def memory(self) -> dict[str, Tensor]:
        """What a checkpoint must hold beside the weights."""
        return {} if self.plan.way == "federated" else self._learners(1)[0].memory()

    def _learners(self, count: int) -> list[Learner]:
        kind = GraphLearner if self.device.type == "cuda" else CpuLearner
        self.learners += [kind(self.plan, self.n_groups, self.device) for _ in range(len(self.learners), count)]
        return self.learners[:count]

    def _update(self, learner: Learner, weights: Weights, client: Client, round: int, mapper: Mapper) -> Update:
        plan = self.plan
        if not len(client.fitting):
            return Update(weights, 0, 0.0)
        seed = seed_of(plan.seed, plan.stage, round, client.name)
        batches = self._until_stopped(round_batches(plan, client.fitting, self.n_groups, seed))
        rates = plan.rates(round, len(client.fitting))
        trained, loss = learner.fit(weights, batches, rates, seed, plan.way == "federated" or round == 1, mapper)
        return Update(trained, len(client.fitting), loss)

    def _until_stopped(self, batches: Iterator[EncodedRows]) -> Iterator[EncodedRows]:
        for rows in batches:
            if any(stop.is_set() for stop in self._stops):
                raise CancelledError
            yield rows

    @torch.no_grad()
    def _sums(self, client: Client, first: int) -> Tensor:
        plan, network = self.plan, self.learners[0].network
        people = client.tuning.take(np.arange(first, min(first + PEOPLE_PER_PASS, len(client.tuning))))
        # Every round masks the same tokens, so that rounds differ by their weights alone.
        rng = np.random.default_rng(seed_of(plan.seed, "tuning", client.name, first))
        batch, _ = packed(example_rows(plan, people, self.n_groups, rng), plan.shape.width, self.device)
        if plan.stage == "masked":
            logits, targets = network(batch)
            loss = functional.cross_entropy(logits, targets, ignore_index=NO_TARGET, reduction="sum")
            score = ((logits.argmax(1) == targets) & (targets != NO_TARGET)).sum()
        else:
            logits = network(batch)
            loss = functional.binary_cross_entropy_with_logits(logits, batch.labels) * len(logits)
            score = _average_precision(logits, batch.labels).sum()
        return torch.stack([part.double() for part in (loss, score, network.count(batch))]).cpu()


def _average_precision(logits: Tensor, labels: Tensor) -> Tensor:
    """Of each person. A network's logits do not tie."""
    hits = labels.gather(1, logits.argsort(dim=1, descending=True, stable=True))
    precision = hits.cumsum(1) / torch.arange(1, hits.shape[1] + 1, device=hits.device)
    return (precision * hits).sum(1) / hits.sum(1).clamp_min(1)
