"""Central, federated and local training with all clients in this process."""

import hashlib
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import torch

from lifecourse.models.behrt.clients import ScoreSums, Trainer, Update
from lifecourse.models.behrt.model import Behrt
from lifecourse.models.behrt.network import Weights, initial_weights
from lifecourse.models.behrt.plan import BehrtPlan
from lifecourse.models.behrt.rounds import Round, run_rounds
from lifecourse.models.behrt.visits import Client, pooled
from lifecourse.models.delphi.devices import single_threaded_workers

Report = Callable[[str], None]

# Enough small centres to keep a thread busy while another trains a large one.
_MOST_JOBS_AHEAD = 24


@dataclass(frozen=True, eq=False)
class BehrtJob:
    plan: BehrtPlan
    groups: tuple[str, ...]
    clients: Sequence[Client]
    start: Weights | None = None  # of pre-training
    checkpoint: Path | None = None
    label: str = ""  # opens each line of progress


class TrainedBehrt(NamedTuple):
    model: Behrt
    best_round: int
    curve: list[Round]

    @property
    def weights(self) -> Weights:
        return self.model.weights

    @property
    def bytes_sent(self) -> int:
        return self.curve[-1].bytes_sent


class Simulation:
    def __init__(self, trainer: Trainer, clients: Sequence[Client]) -> None:
        self.trainer, self.clients = trainer, {client.name: client for client in clients}
        self.sizes = {client.name: len(client.fitting) for client in clients}
        if len(self.clients) < len(clients):
            raise ValueError("Two clients have the same name.")

    def update(self, weights: Weights, round: int, names: Sequence[str]) -> Mapping[str, Update]:
        return self.trainer.update_each(weights, [self.clients[name] for name in names], round)

    def judge(self, weights: Weights) -> Mapping[str, ScoreSums]:
        return self.trainer.judge_each(weights, list(self.clients.values()))


def train(
    job: BehrtJob,
    device: torch.device,
    threads: int = 1,
    report: Report = lambda text: None,
    stop: threading.Event | None = None,
) -> TrainedBehrt:
    """The weights depend neither on `threads` nor on whether the run was stopped and went on."""
    plan, clients = job.plan, [pooled(job.clients)] if job.plan.way == "central" else job.clients
    if plan.way == "local" and len(clients) != 1:
        raise ValueError("Local training is of one client.")
    if not any(len(client.fitting) for client in clients):
        raise ValueError("There is nobody to train on.")
    with Trainer(plan, len(job.groups), device, threads, stop) as trainer:
        weights = initial_weights(plan, len(job.groups), job.start)
        outcome = run_rounds(
            plan,
            Simulation(trainer, clients),
            weights,
            job.checkpoint,
            _key(clients, weights, device) if job.checkpoint else "",
            lambda text: report(f"{job.label}: {text}" if job.label else text),
            trainer.memory(),
        )
        for remark in {learner.remark for learner in trainer.learners if learner.remark}:
            report(f"{job.label or 'BEHRT'}: {remark}")
    model = Behrt(plan.shape, plan.stage, job.groups, outcome.weights, device)
    return TrainedBehrt(model, outcome.best_round, outcome.curve)


def train_each(
    jobs: Iterable[BehrtJob], device: torch.device, threads: int = 1, report: Report = lambda text: None
) -> Iterator[TrainedBehrt]:
    """In order. A small batch cannot keep two cores busy, so on a CPU the jobs share the threads out."""
    jobs = iter(jobs)
    first = list(islice(jobs, threads if device.type == "cpu" else 1))
    if len(first) <= 1:
        yield from (train(job, device, threads, report) for job in chain(first, jobs))
        return
    stop, begun = threading.Event(), deque[Future[TrainedBehrt]]()
    with single_threaded_workers(len(first)) as workers:
        try:
            for job in chain(first, jobs):
                begun.append(workers.submit(train, job, device, threads // len(first), report, stop))
                if len(begun) > threads + _MOST_JOBS_AHEAD:
                    yield begun.popleft().result()
            while begun:
                yield begun.popleft().result()
        finally:
            stop.set()
            workers.shutdown(cancel_futures=True)


def _key(clients: Sequence[Client], weights: Weights, device: torch.device) -> str:
    people = sorted((client.name, client.fitting.checksum(), client.tuning.checksum()) for client in clients)
    digest = hashlib.sha256(repr((people, device.type)).encode())
    for weight in weights.values():
        digest.update(weight.numpy().data)
    return digest.hexdigest()
