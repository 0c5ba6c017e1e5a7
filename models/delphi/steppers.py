"""One training step: in threads on a CPU, or shared between processes under torchrun. `graphs.py` has that of a GPU.

A batch is sorted by length and cut into blocks, each padded only to its own longest history.
"""

import math
from concurrent.futures import Executor
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from lifecourse.models.delphi.batches import DeviceCohort, Rows, Schedule
from lifecourse.models.delphi.devices import precision
from lifecourse.models.delphi.dropout import Dropout, MaskPool
from lifecourse.models.delphi.losses import CensoredLoss, PublishedLoss, sparsity_gradient
from lifecourse.models.delphi.plan import DelphiPlan

Loss = CensoredLoss | PublishedLoss

# A block is the work of one core, and has a fixed cost. So only a network with much to do has the smaller ones.
PEOPLE_PER_CPU_BLOCK, _PEOPLE_PER_SMALL_BLOCK = 32, 16
_LARGE_BODY = 4 * 96**2  # layers x width x width
# A history this long, and so many times the batch's median, is a block of its own.
_LONG_POSITIONS, _LONG_RATIO = 128, 4
_NOT_DECAYED = ("embedding", "profiles")
_IN_TABLES = ("tokens.", "head.")


class BatchLoss(nn.Module):
    """The loss of several blocks in one call, as DistributedDataParallel wants one forward pass per backward pass."""

    def __init__(self, loss: nn.Module) -> None:
        super().__init__()
        self.loss = loss

    def forward(self, blocks: list[tuple[Rows, Dropout | None]]) -> Tensor:
        return torch.stack([self.loss(block, dropout) for block, dropout in blocks]).sum()


class Stepper:
    """The optimiser, the moving average of the weights, and the order of the people."""

    def __init__(self, loss: Loss, cohort: DeviceCohort, plan: DelphiPlan, bf16: bool) -> None:
        self.loss, self.cohort, self.plan, self.bf16 = loss, cohort, plan, bf16
        self.device = cohort.device
        self.rank, self.processes = process_place()
        self.weights: list[Tensor] = list(loss.network.parameters())
        self.average = [weight.detach().clone() for weight in self.weights]
        self.settled_effects: Tensor | float = 0.0  # what the sparse prior draws them to
        self.schedule = Schedule(len(cohort), plan.batch_people, plan.seed)
        self._epoch: tuple[int, Tensor] | None = None
        # Tensors, so that a captured step reads new values.
        self.learning_rate, self.averaging = torch.zeros((), device=self.device), torch.ones((), device=self.device)
        decayed = [w.dim() == 2 and name not in _NOT_DECAYED for name, w in loss.network.named_parameters()]
        groups = [
            {
                "params": [w for w, flag in zip(self.weights, decayed, strict=True) if flag == decays],
                "weight_decay": plan.weight_decay * decays,
            }
            for decays in (True, False)
        ]
        is_cuda = self.device.type == "cuda"
        self.optimiser = torch.optim.AdamW(groups, self.learning_rate, (0.9, 0.99), fused=True, capturable=is_cuda)

    def step(self, number: int) -> Tensor:
        """Make step `number`, counted from 0, and return its loss without waiting for the device."""
        raise NotImplementedError

    def begin(self, number: int) -> Tensor:
        """Set the step's rates and return its people."""
        self.learning_rate.fill_(learning_rate(self.plan, number))
        self.averaging.fill_(1 / min(self.plan.averaging_steps, 1 + number / 4))
        epoch, place = divmod(number, self.schedule.steps_per_epoch)
        if self._epoch is None or self._epoch[0] != epoch:
            self._epoch = epoch, torch.from_numpy(self.schedule.epoch(epoch)).to(self.device)
        return self._epoch[1][place]

    def rows(self, people: Tensor, generator: torch.Generator | None = None) -> Rows:
        return self.cohort.rows(people, generator, is_training=True)

    @torch.no_grad()
    def update(self) -> None:
        if isinstance(self.loss, CensoredLoss) and (effects := self.loss.network.effects).grad is not None:
            effects.grad += sparsity_gradient(effects - self.settled_effects) / len(self.cohort)
        nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)
        self.optimiser.step()
        if self.plan.averaging_steps == 1:
            torch._foreach_copy_(self.average, self.weights)
        else:
            moves = torch._foreach_sub(self.weights, self.average)
            torch._foreach_mul_(moves, self.averaging)
            torch._foreach_add_(self.average, moves)

    def state(self) -> dict[str, Tensor]:
        """The tensors themselves, so that copying into them restores a run."""
        state: dict[str, Tensor] = {}
        for place, (weight, average) in enumerate(zip(self.weights, self.average, strict=True)):
            moments = self.optimiser.state[weight]
            if not moments:
                moments["step"] = torch.zeros((), device=self.device)
                moments["exp_avg"], moments["exp_avg_sq"] = torch.zeros_like(weight), torch.zeros_like(weight)
            tensors = {"weight": weight.detach(), "average": average, **moments}
            state |= {f"{name}.{place}": tensor for name, tensor in tensors.items()}
        return state


