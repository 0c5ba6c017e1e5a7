import json
import re
import signal
import subprocess
import sys
import threading
import time
from datetime import date

import dagster as dg
import pytest
from commands import LIFECOURSE, cli, fail, history, succeed
from every_step import every_step
from studies import READ_TOGETHER, content_hashes, events_study, random_population, table, write_csv, write_study

from lifecourse.assets.study import load_study

PEOPLE, EVENTS = random_population(50)


def states(study):
    tables = json.loads(succeed("status", study, "--json"))["tables"]
    return {entry["table"]: entry for entry in tables}


def test_help_and_import_load_no_heavy_library():
    code = (
        "import lifecourse, lifecourse.cli, sys; print({'torch', 'dagster', 'great_expectations'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    commands = re.findall(r"^  (\w+)  ", succeed("--help"), re.MULTILINE)
    assert {"demo", "simulate", "init", "check", "run", "backfill", "status", "ui", "worker", "predict"} <= set(
        commands
    )


def test_status_loads_no_library_that_only_building_needs(tmp_path):
    every_step(tmp_path)
    heavy = {"torch", "dagster", "great_expectations", "polars", "scipy"}
    code = "import atexit, sys, lifecourse.cli; atexit.register(lambda: print(*sys.modules)); lifecourse.cli.main()"
    loaded = set(subprocess.check_output([sys.executable, "-c", code, "status", tmp_path], text=True).split())
    assert "lifecourse.assets.plan" in loaded and not heavy & loaded


def test_init_writes_a_study_whose_every_example_is_valid(tmp_path):
    succeed("init", tmp_path)
    study = tmp_path / "study.toml"
    assert "already" in fail("init", tmp_path)
    assert "extracts/ukb: there is no such folder" in fail("check", study)
    study.write_text(re.sub(r"^# (\[|\w+ = )", r"\1", study.read_text(), flags=re.MULTILINE))
    assert list(load_study(study).cohorts) == ["ukb", "denmark", "mimic"]


def test_demo_leaves_another_study_alone(tmp_path):
    succeed("init", tmp_path)
    assert "not the demo's" in fail("demo", tmp_path)


def test_check_names_files_columns_and_gaps_and_writes_nothing(tmp_path):
    study = events_study(tmp_path, [{"Person ID": 1, "sex": "f", "birth_date": "1930-01-01", "shoe": 9}], EVENTS)
    (tmp_path / "extract" / "notes.xlsx").touch()
    said = succeed("check", study)
    assert "Taken for people: people.csv\n    Reads Person ID as person_id, sex, birth_date\n    Ignores shoe" in said
    assert "save it as CSV to have it read): notes.xlsx" in said
    assert "no results for death" in said
    assert not (tmp_path / "out").exists()
    (tmp_path / "extract" / "events.csv").unlink()
    assert "no file of events" in fail("check", study)


def test_run_status_and_history(tmp_path):
    study = events_study(tmp_path, PEOPLE, EVENTS, {"cutoffs": [date(2018, 1, 1)]}, delphi={"steps": 3})
    assert {entry["state"] for entry in states(study).values()} == {"missing"}

    succeed("run", study, "--select", "centres", "c/first_occurrences")
    fresh = {name for name, entry in states(study).items() if entry["state"] == "fresh"}
    assert fresh == {*READ_TOGETHER, "centres", "first_occurrences"}
    succeed("run", study, "--until", "split")
    assert [states(study)[name]["state"] for name in ("labels", "delphi")] == ["fresh", "missing"]
    said = succeed("run", study)
    assert said.endswith(f"Report: {tmp_path / 'out' / 'report' / 'index.html'}\n")
    before, between, _ = said.split("Building report")
    assert "Building c: longitudinal," in before and "The main results can be read" in between
    assert all(f"Building c: {name}" in between for name in ("shap_effects", "synthetic_cohort", "behrt,"))

    with history(tmp_path / "out") as instance:
        runs = instance.get_runs()
        assert {run.status for run in runs} == {dg.DagsterRunStatus.SUCCESS}
        assert instance.get_materialized_partitions(dg.AssetKey(["c", "auc"])) == {"2018-01-01"}
        shown = instance.get_latest_materialization_event(dg.AssetKey(["c", "people"])).asset_materialization
        assert shown.metadata["dagster/row_count"].value == 50
        assert shown.tags["dagster/data_version"] == content_hashes(tmp_path / "out")["c/people"]
        assert not instance.telemetry_enabled

        files = [path for path in (tmp_path / "out").rglob("*") if path.is_file() and "/." not in str(path)]
        before = [path.stat().st_mtime_ns for path in files]
        assert "Everything is up to date" in succeed("run", study)
        assert [path.stat().st_mtime_ns for path in files] == before
        assert len(instance.get_runs()) == len(runs)

    write_csv(tmp_path / "extract" / "events.csv", [{**event, "code": "?"} for event in EVENTS])
    assert states(study)["people"] == {
        "cohort": "c",
        "table": "people",
        "cutoff": None,
        "state": "stale",
        "reason": "the file events.csv has changed",
        "rows": 50,
    }
    assert "events.csv: c/diagnoses is refused: rows with invalid code" in fail("run", study)
    assert [states(study)[name]["state"] for name in ("diagnoses", "auc")] == ["failed", "stale"]
    assert re.search(r"c/auc/cutoff=2018-01-01 +stale .* it is made from", succeed("status", study))
    with history(tmp_path / "out") as instance:
        record = instance.get_latest_asset_check_evaluation_record(
            dg.AssetCheckKey(dg.AssetKey(["c", "diagnoses"]), "gate")
        )
        assert not record.evaluation.passed and record.evaluation.blocking


def test_one_cohorts_bad_extract_does_not_stop_another(tmp_path):
    events_study(tmp_path, PEOPLE, EVENTS)
    study = write_study(tmp_path, {name: {"source": "events", "path": name} for name in ("absent", "extract")})
    output = cli("run", study, "--until", "split").output
    assert "Building extract: splits" in output.partition("Failed: absent/")[2]
    assert "absent: there is no such folder" in fail("run", study, "--until", "split")
    assert table(study, "splits", "extract").height == 50


def test_a_borrowed_model_is_built_first_at_its_own_cutoff(tmp_path):
    events_study(tmp_path, PEOPLE, EVENTS)
    extract = {"source": "events", "path": "extract", "cutoffs": [date(2018, 1, 1)]}
    study = write_study(tmp_path, {"a-b": {**extract, "model": "z/2015-01-01"}, "z": extract}, delphi={"steps": 3})
    succeed("run", study, "--select", "a-b/auc")
    assert [path.name for path in (tmp_path / "out" / "z" / "delphi").iterdir()] == ["cutoff=2015-01-01"]
    assert not (tmp_path / "out" / "a-b" / "delphi").exists()
    assert (tmp_path / "out" / "a-b" / "auc" / "cutoff=2018-01-01" / "data.parquet").exists()


def test_run_waits_for_a_copy_in_progress(tmp_path):
    study = events_study(tmp_path, PEOPLE, EVENTS)
    path = tmp_path / "extract" / "events.csv"
    whole = path.read_bytes()

    def copy_slowly():
        with path.open("wb", buffering=0) as file:
            for start in range(0, len(whole), len(whole) // 30):
                file.write(whole[start : start + len(whole) // 30])
                time.sleep(0.1)

    copying = threading.Thread(target=copy_slowly)
    copying.start()
    succeed("run", study, "--select", "diagnoses")
    copying.join()
    assert table(study, "diagnoses").height == len(EVENTS)


def test_two_runs_at_once_build_each_table_once(tmp_path):
    study = events_study(tmp_path, PEOPLE, EVENTS)
    command = [*LIFECOURSE, "run", study, "--until", "split"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) for _ in range(2)]
    said = "".join(run.communicate()[0] for run in runs)
    assert [run.returncode for run in runs] == [0, 0], said
    built = re.findall(r"^Building .*", said, re.MULTILINE)
    assert len(built) == len(set(built)) == 7


@pytest.mark.parametrize("in_a_query", [False, True])
def test_ctrl_c_in_a_step_ends_the_command_and_is_no_failure(tmp_path, monkeypatch, in_a_query):
    def interrupted(build):
        threading.Timer(0.3, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT)).start()
        build.value("SELECT sum(hash(range)) FROM range(2_000_000_000)") if in_a_query else time.sleep(240)

    monkeypatch.setattr("lifecourse.assets.extract.steps.check_drift", interrupted)
    result = cli("run", study := events_study(tmp_path, PEOPLE, EVENTS, run={"threads": 1}))
    assert result.status == 130 and result.output.endswith("\nInterrupted.\n") and "Error" not in result.output
    assert states(study)["people"]["state"] == "missing"
    with history(tmp_path / "out") as instance:
        assert [run.is_finished for run in instance.get_runs()] == [True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("--select", "peple"), 'no table "peple"'), (("--until", "extract", "--select", "auc"), 'no table "auc"')],
)
def test_a_wrong_selection_is_named(tmp_path, arguments, message):
    assert message in fail("run", events_study(tmp_path, PEOPLE, EVENTS), *arguments)


def test_an_output_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "out").write_text("a file")
    assert "out" in fail("run", events_study(tmp_path, PEOPLE, EVENTS))
