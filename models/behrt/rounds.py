"""The one training loop: draw clients, let them train, average, judge. Central and local training have one client."""

import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from lifecourse.models.behrt.batches import seed_of
from lifecourse.models.behrt.clients import ScoreSums, Update
from lifecourse.models.behrt.network import Weights
from lifecourse.models.behrt.plan import BehrtPlan
from lifecourse.models.delphi.job import FEWEST_TUNING_PEOPLE
from lifecourse.models.errors import ModelError

CHECKPOINT_FORMAT = 1
CHECKPOINT_SECONDS = 30.0
PROGRESS_SECONDS = 15.0


class Federation(Protocol):
    """Clients in this process, or sites across a network. One that does not answer is left out of the result."""

    @property
    def sizes(self) -> Mapping[str, int]: ...

    def update(self, weights: Weights, round: int, names: Sequence[str]) -> Mapping[str, Update]: ...

    def judge(self, weights: Weights) -> Mapping[str, ScoreSums]: ...


class Round(NamedTuple):
    round: int  # from 1
    n_clients: int
    n_examples: int
    train_loss: float | None
    tuning_loss: float | None
    tuning_score: float | None
    n_tuning: int | None
    bytes_sent: int  # so far, in both directions


class RoundsResult(NamedTuple):
    weights: Weights
    best_round: int
    curve: list[Round]


@dataclass
class _Progress:
    curve: list[Round] = field(default_factory=list)
    best_round: int = 0
    best_scores: dict[str, ScoreSums] = field(default_factory=dict)


def sample_clients(sizes: Mapping[str, int], share: float, seed: int, round: int) -> list[str]:
    """Each client draws its own lot, so one that is away changes no other's."""
    names = sorted((name for name, size in sizes.items() if size), key=lambda name: seed_of(seed, "lot", round, name))
    # 0.29 * 100 is a little under 29.
    return sorted(names[: max(math.floor(share * len(names) + 1e-9), 1)])


def average(updates: Mapping[str, Update]) -> Weights:
    """In proportion to the examples. The sum runs in order of name, so the order of arrival changes no bit."""
    ordered = [updates[name] for name in sorted(updates)]
    n_examples = sum(update.n_examples for update in ordered)
    if not n_examples:
        raise ValueError("There is no example to weigh the updates by.")
    total = {name: torch.zeros_like(weight) for name, weight in ordered[0].weights.items()}
    for update in ordered:
        for name, weight in total.items():
            weight += update.weights[name] * (update.n_examples / n_examples)
    return total


def run_rounds(
    plan: BehrtPlan,
    federation: Federation,
    weights: Weights,
    checkpoint: Path | None = None,
    key: str = "",
    report: Callable[[str], None] = lambda text: None,
    memory: Mapping[str, Tensor] | None = None,
) -> RoundsResult:
    """`key` tells this run's checkpoint from one on other data. `memory` is saved with it, and restored in place."""
    identity = json.dumps([CHECKPOINT_FORMAT, asdict(plan), key])
    weights, best = ({name: weight.clone() for name, weight in weights.items()} for _ in range(2))
    unit = "round" if plan.way == "federated" else "epoch"

    def state() -> dict[str, Tensor]:
        kinds = {"latest": weights, "best": best, "memory": memory or {}}
        return {f"{kind}.{name}": tensor for kind, tensors in kinds.items() for name, tensor in tensors.items()}

    progress = _restore(checkpoint, identity, state()) or _Progress()
    done_before = len(progress.curve)
    if 0 < done_before < plan.rounds:
        report(f"going on from the checkpoint at {unit} {done_before:,}")
    started = reported = saved = time.monotonic()
    for round in range(done_before + 1, plan.rounds + 1):
        names = sample_clients(federation.sizes, plan.client_share, plan.seed, round)
        updates = {name: one for name, one in federation.update(weights, round, names).items() if one.n_examples}
        weights = average(updates) if updates else weights
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise ModelError(f"BEHRT's weights stopped being finite in {unit} {round}. Lower fedprox, if it is set.")
        is_check = round % plan.check_every == 0 or round == plan.rounds
        scores = {name: one for name, one in federation.judge(weights).items() if one.count} if is_check else {}
        copies = len(names) + len(updates) + len(scores) if plan.way == "federated" else 0
        sent = copies * sum(weight.nbytes for weight in weights.values())
        progress.curve.append(
            _round(round, updates, scores, sent + (progress.curve[-1].bytes_sent if round > 1 else 0))
        )
        if is_check and _is_better(scores, progress.best_scores):
            progress.best_round, progress.best_scores = round, scores
            best = {name: weight.clone() for name, weight in weights.items()}

        now = time.monotonic()
        if checkpoint and (now - saved >= CHECKPOINT_SECONDS or round == plan.rounds):
            _save(checkpoint, identity, state(), progress)
            saved = now
        if now - reported >= PROGRESS_SECONDS:
            minutes = math.ceil((now - started) / (round - done_before) * (plan.rounds - round) / 60)
            known = [f", tuning score {r.tuning_score:.4f}" for r in progress.curve if r.tuning_score is not None]
            report(f"{unit} {round:,} of {plan.rounds:,}{known[-1] if known else ''}, about {minutes} min left")
            reported = now
    return RoundsResult(best, progress.best_round, progress.curve)


def _is_better(scores: Mapping[str, ScoreSums], best: Mapping[str, ScoreSums]) -> bool:
    """On the clients that judged both rounds. With too few people to tell, the later round wins."""
    both = sorted(scores.keys() & best.keys())
    if sum(scores[name].n_people for name in both) < FEWEST_TUNING_PEOPLE:
        return True
    return sum(scores[name].score_sum - best[name].score_sum for name in both) > 0


def _round(round: int, updates: Mapping[str, Update], scores: Mapping[str, ScoreSums], bytes_sent: int) -> Round:
    n_examples, count = sum(u.n_examples for u in updates.values()), sum(s.count for s in scores.values())
    return Round(
        round,
        len(updates),
        n_examples,
        math.fsum(u.loss * u.n_examples for u in updates.values()) / n_examples if updates else None,
        math.fsum(s.loss_sum for s in scores.values()) / count if scores else None,
        math.fsum(s.score_sum for s in scores.values()) / count if scores else None,
        sum(s.n_people for s in scores.values()) if scores else None,
        bytes_sent,
    )


def _save(path: Path, identity: str, state: dict[str, Tensor], progress: _Progress) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f"{path.name}.partial")
    save_file(state, aside, {"identity": identity, "progress": json.dumps(asdict(progress))})
    aside.replace(path)


def _restore(path: Path | None, identity: str, state: dict[str, Tensor]) -> _Progress | None:
    """A damaged checkpoint, or one of another run, counts as none."""
    if path is None or not path.is_file():
        return None
    with suppress(SafetensorError), safe_open(path, "pt") as file:
        if (file.metadata() or {}).get("identity") == identity:
            stored = {name: file.get_tensor(name) for name in state}
            for name, tensor in state.items():
                tensor.copy_(stored[name])
            progress = _Progress(**json.loads(file.metadata()["progress"]))
            progress.curve = [Round(*round) for round in progress.curve]
            progress.best_scores = {name: ScoreSums(*score) for name, score in progress.best_scores.items()}
            return progress
    return None
