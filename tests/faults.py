"""Kill runs at seeded points, and check that nothing partial is published and that the next run mends the rest.

    .venv/bin/python tests/faults.py --store 200 --pipeline 15

Each run is a fork of this process, which has imported the libraries and used none of them.
"""

import argparse
import gc
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from dataclasses import replace
from datetime import date
from functools import partial
from multiprocessing import get_context
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "support"))

import duckdb
import pyarrow.parquet as pq
from commands import succeed
from studies import content_hashes, events_study, manifest_paths, random_population
from traces import files_with

from lifecourse.assets.engine.freshness import is_intact
from lifecourse.assets.engine.step import Folder, Key, Step
from lifecourse.assets.engine.store import Store
from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.engine.versions import parsed_code
from lifecourse.assets.plan import Plan, build_in_turn
from lifecourse.assets.study import load_study
from lifecourse.expectations import gate
from lifecourse.expectations.suite import Measure
from lifecourse.startup import tune_process

LEAVER = "7100007"
SMALL = {"steps": 30, "sizes": [{"layers": 1, "width": 16}]}
LOADED_BY_A_RUN = (
    *("torch._dynamo", "lifecourse.orchestration.launch", "dagster._core.storage.runs", "simple_icd_10"),
    *("lifelines", "sklearn.ensemble", "statsmodels.stats.multitest"),
)
STORE_FILES = (
    "publish.py",
    "store.py",
    "warehouse.py",
    "withdrawals.py",
    "upkeep.py",
    "build.py",
    "gate.py",
    "withdrawn.py",
    "history.py",
)


def start(function):
    def quietly():
        os.setsid()
        sys.stderr = sys.stdout
        try:
            with open(os.devnull, "w") as sys.stderr:  # noqa: PTH123
                function()
        except BaseException:
            traceback.print_exc(file=sys.stdout)
            sys.stdout.flush()
            os._exit(1)

    process = get_context("fork").Process(target=quietly)
    process.start()
    return process


def in_fork(function):
    process = start(function)
    process.join()
    return process.exitcode


def write_extracts(folder, is_refreshed):
    """The refresh brings a new diagnosis, a new person and a withdrawal."""
    people, events = random_population(60)
    if is_refreshed:
        people.append({"person_id": "7200000", "sex": "male", "birth_date": date(1960, 1, 1)})
        events.append({"person_id": "7100000", "code": "N18", "date": date(2001, 1, 1)})
    cohort = {"cutoffs": [date(2018, 1, 1)], "withdrawals": "gone.csv"}
    events_study(folder, people, events, cohort, delphi=SMALL, run={"threads": 1})
    (folder / "gone.csv").write_text(LEAVER if is_refreshed else "")


def run_store(folder):
    """The reading step's four tables, one more table, and a folder of two files."""

    def write_folder(build):
        for name in ("a.txt", "b.txt"):
            (build.folder("bundle") / name).write_text(build.manifest(build.step.inputs[0]).content_hash)

    study = load_study(folder)
    tidy_store(study)
    plan = Plan(study)
    steps = plan.select(tables=["first_occurrences"])
    bundle = Step("c", None, "extract", (Folder("bundle", "", is_model=True),), write_folder)
    plan.step_of[Key("c", "bundle")] = bundle = replace(bundle, inputs=steps[-1].keys)
    for outcome in build_in_turn(plan, [*steps, bundle]):
        assert not outcome.error, outcome.error


def run_pipeline(folder):
    succeed("run", folder)


def traced(function, on_line):
    def local(frame, event, _):
        if event == "line":
            on_line((Path(frame.f_code.co_filename).name, frame.f_lineno))
        return local

    def enter(frame, *_):
        is_ours = frame.f_globals.get("__name__", "").startswith("lifecourse.")
        return local if is_ours and frame.f_code.co_filename.endswith(STORE_FILES) else None

    sys.settrace(enter)
    function()


def published(output):
    """What a reader would see of each table or folder."""
    seen = {}
    for path in output.glob("[!._]*/**/*"):
        if path.name == "data.parquet":
            seen[path.relative_to(output)] = sorted(map(str, pq.read_table(path, partitioning=None).to_pylist()))
        elif path.is_file() and path.name not in ("manifest.json", "WITHDRAWN"):
            seen.setdefault(path.parent.relative_to(output), {})[path.name] = path.read_bytes()
    return seen


def kept_models(output):
    """The content of each, and whether it is marked."""
    manifests = ((path.parent, json.loads(path.read_bytes())) for path in output.glob("_history/*/c/**/manifest.json"))
    return {(found["content_hash"], (folder / "WITHDRAWN").exists()) for folder, found in manifests}


