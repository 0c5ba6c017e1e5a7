"""Time and peak memory of a command, and the table in which the extraction benchmarks are printed."""

import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_gb: float


def measure(*command: str | Path) -> Cost:
    """Memory is the resident size of the process and its children, sampled 20 times a second."""
    start, before, peak = time.perf_counter(), psutil.Process().cpu_times(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    children = []
    for turn in takewhile(lambda _: process.poll() is None, count()):
        with suppress(psutil.Error):
            # Finding the children reads every process of the machine, so it is done once a second.
            if turn % 20 == 0:
                children = process.children(recursive=True)
            peak = max(peak, sum(each.memory_info().rss for each in (process, *children) if each.is_running()))
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} ended with status {process.returncode}")
    after = psutil.Process().cpu_times()
    cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(time.perf_counter() - start, cpu_seconds, peak / 1e9)


def remove_tables(folder: Path, *patterns: str) -> None:
    """Those that a baseline does not read."""
    for pattern in patterns:
        for path in folder.glob(pattern):
            path.unlink()


def measure_extraction(folder: Path) -> Cost:
    """A first `run --until extract` of a simulated extract, from start-up to the last check."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    return measure(sys.executable, "-m", "lifecourse", "run", folder / "study.toml", "--until", "extract")


def print_costs(title: str, costs: dict[str, Cost], baseline: str) -> None:
    print(f"\n{title}\n\n| | Seconds | CPU seconds | Peak GB | Time over {baseline} |\n|---|---|---|---|---|")
    for name, cost in costs.items():
        ratio = cost.seconds / costs[baseline].seconds
        print(
            f"| {name} | {cost.seconds:.1f} | {cost.cpu_seconds:.1f} | {cost.peak_gb:.2f} | {ratio:.2f} |", flush=True
        )
