"""The real commands in processes of their own, against the pipeline's simulated federation of the pooled records."""

import json
import shutil
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import torch
from commands import fail, free_port, running, succeed, wait_for
from federations import SITES, population, read_csv, sent_by, write_settings
from safetensors.torch import load_file
from sklearn.metrics import average_precision_score
from studies import build, events_study, table
from traces import files_with

from lifecourse.assets.study import load_study
from lifecourse.models.behrt.bundle import load_bundle
from lifecourse.sites.records import examples_key, read_records

TERMS = {"rounds": 4, "client_share": 0.7, "fedprox": 0.1}
WATCHED = """
import os, sys

def watch(event, arguments):
    host = None
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    is_probe = event == "socket.bind" and arguments[1] == ("::1", 0)  # urllib3 asks whether there is IPv6
    if (host not in (None, "127.0.0.1") and not is_probe) or event in ("pickle.find_class", "urllib.Request"):
        print("FORBIDDEN:", event, flush=True)
        os._exit(3)

sys.addaudithook(watch)
from lifecourse.cli import main
"""
KILLED_IN_A_ROUND = """
from lifecourse.commands import coordinator as command
from lifecourse.models.behrt import rounds

rounds.CHECKPOINT_SECONDS = 0
command.print = lambda text, flush: os._exit(9) if text.startswith("next_visit: round 3") else print(text, flush=flush)
"""


@pytest.fixture(scope="module")
def run(three_sites, tmp_path_factory):
    """The coordinator is killed once, and meanwhile a stranger calls."""
    folder = shutil.copytree(three_sites, tmp_path_factory.mktemp("run") / "all")
    address = f"127.0.0.1:{(port := free_port())}"
    write_settings(folder, port, **TERMS)
    stranger = shutil.copytree(folder / "west", folder / "stranger", ignore=shutil.ignore_patterns("west.*"))
    succeed("keys", "site", stranger, "--name", "west")
    (home := folder / "home").mkdir()
    # Settings that would make Flower call home, and a proxy that is not there.
    environment = {"HOME": str(home), "FLWR_TELEMETRY_ENABLED": "1", "HTTPS_PROXY": f"http://127.0.0.1:{free_port()}"}

    with ExitStack() as stack:

        def start(name, *arguments, prelude=""):
            command = (sys.executable, "-c", f"{WATCHED}{prelude}\nmain()", *arguments)
            return stack.enter_context(running(*command, log=folder / f"{name}.log", **environment))

        first = start("first", "coordinator", folder / "coordinator", prelude=KILLED_IN_A_ROUND)
        wait_for(lambda: "Listening" in (folder / "first.log").read_text() or first.poll() is not None)
        assert first.poll() is None, (folder / "first.log").read_text()
        refusal = fail("site", stranger, "--coordinator", address)
        sites = {name: start(name, "site", folder / name, "--coordinator", address) for name in SITES}
        assert first.wait(240) == 9, (folder / "first.log").read_text()
        for name, process in {"second": start("second", "coordinator", folder / "coordinator"), **sites}.items():
            assert process.wait(240) == 0, (folder / f"{name}.log").read_text()
    logs = {path.stem: path.read_text() for path in folder.glob("*.log")}
    return SimpleNamespace(folder=folder, output=folder / "coordinator" / "out", logs=logs, refusal=refusal)


@pytest.fixture(scope="module")
def pooled(tmp_path_factory):
    settings = {"seeds": [0], "min_visits": [1], "device": "cpu", **TERMS}
    study = events_study(tmp_path_factory.mktemp("pooled"), *population(), behrt=settings)
    build(study, select=["next_visit"])
    return study


def test_real_sites_give_the_weights_of_the_simulated_federation(run, pooled):
    simulated = load_file(pooled.parent / "out/c/behrt/cutoff=none/federated_1/weights.safetensors")
    torch.testing.assert_close(load_bundle(run.output / "model").weights, simulated, rtol=0, atol=1e-6)
    # The kept round was made after the kill.
    assert pl.read_csv(run.output / "curve.csv").filter(stage="next_visit", is_best=True)["round"].item() > 2


