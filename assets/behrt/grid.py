"""Which models are trained: the experiments of the paper's figures 4 and 5, or as many as suit the data."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from lifecourse.assets.behrt.budget import SCOPES, Scope, Sizes, cpu_hours, local_centres
from lifecourse.assets.behrt.people import People
from lifecourse.assets.settings.models import BehrtSettings
from lifecourse.models.behrt.plan import Stage, Way

PAPER_MIN_VISITS = (1, 3, 5, 15)
PAPER_SEEDS: tuple[int, ...] = (0, 1, 2, 3, 4)
# Under auto, counted in training people who have an example.
FEWEST_FOR_A_THRESHOLD = 20
_FEWEST_FOR_A_GRID, _FEWEST_FOR_THREE_SEEDS = 300, 2_000
_CPUS_A_GPU = 10


class Pretraining(NamedTuple):
    way: Way | Literal["none"]
    min_visits: int


NO_PRETRAINING = Pretraining("none", 0)
_ABLATIONS = (NO_PRETRAINING, Pretraining("central", 1), Pretraining("central", 3), Pretraining("federated", 3))


class Cell(NamedTuple):
    """The key of a row of next_visit."""

    training: str
    pretraining: str
    pretraining_min_visits: int
    min_visits: int
    seed: int

    @property
    def start(self) -> tuple[str, int]:
        return self.pretraining, self.pretraining_min_visits

    @property
    def is_main(self) -> bool:
        """The three ways each pre-train in their own way, on everyone. A baseline has no pre-training."""
        return self.start == (self.training, 1) or self.training not in ("central", "federated", "local")

    @property
    def model_name(self) -> str:
        start = "no_pretraining" if self.pretraining == "none" else "after_{}_{}".format(*self.start)
        return f"{self.training}_{self.min_visits}" + ("" if self.is_main else f"_{start}")


@dataclass(frozen=True)
class Grid:
    seeds: tuple[int, ...]
    min_visits: tuple[int, ...]
    left_out: tuple[int, ...]  # thresholds of visits with too few people
    cells: tuple[Cell, ...]
    # By threshold of visits, the centres that get a local model, each with its chance of having been drawn.
    local_chances: Mapping[int, Mapping[str, float]]
    is_reduced: bool = False  # to fit the budget

    @property
    def pretrainings(self) -> list[tuple[str, int]]:
        """Each is made once, with the first seed: the paper too repeats only the next-visit training."""
        return sorted({cell.start for cell in self.cells} - {NO_PRETRAINING})


def choose_grid(settings: BehrtSettings, people: People, has_centres: bool, device_type: str) -> Grid:
    """Under auto, the largest that fits the budget. Seeds and thresholds that the study names are always trained."""
    sizes = Sizes(people, settings.preset)
    grids = (_grid(settings, people, sizes, has_centres, device_type, scope) for scope in SCOPES)
    grid = whole = next(grids)
    budget = settings.cpu_hours * (_CPUS_A_GPU if device_type == "cuda" else 1)
    while settings.preset == "auto" and _cost(grid, sizes) > budget and (smaller := next(grids, None)):
        grid = smaller
    return replace(grid, is_reduced=grid.cells != whole.cells)


def _cost(grid: Grid, sizes: Sizes) -> float:
    def hours(stage: Stage, way: str, min_visits: int) -> float:
        chances = grid.local_chances if stage == "masked" else {min_visits: grid.local_chances.get(min_visits, {})}
        return cpu_hours(sizes, stage, way, min_visits, {name for drawn in chances.values() for name in drawn})

    models = Counter((cell.training, cell.min_visits) for cell in grid.cells)
    pretraining = sum(hours("masked", *start) for start in grid.pretrainings)
    return pretraining + sum(count * hours("next_visit", *model) for model, count in models.items())


def _grid(
    settings: BehrtSettings, people: People, sizes: Sizes, has_centres: bool, device_type: str, scope: Scope
) -> Grid:
    def n_examples(min_visits: int) -> int:
        return sum(int((centre.fitting.given >= min_visits).sum()) for centre in people.centres)

    size, is_paper, has_gpu = n_examples(1), settings.preset == "paper", device_type == "cuda"
    is_tiny = not is_paper and size < _FEWEST_FOR_A_GRID
    n_seeds = 1 if is_tiny else min(scope.seeds, 3 if size >= _FEWEST_FOR_THREE_SEEDS else 2)
    seeds = settings.seeds or (PAPER_SEEDS if is_paper else PAPER_SEEDS[:n_seeds])

    wanted = sorted(settings.min_visits or PAPER_MIN_VISITS[: 1 if is_tiny else scope.thresholds])
    fewest = 1 if is_paper or is_tiny or settings.min_visits else FEWEST_FOR_A_THRESHOLD
    thresholds = tuple(m for m in wanted if n_examples(m) >= fewest and (people.test.given >= m).any())
    ablated = thresholds if (is_paper or has_gpu) and scope == SCOPES[0] else thresholds[: scope.ablated_thresholds]
    longest = max((int(centre.fitting.n_visits.max(initial=0)) for centre in people.centres), default=0)
    ablations = [start for start in _ABLATIONS[: 1 if is_tiny else scope.ablations] if start.min_visits <= longest]

    cells = []
    for threshold in thresholds:
        if has_centres:
            models = [(way, way, 1) for way in ("central", "federated", "local")]
            models += [("federated", *start) for start in ablations if threshold in ablated]
        else:
            models = [("central", "central", 1), ("central", *NO_PRETRAINING)]
        cells += [Cell(*model, threshold, seed) for model in models for seed in seeds]
    chances = {m: local_centres(sizes.of("next_visit", m), scope.local_centres) for m in thresholds if has_centres}
    return Grid(seeds, thresholds, tuple(m for m in wanted if m not in thresholds), tuple(cells), chances)
