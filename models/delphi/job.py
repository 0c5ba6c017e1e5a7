"""From training people to a bundle on disk, in this process or in several under torchrun."""

import json
import math
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import distributed

from lifecourse.models.delphi.adaptation import Adaptation, Way
from lifecourse.models.delphi.bundle import load_model, save_bundle
from lifecourse.models.delphi.devices import choose_device
from lifecourse.models.delphi.plan import auto_plan, paper_plan
from lifecourse.models.delphi.steppers import process_place
from lifecourse.models.delphi.training import Check, Progress, train
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME, encode, observed_vocabulary, published_vocabulary
from lifecourse.models.errors import USE_THE_CPU, ModelError
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.risk_sets import time_at_risk

# With fewer tuning people their loss is mostly noise, and they are worth more as training data.
FEWEST_TUNING_PEOPLE = 20
_FEWEST_AT_AN_AGE = 10
_ARRAYS = [field.name for field in fields(Histories) if field.name not in ("names", "records")]


@dataclass(frozen=True)
class DelphiJob:
    bundle: str  # the folder to write
    provenance: dict[str, object]
    preset: str = "auto"
    steps: int | None = None
    size: tuple[int, int, int | None] | None = None  # layers, width and heads
    seed: int = 0
    outcomes_from: str = "records_start"
    device: str = "auto"
    threads: int = 1
    checkpoint: str | None = None
    adapts: tuple[str, Way, dict[str, str]] | None = None  # the bundle to start from, and the rest of an Adaptation

    def run(
        self, people: Histories, is_tuning: NDArray[np.bool_], report: Callable[[str], None] = lambda text: None
    ) -> Progress:
        device = choose_device(self.device)
        if is_tuning.sum() < FEWEST_TUNING_PEOPLE or is_tuning.all():
            is_tuning = np.zeros_like(is_tuning)
        if self.outcomes_from == "entry":
            ends = np.maximum(people.washout_end_age_days, people.entry_age_days)
            people = replace(people, washout_end_age_days=ends)
        n_fitting = int((~is_tuning).sum())
        vocabulary = published_vocabulary() if self.preset == "paper" else observed_vocabulary(people)
        adaptation = Adaptation(load_model(self.adapts[0], "cpu"), *self.adapts[1:]) if self.adapts else None
        vocabulary = adaptation.vocabulary(vocabulary) if adaptation else vocabulary
        token = encode(people, vocabulary)
        if self.preset == "paper":
            plan = paper_plan(n_fitting, self.steps, self.seed)
        else:
            is_event = (token >= FIRST_OUTCOME) & (people.age_days > people.washout_end_age_days[people.person])
            counts = (n_fitting, int(is_event.sum()), len(vocabulary))
            plan = auto_plan(*counts, device.type, self.steps, self.seed, can_stop=bool(is_tuning.any()))
        plan = plan.resized(*self.size) if self.size else plan
        plan = adaptation.plan(plan, bool(is_tuning.any() or self.steps)) if adaptation else plan
        rank, processes = process_place()
        if plan.batch_people < processes:
            raise ModelError(f"{processes} processes cannot share a batch of {plan.batch_people} people. Use fewer.")

        checkpoint = Path(self.checkpoint) if self.checkpoint else None
        model, progress = (adaptation.train if adaptation else train)(
            people,
            is_tuning,
            vocabulary,
            plan,
            device=device,
            threads=self.threads,
            checkpoint=checkpoint,
            report=report,
        )
        training = {
            "n_people": len(people),
            "n_tuning_people": int(is_tuning.sum()),
            "n_tokens": int((token >= 0).sum()),
            "n_unknown_tokens": int((token < 0).sum()),
            "n_weights": sum(weight.numel() for weight in model.network.parameters()),
            "steps_run": progress.step,
            "best_step": progress.best_step,
            "device_type": device.type,
            "ages_years": followed_ages(people),
            "washout_days": mean_washout_days(people) if self.outcomes_from != "entry" else None,
        }
        settings = {"preset": self.preset, "outcomes_from": self.outcomes_from, **asdict(plan)}
        del settings["shape"]
        settings |= adaptation.described(vocabulary) if adaptation else {}
        model.description = {"settings": settings, "training": training, "provenance": self.provenance}
        if rank == 0:
            save_bundle(model, Path(self.bundle))
        return progress

    def run_in_processes(
        self, people: Histories, is_tuning: NDArray[np.bool_], processes: int, scratch: Path
    ) -> Progress:
        """The processes read the people from `scratch`, which the caller removes."""
        device = choose_device(self.device).type
        if device == "cuda" and torch.cuda.device_count() < processes:
            raise ModelError(
                f"{processes} processes need a GPU each, and torch finds {torch.cuda.device_count()}. Use fewer."
            )
        np.savez(scratch / "people.npz", is_tuning=is_tuning, **{name: getattr(people, name) for name in _ARRAYS})
        job = replace(self, device=device, threads=max(1, self.threads // processes))
        (scratch / "job.json").write_text(json.dumps({"job": asdict(job), "names": people.names}), encoding="utf-8")
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        command = [*torchrun, f"--nproc-per-node={processes}", "-m", __name__, str(scratch)]
        ended = subprocess.run(command, check=device == "cpu", env={"OMP_NUM_THREADS": "1", **os.environ})
        if ended.returncode:
            raise ModelError(f"a process of training failed. Try processes = 1. {USE_THE_CPU}")
        result = json.loads((scratch / "result.json").read_bytes())
        if "error" in result:
            raise ModelError(result["error"])
        return Progress(result["step"], result["best_step"], [Check(*check) for check in result["curve"]])


def followed_ages(people: Histories) -> tuple[int, int]:
    """The whole years of age between which people were followed, but for the youngest and the oldest few."""
    spans = time_at_risk(people)
    is_used = (spans.starts < spans.ends).any(axis=1)
    starts, ends = np.sort(spans.starts[is_used].min(axis=1)), np.sort(spans.ends[is_used].max(axis=1))
    if not len(starts):
        return 0, 0
    few = min(_FEWEST_AT_AN_AGE - 1, len(starts) // 10)
    # In a small cohort these would be one person's ages, so they are rounded outwards to decades.
    step = 1 if len(np.unique(spans.person[is_used])) >= 10 * _FEWEST_AT_AN_AGE else 10
    youngest, oldest = starts[few] / DAYS_PER_YEAR, ends[-1 - few] / DAYS_PER_YEAR
    return step * math.floor(youngest / step), step * math.ceil(oldest / step)


def mean_washout_days(people: Histories) -> float | None:
    """The mean wash-out of people whose records start or resume after birth. None if there are too few."""
    spans = time_at_risk(people, "washout")
    days = (spans.ends - spans.starts).max(axis=1)[spans.starts[:, 0] > 0]
    return round(float(days[days > 0].mean()), 1) if (days > 0).sum() >= _FEWEST_AT_AN_AGE else None


def _run_under_torchrun(scratch: Path) -> None:
    given = json.loads((scratch / "job.json").read_bytes())
    job, arrays = DelphiJob(**given["job"]), np.load(scratch / "people.npz")
    people = Histories(tuple(given["names"]), *(arrays[name] for name in _ARRAYS))
    is_cuda = job.device == "cuda"
    if is_cuda:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        os.environ["TORCH_NCCL_ASYNC_ERROR_HANDLING"] = "0"  # its watchdog would break into the graph's capture
    distributed.init_process_group("nccl" if is_cuda else "gloo")
    try:
        result = asdict(job.run(people, arrays["is_tuning"], lambda text: print(f"  {text}", file=sys.stderr)))
    except ModelError as error:
        result = {"error": str(error)}
    if distributed.get_rank() == 0:
        (scratch / "result.json").write_text(json.dumps(result), encoding="utf-8")
    distributed.barrier()
    distributed.destroy_process_group()


if __name__ == "__main__":
    _run_under_torchrun(Path(sys.argv[1]))