def test_the_curve_is_that_of_the_simulated_federation(run, pooled):
    curve = pl.read_csv(run.output / "curve.csv")
    simulated = table(pooled, "behrt_curve").filter(training="federated", pretraining="federated")
    simulated = simulated.filter(pretraining_min_visits=1).sort("stage", "round")
    assert curve["stage"].to_list() == ["pretraining"] * 4 + ["next_visit"] * 4
    for column in ("train_loss", "tuning_score", "is_best"):
        assert curve.sort("stage", "round")[column].to_list() == pytest.approx(simulated[column].to_list())
    assert {len(sites.split()) for sites in curve["sites"]} == {2}


def test_the_bytes_are_those_that_travelled(run):
    """To and from two sites, and to three to be judged. The third round's training was sent twice, for the kill."""
    size = (run.output / "model" / "weights.safetensors").stat().st_size
    per_round = pl.read_csv(run.output / "curve.csv")["bytes_sent"].diff()[-4:]
    assert (per_round // size).to_list() == [7, 7, 11, 7]
    assert (per_round % size).max() < 10_000  # the JSON


def test_the_coordinator_goes_on_where_it_was_killed(run):
    assert "next_visit: going on from the checkpoint at round 2" in run.logs["second"]
    assert [line[:19] for line in run.logs["second"].splitlines() if " of 4: " in line] == [
        "next_visit: round 3",
        "next_visit: round 4",
    ]


def test_a_site_without_the_key_is_refused(run):
    assert "refused this key" in run.refusal
    assert "Refused a caller from 127.0.0.1" in run.logs["first"]
    assert not (run.folder / "stranger" / "federation" / "sent.jsonl").exists()


def test_flower_calls_nobody_and_leaves_nothing_at_home(run):
    assert not any("FORBIDDEN" in log for log in run.logs.values())
    assert not list((run.folder / "home").glob(".flwr*"))


def test_every_site_has_the_coordinators_bundle(run):
    for name in SITES:
        for path in (run.output / "model").iterdir():
            assert (run.folder / name / "federation" / "model" / path.name).read_bytes() == path.read_bytes()
    provenance = json.loads((run.output / "model" / "model.json").read_text())["federation"]["provenance"]
    assert provenance["sites"] == list(SITES)


def test_a_sites_gain_is_measured_on_its_own_test_people(run, pooled):
    simulated = {row["centre"]: row for row in table(pooled, "next_visit_centres").iter_rows(named=True)}
    for name in SITES:
        rows = {row["training"]: row for row in read_csv(run.folder / name / "federation" / "gain.csv")}
        assert list(rows) == ["federated", "local", "repeat_last", "frequency"]
        federated, local = (float(rows[way]["average_precision"]) for way in ("federated", "local"))
        assert federated == pytest.approx(simulated[name]["federated_average_precision"])
        assert int(rows["federated"]["n_people"]) == simulated[name]["n_people"]
        assert float(rows["local"]["ci_low"]) < float(rows["local"]["gain"]) == pytest.approx(federated - local)
        assert "too small to judge" in run.logs[name]

    study = load_study(run.folder / name)
    people, _ = read_records(study, examples_key(study, None, None)).people.test_people(1)
    model = load_bundle(run.output / "model")
    labels = people.next_groups(len(model.groups))
    assert federated == pytest.approx(np.mean(list(map(average_precision_score, labels, model.logits(people)))))


def test_no_id_is_in_a_log_or_a_result(run):
    assert files_with("7100005", run.folder / "west" / "out")
    for folder in (run.folder / "coordinator", run.folder / "west" / "federation"):
        assert not files_with("7100005", folder)
    assert not any("71000" in log for log in run.logs.values())
    assert sent_by(run.folder / "west")[-1]["message"] == {"kind": "received"}


def test_finished_federations_are_left_as_they_are(run):
    before = (run.output / "model" / "model.json").stat().st_mtime_ns
    assert "Listening" not in succeed("coordinator", run.folder / "coordinator")
    assert (run.output / "model" / "model.json").stat().st_mtime_ns == before
    assert "another --output" in fail("site", run.folder / "west", "--coordinator", f"127.0.0.1:{free_port()}")


def test_a_site_killed_after_the_model_came_needs_no_coordinator(run, tmp_path):
    folder = shutil.copytree(run.folder / "west", tmp_path / "west")
    (folder / "federation" / "gain.csv").unlink()
    succeed("site", folder, "--coordinator", f"127.0.0.1:{free_port()}")
    assert read_csv(folder / "federation" / "gain.csv") == read_csv(run.folder / "west" / "federation" / "gain.csv")
