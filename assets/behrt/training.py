"""Training the cells of a grid. Each is stored when it is finished, so a run that was killed goes on from there."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, cast

import torch
from numpy.typing import NDArray

from lifecourse.assets.behrt.grid import NO_PRETRAINING, Cell, Grid
from lifecourse.assets.behrt.measures import Evaluator, Result, weighted_by_centre
from lifecourse.assets.behrt.people import People
from lifecourse.assets.behrt.plans import plan_of
from lifecourse.assets.engine.store import remove_folder
from lifecourse.assets.settings.models import BehrtSettings
from lifecourse.models.behrt import measures
from lifecourse.models.behrt.bundle import save_bundle
from lifecourse.models.behrt.plan import Shape, Stage, Way, choose_shape
from lifecourse.models.behrt.training import BehrtJob, TrainedBehrt, train_each
from lifecourse.models.behrt.visits import Client, pooled
from lifecourse.models.delphi.devices import choose_device

# The weights after each pre-training; for local training, each centre's by its name.
_Starts = dict[tuple[str, int], dict[str, dict[str, torch.Tensor]]]
_EVERYONE = ""


@dataclass(frozen=True)
class Experiment:
    settings: BehrtSettings
    grid: Grid
    people: People
    groups: tuple[str, ...]
    most_steps: int | None
    provenance: Mapping[str, object]
    work: Path
    device: str  # cpu or cuda
    threads: int
    report: Callable[[str], None]

    @property
    def bundles(self) -> Path:
        return self.work / "bundles"

    @property
    def measures(self) -> Path:
        return self.work / "measures"

    @cached_property
    def shape(self) -> Shape:
        n_people = sum(len(centre.fitting) for centre in self.people.centres)
        return choose_shape(self.settings.preset, n_people, self.device)

    @cached_property
    def judges(self) -> dict[int, Evaluator]:
        return {m: Evaluator(self.people, m, len(self.groups)) for m in self.grid.min_visits}

    @cached_property
    def clients(self) -> dict[int, list[Client]]:
        return {m: self.people.clients("next_visit", m, self.settings.preset) for m in self.grid.min_visits}

    @cached_property
    def local_clients(self) -> dict[int, list[Client]]:
        chances = self.grid.local_chances
        return {m: [client for client in self.clients[m] if client.name in chances[m]] for m in chances}

    @property
    def is_cut_short(self) -> bool:
        """Whether `most_steps` leaves a main model fewer batches than its preset would give it."""
        if not self.most_steps:
            return False
        stages: dict[Stage, list[Client]] = {
            "masked": self.people.clients("masked", 1, self.settings.preset),
            "next_visit": self.clients[self.grid.min_visits[0]],
        }
        ways = {cast(Way, cell.training) for cell in self.grid.cells} - {"local"}

        def n_batches(stage: Stage, way: Way, most_steps: int | None) -> int:
            sizes = [len(client.fitting) for client in stages[stage]]
            plan = plan_of(self.settings, self.shape, stage, way, sizes, seed=0, min_visits=1, most_steps=most_steps)
            return plan.rounds * plan.n_batches(max(sizes) if way == "federated" else sum(sizes))

        return any(n_batches(s, way, self.most_steps) < n_batches(s, way, None) for s in stages for way in ways)

    def train(self) -> dict[Cell, dict[str, Any]]:
        """Fill `bundles` and `measures`, and return the courses of pre-training."""
        self.bundles.mkdir(parents=True, exist_ok=True)
        self.measures.mkdir(exist_ok=True)
        starts, courses = self._pretrain()
        cells = self.grid.cells
        waiting = [cell for cell in cells if not self._result_path(cell).exists()]
        if len(waiting) < len(cells):
            self.report(f"BEHRT: going on, with {len(cells) - len(waiting)} of {len(cells)} models finished")
        jobs = {cell: self._jobs(cell, "next_visit", self.clients[cell.min_visits], starts) for cell in waiting}
        with self._training(jobs) as outcomes:
            for number, cell in enumerate(waiting, len(cells) - len(waiting) + 1):
                self._judge(cell, islice(outcomes, len(jobs[cell]))).save(self._result_path(cell))
                remove_folder(self._folder(cell))
                self.report(f"BEHRT: finished {number} of {len(cells)} ({cell.model_name}, seed {cell.seed})")
        return courses

    def results(self, measures: Path) -> dict[Cell, Result]:
        return {cell: Result.load(measures / self._result_path(cell).name) for cell in self.grid.cells}

    def _pretrain(self) -> tuple[_Starts, dict[Cell, dict[str, Any]]]:
        """Its checkpoints stay to the end, since every cell starts from one."""
        jobs = {}
        for way, min_visits in self.grid.pretrainings:
            cell = Cell(way, way, min_visits, 0, self.grid.seeds[0])
            jobs[cell] = self._jobs(cell, "masked", self.people.clients("masked", min_visits, self.settings.preset), {})
        starts: _Starts = {cell.start: {} for cell in jobs}
        courses = {}
        with self._training(jobs) as outcomes:
            for cell in jobs:
                for job, trained in islice(outcomes, len(jobs[cell])):
                    starts[cell.start][_owner(cell, job.clients)] = trained.weights
                    if cell.training != "local":
                        courses[cell] = _course(job, trained)
                        self._keep(_name(cell), cell, job, trained)
                self.report(f"BEHRT: finished {_name(cell)}")
        return starts, courses

    def _jobs(self, cell: Cell, stage: Stage, clients: list[Client], starts: _Starts) -> list[BehrtJob]:
        way = cast(Way, cell.training)
        drawn = {name for m, names in self.grid.local_chances.items() if cell.min_visits in (0, m) for name in names}
        by_size = sorted((c for c in clients if c.name in drawn), key=lambda client: -len(client.fitting))
        self._folder(cell).mkdir(exist_ok=True)
        jobs = []
        for number, members in enumerate([[client] for client in by_size] if way == "local" else [clients]):
            sizes = [len(client.fitting) for client in members]
            plan = plan_of(
                *(self.settings, self.shape, stage, way, sizes),
                seed=cell.seed,
                min_visits=cell.min_visits or cell.pretraining_min_visits,
                most_steps=self.most_steps,
            )
            is_pretrained = stage == "next_visit" and cell.start != NO_PRETRAINING
            start = starts[cell.start][_owner(cell, members)] if is_pretrained else None
            label = f"{_name(cell)}, seed {cell.seed}" + (f", centre {number + 1}" if way == "local" else "")
            jobs.append(
                BehrtJob(plan, self.groups, members, start, self._folder(cell) / f"{number}.safetensors", label)
            )
        return jobs

    @contextmanager
    def _training(self, jobs: Mapping[Cell, list[BehrtJob]]) -> Iterator[Iterator[tuple[BehrtJob, TrainedBehrt]]]:
        """All in one queue, so that no core waits for the end of a cell. Closing it stops the threads at a Ctrl-C."""
        queue = [job for of_cell in jobs.values() for job in of_cell]
        with closing(
            cast(Generator, train_each(queue, choose_device(self.device), self.threads, self.report))
        ) as trained:
            yield zip(queue, trained, strict=True)

    def _judge(self, cell: Cell, outcomes: Iterable[tuple[BehrtJob, TrainedBehrt]]) -> Result:
        judge, results, chances = self.judges[cell.min_visits], [], []
        for job, trained in outcomes:
            scores, n_train = trained.model.logits(judge.people), sum(len(c.fitting) for c in job.clients)
            if cell.training == "local":
                results.append(judge.measure(scores, n_train, job.clients[0].name))
                chances.append(self.grid.local_chances[cell.min_visits][job.clients[0].name])
                continue
            results.append(replace(judge.measure(scores, n_train), course=_course(job, trained)))
            if cell.seed == self.grid.seeds[0]:
                self._keep(cell.model_name, cell, job, trained)
        n_train = sum(len(client.fitting) for client in self.clients[cell.min_visits])
        return weighted_by_centre(results, chances, n_train) if cell.training == "local" else results[0]

    def baselines(self) -> Iterator[tuple[Cell, Result]]:
        for min_visits, judge in self.judges.items():
            fitting = pooled(self.clients[min_visits]).fitting
            shares = measures.frequencies(fitting, len(self.groups))
            scores: dict[str, NDArray] = {
                "repeat_last": measures.repeat_last_scores(judge.people, shares),
                "frequency": measures.frequency_scores(judge.people, shares),
            }
            for name, values in scores.items():
                yield Cell(name, *NO_PRETRAINING, min_visits, self.grid.seeds[0]), judge.measure(values, len(fitting))

    def _keep(self, name: str, cell: Cell, job: BehrtJob, trained: TrainedBehrt) -> None:
        description = {"provenance": self.provenance, "experiment": cell._asdict(), "best_round": trained.best_round}
        save_bundle(trained.model, self.bundles / name, {**description, "plan": asdict(job.plan)})

    def _folder(self, cell: Cell) -> Path:
        return self.work / f"{_name(cell)}_seed{cell.seed}"

    def _result_path(self, cell: Cell) -> Path:
        return self.measures / f"{self._folder(cell).name}.npz"


def _name(cell: Cell) -> str:
    return cell.model_name if cell.min_visits else f"pretrained_{cell.pretraining}_{cell.pretraining_min_visits}"


def _owner(cell: Cell, clients: Iterable[Client]) -> str:
    return next(iter(clients)).name if cell.training == "local" else _EVERYONE


def _course(job: BehrtJob, trained: TrainedBehrt) -> dict[str, Any]:
    return {
        "n_train": sum(len(client.fitting) for client in job.clients),
        "n_tuning": sum(len(client.tuning) for client in job.clients),
        "centres": len(job.clients),
        "centres_per_round": max(check.n_clients for check in trained.curve),
        "model_bytes": sum(tensor.nbytes for tensor in trained.weights.values()),
        "curve": [
            {
                **{name: getattr(check, name) for name in ("round", "train_loss", "tuning_score", "bytes_sent")},
                "is_best": check.round == trained.best_round,
            }
            for check in trained.curve
        ],
    }
