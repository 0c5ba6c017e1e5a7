"""Sizes of Delphi on a large simulated cohort with a real vocabulary, judged by the loss of the tuning people.

    python benchmarks/delphi_sizes.py FOLDER SCRATCH 1x64:0.5 2x64:0.5 3x96:0.5 1x64

FOLDER is as for whole_run.py. After a colon comes a multiple of the usual steps. A cohort in SCRATCH is used again.
"""

import argparse
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import duckdb
from real_vocabulary import STUDY, write_extract

from lifecourse.assets.split.histories import read_histories
from lifecourse.assets.study import load_study
from lifecourse.models.delphi import training
from lifecourse.models.delphi.devices import choose_device
from lifecourse.models.delphi.plan import auto_plan
from lifecourse.models.delphi.vocabulary import observed_vocabulary

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("public", type=Path, metavar="FOLDER")
parser.add_argument("scratch", type=Path)
parser.add_argument("sizes", nargs="+")
parser.add_argument("--people", type=int, default=250_000)
given = parser.parse_args()
if not (given.scratch / "out").exists():
    given.scratch.mkdir(parents=True, exist_ok=True)
    write_extract(given.public, given.scratch / "extract", given.people)
    (given.scratch / "study.toml").write_text(STUDY, encoding="utf-8")
    subprocess.run([sys.executable, "-m", "lifecourse", "run", given.scratch, "--select", "sequences"], check=True)

db = duckdb.connect()
for table in ("sequences", "follow_up"):
    db.read_parquet(str(given.scratch / f"out/lives/{table}/*/*.parquet"), hive_partitioning=False).create_view(table)
people = read_histories(db, "split = 'train'")
is_tuning = db.sql("SELECT tuning FROM follow_up WHERE split = 'train' ORDER BY person_id").fetchnumpy()["tuning"]
vocabulary, device, n_events = observed_vocabulary(people), choose_device(), len(people.token) - len(people)
counts = (len(people), n_events, len(vocabulary), device.type)
threads = load_study(given.scratch / "study.toml").run.machine_threads
training.MOST_CALIBRATION_PEOPLE = 20_000  # calibration comes after the last tuning loss

print(f"{len(people):,} people, {n_events:,} events, {len(vocabulary):,} tokens, on {device.type}\n")
print("| Layers x width | Steps | Fall of the tuning loss | CPU seconds | Seconds |\n|---|---|---|---|---|")
for size in given.sizes:
    shape, _, multiple = size.partition(":")
    steps = round(auto_plan(*counts).steps * float(multiple or 1))
    plan = auto_plan(*counts, steps).resized(*map(int, shape.split("x")))
    plan = replace(plan, check_every=steps // 3 + 1, weight_decay=1.0)
    cpu, wall = time.process_time(), time.perf_counter()
    curve = training.train(people, is_tuning, vocabulary, plan, device=device, threads=threads)[1].curve
    fall = curve[0].tuning_loss - min(check.tuning_loss for check in curve)
    seconds = f"{time.process_time() - cpu:.0f} | {time.perf_counter() - wall:.0f}"
    print(f"| {shape} | {steps:,} | {fall:.3f} | {seconds} |", flush=True)
