"""The training loop: checks on the tuning people, early stopping, checkpoints and the last calibration."""

import copy
import json
import math
import time
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, distributed

from lifecourse.models.calendar_time import fit_levels
from lifecourse.models.delphi.base_rates import BEFORE_ENTRY, FOLLOWED, BaseRates, fit_base_rates
from lifecourse.models.delphi.batches import DeviceCohort, FollowedCohort, PublishedCohort, Rows
from lifecourse.models.delphi.death_effects import fit_death_effects
from lifecourse.models.delphi.devices import has_bf16, in_pieces_that_fit, precision, single_threaded_workers
from lifecourse.models.delphi.graphs import GraphStepper
from lifecourse.models.delphi.losses import CensoredLoss, PublishedLoss
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.network import HazardNetwork, network_of
from lifecourse.models.delphi.plan import DelphiPlan
from lifecourse.models.delphi.steppers import CpuStepper, Loss, Stepper, process_place, sorted_blocks
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME
from lifecourse.models.histories import Histories

MOST_TUNING_PEOPLE = 10_000
MOST_CALIBRATION_PEOPLE = 100_000
# An outcome's own ratio of observed to expected cases counts as much as the overall one at this many cases.
CALIBRATION_PRIOR_CASES = 100
_PEOPLE_PER_JUDGED_BLOCK = 64
CHECKPOINT_SECONDS = 30.0
PROGRESS_SECONDS = 15.0


class Check(NamedTuple):
    step: int
    train_loss: float | None  # the mean since the last check, with dropout
    tuning_loss: float | None


@dataclass
class Progress:
    step: int = 0
    best_step: int = 0
    curve: list[Check] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)  # since the last check

    @property
    def n_not_finite(self) -> int:
        return sum(not math.isfinite(loss) for check in self.curve for loss in check[1:] if loss is not None)

    def is_over(self, plan: DelphiPlan) -> bool:
        since_best = sum(check.step > self.best_step for check in self.curve)
        is_patient = plan.patience is None or since_best < plan.patience or 4 * self.step < 5 * self.best_step
        has_stalled = not is_patient and self.step >= plan.fewest_steps
        return self.step >= plan.steps or has_stalled or self.n_not_finite > 0


class Start(NamedTuple):
    """Where training goes on from, in place of a new network."""

    network: HazardNetwork
    dated: BaseRates  # as from `fit_base_rates`
    base: BaseRates
    restrain: Callable[[Stepper], None]


def train(
    people: Histories,
    is_tuning: np.ndarray,
    vocabulary: tuple[str, ...],
    plan: DelphiPlan,
    *,
    device: torch.device,
    threads: int = 1,
    checkpoint: Path | None = None,
    report: Callable[[str], None] = lambda text: None,
    start: Start | None = None,
) -> tuple[Delphi, Progress]:
    """On a CPU the weights depend neither on `threads` nor on whether the run was stopped and went on."""
    with single_threaded_workers(threads) as workers:
        network = network_of(plan.shape, vocabulary)
        network.initialise(plan.seed)
        fitting, base = people.take(np.flatnonzero(~is_tuning)), None
        if start:
            loss: Loss = CensoredLoss(start.network, start.dated, vocabulary).to(device)
            base = start.base
        elif isinstance(network, HazardNetwork):
            dated, base = fit_base_rates(fitting, vocabulary, workers)
            fit_death_effects(network, dated, sample_of(people, ~is_tuning, MOST_CALIBRATION_PEOPLE), vocabulary)
            loss = CensoredLoss(network, dated, vocabulary).to(device)
        else:
            loss = PublishedLoss(network).to(device)
        judge = _Judge(copy.deepcopy(loss).eval(), vocabulary, device, workers)

        cohort = judge.cohort(fitting)
        if device.type == "cuda":
            torch.cuda.manual_seed(plan.seed)
            stepper: Stepper = GraphStepper(loss, cohort, plan, has_bf16(device), report=report)
        else:
            stepper = CpuStepper(loss, cohort, plan, has_bf16(device), workers)
        if start:
            start.restrain(stepper)
        tuning = judge.cohort(sample_of(people, is_tuning, MOST_TUNING_PEOPLE)) if is_tuning.any() else None
        progress = _run(stepper, judge, tuning, checkpoint, report)

        if base and not progress.n_not_finite:
            everyone = sample_of(people, np.ones(len(people), dtype=bool), MOST_CALIBRATION_PEOPLE)
            judge.calibrate(base.to(device), judge.cohort(everyone))
        return Delphi(judge.loss.network, vocabulary, base).to(device), progress


