"""A training step and the sampler at the paper's size, against the plain baselines of delphi_plain.py.

    python benchmarks/delphi_speed.py [--device cuda] [--threads 2] [--checkpoint ckpt.pt]

The people are drawn from the model itself. Without a checkpoint, that is a network of the paper's size whose rates are
set to give about 25 diagnoses a life. Needs only torch, NumPy and safetensors.
"""

import argparse
import copy
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from delphi_plain import PlainTrainer, plain_sample

from lifecourse.models.delphi import load_model
from lifecourse.models.delphi.batches import PublishedCohort
from lifecourse.models.delphi.devices import choose_device, has_bf16, single_threaded_workers
from lifecourse.models.delphi.graphs import GraphStepper
from lifecourse.models.delphi.losses import PublishedLoss
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.plan import paper_plan
from lifecourse.models.delphi.sampling import newborns
from lifecourse.models.delphi.steppers import CpuStepper
from lifecourse.models.delphi.transformer import Network
from lifecourse.models.delphi.vocabulary import KNOT, published_vocabulary
from lifecourse.models.histories import DAYS_PER_YEAR, Histories

LIFE_DAYS = 80 * DAYS_PER_YEAR


def stand_in(device: torch.device) -> Delphi:
    """One dimension of the width is held at a constant, and carries each token's log rate."""
    vocabulary = published_vocabulary()
    network = Network(paper_plan(128).shape, vocabulary)
    network.initialise(0)
    with torch.no_grad():
        network.embedding[:, 0] = math.log(25 / len(vocabulary) / LIFE_DAYS)
        network.embedding[KNOT, 0], network.embedding[-1, 0] = math.log(16 / LIFE_DAYS), math.log(0.2 / LIFE_DAYS)
        network.norm.weight[0] = -1 / math.sqrt(network.shape.width - 1)
    return Delphi(network, vocabulary).to(device)


def seconds(device: torch.device, work: Callable[[], object]) -> float:
    wait = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    wait()
    started = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - started


def step_seconds(device: torch.device, step: Callable[[int], object]) -> float:
    """The median of five runs, after one to warm up."""
    steps = 50 if device.type == "cuda" else 1
    runs = [seconds(device, lambda run=run: [step(run * steps + n) for n in range(steps)]) for run in range(7)]
    return statistics.median(runs[2:]) / steps


def time_training(model: Delphi, people: Histories, threads: int) -> None:
    device, plan = model.device, replace(paper_plan(len(people)), steps=400)

    def network() -> Network:
        return copy.deepcopy(model.network).train().requires_grad_(True)

    cohort = PublishedCohort(people, model.vocabulary, device)
    times = {"Plain eager float32": step_seconds(device, PlainTrainer(network(), people).step)}
    with single_threaded_workers(threads) as workers:
        for bf16 in (False, True) if has_bf16(device) else (False,):
            name = f"Fast path, {'bf16' if bf16 else 'float32'}"
            if device.type == "cpu":
                times[name] = step_seconds(
                    device, CpuStepper(PublishedLoss(network()), cohort, plan, bf16, workers).step
                )
                continue
            for compiled in (False, True) if bf16 else (False,):
                stepper = GraphStepper(PublishedLoss(network()), cohort, plan, bf16, compiled, print)
                seconds = step_seconds(device, stepper.step)
                times[name + ", compiled" * stepper.is_compiled + ", no graph" * (not stepper.graph)] = seconds
    print("\n| Training step, 128 people | ms | Speed-up |\n|---|---|---|")
    for name, value in times.items():
        print(f"| {name} | {1000 * value:.1f} | {times['Plain eager float32'] / value:.1f} |", flush=True)


def time_sampling(model: Delphi) -> None:
    device = model.device
    n_plain, n_cached = (1024, 131_072) if device.type == "cuda" else (32, 4096)
    model.sample(newborns(np.arange(8) % 2))
    plain = partial(plain_sample, model.network, torch.arange(n_plain, device=device) % 2, LIFE_DAYS)
    rates = {"Reruns the prefix": n_plain / seconds(device, plain)}
    rates["Key-value cache"] = n_cached / seconds(device, partial(model.sample, newborns(np.arange(n_cached) % 2)))
    print("\n| Sampling from birth to 80 | Lives a second | Speed-up |\n|---|---|---|")
    for name, value in rates.items():
        print(f"| {name} | {value:,.1f} | {value / rates['Reruns the prefix']:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--checkpoint", type=Path)
    arguments = parser.parse_args()
    device = choose_device(arguments.device)
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)
    model = load_model(arguments.checkpoint, arguments.device) if arguments.checkpoint else stand_in(device)
    people = model.sample(newborns(np.arange(8192 if device.type == "cuda" else 896) % 2))
    name = torch.cuda.get_device_name() if device.type == "cuda" else f"CPU, {arguments.threads} threads"
    print(f"{name}; torch {torch.__version__}; {len(people.token) / len(people):.1f} tokens a person")
    time_training(model, people, arguments.threads)
    time_sampling(model)


if __name__ == "__main__":
    main()
