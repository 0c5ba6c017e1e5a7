from datetime import date
from importlib import import_module

import dagster as dg
import pytest
from dagster._core.workspace.load import location_origins_from_yaml_paths
from manual import ROOT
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
    graph = definitions.resolve_asset_graph()
    checks = {key.asset_key: graph.get_check_spec(key) for key in graph.asset_check_keys}
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    folders = {"delphi", "synthetic_cohort", "synthetic_delphi", "behrt", "behrt_measures", "report"}
    assert all(spec.description for spec in specs.values())
    assert all(job.description for job in definitions.jobs)
    for source in sources:
        extract = specs.pop(f"{source}/extract").key
        assert graph.get(extract).is_external and extract in checks
        assert extract in graph.get(specs[f"{source}/people"].key).parent_keys
    del specs["status"], specs["refresh"]
    for name, spec in specs.items():
        assert checks[spec.key].blocking
        assert "dagster/column_schema" in spec.metadata or name.rpartition("/")[2] in folders
    assert specs["delphi-bin/sequences"].group_name == "delphi_bin_split"
    features = ("extract", "split", "delphi", "comparators", "evaluation", "explain", "generate", "behrt")
    assert {spec.group_name.rpartition("_")[2] for spec in specs.values()} == {*features, "report"}
    assert (specs["ukb/shap_effects"].group_name, specs["report"].group_name) == ("ukb_explain", "report")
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


def test_the_workspace_file_names_the_definitions():
    (origin,) = location_origins_from_yaml_paths([str(ROOT / "workspace.yaml")])
    assert import_module(origin.loadable_target_origin.module_name).defs is defs
