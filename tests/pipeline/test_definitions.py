import gzip
from datetime import date

import dagster as dg
import pytest
from studies import build, content_hashes, events_study, random_population, write_csv, write_study

from lifecourse.assets.errors import InputError
from lifecourse.definitions import defs

PEOPLE, EVENTS = random_population(50)
LATER = {"person_id": "7100000", "code": "N18", "date": date(2022, 1, 1)}


@pytest.fixture
def load(monkeypatch):
    def definitions(study):
        monkeypatch.setenv("LIFECOURSE_STUDY", str(study))
        return defs()

    return definitions


def test_every_source_loads_with_descriptions_columns_and_blocking_checks(tmp_path, load):
    sources = ("ukb", "denmark", "mimic", "meds", "events", "delphi-bin")
    cohorts = {source: {"source": source, "path": source} for source in sources}
    cohorts["denmark"]["model"] = "ukb/2020-06-30"
    definitions = load(write_study(tmp_path, cohorts, refresh={"cron": "0 2 * * *"}))
    dg.Definitions.validate_loadable(definitions)
    checks = {check.asset_key: check for asset in definitions.assets for check in asset.check_specs}
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    folders = {"delphi", "synthetic_cohort", "synthetic_delphi", "behrt", "behrt_measures", "report"}
    for name, spec in specs.items():
        assert spec.description and checks[spec.key].blocking
        assert "dagster/column_schema" in spec.metadata or name.rpartition("/")[2] in folders
    assert specs["delphi-bin/sequences"].group_name == "delphi_bin_split"
    assert specs["ukb/auc"].partitions_def != specs["denmark/auc"].partitions_def
    (lent,) = (dep for dep in specs["denmark/auc_delphi"].deps if dep.asset_key.path[0] == "ukb")
    assert lent.partition_mapping.partition_keys == ["2020-06-30"]


def test_with_no_study_the_definitions_say_how_to_get_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (spec,) = defs().resolve_all_asset_specs()
    assert "lifecourse init" in spec.description


def test_a_wrong_cron_is_named(tmp_path, load):
    with pytest.raises(InputError, match=r"refresh\.cron"):
        load(events_study(tmp_path, PEOPLE, EVENTS, refresh={"cron": "99 2 * * *"}))


def test_an_asset_launched_alone_does_no_work_if_fresh_and_refuses_a_stale_input(tmp_path, load):
    study = events_study(tmp_path, PEOPLE, EVENTS)
    build(study, "extract")
    job, key = load(study).resolve_job_def("extract_all"), dg.AssetKey(["c", "first_occurrences"])
    result = job.execute_in_process(asset_selection=[key])
    (shown,) = (event.materialization for event in result.get_asset_materialization_events())
    assert shown.metadata["work"].value == "none: it was fresh"
    assert shown.tags["dagster/data_version"] == content_hashes(tmp_path / "out")["c/first_occurrences"]
    assert [check.passed for check in result.get_asset_check_evaluations()] == [True]

    write_csv(tmp_path / "extract" / "events.csv", [*EVENTS, LATER])
    result = job.execute_in_process(asset_selection=[key], raise_on_error=False)
    (failure,) = result.get_step_failure_events()
    assert "cannot be built from c/people, which is stale" in failure.step_failure_data.user_failure_data.description
    assert job.execute_in_process(asset_selection=[dg.AssetKey(["c", "people"]), key]).success


class Sensor:
    """The sensor, ticked by hand on a clock that the test moves."""

    def __init__(self, definitions, monkeypatch):
        self.sensor, self.cursor, self.now = definitions.resolve_sensor_def("new_extract"), None, 0
        monkeypatch.setattr("lifecourse.orchestration.refresh.time", self)

    def time(self):
        return self.now

    def tick(self, seconds_later):
        self.now += seconds_later
        context = dg.build_sensor_context(cursor=self.cursor)
        result = self.sensor(context)
        self.cursor = context.cursor
        return "run" if isinstance(result, dg.RunRequest) else result.skip_message


def test_the_sensor_launches_once_for_an_extract_that_is_whole_and_at_rest(tmp_path, load, monkeypatch):
    study = events_study(tmp_path, PEOPLE, EVENTS, {"withdrawals": "gone.csv"})
    (tmp_path / "gone.csv").write_text("")
    build(study, "extract")
    sensor, path = Sensor(load(study), monkeypatch), tmp_path / "extract" / "events.csv"

    def at_rest():
        assert "Waiting" in sensor.tick(1) and "Waiting" in sensor.tick(299)
        return sensor.tick(1)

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
    assert at_rest() == "run"
    assert "was launched" in sensor.tick(1000)

    build(study, "extract")
    path.with_suffix(".csv.gz").unlink()
    (tmp_path / "gone.csv").write_text("7100003\n")
    assert at_rest() == "run"


def test_the_schedule_launches_only_when_something_is_stale(tmp_path, load):
    refresh = {"cron": "0 2 * * *", "settle_seconds": 1}
    definitions = load(events_study(tmp_path, PEOPLE, EVENTS, refresh=refresh, delphi={"steps": 3}))

    def requests():
        return (
            definitions.resolve_schedule_def("scheduled_refresh")
            .evaluate_tick(dg.build_schedule_context())
            .run_requests
        )

    assert len(requests()) == 1
    result = definitions.resolve_job_def("refresh").execute_in_process()
    assert len(result.get_asset_materialization_events()) == len(content_hashes(tmp_path / "out"))
    assert not requests()


def test_a_refresh_passes_over_a_cohort_whose_copy_has_stalled(tmp_path, load):
    study = events_study(tmp_path, PEOPLE, EVENTS, refresh={"settle_seconds": 1})
    (tmp_path / "extract" / "more_events.csv.part").touch()
    result = load(study).resolve_job_def("refresh").execute_in_process(raise_on_error=False)
    assert (
        "c was not refreshed: more_events.csv.part"
        in result.get_step_failure_events()[0].step_failure_data.error.message
    )
    assert not (tmp_path / "out" / "c").exists()
