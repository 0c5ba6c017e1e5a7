"""The size of a model and how it is trained. `auto` depends on counts of the data and on the kind of device only."""

from dataclasses import dataclass, replace

from lifecourse.models.delphi.network import Architecture


@dataclass(frozen=True)
class Plan:
    shape: Architecture
    steps: int
    batch_people: int
    learning_rate: float
    warmup_steps: int
    weight_decay: float
    dropout: float
    token_dropout: float = 0.0
    lifestyle_dropout: float = 0.0
    averaging_steps: int = 1  # the memory of the moving average of the weights
    check_every: int = 250
    patience: int | None = None  # checks without a better tuning loss before training stops
    seed: int = 0

    def resized(self, layers: int, width: int, heads: int | None = None) -> "Plan":
        """By default, as many heads as keep them nearest to the plan's own head width."""
        head_width = self.shape.width / self.shape.heads
        divisors = (count for count in range(1, width + 1) if width % count == 0)
        heads = heads or min(divisors, key=lambda count: abs(width / count - head_width))
        return replace(self, shape=replace(self.shape, layers=layers, width=width, heads=heads))


def paper_plan(n_people: int, steps: int | None = None, seed: int = 0) -> Plan:
    steps = steps or 200_000
    return Plan(
        Architecture(layers=12, heads=12, width=120),
        steps=steps,
        batch_people=min(128, n_people),
        learning_rate=6e-4,
        warmup_steps=min(1000, steps // 10),
        weight_decay=0.2,
        dropout=0.1,
        check_every=max(1, min(1000, steps // 10)),
        seed=seed,
    )


def auto_plan(
    n_people: int, n_events: int, n_tokens: int, device_type: str, steps: int | None = None, seed: int = 0
) -> Plan:
    batch_people = min(128, n_people)
    steps = steps or max(20, min(n_events // 100, 3000))
    return Plan(
        Architecture(2, 4, 64, knot_years=3, additive_rank=0 if n_tokens <= 200 else 32),
        steps=steps,
        batch_people=batch_people,
        learning_rate=3e-3,
        warmup_steps=steps // 20,
        weight_decay=1.0,
        dropout=0.1,
        token_dropout=0.0,
        lifestyle_dropout=0.3,
        averaging_steps=max(1, steps // 10),
        check_every=max(5, steps // 12),
        patience=3,
        seed=seed,
    )
