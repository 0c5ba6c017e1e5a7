"""A default run with a real vocabulary, step by step, beside another release.

    .venv/bin/python benchmarks/whole_run.py FOLDER --people 14000 --beside OTHER/.venv/bin/python

FOLDER holds train.bin, val.bin and labels.csv of github.com/gerstung-lab/Delphi. real_vocabulary.py makes the extract.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from real_vocabulary import STUDY, write_extract

FEWEST_CASES = 25


def run(python: str, folder: Path) -> dict[str, float]:
    """The CPU seconds of each step, named after its first table, and the figures of the whole."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    started, seconds, step, last = time.perf_counter(), Counter[str](), "start-up", ""
    command = [python, "-m", "lifecourse", "run", str(folder)]
    process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    first_report = None
    for last in process.stdout:
        if last.startswith("Rough time"):
            print(last, end="", flush=True)
        if last.startswith("Building"):
            seconds[step] += sum(process.cpu_times()[:4]) - seconds.total()
            if step == "report":
                first_report = first_report or time.perf_counter() - started
            step = last.removeprefix("Building ").removeprefix("lives: ").split()[0].rstrip(",")
    seconds[step] += sum(process.cpu_times()[:4]) - seconds.total()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(last)
    whole = time.perf_counter() - started
    auc = pl.read_parquet(folder / "out/lives/auc/**/*.parquet").filter(model="delphi", sex="both", gap_months=0)
    return {
        **seconds,
        "CPU seconds in all": seconds.total(),
        "Seconds to the first report": first_report or whole,
        "Seconds in all": whole,
        "Peak GB": usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6),
        f"Mean AUC x 100 of the diseases with {FEWEST_CASES} cases": 100
        * (auc.filter(pl.col("n_cases") >= FEWEST_CASES)["auc"].mean() or np.nan),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("public", type=Path, metavar="FOLDER")
    parser.add_argument("--people", type=int, default=14_000)
    parser.add_argument("--beside", metavar="PYTHON", help="of an installation of the other release")
    parser.add_argument("--steps", type=int, help="of training, for a quick look")
    given = parser.parse_args()
    pythons = {"This checkout": sys.executable} | ({"The other": given.beside} if given.beside else {})
    with tempfile.TemporaryDirectory() as name:
        write_extract(given.public, Path(name, "extract"), given.people)
        Path(name, "study.toml").write_text(STUDY + f"[delphi]\nsteps = {given.steps}\n" * bool(given.steps))
        results = {label: run(python, Path(name)) for label, python in pythons.items()}
    print(f"{given.people:,} people\n\n| CPU seconds of the step | {' | '.join(results)} |")
    print("|---" * (1 + len(results)) + "|")
    figures = list(next(iter(results.values())))[-5:]
    steps = dict.fromkeys(row for result in results.values() for row in result if row not in figures)
    for row in (*steps, *figures):
        print(f"| {row} | {' | '.join(f'{r[row]:.1f}' if row in r else '' for r in results.values())} |")


if __name__ == "__main__":
    main()
