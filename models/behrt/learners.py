"""A copy of the network with its optimiser: without padding for a CPU, or on fixed shapes for a GPU."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adamw import adamw

from lifecourse.models.behrt.batches import PEOPLE_PER_CHUNK, Batch, packed
from lifecourse.models.behrt.encoding import N_FIELDS, EncodedRows
from lifecourse.models.behrt.network import Weights, new_network
from lifecourse.models.behrt.plan import BehrtPlan
from lifecourse.models.delphi.devices import in_pieces_that_fit
from lifecourse.models.delphi.dropout import Dropout, MaskPool

Mapper = Callable[..., Iterable]

PEOPLE_PER_CPU_PART = 32
# BertAdam has no bias correction, and neither has Adam after this many steps.
_STEPS_PAST_CORRECTION = 1e6


class Learner:
    """All weights lie in one vector, the matrices first, so that an update is a few calls on long vectors."""

    remark: str | None = None  # for the user, if it could not work as it was meant to

    def __init__(self, plan: BehrtPlan, n_groups: int, device: torch.device) -> None:
        self.plan, self.device = plan, device
        self.network = new_network(plan.shape, plan.stage, n_groups)
        self.network.to(device)
        self.named = dict(self.network.named_parameters())
        self.parameters = sorted(self.named.values(), key=lambda weight: -weight.dim())
        self.vector = torch.cat([weight.detach().flatten() for weight in self.parameters])
        for weight, part in zip(self.parameters, self.vector.split([w.numel() for w in self.parameters]), strict=True):
            weight.data = part.view_as(weight)
        self.n_decayed = sum(weight.numel() for weight in self.parameters if weight.dim() == 2)
        self.gradient, self.mean, self.square = (torch.zeros_like(self.vector) for _ in range(3))
        self.received = self.vector.clone() if plan.proximal else None
        # Tensors, so that a captured step reads new values.
        self.steps = [torch.zeros((), device=device) for _ in range(2)]
        self.rate, self.loss = torch.zeros((), device=device), torch.zeros((), device=device)

    def fit(
        self,
        weights: Weights,
        batches: Iterator[EncodedRows],
        rates: list[float],
        seed: int,
        is_fresh: bool,
        mapper: Mapper,
    ) -> tuple[Weights, float]:
        """The new weights and the mean loss. `is_fresh` starts the optimiser anew."""
        self.hold(weights)
        if self.received is not None:
            self.received.copy_(self.vector)
        if is_fresh:
            torch._foreach_zero_([self.mean, self.square])
            for steps in self.steps:
                steps.fill_(_STEPS_PAST_CORRECTION * (self.plan.optimiser == "bert_adam"))
        self.loss.zero_()
        self.make_steps(batches, rates, seed, mapper)
        result = {name: weight.detach().to("cpu", copy=True) for name, weight in self.named.items()}
        return result, float(self.loss) / len(rates)

    def make_steps(self, batches: Iterator[EncodedRows], rates: list[float], seed: int, mapper: Mapper) -> None:
        raise NotImplementedError

    @torch.no_grad()
    def hold(self, weights: Weights) -> None:
        for name, weight in self.named.items():
            weight.copy_(weights[name])

    def memory(self) -> dict[str, Tensor]:
        """The optimiser's own tensors, so that copying into them restores it."""
        return {"mean": self.mean, "square": self.square} | {f"steps.{n}": steps for n, steps in enumerate(self.steps)}

    def gradients(self, batch: Batch, dropout: Dropout | None, count: Tensor) -> tuple[list[Tensor], Tensor]:
        loss = self.network.loss_sum(batch, dropout) / count.clamp_min(1)
        return [gradient.flatten() for gradient in torch.autograd.grad(loss, self.parameters)], loss.detach()

    def update(self, gradients: list[Tensor], loss: Tensor) -> None:
        plan = self.plan
        self.loss += loss
        torch.cat(gradients, out=self.gradient)
        if self.received is not None:
            self.gradient.add_(self.vector - self.received, alpha=plan.proximal)
        if plan.optimiser == "sgd":
            self.vector -= self.rate * self.gradient
            return
        self.gradient /= self.gradient.dot(self.gradient).sqrt().clamp_min(1)
        parts = [(slice(self.n_decayed), plan.weight_decay), (slice(self.n_decayed, None), 0.0)]
        for (part, decay), steps in zip(parts, self.steps, strict=True):
            adamw(
                [self.vector[part]],
                [self.gradient[part]],
                [self.mean[part]],
                [self.square[part]],
                [],
                [steps],
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self.rate,
                weight_decay=decay,
                eps=1e-6 if plan.optimiser == "bert_adam" else 1e-8,
                maximize=False,
            )