class CpuStepper(Stepper):
    """Each block runs on one thread and the gradients add up in order, so the number of threads changes no bit."""

    def __init__(self, loss: Loss, cohort: DeviceCohort, plan: DelphiPlan, bf16: bool, threads: Executor) -> None:
        super().__init__(loss, cohort, plan, bf16)
        self.threads = threads
        is_large = plan.shape.layers * plan.shape.width**2 >= _LARGE_BODY
        self.block_people = _PEOPLE_PER_SMALL_BLOCK if is_large else PEOPLE_PER_CPU_BLOCK
        self.masks = MaskPool(plan.dropout, plan.seed) if plan.dropout else None
        self.shared = DistributedDataParallel(BatchLoss(loss)) if self.processes > 1 else None

    def step(self, number: int) -> Tensor:
        generator = torch.Generator().manual_seed(
            int(np.random.default_rng([self.plan.seed, number, 1]).integers(2**32))
        )
        loss = self.backward(self.rows(self.begin(number), generator), number)
        self.update()
        return loss

    def backward(self, rows: Rows, number: int = 0) -> Tensor:
        """Leave the gradient of the batch's mean loss in the weights."""
        count = self.loss.count(rows).clamp_min(1)

        def dropout(place: int) -> Dropout | None:
            return self.masks.dropout(self.plan.seed, number, place) if self.masks else None

        blocks = sorted_blocks(rows, self.block_people)
        self.optimiser.zero_grad()
        if self.shared:
            # A process that is left without a block must still take part in the sum.
            places = range(self.rank, len(blocks), self.processes)
            with precision(self.device, self.bf16):
                loss = self.shared([(blocks[place], dropout(place)) for place in places or [0]])
            loss = loss * (bool(places) * self.processes) / count
            loss.backward()
            return loss.detach()

        tables = self.loss.tables()
        leaves = [table.detach().requires_grad_() for table in tables]
        others = [weight for name, weight in self.loss.network.named_parameters() if not name.startswith(_IN_TABLES)]

        def gradients(place: int, block: Rows) -> list[Tensor]:
            with precision(self.device, self.bf16):
                loss = self.loss(block, dropout(place), leaves) / count
            return [*torch.autograd.grad(loss, [*others, *leaves]), loss.detach()]

        results = self.threads.map(gradients, range(len(blocks)), blocks)
        total = [gradient.contiguous() for gradient in next(results)]
        for more in results:
            torch._foreach_add_(total, more)
        torch.autograd.backward([*others, *tables], total[:-1])
        return total[-1]


def sorted_blocks(rows: Rows, block_people: int = PEOPLE_PER_CPU_BLOCK) -> list[Rows]:
    """The longest histories first, in smaller blocks. Few shapes occur, since oneDNN compiles a kernel for each."""
    lengths, order = rows.lengths.sort(descending=True, stable=True)
    n_long = int((lengths > max(_LONG_POSITIONS, _LONG_RATIO * int(lengths.median()))).sum())
    n_others = len(order) - n_long
    n_blocks = math.ceil(n_others / block_people)
    edges = [*range(n_long), *(n_long + round(n_others * (place / n_blocks) ** 1.2) for place in range(n_blocks + 1))]
    return [rows.cut(order[first:stop], _rounded_up(int(lengths[first]))) for first, stop in pairwise(edges)]


def _rounded_up(length: int) -> int:
    step = 4 if length <= 48 else 1 << (length.bit_length() - 3)
    return -(-length // step) * step


def learning_rate(plan: DelphiPlan, step: int) -> float:
    """A linear warm-up, then half a cosine down to a tenth."""
    if step < plan.warmup_steps:
        return plan.learning_rate * (step + 1) / plan.warmup_steps
    done = (step - plan.warmup_steps) / max(1, plan.steps - plan.warmup_steps)
    return plan.learning_rate * (0.55 + 0.45 * math.cos(math.pi * done))


def process_place() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1