def verify(folder, before, after, run):
    old, new = published(before / "out"), published(after / "out")
    left, store = published(folder / "out"), Store(folder / "out")
    if (report := store.manifest(Key(None, "report"))) and report.is_preliminary:
        assert is_intact(store, Key(None, "report"), report), "the first report is partial"
        left = {name: content for name, content in left.items() if name.parts[0] != "report"}
    for name, content in left.items():
        purged = [row for row in old[name] if LEAVER not in str(row)]
        assert content in (old[name], purged, new[name]), f"{name} is partial"
    run(folder)
    assert content_hashes(folder / "out") == content_hashes(after / "out")
    assert published(folder / "out") == new
    assert not list((folder / "out" / ".staging").iterdir())
    assert not list((folder / "out" / "c").rglob("WITHDRAWN"))
    assert kept_models(folder / "out") == kept_models(after / "out") != set()
    assert files_with(LEAVER, folder / "out") == []
    with duckdb.connect(folder / "out" / "warehouse.duckdb", read_only=True) as db:
        assert db.sql("SELECT count(*) FROM c.people").fetchall() == [(60,)]


def prepare(root, run):
    """A study that is due for a refresh, and a copy of it to refresh undisturbed."""
    write_extracts(root / "before", False)
    assert in_fork(partial(run, root / "before")) == 0
    write_extracts(root / "before", True)
    return root / "before", shutil.copytree(root / "before", root / "after")


def kill_store(root, points, draw):
    before, after = prepare(root, run_store)

    def record():
        lines = Counter()
        traced(partial(run_store, after), lambda line: lines.update([line]))
        (root / "lines").write_text("\n".join(f"{name} {number} {n}" for (name, number), n in sorted(lines.items())))

    assert in_fork(record) == 0
    lines = [
        (name, int(number), int(n)) for name, number, n in map(str.split, (root / "lines").read_text().splitlines())
    ]
    # Lines first and then their visits, so that a loop does not take all the kills.
    for name, number, visits in (draw.sample(lines, len(lines)) * points)[:points]:
        folder, countdown = shutil.copytree(before, root / "killed"), [draw.randint(1, visits)]
        where = f"{name}:{number}, visit {countdown[0]}"

        def on_line(line, fatal=(name, number), countdown=countdown):
            countdown[0] -= line == fatal
            if not countdown[0]:
                os.kill(os.getpid(), signal.SIGKILL)

        assert in_fork(partial(traced, partial(run_store, folder), on_line)) == -signal.SIGKILL, f"no kill at {where}"
        assert in_fork(partial(verify, folder, before, after, run_store)) == 0, f"after a kill at {where}"
        shutil.rmtree(folder)
    print(f"The store recovered from {points} kills, on {min(points, len(lines))} of its {len(lines)} lines.")


def kill_pipeline(root, points, draw):
    """Kills fall by the run's progress, so that a slow or busy machine sees the same spread."""
    before, after = prepare(root, run_pipeline)
    assert in_fork(partial(run_pipeline, after)) == 0
    manifests = {name: path.relative_to(after) for name, path in manifest_paths(after / "out").items()}
    rebuilt = (name for name, path in manifests.items() if (before / path).read_bytes() != (after / path).read_bytes())
    outputs = sorted(rebuilt, key=lambda name: (after / manifests[name]).stat().st_mtime)
    for point in range(points):
        folder = shutil.copytree(before, root / "killed")
        name = outputs[int((point + draw.random()) / points * (len(outputs) - 1))]
        manifest = folder / manifests[name]
        old, run = manifest.read_bytes(), start(partial(run_pipeline, folder))
        while run.is_alive() and (
            (now := manifest.read_bytes() if manifest.exists() else old) == old or b'"withdrawn_from": true' in now
        ):
            time.sleep(0.005)
        time.sleep(draw.random() * 0.3)
        assert run.is_alive(), f"the run ended before a kill after {name}"
        os.killpg(run.pid, signal.SIGKILL)
        run.join()
        assert in_fork(partial(verify, folder, before, after, run_pipeline)) == 0, f"after a kill that followed {name}"
        shutil.rmtree(folder)
    print(f"The pipeline recovered from {points} kills.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("--store", 200), ("--pipeline", 15), ("--seed", 0)):
        parser.add_argument(flag, type=int, default=default)
    given = parser.parse_args()
    tune_process()
    parsed_code().whole_version()
    gate.failures({"warm-up": [Measure("nothing", 0)]})
    for module in LOADED_BY_A_RUN if given.pipeline else ():
        __import__(module)
    gc.freeze()  # or each fork would copy all memory as it searches for garbage
    for kill, points in ((kill_store, given.store), (kill_pipeline, given.pipeline)):
        with tempfile.TemporaryDirectory() as root:
            if points:
                kill(Path(root), points, random.Random(given.seed))


if __name__ == "__main__":
    main()