class CpuLearner(Learner):
    """A large batch is cut into fixed parts whose gradients add up in order, so threads change no bit."""

    def make_steps(self, batches: Iterator[EncodedRows], rates: list[float], seed: int, mapper: Mapper) -> None:
        masks = _mask_pool(self.plan.dropout) if self.plan.dropout else None
        for step, (rows, rate) in enumerate(zip(batches, rates, strict=True)):
            places = range(0, len(rows.tokens), PEOPLE_PER_CPU_PART)
            parts = [rows.take(slice(place, place + PEOPLE_PER_CPU_PART)) for place in places]
            parts_packed = [packed(part, self.plan.shape.width, self.device)[0] for part in parts]
            count = torch.stack([self.network.count(part) for part in parts_packed]).sum()
            dropouts = [masks.dropout(seed, step, place) if masks else None for place in places]
            each = mapper if len(parts) > 1 else map
            gradients, loss = _summed(each(partial(self.gradients, count=count), parts_packed, dropouts))
            self.rate.fill_(rate)
            self.update(gradients, loss)


def _summed(parts: Iterable[tuple[list[Tensor], Tensor]]) -> tuple[list[Tensor], Tensor]:
    """The gradients and the loss of a batch, from those of its parts in order."""
    parts = iter(parts)
    gradients, loss = next(parts)
    for more, more_loss in parts:
        gradients, loss = list(torch._foreach_add(gradients, more)), loss + more_loss
    return gradients, loss


@cache
def _mask_pool(share: float) -> MaskPool:
    return MaskPool(share, 0)


class FixedLearner(Learner):
    """Every step works on the same tensors, and asks for no value in them."""

    def __init__(self, plan: BehrtPlan, n_groups: int, device: torch.device) -> None:
        super().__init__(plan, n_groups, device)
        size, n_labels = plan.batch_people, n_groups * (plan.stage == "next_visit")
        tokens = torch.zeros((size * plan.shape.length, N_FIELDS), dtype=torch.int64, device=device)
        self.batch = Batch(tokens, [(size, plan.shape.length)], torch.zeros((size, n_labels), device=device))
        self.dropout = partial(functional.dropout, p=plan.dropout) if plan.dropout else None
        self.piece_people = size  # fewer once the memory has run out

    def step(self) -> None:
        self.update(*in_pieces_that_fit(self._gradients_in_pieces, self.piece_people))

    def _gradients_in_pieces(self, piece_people: int) -> tuple[list[Tensor], Tensor]:
        self.piece_people, length = piece_people, self.plan.shape.length
        count = self.network.count(self.batch)
        parts = zip(self.batch.tokens.split(piece_people * length), self.batch.labels.split(piece_people), strict=True)
        pieces = (Batch(tokens, [(len(labels), length)], labels) for tokens, labels in parts)
        return _summed(self.gradients(piece, self.dropout, count) for piece in pieces)

    def make_steps(self, batches: Iterator[EncodedRows], rates: list[float], seed: int, mapper: Mapper) -> None:
        steps = zip(batches, rates, strict=True)
        while chunk := list(islice(steps, max(1, PEOPLE_PER_CHUNK // self.plan.batch_people))):
            tokens = self._uploaded([rows.tokens for rows, _ in chunk]).flatten(1, 2)
            labels = self._uploaded([rows.labels for rows, _ in chunk])
            for place, (_, rate) in enumerate(chunk):
                self.batch.tokens.copy_(tokens[place])
                self.batch.labels.copy_(labels[place])
                self.rate.fill_(rate)
                self.step()

    def _uploaded(self, arrays: list[np.ndarray]) -> Tensor:
        """(steps, people, ...), where a short batch is filled up with empty rows."""
        filled = np.zeros((len(arrays), self.plan.batch_people, *arrays[0].shape[1:]), dtype=arrays[0].dtype)
        for place, array in enumerate(arrays):
            filled[place, : len(array)] = array
        return torch.from_numpy(filled).to(self.device)
