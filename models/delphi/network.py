"""Our networks, which give log rate ratios: the transformer, and beside it a sum of each earlier token's effects."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifecourse.models.delphi.dropout import Dropout, keep_all
from lifecourse.models.delphi.transformer import Architecture, Network, at_positions, causal_mask, keys_up_to
from lifecourse.models.delphi.vocabulary import KNOT, code_families
from lifecourse.models.histories import DAYS_PER_YEAR
from lifecourse.models.tokens import is_named

# Adam moves every weight by about the same amount a step, and the table's effects have further to go than the rest.
EFFECT_SCALE = 4.0
# An effect is linear in the log of the time since its token between these days, and flat outside. Bundles rely on them.
EFFECT_DAYS = (2, 7, 20, 35, 70, 180, 730, 2920)
# Where each of every 16 channels of the low-rank path starts: the part of an effect that it holds.
_FIRST_PROFILES = (7, 6, 7, 5, 7, 6, 7, 2, 7, 6, 7, 5, 7, 4, 7, 1)
_MIDDLE_YEARS, _SLOPE_YEARS = 60, 15
# Effects on death multiply, so several grave diagnoses at once could give a rate that nobody has. Their log rate ratio
# stops at this line in `age_slope`, which on a usual life table is about 10% a day. Bundles rely on it.
_CEILING_AT_MIDDLE, _CEILING_FALL = 8.2, 1.3
# Effects on diseases multiply too, and each new disease adds its own. So their low-rank sum is cut to this length,
# or many diagnoses at once would set off all the others. Bundles rely on it.
_LONGEST_SUM = 8.0
# A low gain keeps the untrained model near the age-sex rates.
_FIRST_OUTPUT_GAIN = 0.3
_FADING_YEARS = (math.inf, 2.0)


def age_slope(age_days: Tensor) -> Tensor:
    """Age as a covariate of effects on death: a heart attack multiplies the low rate of the young by far more."""
    return (age_days / DAYS_PER_YEAR - _MIDDLE_YEARS) / _SLOPE_YEARS


class TokenTable(nn.Module):
    """A row per token: its own, plus one shared by its letter and one by its block, so rare codes borrow strength."""

    families: Tensor

    def __init__(self, vocabulary: Sequence[str], width: int) -> None:
        super().__init__()
        self.register_buffer("families", torch.tensor(code_families(vocabulary)), persistent=False)
        self.own = nn.Parameter(torch.zeros(len(vocabulary), width))
        self.shared = nn.Parameter(torch.zeros(max(map(max, code_families(vocabulary))) + 1, width))

    def forward(self) -> Tensor:
        return self.own + functional.embedding(self.families, self.shared).sum(1)


class AdditiveNetwork(Network):
    """Nothing reads a `no_event`, which only asks for the rates at its age, or a named outcome's token."""

    tokens: TokenTable
    head: TokenTable
    is_read: Tensor

    def __init__(self, shape: Architecture, vocabulary: Sequence[str]) -> None:
        super().__init__(shape, vocabulary)
        self.register_buffer("is_read", torch.tensor([not is_named(name) for name in vocabulary]), persistent=False)

    def is_key(self, token: Tensor) -> Tensor:
        return (token > KNOT) & self.is_read.to(token.device)[token]

    def token_table(self) -> Tensor:
        return self.tokens()

    def time_weights(self, since_days: Tensor) -> Tensor:
        """(..., parts): how much is left of each part of an effect."""
        raise NotImplementedError

    def effects_of(self, token: Tensor, table: Tensor) -> Tensor:
        """(..., parts, sums): what each part of a token's effect adds to the sums."""
        raise NotImplementedError

    def summed_effects(
        self, token: Tensor, age_days: Tensor, at_days: Tensor, visible: Tensor, table: Tensor
    ) -> Tensor:
        """(people, moments, sums). `visible` is (people, moments, length)."""
        weights = self.time_weights(at_days[:, :, None] - age_days[:, None, :]) * visible[..., None]
        return weights.flatten(2) @ self.effects_of(token, table).flatten(1, 2)

    def weights_of(self, kept: Tensor) -> dict[str, Tensor]:
        """The rows that codes share are folded into their own, so that nothing is left of the other codes."""
        weights = self.state_dict() | {"tokens.own": self.tokens()[kept], "head.own": self.head()[kept]}
        return {name: weight for name, weight in weights.items() if not name.endswith(".shared")}


