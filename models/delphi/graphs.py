"""A training step on a GPU: compiled and replayed as one CUDA graph, where those prove to give the plain step."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, distributed
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

from lifecourse.models.delphi.batches import DeviceCohort, Rows
from lifecourse.models.delphi.devices import are_close, in_pieces_that_fit, precision
from lifecourse.models.delphi.plan import DelphiPlan
from lifecourse.models.delphi.steppers import BatchLoss, Loss, Stepper
from lifecourse.models.errors import gpu_fault

# Compiling takes about a minute and saves about 2 ms a step.
STEPS_WORTH_COMPILING = 30_000
# DistributedDataParallel needs 11 steps before it can be captured.
_STEPS_BEFORE_CAPTURE = 11
_TRIAL_RATES = (1e-3, 2e-3)
# A replay runs the same kernels on the same random numbers, and compiled kernels round otherwise. A stale batch, rate
# or mask is off by tenths.
_MOST_REPLAY_GAP, _MOST_COMPILED_GAP = 0.05, 0.1


class GraphStepper(Stepper):
    """Fixed shapes, so that building the batch, both passes and the update can replay as one CUDA graph."""

    def __init__(
        self,
        loss: Loss,
        cohort: DeviceCohort,
        plan: DelphiPlan,
        bf16: bool,
        compiled: bool | None = None,
        report: Callable[[str], None] = lambda text: None,
    ) -> None:
        super().__init__(loss, cohort, plan, bf16)
        size = plan.batch_people
        # Published histories are short, and one block launches the fewest kernels.
        edges = [0, size] if plan.shape.is_published or size < 16 * self.processes else [0, size // 16, size // 3, size]
        longest = self.schedule.longest_by_rank(cohort.longest, plan.steps)
        self.blocks = [(first, stop, max(int(longest[first]), 2)) for first, stop in pairwise(edges)]
        self.people = torch.zeros(size, dtype=torch.int64, device=self.device)
        self.piece_people = size  # fewer once the memory has run out
        self.dropout = partial(functional.dropout, p=plan.dropout) if plan.dropout else None
        self.is_compiled = plan.steps >= STEPS_WORTH_COMPILING if compiled is None else compiled
        self.graph: torch.cuda.CUDAGraph | None = None
        self.batch_loss: Callable[..., Tensor] = BatchLoss(loss)
        self._report, self._is_prepared = report, False

    def step(self, number: int) -> Tensor:
        if not self._is_prepared:
            self._prepare()
        self.people.copy_(self.begin(number))
        return self._step()

    def whole_step(self) -> Tensor:
        loss = self.backward(self.rows(self.people))
        self.update()
        return loss

    def backward(self, rows: Rows) -> Tensor:
        if isinstance(self.batch_loss, DistributedDataParallel):  # no process can start again alone
            return self._backward_in_pieces(rows, self.piece_people)
        return in_pieces_that_fit(partial(self._backward_in_pieces, rows), self.piece_people)

    def _backward_in_pieces(self, rows: Rows, piece_people: int) -> Tensor:
        """Each piece has its share of every block, and their gradients add up to the batch's."""
        self.piece_people = piece_people
        self.optimiser.zero_grad()
        order = rows.lengths.argsort(descending=True, stable=True)
        largest = max(stop - first for first, stop, _ in self.blocks)
        n_shares = self.processes * min(math.ceil(len(order) / piece_people), largest // self.processes)
        losses = []
        for share in range(self.rank, n_shares, self.processes):
            chosen = [(order[first:stop][share::n_shares], length) for first, stop, length in self.blocks]
            blocks = [(rows.cut(people, length), self.dropout) for people, length in chosen if len(people)]
            with precision(self.device, self.bf16):
                loss = self.batch_loss(blocks)
            loss = loss * self.processes / self.loss.count(rows).clamp_min(1)
            loss.backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    def _step(self) -> Tensor:
        if self.graph is None:
            return self.whole_step()
        self.graph.replay()
        return self._replayed_loss.clone()

    def _prepare(self) -> None:
        self._is_prepared = True
        self._trial()  # finds the pieces that fit
        if self.is_compiled:
            self.is_compiled = self._works(self._compile, "compiling, which needs Triton, a C compiler and Python.h")
            if not self.is_compiled:
                self.batch_loss = BatchLoss(self.loss)
        self.piece_people = self._least(self.piece_people)
        if self.piece_people < self.plan.batch_people:
            self._report(f"for lack of memory on the GPU, a batch is taken {self.piece_people} people at a time")
        unshared = self.batch_loss
        # No process may replay its graph before all have one, since a replay waits for the others.
        if not all(self._works(attempt, "a CUDA graph") for attempt in (self._capture, self._replays_plain_steps)):
            self.graph, self.batch_loss = None, self._shared(unshared)

    def _works(self, attempt: Callable[[], bool], what: str) -> bool:
        """In every process. A fault of the GPU itself shows again in the plain step."""
        try:
            cause = None if attempt() else "it does not give the result of the plain steps"
        except Exception as error:
            cause = f"it failed with {gpu_fault(error) or type(error).__name__}"
        if self._least(int(cause is None)):
            return True
        self._report(f"going on without {what}: {cause or 'it failed in another process'}")
        return False

    def _compile(self) -> bool:
        # Compiled dropout draws other masks.
        dropout, self.dropout = self.dropout, None
        try:
            plain = self._trial(n_steps=1)
            self.batch_loss = BatchLoss(torch.compile(self.loss, dynamic=False))  # type: ignore[arg-type]
            compiled = self._trial(n_steps=1)
        finally:
            self.dropout = dropout
        # Adam's first change is the gradient's sign, which rounding can turn.
        return are_close(compiled[:2], plain[:2], _MOST_COMPILED_GAP) and bool(self._trial()[0].isfinite().all())

    def _capture(self) -> bool:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(stream):  # a capture that fails does not leave its stream
                self.batch_loss = self._shared(self.batch_loss)
                with self._undone():
                    for _ in range(_STEPS_BEFORE_CAPTURE):
                        self.whole_step()
                self._plain = self._trial()
                self.optimiser.zero_grad()
                graph = torch.cuda.CUDAGraph()
                capture = torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local")
                with self._undone(), _generator_mended_on_failure(), capture:
                    self._replayed_loss = self.whole_step()
        finally:
            torch.cuda.current_stream().wait_stream(stream)
        self.graph = graph
        return True

    def _replays_plain_steps(self) -> bool:
        return are_close(self._trial(), self._plain, _MOST_REPLAY_GAP)

    def _trial(self, n_steps: int = len(_TRIAL_RATES)) -> list[Tensor]:
        """The losses, the last gradient and the change of the weights in steps that are then undone."""
        with self._undone(), torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            torch.manual_seed(self.plan.seed)
            before, losses = _flat([*self.weights, *self.average]), []
            for number, rate in enumerate(_TRIAL_RATES[:n_steps]):
                self.people.copy_(self.begin(number))
                self.learning_rate.fill_(rate)
                losses.append(self._step())
            gradient = _flat([weight.grad for weight in self.weights if weight.grad is not None])
            return [torch.stack(losses), gradient, _flat([*self.weights, *self.average]) - before]

    @contextmanager
    def _undone(self) -> Iterator[None]:
        state = self.state()
        before = {name: tensor.clone() for name, tensor in state.items()}
        try:
            yield
        finally:
            for name, tensor in state.items():
                tensor.copy_(before[name])

    def _shared(self, batch_loss: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return DistributedDataParallel(batch_loss, broadcast_buffers=False) if self.processes > 1 else batch_loss

    def _least(self, number: int) -> int:
        """Over the processes."""
        if self.processes == 1:
            return number
        least = torch.tensor(number, device=self.device)
        distributed.all_reduce(least, distributed.ReduceOp.MIN)
        return int(least)


@contextmanager
def _generator_mended_on_failure() -> Iterator[None]:
    """A capture that fails leaves the device's generator waiting for its end, and refusing every other draw."""
    default = torch.cuda.default_generators[torch.cuda.current_device()]
    spare = default.clone_state()
    try:
        yield
    except Exception:
        default.graphsafe_set_state(spare)
        raise


def _flat(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])
