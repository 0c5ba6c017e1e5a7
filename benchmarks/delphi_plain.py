"""The baselines for Delphi's speed: the published model in plain eager float32, the way its authors run it.

Batches are built on the host and padded on the left to 48 positions. The sampler reruns the prefix for every token.
Only the weights are shared with the fast path.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lifecourse.models.delphi.transformer import Network
from lifecourse.models.histories import Histories

BLOCK = 48
PADDING_AGE = -10_000.0


def host_batch(people: Histories, chosen: np.ndarray, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Tokens and ages, (people, BLOCK + 1). The histories' tokens are the model's indices."""
    index = people.offsets[chosen, None] + np.arange(BLOCK + 1)
    is_theirs = index < people.offsets[chosen + 1, None]
    token = np.where(is_theirs, people.token[index * is_theirs], 0)
    age = np.where(is_theirs, people.age_days[index * is_theirs], PADDING_AGE)
    age += rng.integers(-20 * 365, 40 * 365, age.shape) * ((token >= 4) & (token <= 12))
    knots = rng.integers(1, 36_526, (len(chosen), 20))
    is_kept = knots <= age.max(axis=1, keepdims=True)
    token, age = np.hstack([token, is_kept]), np.hstack([age, np.where(is_kept, knots, PADDING_AGE)])
    order = np.argsort(age, axis=1, kind="stable")[:, -BLOCK - 1 :]
    token, age = np.take_along_axis(token, order, 1), np.take_along_axis(age, order, 1)
    return torch.from_numpy(token).long(), torch.from_numpy(age).float()


def plain_logits(network: Network, token: Tensor, age: Tensor, visible: Tensor, dropout: float = 0.0) -> Tensor:
    angles = age[..., None] / 365.25 * network.frequencies
    hidden = functional.embedding(token, network.embedding)
    hidden = functional.dropout(hidden + network.age(torch.stack([angles.sin(), angles.cos()], -1).flatten(2)), dropout)
    for block in network.blocks:
        parts = block.attention_in(block.attention_norm(hidden)).chunk(3, dim=2)
        query, key, value = (part.unflatten(2, (network.shape.heads, -1)).transpose(1, 2) for part in parts)
        scores = (query @ key.transpose(2, 3) / query.shape[3] ** 0.5).masked_fill(~visible[:, None], -torch.inf)
        attended = (functional.dropout(scores.softmax(3), dropout) @ value).transpose(1, 2).flatten(2)
        hidden = hidden + functional.dropout(block.attention_out(attended), dropout)
        inner = functional.gelu(block.feed_in(block.feed_norm(hidden)), approximate="tanh")
        hidden = hidden + functional.dropout(block.feed_out(inner), dropout)
    return network.norm(hidden) @ network.embedding.T


def plain_loss(network: Network, token: Tensor, age: Tensor, dropout: float = 0.0) -> Tensor:
    token, target, age, target_age = token[:, :-1], token[:, 1:], age[:, :-1], age[:, 1:]
    place = torch.arange(token.shape[1], device=token.device)
    visible = (place[:, None] >= place) & (token[:, None, :] > 0) & (age[:, None, :] != target_age[:, :, None])
    visible = visible | (~visible.any(2, keepdim=True) & (place[:, None] == place))
    counts = (token > 0) & ((target == 1) | (target > 12))
    logits = plain_logits(network, token, age, visible, dropout)[counts]
    wait = (target_age - age.gather(1, (visible * place).amax(2))).clamp_min(1)[counts] + 0.1
    rate = 1 / (torch.exp(-logits.logsumexp(1)) + 0.1)
    return functional.cross_entropy(logits, target[counts]) + (rate * wait - rate.log()).mean()


class PlainTrainer:
    def __init__(self, network: Network, people: Histories, batch_people: int = 128) -> None:
        self.network, self.people, self.batch_people = network, people, batch_people
        self.device, self.rng = network.embedding.device, np.random.default_rng(0)
        linear = [weight for name, weight in network.named_parameters() if weight.dim() == 2 and name != "embedding"]
        others = [weight for name, weight in network.named_parameters() if weight.dim() == 1 or name == "embedding"]
        groups = [{"params": linear, "weight_decay": 0.2}, {"params": others, "weight_decay": 0.0}]
        self.optimiser = torch.optim.AdamW(groups, 6e-4, (0.9, 0.99), fused=self.device.type == "cuda")

    def step(self, number: int) -> Tensor:
        token, age = host_batch(self.people, self.rng.integers(len(self.people), size=self.batch_people), self.rng)
        loss = plain_loss(self.network, token.to(self.device), age.to(self.device), dropout=0.1)
        self.optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.optimiser.step()
        return loss.detach()


@torch.inference_mode()
def plain_sample(network: Network, sex: Tensor, until_days: float) -> tuple[Tensor, Tensor]:
    """Tokens and ages from birth, with 0 after death or the age limit. Death is the last token of the vocabulary."""
    token, age = sex[:, None] + 2, torch.zeros(len(sex), 1, device=sex.device)
    is_alive = torch.ones_like(sex, dtype=torch.bool)
    while is_alive.any():
        visible = torch.ones(1, token.shape[1], token.shape[1], dtype=torch.bool, device=sex.device).tril()
        logits = plain_logits(network, token, age, visible)[:, -1]
        logits[:, [0, *range(2, 13)]] = -torch.inf
        logits.scatter_(1, token * (token > 1), -torch.inf)
        wait, drawn = (torch.empty_like(logits).exponential_() * torch.exp(-logits)).min(1)
        new_age = age[:, -1] + wait
        is_alive &= new_age <= until_days
        token = torch.cat([token, (drawn * is_alive)[:, None]], 1)
        age = torch.cat([age, new_age.clamp_max(until_days)[:, None]], 1)
        is_alive &= drawn != network.n_tokens - 1
    return token, age