class HazardNetwork(AdditiveNetwork):
    """Rates are a continuous function of the history and of time.

    The transformer reads only real tokens. At any later moment, a small network looks ahead from the last one's state.
    Each token also has effects with a course in time: of low rank on all outcomes, and one by one on death, or with a
    full table on every outcome.
    """

    ramp_ends: Tensor
    ramp_slopes: Tensor

    def __init__(self, shape: Architecture, vocabulary: Sequence[str]) -> None:
        super().__init__(shape, vocabulary)
        width, rank, parts = shape.width, shape.additive_rank, len(EFFECT_DAYS)
        # Each part falls from 1 to 0 between two of the days, and the last is for life.
        log_days = torch.tensor([*EFFECT_DAYS, 1e9, 1e10]).log()
        self.register_buffer("ramp_ends", log_days[[*range(1, parts), -1]], persistent=False)
        self.register_buffer("ramp_slopes", 1 / log_days.diff()[[*range(parts - 1), -1]], persistent=False)
        self.tokens, self.head = TokenTable(vocabulary, width + rank), TokenTable(vocabulary, width + rank)
        self.profiles = nn.Parameter(torch.zeros(parts, rank))
        # Log rate ratios over EFFECT_SCALE: on the last outcomes, of which death is last; then its slope in age.
        self.n_direct = self.n_tokens if shape.has_full_table else 1
        self.effects = nn.Parameter(torch.zeros(self.n_tokens, parts, self.n_direct + 1))
        self.moment_in = nn.Linear(width + rank + parts + 1, width, bias=False)
        self.ahead_norm = nn.LayerNorm(width, bias=False)
        self.ahead_in, self.ahead_out = nn.Linear(width, 2 * width, bias=False), nn.Linear(2 * width, width, bias=False)

    @torch.no_grad()
    def initialise(self, seed: int) -> None:
        super().initialise(seed)
        self.norm.weight.fill_(_FIRST_OUTPUT_GAIN)
        for channel in range(self.shape.additive_rank):
            self.profiles[_FIRST_PROFILES[channel % len(_FIRST_PROFILES)], channel] = 1

    def head_weight(self) -> Tensor:
        head = self.head() + functional.pad(self.tokens()[:, : self.shape.width], (0, self.shape.additive_rank))
        direct = functional.pad(torch.eye(self.n_direct, device=head.device), (0, 0, self.n_tokens - self.n_direct, 0))
        direct = torch.cat([direct, direct[:, -1:]], dim=1)
        return torch.cat([head, direct], dim=1)

    def weights_of(self, kept: Tensor) -> dict[str, Tensor]:
        columns = [*kept.tolist(), -1] if self.shape.has_full_table else [0, 1]
        return super().weights_of(kept) | {"effects": self.effects[kept][..., columns]}

    def time_weights(self, since_days: Tensor) -> Tensor:
        return (self.ramp_ends - since_days.clamp_min(1).log()[..., None]).mul_(self.ramp_slopes).clamp_(0, 1)

    def effects_of(self, token: Tensor, table: Tensor) -> Tensor:
        low_rank = functional.embedding(token, table[:, self.shape.width :])[..., None, :] * self.profiles
        direct = functional.embedding(token, self.effects.flatten(1)).unflatten(-1, self.effects.shape[1:])
        return torch.cat([low_rank, direct * EFFECT_SCALE], dim=-1)

    def forward(
        self, token: Tensor, age_days: Tensor, visible: Tensor | None = None, dropout: Dropout | None = None
    ) -> Tensor:
        """At each position's own age, under the causal mask."""
        own = torch.arange(token.shape[1], device=token.device).expand_as(token)
        return self.features_at(token, age_days, age_days, own)

    def features_at(
        self,
        token: Tensor,
        age_days: Tensor,
        at_days: Tensor,
        last: Tensor,
        is_before_entry: Tensor | None = None,
        dropout: Dropout | None = None,
        table: Tensor | None = None,
    ) -> Tensor:
        table, is_key = self.token_table() if table is None else table, self.is_key(token)
        last = (is_key * torch.arange(token.shape[1], device=token.device)).cummax(1).values.gather(1, last)
        states = self.states(self.inputs(token, age_days, table), self.attends(causal_mask(is_key)), dropout)
        sums = self.summed_effects(token, age_days, at_days, keys_up_to(is_key, last), table)
        return self.ahead(at_positions(states, last), age_days.gather(1, last), at_days, sums, is_before_entry, dropout)

    def ahead(
        self,
        state: Tensor,
        last_age_days: Tensor,
        at_days: Tensor,
        sums: Tensor,
        is_before_entry: Tensor | None = None,
        dropout: Dropout | None = None,
    ) -> Tensor:
        """The features at a moment, from the state of the last token before it and the sums of effects."""
        dropout = dropout or keep_all
        low_rank, direct, by_age = sums.split([self.shape.additive_rank, self.n_direct, 1], dim=-1)
        excess = low_rank.float().square().sum(-1, keepdim=True) / _LONGEST_SUM**2
        low_rank = low_rank * excess.clamp_min(1).rsqrt().to(sums.dtype)
        slope = age_slope(at_days)[..., None]
        ceiling = _CEILING_AT_MIDDLE - _CEILING_FALL * slope.clamp(-2, 2)
        by_age = (by_age * slope).minimum(ceiling - direct[..., -1:]).to(sums.dtype)
        is_early = torch.zeros_like(at_days) if is_before_entry is None else is_before_entry
        moment = (self.age_waves(at_days), low_rank, self.time_weights(at_days - last_age_days), is_early[..., None])
        hidden = state + dropout(self.moment_in(torch.cat([part.to(sums.dtype) for part in moment], dim=-1)))
        hidden = hidden + dropout(self.ahead_out(functional.gelu(self.ahead_in(self.ahead_norm(hidden)))))
        return torch.cat([dropout(self.norm(hidden).to(sums.dtype)), dropout(low_rank), direct, by_age], dim=-1)


