"""Which models are trained: the experiments of the paper's figures 4 and 5, or as many as suit the data."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from lifecourse.assets.behrt.people import People
from lifecourse.assets.settings.models import BehrtSettings
from lifecourse.models.behrt.plan import Way

PAPER_MIN_VISITS = (1, 3, 5, 15)
PAPER_SEEDS: tuple[int, ...] = (0, 1, 2, 3, 4)
# Under auto, counted in training people who have an example.
FEWEST_FOR_A_THRESHOLD = 20
_FEWEST_FOR_A_GRID, _FEWEST_FOR_THREE_SEEDS, _MOST_FOR_THREE_SEEDS_ON_A_CPU = 300, 2_000, 50_000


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

    @property
    def pretrainings(self) -> list[tuple[str, int]]:
        """Each is made once, with the first seed: the paper too repeats only the next-visit training."""
        return sorted({cell.start for cell in self.cells} - {NO_PRETRAINING})


def choose_grid(settings: BehrtSettings, people: People, has_centres: bool, device_type: str) -> Grid:
    def n_examples(min_visits: int) -> int:
        return sum(int((centre.fitting.given >= min_visits).sum()) for centre in people.centres)

    size, is_paper, has_gpu = n_examples(1), settings.preset == "paper", device_type == "cuda"
    is_tiny = not is_paper and size < _FEWEST_FOR_A_GRID
    if is_paper or is_tiny:
        seeds = PAPER_SEEDS if is_paper else PAPER_SEEDS[:1]
    else:
        has_three = size >= _FEWEST_FOR_THREE_SEEDS and (has_gpu or size <= _MOST_FOR_THREE_SEEDS_ON_A_CPU)
        seeds = PAPER_SEEDS[: 3 if has_three else 2]
    seeds = settings.seeds or seeds

    wanted = sorted(settings.min_visits or (PAPER_MIN_VISITS[:1] if is_tiny else PAPER_MIN_VISITS))
    fewest = 1 if is_paper or is_tiny or settings.min_visits else FEWEST_FOR_A_THRESHOLD
    thresholds = tuple(m for m in wanted if n_examples(m) >= fewest and (people.test.given >= m).any())
    ablated = thresholds if is_paper or has_gpu else thresholds[:2]
    longest = max((int(centre.fitting.n_visits.max(initial=0)) for centre in people.centres), default=0)
    ablations = [start for start in _ABLATIONS[: 1 if is_tiny else None] if start.min_visits <= longest]

    cells = []
    for threshold in thresholds:
        if has_centres:
            models = [(way, way, 1) for way in ("central", "federated", "local")]
            models += [("federated", *start) for start in ablations if threshold in ablated]
        else:
            models = [("central", "central", 1), ("central", *NO_PRETRAINING)]
        cells += [Cell(*model, threshold, seed) for model in models for seed in seeds]
    return Grid(seeds, thresholds, tuple(m for m in wanted if m not in thresholds), tuple(cells))
