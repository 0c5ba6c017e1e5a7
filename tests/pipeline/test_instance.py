"""Dagster's history at a DAGSTER_HOME of the user's own."""

import os
import shutil
import subprocess
from glob import glob
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg
import pytest
from commands import fail, free_port, succeed
from daemon import Daemon
from manual import ROOT, blocks
from studies import events_study, random_population, write_csv

from lifecourse.assets.study import load_study
from lifecourse.orchestration.instance import home_for_server, open_instance

PEOPLE, EVENTS = random_population(30)
PASSWORD = "only-for-this-test"


@pytest.fixture
def study(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path / "home"))
    return events_study(tmp_path, PEOPLE, EVENTS)


def assert_the_ui_would_share_the_history_and_send_nothing(study):
    with (
        open_instance(load_study(study)) as instance,
        home_for_server(load_study(study), instance) as home,
        dg.DagsterInstance.from_config(str(home)) as served,
    ):
        assert len(instance.get_runs()) == 1 and served.get_runs() == instance.get_runs()
        assert served.get_latest_materialization_event(dg.AssetKey(["c", "people"]))
        assert not any((one.telemetry_enabled or one.nux_enabled) for one in (instance, served))


def test_telemetry_is_off_whatever_the_settings_say(study, tmp_path):
    settings = "telemetry:\n  enabled: true\n"
    (tmp_path / "home" / "dagster.yaml").write_text(settings)
    succeed("run", study, "--select", "people")
    assert not list((tmp_path / "home").rglob("event.log"))
    assert_the_ui_would_share_the_history_and_send_nothing(study)
    assert (tmp_path / "home" / "dagster.yaml").read_text() == settings


@pytest.mark.parametrize("settings", ["storage: [", "storrage: {}"])
def test_settings_that_cannot_be_read_are_named(study, tmp_path, settings):
    (tmp_path / "home" / "dagster.yaml").write_text(settings)
    assert "dagster.yaml: Dagster cannot read this" in fail("run", study)


@pytest.fixture
def postgres_port(program):
    initdb = Path(program("initdb", *sorted(glob("/usr/lib/postgresql/*/bin/initdb"))))  # noqa: PTH207
    # PostgreSQL refuses to run as root, and no other user may enter pytest's folders.
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()
    with TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, user)

        def call(name, *arguments):
            subprocess.run([initdb.with_name(name), *arguments], check=True, cwd=folder, user=user, text=True)

        call("initdb", "-D", "data", "-U", "lifecourse", "--pwfile=password", "--auth=scram-sha-256", "--no-sync")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        call("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options, "--timeout=240")
        try:
            yield port
        finally:
            call("pg_ctl", "stop", "-D", "data", "--mode=immediate")


def test_the_manuals_recipe_keeps_the_history_in_postgresql(study, tmp_path, monkeypatch, postgres_port):
    (recipe,) = (text for language, text in blocks(ROOT / "docs/install.md") if language == "yaml")
    (tmp_path / "home" / "dagster.yaml").write_text(recipe)
    assert "PostgreSQL cannot be reached" in fail("run", study)
    address = f"lifecourse:{PASSWORD}@127.0.0.1:{postgres_port}/postgres"
    monkeypatch.setenv("DAGSTER_PG_URL", f"postgresql://{address}")
    assert "postgresql+psycopg2://" in fail("run", study)
    monkeypatch.setenv("DAGSTER_PG_URL", f"postgresql+psycopg2://{address}")
    with monkeypatch.context() as without_extra:
        without_extra.setattr("lifecourse.orchestration.instance.find_spec", lambda name: None)
        assert ".[postgres]" in fail("run", study)

    succeed("run", study, "--select", "people")
    assert not list(tmp_path.rglob("*.db"))
    assert_the_ui_would_share_the_history_and_send_nothing(study)

    write_csv(tmp_path / "extract" / "events.csv", EVENTS[1:])
    daemon = Daemon(study, monkeypatch)
    assert "11 stale" in daemon.tick("show_status")
    check = dg.AssetCheckKey(dg.AssetKey(["c", "people"]), "gate")
    assert "events.csv" in daemon.instance.get_latest_asset_check_evaluation_record(check).evaluation.description
    daemon.launch("refresh")
    assert [request.job_name for request in daemon.tick("build_stale")] == ["extract_all"]
    daemon.instance.dispose()
