"""Federated rounds at the paper's size, against the plain loop of behrt_plain.py on the same batches.

    python benchmarks/behrt_round.py [--device cuda] [--stage masked] [--people N] [--local-epochs N]

The network, the batch of 8 and the 3 clients of 39 are the paper's. On a GPU so are the people and the 10 local epochs.
A CPU would need hours for that, so there the clients are smaller and make one epoch; a step is the same.
The rounds are the first that the seed draws. Both sides use all cores, and on a GPU both use TensorFloat-32.
It ends with a non-zero status unless the rounds are 1.5 times as fast on a CPU, or 5 times on a GPU.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from behrt_plain import PlainBehrt, plain_round

from lifecourse.models.behrt.batches import example_rows, round_batches, seed_of
from lifecourse.models.behrt.clients import Trainer
from lifecourse.models.behrt.graphs import tensor_float_32
from lifecourse.models.behrt.network import Weights, initial_weights
from lifecourse.models.behrt.plan import BehrtPlan, choose_plan, choose_shape
from lifecourse.models.behrt.rounds import average, sample_clients
from lifecourse.models.behrt.visits import Client, Visits, pooled

N_GROUPS, N_CENTRES = 416, 39
# The paper's training people: 67,562, of whom about four times its 6,161 test people have a next visit.
PAPER_PEOPLE = {"masked": 67_562, "next_visit": 24_644}
CPU_PEOPLE = 3_000
LEAST_RATIO = {"cpu": 1.5, "cuda": 5}


def made_up_clients(n_people: int, stage: str, groups_a_visit: float) -> list[Client]:
    """Most people come once or twice, and the centres' sizes fall as 1 / rank."""
    rng = np.random.default_rng(0)
    n_visits = rng.geometric(0.35, n_people) + (stage == "next_visit")
    n_groups = 1 + rng.poisson(rng.gamma(5, (groups_a_visit - 1) / 5, n_visits.sum()))
    ages, years = rng.integers(18, 92, len(n_groups)), rng.integers(2110, 2212, len(n_groups))
    groups, given = rng.integers(N_GROUPS, size=n_groups.sum()), rng.integers(1, np.maximum(n_visits, 2))
    people = Visits.from_counts(n_visits, ages, years, n_groups, groups, given)
    shares = 1 / np.arange(1, N_CENTRES + 1)
    centre = rng.choice(N_CENTRES, n_people, p=shares / shares.sum())
    return [Client(f"centre {n}", people.take(centre == n), people.take(centre < 0)) for n in range(N_CENTRES)]


def plain(plan: BehrtPlan, model: PlainBehrt, clients: list[Client], round: int, n_groups: int = N_GROUPS) -> Weights:
    work = []
    for client in clients:
        batches = round_batches(plan, client.fitting, n_groups, seed_of(plan.seed, plan.stage, round, client.name))
        work.append((len(client.fitting), batches, plan.rates(round, len(client.fitting))))
    return plain_round(plan, model, work)


def timed(work: Callable[[], object]) -> float:
    """Each side ends with its weights on the CPU, so nothing is still running."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--stage", choices=list(PAPER_PEOPLE), default="next_visit")
    parser.add_argument("--people", type=int)
    parser.add_argument("--local-epochs", type=int)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--groups-a-visit", type=float, default=16, help="as in the MIMIC-IV demo")
    args = parser.parse_args()
    is_gpu, threads = args.device.type == "cuda", torch.get_num_threads()
    n_people = args.people or (PAPER_PEOPLE[args.stage] if is_gpu else CPU_PEOPLE)
    clients = {client.name: client for client in made_up_clients(n_people, args.stage, args.groups_a_visit)}
    sizes = {name: len(client.fitting) for name, client in clients.items()}
    plan = choose_plan("paper", choose_shape("paper", n_people, "cpu"), args.stage, "federated", list(sizes.values()))
    plan = replace(plan, local_epochs=args.local_epochs or (plan.local_epochs if is_gpu else 1))
    weights = initial_weights(plan, N_GROUPS)
    model = PlainBehrt(plan, weights).to(args.device)
    rows = example_rows(plan, pooled(list(clients.values())).fitting, N_GROUPS, np.random.default_rng(0))
    where = torch.cuda.get_device_name(args.device) if is_gpu else f"{threads} threads"
    print(f"{args.stage}, {where}, {plan.local_epochs} local epochs, {rows.lengths.mean():.0f} of 64 tokens in use\n")

    def ours(trainer: Trainer, drawn: list[Client], round: int) -> Weights:
        return average(trainer.update_each(weights, drawn, round))

    def theirs(drawn: list[Client], round: int) -> Weights:
        with tensor_float_32():
            return plain(plan, model, drawn, round)

    drawn = [[clients[n] for n in sample_clients(sizes, plan.client_share, 0, r + 1)] for r in range(args.rounds)]
    warming = [replace(c, fitting=c.fitting.take(np.arange(len(c.fitting))[:8])) for c in drawn[0]]
    theirs(warming, 1)
    slow = [timed(partial(theirs, each, r + 1)) for r, each in enumerate(drawn)]
    with Trainer(plan, N_GROUPS, args.device, threads) as trainer:
        setting_up = timed(partial(ours, trainer, warming, 1))
        fast = [timed(partial(ours, trainer, each, r + 1)) for r, each in enumerate(drawn)]

    print("| Round | Clients' people | Plain, s | Lifecourse, s | Ratio |\n|---|---|---|---|---|")
    labels = [f"{r + 1} | {', '.join(str(len(client.fitting)) for client in each)}" for r, each in enumerate(drawn)]
    for label, before, after in zip([*labels, "All | "], [*slow, sum(slow)], [*fast, sum(fast)], strict=True):
        print(f"| {label} | {before:.2f} | {after:.2f} | {before / after:.2f} |")
    print(f"\nSetting up, once a run: {setting_up:.2f} s")
    if sum(slow) < LEAST_RATIO[args.device.type] * sum(fast):
        sys.exit(f"Not met: {LEAST_RATIO[args.device.type]} times as fast")


if __name__ == "__main__":
    main()
