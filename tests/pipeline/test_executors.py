import re
from contextlib import ExitStack
from datetime import date

import dagster as dg
import pytest
from commands import LIFECOURSE, fail, free_port, history, is_listening, running, succeed, wait_for
from studies import build, content_hashes, events_study, random_population, write_csv

PEOPLE, EVENTS = random_population(200)


def study_in(folder, **run):
    cohort = {"cutoffs": [date(2017, 1, 1), date(2018, 1, 1)]}
    return events_study(folder, PEOPLE, EVENTS, cohort, delphi={"steps": 10}, run=run)


@pytest.fixture(scope="module")
def in_one_process(tmp_path_factory):
    """Two cut-offs as far as their models, and one of them to the end."""
    folder = tmp_path_factory.mktemp("one")
    build(study_in(folder), "model")
    build(keep_the_later_cutoff(folder / "study.toml"))
    return content_hashes(folder / "out")


def keep_the_later_cutoff(study):
    study.write_text(study.read_text().replace("[2017-01-01, 2018-01-01]", "[2018-01-01]"))
    return study


def test_processes_of_their_own_give_the_same_tables(tmp_path, in_one_process):
    succeed("run", study_in(tmp_path, executor="multiprocess"), "--select", "first_occurrences", "centres")
    hashes = content_hashes(tmp_path / "out")
    assert len(hashes) == 13 and hashes.items() <= in_one_process.items()
    with history(tmp_path / "out") as instance:
        (run,) = instance.get_runs()
        started = instance.all_logs(run.run_id, of_type=dg.DagsterEventType.STEP_START)
        assert len({entry.dagster_event.pid for entry in started}) == 3


def test_two_celery_workers_give_the_same_hashes_and_stop_at_a_failed_check(tmp_path, in_one_process, program):
    port = free_port()
    study = study_in(tmp_path, executor="celery", broker=f"redis://127.0.0.1:{port}/0")
    assert f"Redis does not answer at 127.0.0.1:{port}" in fail("run", study)

    logs = [tmp_path / f"worker{number}.log" for number in (1, 2)]
    redis = (program("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", "")
    with ExitStack() as servers:
        servers.enter_context(running(*redis, log=tmp_path / "redis.log", cwd=tmp_path))
        wait_for(lambda: is_listening(port))
        for log in logs:
            servers.enter_context(running(*LIFECOURSE, "worker", study, log=log))
        wait_for(lambda: all("ready" in log.read_text() for log in logs))

        succeed("run", study, "--until", "model")
        succeed("run", keep_the_later_cutoff(study))
        assert content_hashes(tmp_path / "out") == in_one_process
        assert all(re.search("^Building c", log.read_text(), re.MULTILINE) for log in logs)

        write_csv(tmp_path / "extract" / "events.csv", [{**event, "code": "?"} for event in EVENTS])
        assert "rows with invalid code" in fail("run", study)
    assert content_hashes(tmp_path / "out") == in_one_process
    with history(tmp_path / "out") as instance:
        last = instance.get_runs(limit=1)[0]
        assert last.status == dg.DagsterRunStatus.FAILURE
        assert [entry.step_key for entry in instance.all_logs(last.run_id, of_type=dg.DagsterEventType.STEP_START)] == [
            "c__raw_people"
        ]