def sample_of(people: Histories, among: np.ndarray, most: int) -> Histories:
    chosen = np.flatnonzero(among)
    return people.take(np.sort(chosen[np.argsort(people.draw_key[chosen], kind="stable")[:most]]))


class _Judge:
    """A copy of the network that holds the averaged weights, and runs without dropout."""

    def __init__(self, loss: Loss, vocabulary: tuple[str, ...], device: torch.device, workers: Executor) -> None:
        self.loss, self.vocabulary, self.device, self.workers = loss, vocabulary, device, workers

    def cohort(self, people: Histories) -> DeviceCohort:
        kind = PublishedCohort if isinstance(self.loss, PublishedLoss) else FollowedCohort
        return kind(people, self.vocabulary, self.device)

    @torch.no_grad()
    def hold(self, weights: list[Tensor]) -> None:
        torch._foreach_copy_(list(self.loss.network.parameters()), weights)

    def mean_loss(self, cohort: DeviceCohort) -> float:
        loss = partial(self.loss, tables=[table.detach() for table in self.loss.tables()])
        total, count = self._sum(cohort, lambda rows: torch.stack([loss(rows), self.loss.count(rows).float()]))
        return float(total / count.clamp_min(1))

    def calibrate(self, base: BaseRates, cohort: DeviceCohort) -> None:
        """Scale the base rates towards the observed cases, by calendar year and by outcome.

        They were fitted without the network, whose ratios grow as records lengthen. Dropout leaves those a little off.
        """
        assert isinstance(self.loss, CensoredLoss)
        self.loss.base = base
        observed, expected = self._sum(cohort, self.loss.observed_and_expected).cpu()
        if not base.last_day.isnan():
            cases, exposure = (sums[FOLLOWED, :-1, FIRST_OUTCOME:].T[:, None].numpy() for sums in (observed, expected))
            levels = torch.from_numpy(fit_levels(cases, exposure, self.vocabulary[FIRST_OUTCOME:]))
            expected[FOLLOWED, :, FIRST_OUTCOME:] *= levels
            base.levels[FOLLOWED, :, FIRST_OUTCOME:] *= levels.to(self.device)
        for kind in (FOLLOWED, BEFORE_ENTRY):
            seen, due = observed[kind].sum(0), expected[kind].sum(0)
            overall = (seen.sum() + 1) / (due.sum() + 1)
            ratio = (seen + CALIBRATION_PRIOR_CASES) / (due + CALIBRATION_PRIOR_CASES / overall)
            base.by_age[kind] *= ratio.float().to(self.device)

    def _sum(self, cohort: DeviceCohort, measure: Callable[[Any], Tensor]) -> Tensor:
        def of_block(rows: Rows) -> Tensor:
            with torch.no_grad(), precision(self.device, has_bf16(self.device)):
                return measure(rows).double()

        def of_pieces(rows: Rows, size: int) -> Tensor:
            length, pieces = max(int(rows.lengths.max()), 2), torch.arange(len(rows.token)).split(size)
            return sum((of_block(rows.cut(piece, length)) for piece in pieces), torch.zeros_like(total))

        generator = torch.Generator(self.device).manual_seed(0)
        by_length = torch.from_numpy(np.argsort(cohort.longest, kind="stable")).to(self.device)
        total = torch.zeros((), dtype=torch.float64, device=self.device)
        for people in by_length.split(512):
            rows = cohort.rows(people, generator)
            if self.device.type == "cpu":
                total = sum(self.workers.map(of_block, sorted_blocks(rows, _PEOPLE_PER_JUDGED_BLOCK)), total)
            else:
                total = total + in_pieces_that_fit(partial(of_pieces, rows), len(people))
        return total