class KnotNetwork(AdditiveNetwork):
    """That of bundles of format 1, which nothing trains any more. Its rate at a moment is that of a `no_event` there.

    Each token is summed twice, for life and fading, and the sums are input to the transformer as well as to the head.
    """

    fading_per_day: Tensor

    def __init__(self, shape: Architecture, vocabulary: Sequence[str]) -> None:
        super().__init__(shape, vocabulary)
        self.register_buffer("fading_per_day", 1 / (torch.tensor(_FADING_YEARS) * DAYS_PER_YEAR), persistent=False)
        n_sums = len(_FADING_YEARS) * (self.n_tokens if shape.has_full_table else shape.additive_rank)
        self.tokens = TokenTable(vocabulary, shape.width + shape.additive_rank)
        self.sums_in = nn.Linear(n_sums, shape.width, bias=False)
        self.head = TokenTable(vocabulary, shape.width + n_sums * (not shape.has_full_table))
        if shape.has_full_table:
            self.effects = nn.Parameter(torch.zeros(self.n_tokens, n_sums))

    def head_weight(self) -> Tensor:
        head = self.head()
        if self.shape.has_full_table:
            head = torch.cat([head, self.effects * EFFECT_SCALE], dim=1)
        return head + functional.pad(self.tokens()[:, : self.shape.width], (0, self.sums_in.in_features))

    def weights_of(self, kept: Tensor) -> dict[str, Tensor]:
        weights = super().weights_of(kept)
        if self.shape.has_full_table:
            sums = torch.cat([kept, self.n_tokens + kept])
            weights |= {"effects": self.effects[kept][:, sums], "sums_in.weight": self.sums_in.weight[:, sums]}
        return weights

    def time_weights(self, since_days: Tensor) -> Tensor:
        return torch.exp(since_days.clamp_min(0)[..., None] * -self.fading_per_day)

    def effects_of(self, token: Tensor, table: Tensor) -> Tensor:
        if self.shape.has_full_table:
            effects = functional.one_hot(token, self.n_tokens).float()
        else:
            effects = functional.embedding(token, table[:, self.shape.width :])
        own_part = torch.eye(len(_FADING_YEARS), device=token.device)[..., None]
        return ((effects * self.is_key(token)[..., None])[..., None, None, :] * own_part).flatten(-2)

    def forward(
        self, token: Tensor, age_days: Tensor, visible: Tensor | None = None, dropout: Dropout | None = None
    ) -> Tensor:
        visible, table = causal_mask(self.is_key(token)) if visible is None else visible, self.token_table()
        sums = self.summed_effects(token, age_days, age_days, visible, table)
        states = self.states(self.inputs(token, age_days, table) + self.sums_in(sums), self.attends(visible))
        return torch.cat([self.norm(states), sums], dim=-1)

    def features_at(self, token: Tensor, age_days: Tensor, at_days: Tensor, last: Tensor) -> Tensor:
        return self.with_knots(token, age_days, at_days, last)[:, token.shape[1] :]


def network_of(shape: Architecture, vocabulary: Sequence[str]) -> Network:
    return {"published": Network, "hazard": HazardNetwork, "knots": KnotNetwork}[shape.kind](shape, vocabulary)


def network_with(shape: Architecture, vocabulary: Sequence[str], weights: dict[str, Tensor]) -> Network:
    """Raises ValueError, KeyError or RuntimeError unless the weights are finite and fit the shape."""
    # Checked first, so that a wrong size in a file cannot ask for more memory than the file's own weights take.
    sizes_fit = weights["age.weight"].shape[0] == shape.width and 0 < shape.layers < len(weights)
    sizes_fit = sizes_fit and shape.additive_rank <= max(weight.shape[-1] for weight in weights.values())
    sizes_fit = sizes_fit and (not shape.has_full_table or weights["effects"].numel() >= len(vocabulary) ** 2)
    if not sizes_fit or shape.heads < 1 or shape.width % shape.heads:
        raise ValueError("the sizes do not fit the weights")
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise ValueError("the weights are not finite")
    network = network_of(shape, vocabulary)
    network.load_state_dict(weights)
    return network
