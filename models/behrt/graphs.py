"""A learner whose step is one CUDA graph, on its own stream."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from lifecourse.models.behrt.batches import example_rows
from lifecourse.models.behrt.encoding import EncodedRows
from lifecourse.models.behrt.learners import FixedLearner, Mapper
from lifecourse.models.behrt.network import Weights, initial_weights
from lifecourse.models.behrt.plan import BehrtPlan
from lifecourse.models.behrt.visits import Visits
from lifecourse.models.errors import ModelError

# A replay runs the same kernels on the same random numbers. A stale batch, rate or mask is off by tenths.
_MOST_TRIAL_GAP = 0.02
_TRIAL_RATES = [1e-3, 2e-3]
_REMEDY = 'Set device = "cpu" under [behrt].'
_capturing = threading.Lock()


class GraphLearner(FixedLearner):
    """Both passes and the update replay as one CUDA graph.

    A batch of 8 leaves most of a GPU idle, so each learner has its own stream and its own generator for dropout.
    """

    def __init__(self, plan: BehrtPlan, n_groups: int, device: torch.device) -> None:
        try:
            super().__init__(plan, n_groups, device)
            self.stream, self.generator = torch.cuda.Stream(device), torch.Generator(device)
            self.graph: torch.cuda.CUDAGraph | None = None
            trial = self._trial(n_groups)
            with _capturing, _drawing_from(self.generator), tensor_float_32():
                plain = trial()  # also the rehearsal that a capture needs
                graph = torch.cuda.CUDAGraph()
                capture = torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local")
                with torch.cuda.stream(self.stream), capture:  # a capture that fails does not leave its stream
                    self.step()
            self.graph = graph
            replayed = trial()
        except RuntimeError as error:
            # No record has been read yet, so torch's own words can be shown.
            cause = str(error).partition("\n")[0].rstrip(".")
            raise ModelError(f"BEHRT cannot train on this GPU ({cause}). {_REMEDY}") from None
        if not all((a - b).norm() <= _MOST_TRIAL_GAP * b.norm() for a, b in zip(replayed, plain, strict=True)):
            raise ModelError(f"On this GPU, BEHRT's CUDA graph does not give the result of its plain steps. {_REMEDY}")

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
        with torch.cuda.stream(self.stream):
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
