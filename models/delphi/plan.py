"""The size of a model and how it is trained. `auto` depends on counts of the data and on the kind of device only."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from lifecourse.models.delphi.transformer import Architecture
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME

_WIDTH = 64
_MOST_DECAY, _EPOCHS_REMEMBERED = 3.0, 2 / 3
_LARGE_EVENTS = 500_000
_SPARSE_EVENTS_PER_OUTCOME = 1000
# The full table's cost grows with the square of the vocabulary.
_MOST_TOKENS_FOR_FULL_TABLE = 200


class _Recipe(NamedTuple):
    """docs/delphi.md has the comparisons behind these."""

    layers: int
    steps_per_root_event: float
    steps_to_stop_within: int  # a small cohort gets this many, and stops once its tuning people no longer gain
    batch_people: int
    learning_rate: float
    checks: int


_WITH_FULL_TABLE = _Recipe(2, 3.0, 1500, 128, 3e-3, 12)
_LOW_RANK = _Recipe(1, 1.2, 400, 128, 6e-3, 8)
_LARGE_LOW_RANK = _LOW_RANK._replace(batch_people=256)


@dataclass(frozen=True)
class DelphiPlan:
    shape: Architecture
    steps: int
    batch_people: int
    learning_rate: float
    warmup_steps: int
    weight_decay: float
    dropout: float
    averaging_steps: int = 1  # the memory of the moving average of the weights
    check_every: int = 250
    patience: int | None = None  # checks without a better tuning loss before training stops
    fewest_steps: int = 0  # the loss may rise for a while before it falls
    seed: int = 0

    def resized(self, layers: int, width: int, heads: int | None = None) -> "DelphiPlan":
        """By default, as many heads as keep them nearest to the plan's own head width."""
        head_width = self.shape.width / self.shape.heads
        divisors = (count for count in range(1, width + 1) if width % count == 0)
        heads = heads or min(divisors, key=lambda count: abs(width / count - head_width))
        return replace(self, shape=replace(self.shape, layers=layers, width=width, heads=heads))


def paper_plan(n_people: int, steps: int | None = None, seed: int = 0) -> DelphiPlan:
    steps = steps or 200_000
    return DelphiPlan(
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
    n_people: int,
    n_events: int,
    n_tokens: int,
    device_type: str,
    steps: int | None = None,
    seed: int = 0,
    can_stop: bool = True,
) -> DelphiPlan:
    is_large = n_events >= _LARGE_EVENTS
    is_sparse = not is_large and n_events < _SPARSE_EVENTS_PER_OUTCOME * (n_tokens - FIRST_OUTCOME)
    is_large_on_gpu = is_large and device_type == "cuda"
    has_full_table = n_tokens <= _MOST_TOKENS_FOR_FULL_TABLE
    recipe = _WITH_FULL_TABLE if has_full_table else _LARGE_LOW_RANK if is_large else _LOW_RANK
    usual_steps = max(20, round(recipe.steps_per_root_event * math.sqrt(n_events))) * (4 if is_large_on_gpu else 1)
    steps = steps or max(usual_steps, recipe.steps_to_stop_within * can_stop)
    pace = min(steps, usual_steps)
    if has_full_table:
        # With plenty of data, decay forgets over a third of a run or so, however long that is.
        weight_decay = _MOST_DECAY if is_sparse else min(1.0, 1200 / usual_steps)
    else:
        # All effects of a large vocabulary decay, and a rare code's must outlast the wait for its next case.
        steps_remembered = _EPOCHS_REMEMBERED * n_people / recipe.batch_people
        weight_decay = min(_MOST_DECAY, 1 / (recipe.learning_rate * steps_remembered))
    return DelphiPlan(
        Architecture(recipe.layers, _WIDTH // 16, _WIDTH, "hazard", 16 if has_full_table else _WIDTH, has_full_table),
        steps=steps,
        batch_people=min(recipe.batch_people, n_people),
        learning_rate=recipe.learning_rate,
        warmup_steps=pace // 20,
        weight_decay=weight_decay,
        dropout=0.2 if is_sparse else 0.1,
        averaging_steps=max(1, steps // 10),
        check_every=max(5, pace // recipe.checks, steps // 100),
        patience=3,
        fewest_steps=max(pace // 3, min(steps, 100)),
        seed=seed,
    )
