"""`lifecourse ui` with its real daemon, driven in a real browser. The tests share one UI, and run in this order."""

import json
import re
import time
from datetime import date
from types import SimpleNamespace

import dagster as dg
import psutil
import pytest
from commands import LIFECOURSE, free_port, history, is_listening, running, succeed, wait_for
from dagster_ui import OFFLINE, DagsterUi
from playwright.sync_api import sync_playwright
from studies import DELPHI_ALONE, build, events_study, random_population, table, write_csv

from lifecourse.assets.engine.store import Store

PEOPLE, EVENTS = random_population(60)
ALIVE = next(person["person_id"] for person in PEOPLE if not person["death_date"])
NEXT_EVENTS = [*EVENTS, {"person_id": ALIVE, "code": "N18", "date": date(2022, 1, 1)}]
UNFINISHED = dg.RunsFilter(statuses=[dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED")])


@pytest.fixture(scope="module")
def session(tmp_path_factory, program):
    chromium, folder, port = program("chromium", "chromium-browser"), tmp_path_factory.mktemp("ui"), free_port()
    sections = {**DELPHI_ALONE, "refresh": {"sensor": False, "settle_seconds": 2}}
    study = events_study(folder, PEOPLE, EVENTS, {"cutoffs": [date(2018, 1, 1)]}, **sections)
    build(study)
    with running(*LIFECOURSE, "ui", study, "--port", port, log=folder / "ui.log") as server, sync_playwright() as tool:
        browser = tool.chromium.launch(executable_path=chromium, args=OFFLINE)
        wait_for(lambda: is_listening(port))
        with history(folder / "out") as instance:
            ui, events = DagsterUi(browser, port), folder / "extract" / "events.csv"
            yield SimpleNamespace(ui=ui, study=study, events=events, instance=instance, server=server)
        browser.close()


def status(session, field):
    tables = json.loads(succeed("status", session.study, "--json"))["tables"]
    return {"/".join(filter(None, (entry["cohort"], entry["table"]))): entry[field] for entry in tables}


def agreed(session, extract="fresh"):
    """Wait until the UI shows what `status` says, and return the tables that are not fresh."""
    said = status(session, "state")
    unready = {name: state for name, state in said.items() if state != "fresh"}
    wanted, deadline = ({**said, "c/extract": extract}, bool(unready), set()), time.monotonic() + 600
    while True:
        states, unsynced = session.ui.states()
        shown = states, "refresh" in unsynced, unsynced - {"refresh", *unready}
        if shown == wanted or time.monotonic() > deadline:
            assert shown == wanted
            return unready
        time.sleep(5)


def refreshed(session, *buttons):
    """Press the buttons, wait for the report, and return the tables that were launched and those that were built."""
    instance, earlier = session.instance, set(session.instance.get_run_ids())
    session.ui.press(*buttons)
    session.ui.leave_when(lambda: set(instance.get_run_ids()) - earlier)

    def new_runs():
        return [run for run in instance.get_runs() if run.run_id not in earlier]

    wait_for(
        lambda: any(run.is_failure or (run.job_name == "report_all" and run.is_finished) for run in new_runs()), 900
    )
    assert all(run.is_success for run in new_runs())
    kind = dg.DagsterEventType.ASSET_MATERIALIZATION
    events = [entry.asset_materialization for run in new_runs() for entry in instance.all_logs(run.run_id, kind)]
    work = {event.asset_key.to_user_string(): event.metadata["work"].value for event in events if event.metadata}
    return set(work), {name for name, done in work.items() if done == "built"}


def test_the_ui_shows_a_study_that_was_built_without_it(session):
    ui = session.ui
    assert not agreed(session)
    family = [session.server, *session.server.children(recursive=True)]
    assert {c.laddr.ip for process in family for c in _connections(process) if c.status == "LISTEN"} == {"127.0.0.1"}

    ui.open("/assets/c/first_occurrences", "Earliest date of the code")
    ui.open("/assets/report")
    address = ui.page.get_by_role("link", name="Open the report").first.get_attribute("href")
    page = (session.study.parent / "out" / "report" / "index.html").read_bytes()
    assert ui.page.request.get(address).body() == page
    assert ui.page.request.get(re.sub(r"/[^/]+/index", "/index", address)).status == 404

    ui.open("/assets/c/training_curve?view=partitions&partition=2018-01-01")
    ui.page.get_by_text("[Show Markdown]").first.click()
    picture = ui.page.get_by_alt_text("Loss by training step")
    wait_for(lambda: picture.evaluate("image => image.naturalWidth"))
    ui.page.goto("about:blank")


def test_a_changed_setting_shows_and_materialize_unsynced_builds_only_what_it_affects(session):
    session.study.write_text(session.study.read_text() + "[evaluation]\ngap_months = [0, 12]\n")
    stale = agreed(session)
    assert {"c/auc", "report"} <= stale.keys() and not {"c/delphi", "c/sequences"} & stale.keys()
    session.ui.open(
        "/assets/c/auc_delphi?view=checks", f"Stale at 2018-01-01: {status(session, 'reason')['c/auc_delphi']}"
    )
    session.ui.open_unsynced("refresh")
    launched, built = refreshed(session, "Materialize 1 asset")
    assert launched == stale.keys() and {"c/auc", "report"} <= built
    assert not agreed(session)


def test_an_extract_is_replaced_broken_and_mended_and_the_refresh_retrains_nothing(session):
    write_csv(session.events, NEXT_EVENTS)
    stale = agreed(session)
    assert {"c/people", "c/delphi"} <= stale.keys()

    write_csv(session.events, [{"person_id": event["person_id"], "code": event["code"]} for event in NEXT_EVENTS])
    assert agreed(session, extract="failed") == stale
    session.ui.open("/assets/c/extract?view=checks", "has no column date")
    session.ui.page.goto("about:blank")

    write_csv(session.events, NEXT_EVENTS)
    assert agreed(session) == stale
    session.ui.open("/assets/refresh")
    launched, built = refreshed(session, "Materialize$")
    assert launched == stale.keys() and "c/first_occurrences" in built and "c/delphi" not in built
    assert "N18" in table(session.study, "first_occurrences")["code"]
    assert not agreed(session)

    run = session.instance.get_runs(dg.RunsFilter(job_name="extract_all"))[0]
    assert run.tags["dagster/sensor_name"] == "build_stale"
    session.ui.open(f"/runs/{run.run_id}", "c__raw_people", "c__first_occurrences")
    session.ui.page.goto("about:blank")


def test_killed_runs_do_not_hold_up_the_sensor_and_a_refusal_goes_with_its_cause(session):
    instance, store = session.instance, Store(session.study.parent / "out")
    launch = """mutation { launchRun(executionParams: {selector: {
        repositoryLocationName: "lifecourse.definitions", repositoryName: "__repository__", jobName: "extract_all"
    }}) { __typename } }"""
    # Two runs fill the queue's two places, and wait there for a step's lock.
    with store.lock("c.raw_people"):
        for _ in range(2):
            assert session.ui.ask(launch)["launchRun"]["__typename"] == "LaunchRunSuccess"
        killed = instance.get_run_ids(UNFINISHED)
        for run_id in killed:
            (start,) = wait_for(lambda run_id=run_id: instance.all_logs(run_id, dg.DagsterEventType.STEP_START))
            (worker,) = (p for p in session.server.children(recursive=True) if p.pid == start.dagster_event.pid)
            worker.kill()

    write_csv(session.events, [{**event, "code": "?"} for event in NEXT_EVENTS])
    session.study.write_text(session.study.read_text().replace("sensor = false", "sensor = true"))
    by_sensor = dg.RunsFilter(tags={"dagster/sensor_name": "new_extract"})
    (run,) = wait_for(lambda: [run for run in instance.get_runs(by_sensor) if run.is_finished], 900)
    assert run.job_name == "extract_all" and run.is_failure
    assert [instance.get_run_by_id(run_id).is_failure for run_id in killed] == [True, True]
    assert agreed(session)["c/diagnoses"] == "failed"
    session.ui.open("/assets/c/diagnoses?view=checks", "rows with invalid code")
    session.ui.page.goto("about:blank")

    write_csv(session.events, NEXT_EVENTS)
    assert not agreed(session)
    session.ui.open_unsynced("All assets are up to date")
    assert instance.get_runs(limit=1) == [run]


def _connections(process):
    try:
        return process.net_connections()
    except psutil.NoSuchProcess:
        return []
