"""A learner whose step is one CUDA graph, on its own stream."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor

from lifecourse.models.behrt.batches import example_rows
from lifecourse.models.behrt.encoding import EncodedRows
from lifecourse.models.behrt.learners import FixedLearner, Mapper
from lifecourse.models.behrt.network import Weights, initial_weights
from lifecourse.models.behrt.plan import BehrtPlan
from lifecourse.models.behrt.visits import Visits
from lifecourse.models.delphi.devices import are_close
from lifecourse.models.errors import gpu_fault

# A replay runs the same kernels on the same random numbers. A stale batch, rate or mask is off by tenths.
_MOST_TRIAL_GAP = 0.02
_TRIAL_RATES = [1e-3, 2e-3]
_borrowing = threading.Lock()


class GraphLearner(FixedLearner):
    """Both passes and the update replay as one CUDA graph, if that proves to give the plain steps.

    A batch of 8 leaves most of a GPU idle, so each learner has its own stream and its own generator for dropout.
    """

    def __init__(self, plan: BehrtPlan, n_groups: int, device: torch.device) -> None:
        super().__init__(plan, n_groups, device)
        self.stream, self.generator = torch.cuda.Stream(device), torch.Generator(device)
        self.graph: torch.cuda.CUDAGraph | None = None
        trial = self._trial(n_groups)
        plain = trial()  # also the rehearsal that a capture needs
        try:
            self.graph = self._capture()
            cause = (
                None if are_close(trial(), plain, _MOST_TRIAL_GAP) else "does not give the result of the plain steps"
            )
        except RuntimeError as error:
            cause = f"failed with {gpu_fault(error) or type(error).__name__}"
        if cause:
            # A capture that fails leaves its generator waiting for its end.
            self.graph, self.generator = None, torch.Generator(device)
            self.remark = f"trained without a CUDA graph: it {cause}"

    def _capture(self) -> "torch.cuda.CUDAGraph":
        graph = torch.cuda.CUDAGraph()
        capture = torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local")
        # A capture that fails does not leave its stream.
        with self._issuing_kernels(), torch.cuda.stream(self.stream), capture:
            self.step()
        return graph

    @contextmanager
    def _issuing_kernels(self) -> Iterator[None]:
        """These are settings of the whole process, so one learner has them at a time. A replay needs neither."""
        with _borrowing, _drawing_from(self.generator), tensor_float_32():
            yield

    def step(self) -> None:
        if self.graph is None:
            super().step()
        else:
            self.graph.replay()

    def fit(
        self,
        weights: Weights,
        batches: Iterator[EncodedRows],
        rates: list[float],
        seed: int,
        is_fresh: bool,
        mapper: Mapper,
    ) -> tuple[Weights, float]:
        self.generator.manual_seed(seed)
        self.stream.wait_stream(torch.cuda.default_stream(self.device))
        with nullcontext() if self.graph else self._issuing_kernels(), torch.cuda.stream(self.stream):
            return super().fit(weights, batches, rates, seed, is_fresh, mapper)

    def _trial(self, n_groups: int) -> Callable[[], list[Tensor]]:
        """Two steps on made-up people, which give the loss, the last gradient and the change of the weights."""
        rng, start = np.random.default_rng(0), initial_weights(self.plan, n_groups)
        batches = [example_rows(self.plan, _made_up(self.plan, n_groups, rng), n_groups, rng) for _ in _TRIAL_RATES]

        def trial() -> list[Tensor]:
            end, loss = self.fit(start, iter(batches), _TRIAL_RATES, 1, True, map)
            change = torch.cat([(end[name] - start[name]).flatten() for name in end])
            return [torch.tensor(loss), self.gradient.to("cpu", copy=True), change]

        return trial


def _made_up(plan: BehrtPlan, n_groups: int, rng: np.random.Generator) -> Visits:
    """One batch of people, each with three visits of eight groups."""
    n_people, n_visits = plan.batch_people, 3 * plan.batch_people
    return Visits.from_counts(
        n_visits=[3] * n_people,
        age_years=rng.integers(20, 90, n_visits),
        year=rng.integers(2000, 2020, n_visits),
        n_groups=[8] * n_visits,
        group=rng.integers(n_groups, size=8 * n_visits),
        given=[2] * n_people,
    )


@contextmanager
def _drawing_from(generator: torch.Generator) -> Iterator[None]:
    """Dropout takes no generator, so the device's own borrows this one's state."""
    default = torch.cuda.default_generators[torch.cuda.current_device()]
    before = default.graphsafe_get_state()
    default.graphsafe_set_state(generator)
    try:
        yield
    finally:
        default.graphsafe_set_state(before)


@contextmanager
def tensor_float_32() -> Iterator[None]:
    """The GPU's matrix units without bfloat16's casts, which cost more than they save on small batches."""
    before = torch.backends.cuda.matmul.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        yield
    finally:
        torch.backends.cuda.matmul.allow_tf32 = before
