"""The sensors and the schedule, ticked by hand. test_browser.py has them under the real daemon."""

import gzip
import json
import shutil
from datetime import date

import dagster as dg
import pytest
from commands import succeed
from daemon import Daemon, failure_of
from studies import DELPHI_ALONE, build, events_study, random_population, table, write_csv

from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study

PEOPLE, EVENTS = random_population(50)
LATER = {"person_id": "7100000", "code": "N18", "date": date(2022, 1, 1)}
PEOPLE_ASSET = dg.AssetKey(["c", "people"])


def test_the_sensor_launches_once_for_an_extract_that_is_whole_and_at_rest(tmp_path, monkeypatch):
    study = events_study(tmp_path, PEOPLE, EVENTS, {"withdrawals": "gone.csv"})
    (tmp_path / "gone.csv").write_text("")
    build(study, "extract")
    daemon, path = Daemon(study, monkeypatch), tmp_path / "extract" / "events.csv"

    def at_rest():
        assert "Waiting" in daemon.tick("new_extract") and "Waiting" in daemon.tick("new_extract", 100)
        return daemon.tick("new_extract", 200)

    assert "is the one that was read" in at_rest()
    write_csv(path, [*EVENTS, LATER])
    whole = path.read_bytes()
    for cut in (whole[:-15], whole[:-2]):
        path.write_bytes(cut)
        assert "ends in the middle of a row" in at_rest()
    path.unlink()
    assert "no file of events" in at_rest()
    path.with_suffix(".csv.gz").write_bytes(gzip.compress(whole)[:-20])
    assert "cut off" in at_rest()
    path.with_suffix(".csv.gz").write_bytes(gzip.compress(whole))
    (request,) = at_rest()
    assert request.job_name == "extract_all" and PEOPLE_ASSET in request.asset_selection
    assert "was launched" in daemon.tick("new_extract", 1000)


def test_a_withdrawal_is_applied_though_the_copy_has_stalled_and_the_first_run_was_lost(tmp_path, monkeypatch):
    study = events_study(tmp_path, PEOPLE, EVENTS, {"withdrawals": "gone.csv"}, refresh={"settle_seconds": 1})
    (tmp_path / "gone.csv").write_text("")
    build(study, "extract")
    (tmp_path / "extract" / "more_events.csv.part").touch()
    write_csv(tmp_path / "extract" / "events.csv", [*EVENTS, LATER])
    (tmp_path / "gone.csv").write_text("7100003\n")
    daemon = Daemon(study, monkeypatch)
    _, lost, _, again = (daemon.tick("new_extract", 2) for _ in range(4))
    assert lost == again

    (result,) = daemon.refresh(again)
    assert "c was not refreshed: more_events.csv.part" in failure_of(result)
    assert "7100003" not in table(study, "people")["person_id"] and "N18" not in table(study, "diagnoses")["code"]
    assert "was launched" in daemon.tick("new_extract", 2)


def test_the_schedule_leads_to_asset_runs_in_order_and_only_when_something_is_stale(tmp_path, monkeypatch):
    refresh = {"cron": "0 2 * * *", "settle_seconds": 1}
    study = events_study(tmp_path, PEOPLE, EVENTS, {"cutoffs": [date(2018, 1, 1)]}, refresh=refresh, **DELPHI_ALONE)
    build(study, "model")
    succeed("backfill", study, "--cohort", "c", "--cutoff", "2016-01-01", "--until", "split")
    shutil.rmtree(tmp_path / "out" / "c" / "labels" / "cutoff=2016-01-01")
    tables, daemon = json.loads(succeed("status", study, "--json"))["tables"], Daemon(study, monkeypatch)
    schedule = daemon.definitions.resolve_schedule_def("scheduled_refresh")

    assert schedule.evaluate_tick(dg.build_schedule_context()).run_requests
    assert daemon.tick("build_stale") == "No refresh is under way."
    assert daemon.launch(schedule.job_name).success
    results = daemon.refresh()
    runs = [(result.dagster_run.job_name, result.dagster_run.tags.get("dagster/partition")) for result in results]
    assert runs == [("c_at_cutoff", "2016-01-01"), ("c_at_cutoff", "2018-01-01"), ("report_all", None)]
    built = {
        (event.asset_key.path[-1], event.partition)
        for result in results
        for event in result.get_asset_materialization_events()
    }
    assert built == {(entry["table"], entry["cutoff"]) for entry in tables if entry["state"] != "fresh"}
    assert not schedule.evaluate_tick(dg.build_schedule_context()).run_requests


