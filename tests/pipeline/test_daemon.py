"""`lifecourse ui` with its real daemon."""

from datetime import date

import dagster as dg
import psutil
from commands import LIFECOURSE, free_port, history, is_listening, running, succeed, wait_for
from studies import build, events_study, random_population, table, write_csv


def test_one_run_refreshes_a_new_extract_once_it_is_whole_and_retrains_nothing(tmp_path):
    people, events = random_population(60)
    cohort = {"cutoffs": [date(2018, 1, 1)]}
    study = events_study(tmp_path, people, events, cohort, delphi={"steps": 3}, refresh={"settle_seconds": 2})
    build(study)
    bundle = tmp_path / "out" / "c" / "delphi" / "cutoff=2018-01-01"
    trained = {path: path.stat().st_mtime_ns for path in bundle.iterdir()}
    alive = next(person["person_id"] for person in people if not person["death_date"])
    write_csv(tmp_path / "next.csv", [*events, {"person_id": alive, "code": "N18", "date": date(2022, 1, 1)}])
    whole, port = (tmp_path / "next.csv").read_bytes(), free_port()

    with running(*LIFECOURSE, "ui", study, "--port", port, log=tmp_path / "ui.log") as ui:
        wait_for(lambda: is_listening(port))
        family = ui.children(recursive=True)
        listening = [c.laddr.ip for process in family for c in _connections(process) if c.status == psutil.CONN_LISTEN]
        assert set(listening) == {"127.0.0.1"}

        with history(tmp_path / "out") as instance:

            def sensor_says(text):
                states = [s for s in instance.all_instigator_state() if s.instigator_name == "new_extract"]
                ticks = [t for s in states for t in instance.get_ticks(s.instigator_origin_id, s.selector_id, limit=3)]
                return any(text in (tick.skip_reason or "") for tick in ticks)

            wait_for(lambda: sensor_says("is the one that was read"))
            (tmp_path / "extract" / "events.csv").write_bytes(whole[: whole.index(b",", len(whole) // 2)])
            wait_for(lambda: sensor_says("ends in the middle of a row"))
            assert instance.get_runs() == []

            (tmp_path / "extract" / "events.csv").write_bytes(whole)
            wait_for(lambda: any(run.is_finished for run in instance.get_runs()))
            wait_for(lambda: sensor_says("A refresh was launched"))
            assert [(run.job_name, run.status) for run in instance.get_runs()] == [
                ("refresh", dg.DagsterRunStatus.SUCCESS)
            ]
            assert instance.get_latest_materialization_event(dg.AssetKey(["c", "first_occurrences"]))
            assert not instance.get_latest_materialization_event(dg.AssetKey(["c", "delphi"]))

    assert "N18" in table(study, "first_occurrences")["code"]
    assert {path: path.stat().st_mtime_ns for path in bundle.iterdir()} == trained
    assert "Everything is up to date" in succeed("run", study)


def _connections(process):
    try:
        return process.net_connections()
    except psutil.NoSuchProcess:
        return []
