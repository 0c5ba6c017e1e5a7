"""Federated BEHRT as one would first write it: padded batches, and one client after another.

It shares no code with the network or the optimiser of the package, so the tests also use it as their reference.
"""

import copy
import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifecourse.models.behrt.encoding import EncodedRows
from lifecourse.models.behrt.plan import BehrtPlan


class PlainLayer(nn.Module):
    def __init__(self, plan: BehrtPlan) -> None:
        super().__init__()
        width, inner = plan.shape.width, plan.shape.feed_forward
        self.heads, self.dropout = plan.shape.heads, nn.Dropout(plan.dropout)
        self.query_key_value, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, inner), nn.Linear(inner, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width, 1e-12), nn.LayerNorm(width, 1e-12)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        q, k, v = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in self.query_key_value(x).chunk(3, 2))
        attended = functional.scaled_dot_product_attention(q, k, v, mask, self.dropout.p)
        x = self.first_norm(x + self.dropout(self.mix(attended.transpose(1, 2).flatten(2))))
        return self.second_norm(x + self.dropout(self.narrow(functional.gelu(self.widen(x)))))


class PlainBehrt(nn.Module):
    """The published network, holding weights of the package under their own names."""

    def __init__(self, plan: BehrtPlan, weights: dict[str, Tensor]) -> None:
        super().__init__()
        width, self.is_masked = plan.shape.width, plan.stage == "masked"
        tables = {name: weights[f"encoder.embeddings.{name}"] for name in ("code", "age", "year", "segment")}
        self.encoder = nn.ModuleDict(
            {
                "embeddings": nn.ParameterDict({name: table.clone() for name, table in tables.items()}),
                "layers": nn.ModuleList(PlainLayer(plan) for _ in range(plan.shape.layers)),
            }
        )
        self.encoder.embeddings.add_module("norm", nn.LayerNorm(width, 1e-12))
        waves = [
            [(math.cos if i % 2 else math.sin)(position / 10_000 ** (2 * i / width)) for i in range(width)]
            for position in range(plan.shape.length)
        ]
        self.register_buffer("waves", torch.tensor(waves), persistent=False)
        self.dropout = nn.Dropout(plan.dropout)
        if self.is_masked:
            self.transform, self.norm = nn.Linear(width, width), nn.LayerNorm(width, 1e-12)
            self.token_bias = nn.Parameter(weights["token_bias"].clone())
        else:
            self.pooler, self.classifier = nn.Linear(width, width), nn.Linear(width, len(weights["classifier.bias"]))
        self.load_state_dict(weights)

    def forward(self, tokens: Tensor, labels: Tensor) -> Tensor:
        code, age, year, position, segment, target = tokens.unbind(2)
        tables = self.encoder.embeddings
        pairs = zip((code, age, year, segment), (tables.code, tables.age, tables.year, tables.segment), strict=True)
        x = self.dropout(tables.norm(sum(functional.embedding(*pair) for pair in pairs) + self.waves[position]))
        mask = (code != 0)[:, None, None]
        for layer in self.encoder.layers:
            x = layer(x, mask)
        if self.is_masked:
            logits = functional.linear(self.norm(functional.gelu(self.transform(x))), tables.code, self.token_bias)
            total = functional.cross_entropy(logits.flatten(0, 1), target.flatten(), ignore_index=0, reduction="sum")
            return total / (target != 0).sum().clamp_min(1)
        logits = self.classifier(self.dropout(self.pooler(x[:, 0]).tanh()))
        return functional.binary_cross_entropy_with_logits(logits, labels)


class BertAdam:
    """Adam without bias correction, on all weights at once."""

    def __init__(self, weights: Iterable[Tensor], weight_decay: float) -> None:
        self.weights, self.weight_decay = list(weights), weight_decay
        self.matrices = [weight for weight in self.weights if weight.dim() == 2]
        self.means, self.squares = ([torch.zeros_like(weight) for weight in self.weights] for _ in range(2))

    @torch.no_grad()
    def step(self, rate: float) -> None:
        nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)
        gradients = [weight.grad for weight in self.weights]
        torch._foreach_lerp_(self.means, gradients, 0.1)
        torch._foreach_mul_(self.squares, 0.999)
        torch._foreach_addcmul_(self.squares, gradients, gradients, 0.001)
        roots = torch._foreach_sqrt(self.squares)
        torch._foreach_add_(roots, 1e-6)
        torch._foreach_mul_(self.matrices, 1 - rate * self.weight_decay)
        torch._foreach_addcdiv_(self.weights, self.means, roots, -rate)


def plain_round(
    plan: BehrtPlan, shared: PlainBehrt, clients: Sequence[tuple[int, Iterable[EncodedRows], list[float]]]
) -> dict[str, Tensor]:
    """Each client is its number of people, its batches and their learning rates."""
    device, n_people = shared.waves.device, sum(size for size, _, _ in clients)
    total = {name: torch.zeros_like(weight) for name, weight in shared.state_dict().items()}
    for size, batches, rates in clients:
        model = copy.deepcopy(shared)
        optimiser = BertAdam(model.parameters(), plan.weight_decay)
        for rows, rate in zip(batches, rates, strict=True):
            tokens, labels = (torch.from_numpy(array).to(device, non_blocking=True) for array in rows)
            model.zero_grad()
            model(tokens.long(), labels.float()).backward()
            optimiser.step(rate)
        for name, weight in model.state_dict().items():
            total[name] += weight * (size / n_people)
    return {name: weight.cpu() for name, weight in total.items()}