def test_the_main_results_are_reported_first_and_the_ui_never_calls_that_report_fresh(tmp_path, monkeypatch):
    sections = {**DELPHI_ALONE, "behrt": {"enabled": True}, "refresh": {"settle_seconds": 1}}
    study = events_study(tmp_path, PEOPLE, EVENTS, **sections)
    build(study, select=[key.table for s in Plan(load_study(study)).steps[:-1] if not s.is_secondary for key in s.keys])
    daemon, page = Daemon(study, monkeypatch), tmp_path / "out" / "report" / "index.html"

    def next_run():
        (request,) = daemon.tick("build_stale")
        assert daemon.launch(request.job_name, request.asset_selection, request.tags).success
        return request.job_name

    def said_and_shown():
        (said,) = (t for t in json.loads(succeed("status", study, "--json"))["tables"] if t["table"] == "report")
        check = dg.AssetCheckKey(dg.AssetKey("report"), "gate")
        return said, daemon.instance.get_latest_asset_check_evaluation_record(check).evaluation

    daemon.launch("refresh")
    assert next_run() == "report_all" and not (tmp_path / "out" / "c" / "next_visit").exists()
    assert "This is the first report" in page.read_text() and "was not built yet" in page.read_text()
    said, shown = said_and_shown()
    assert said["state"] == "stale" and not shown.passed and shown.description == f"Stale: {said['reason']}."
    assert Plan(load_study(study)).first_report() is None  # a run that is started again does not draw it twice

    assert [next_run(), next_run()] == ["c_at_cutoff", "report_all"]
    said, shown = said_and_shown()
    assert said["state"] == "fresh" and shown.passed and "This is the first report" not in page.read_text()
    assert not (tmp_path / "out" / "_history").exists()


def test_only_drift_that_a_run_has_refused_can_be_accepted(tmp_path, monkeypatch):
    study = events_study(tmp_path, PEOPLE, EVENTS, refresh={"settle_seconds": 1})
    build(study, "extract")
    kept = {person["person_id"] for person in PEOPLE[:40]}
    events_study(tmp_path, PEOPLE[:40], [e for e in EVENTS if e["person_id"] in kept], refresh={"settle_seconds": 1})
    daemon = Daemon(study, monkeypatch)
    assert "nothing to accept" in failure_of(daemon.launch("accept_drift"))

    daemon.launch("refresh")
    (refused,) = daemon.refresh()
    assert "the job accept_drift" in failure_of(refused) and table(study, "people").height == 50

    assert daemon.launch("accept_drift").success
    (request,) = daemon.tick("build_stale")
    assert daemon.launch(request.job_name, request.asset_selection, request.tags).success
    assert table(study, "people").height == 40


def test_a_check_names_the_cutoff_and_recovers_and_unused_cutoffs_go(tmp_path, monkeypatch):
    study = events_study(tmp_path, PEOPLE, EVENTS, {"cutoffs": [date(2017, 1, 1), date(2018, 1, 1)]})
    build(study, select=["splits"])
    daemon = Daemon(study, monkeypatch)
    instance, splits = daemon.instance, dg.AssetKey(["c", "splits"])

    instance.add_dynamic_partitions("c_cutoffs", ["2016-13-01", "2015-01-01"])
    daemon.tick("show_status")
    assert instance.get_materialized_partitions(splits) == {"2017-01-01", "2018-01-01"}
    assert sorted(instance.get_dynamic_partitions("c_cutoffs")) == ["2015-01-01", "2017-01-01", "2018-01-01"]

    (tmp_path / "out" / "c" / "splits" / "cutoff=2017-01-01" / "data.parquet").unlink()
    daemon.tick("show_status", 10_000)
    assert sorted(instance.get_dynamic_partitions("c_cutoffs")) == ["2017-01-01", "2018-01-01"]
    build(study, select=["splits"])
    daemon.tick("show_status", 10_000)
    records = instance.event_log_storage.get_asset_check_execution_history(dg.AssetCheckKey(splits, "gate"), 9)
    results = [record.evaluation.passed or record.evaluation.description for record in records]
    assert results == [True, "Missing at 2017-01-01: its file has been deleted.", True]


def test_a_study_file_that_cannot_be_read_shows_until_it_is_mended(tmp_path, monkeypatch):
    study = events_study(tmp_path, PEOPLE, EVENTS)
    daemon, good = Daemon(study, monkeypatch), study.read_text()

    def shown():
        return daemon.instance.get_latest_materialization_event(dg.AssetKey("status")).asset_materialization.metadata

    daemon.tick("show_status")
    study.write_text(good + "folow_up_end = 1\n")
    with pytest.raises(dg.Failure, match="folow_up_end"):
        daemon.tick("show_status")
    assert "folow_up_end" in shown()["error"].value
    study.write_text(good)
    daemon.tick("show_status")
    assert "missing" in shown()["tables"].value


def test_a_run_that_never_got_a_process_is_closed_and_those_of_others_are_not(tmp_path, monkeypatch):
    daemon = Daemon(events_study(tmp_path, PEOPLE, EVENTS), monkeypatch)
    runs = [
        daemon.instance.add_run(dg.DagsterRun(job, status=dg.DagsterRunStatus.STARTING, tags=tags))
        for job, tags in (("refresh", {}), ("mine", {}), ("refresh", {"lifecourse/output": "/another/study"}))
    ]

    def ended(seconds_later):
        daemon.tick("build_stale", seconds_later)
        return [daemon.instance.get_run_by_id(run.run_id).is_finished for run in runs]

    assert ended(0) == [False, False, False]
    assert ended(301) == [True, False, False]