def _run(
    stepper: Stepper, judge: _Judge, tuning: DeviceCohort | None, checkpoint: Path | None, report: Callable[[str], None]
) -> Progress:
    """Train, and leave the best weights with the judge."""
    plan, is_first_process = stepper.plan, process_place()[0] == 0
    best = [weight.clone() for weight in stepper.average]
    state = stepper.state() | {f"best.{place}": weight for place, weight in enumerate(best)}

    def check(train_loss: float | None) -> None:
        judge.hold(stepper.average)
        losses = [train_loss, judge.mean_loss(tuning) if tuning else None]
        progress.curve.append(Check(progress.step, *(_agreed(loss, stepper.device) for loss in losses)))
        earlier = [c.tuning_loss for c in progress.curve[:-1] if c.tuning_loss is not None]
        latest = progress.curve[-1].tuning_loss
        if latest is None or latest < min(earlier, default=math.inf):
            progress.best_step = progress.step
            torch._foreach_copy_(best, stepper.average)

    progress = _restore(checkpoint, state, plan) or Progress()
    if progress.step:
        report(f"going on from the checkpoint at step {progress.step:,}")
    else:
        check(None)
    first_step, pending = progress.step, []
    started = reported = saved = time.monotonic()
    while not progress.is_over(plan):
        pending.append(stepper.step(progress.step))
        progress.step += 1
        is_check = progress.step % plan.check_every == 0 or progress.step == plan.steps
        now = time.monotonic()
        must_save = checkpoint is not None and is_first_process and now - saved >= CHECKPOINT_SECONDS
        if is_check or must_save:
            progress.losses += torch.stack(pending).tolist()
            pending = []
        if is_check:
            check(float(np.mean(progress.losses)))
            progress.losses = []
        if must_save and checkpoint:
            _save(checkpoint, state, plan, progress)
            saved = now
        if is_first_process and now - reported >= PROGRESS_SECONDS:
            minutes = (now - started) / (progress.step - first_step) * (plan.steps - progress.step) / 60
            tuning_loss = progress.curve[-1].tuning_loss
            loss_text = "" if tuning_loss is None else f", tuning loss {tuning_loss:.4f}"
            report(f"step {progress.step:,} of {plan.steps:,}{loss_text}, at most {math.ceil(minutes)} min left")
            reported = now
    judge.hold(best)
    return progress


def _agreed(loss: float | None, device: torch.device) -> float | None:
    """The mean over the processes, so that they all stop at the same step."""
    processes = process_place()[1]
    if loss is None or processes == 1:
        return loss
    total = torch.tensor(loss, dtype=torch.float64, device=device)
    distributed.all_reduce(total)
    return float(total) / processes


def _save(path: Path, state: dict[str, Tensor], plan: DelphiPlan, progress: Progress) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_suffix(".partial")
    save_file(state, aside, {"plan": json.dumps(asdict(plan)), "progress": json.dumps(asdict(progress))})
    aside.replace(path)


def _restore(path: Path | None, state: dict[str, Tensor], plan: DelphiPlan) -> Progress | None:
    """A damaged checkpoint, or one of another plan, counts as none."""
    if path is None or not path.is_file():
        return None
    with suppress(SafetensorError), safe_open(path, "pt") as file:
        if file.metadata()["plan"] == json.dumps(asdict(plan)):
            stored = {name: file.get_tensor(name) for name in state}
            for name, tensor in state.items():
                tensor.copy_(stored[name])
            progress = Progress(**json.loads(file.metadata()["progress"]))
            progress.curve = [Check(*check) for check in progress.curve]
            return progress
    return None
