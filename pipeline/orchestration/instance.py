"""Dagster's instance: the history of runs and the lists of cut-offs, which the command line and the UI share."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg
import yaml
from dagster._core.instance.ref import InstanceRef
from dagster._serdes import ConfigurableClassData

from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.store import Store
from lifecourse.assets.errors import InputError
from lifecourse.assets.study import Study
from lifecourse.orchestration.event_log import EventLog

STUDY_VARIABLE = "LIFECOURSE_STUDY"

_SETTINGS_NAME = "dagster.yaml"
# These overrule any dagster.yaml. `nux` is a dialogue that sends an e-mail address to Dagster's makers.
_NO_CALLS_HOME = {"telemetry": {"enabled": False}, "nux": {"enabled": False}}
_DEFAULT_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
# What libraries print is not kept.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
# Runs from the UI wait their turn, so that a backfill does not start all its cut-offs at once.
concurrency:
  runs:
    max_concurrent_runs: 2
"""


def open_instance(study: Study) -> dg.DagsterInstance:
    """The one at DAGSTER_HOME, else one inside the output folder."""
    settings = _settings_file(study)
    # Two processes that make Dagster's databases at once trip over each other.
    with Store(study.output).lock("dagster"):
        if not settings.exists():
            settings.parent.mkdir(parents=True, exist_ok=True)
            settings.with_suffix(".new").write_text(_DEFAULT_SETTINGS, encoding="utf-8")
            settings.with_suffix(".new").replace(settings)
        try:
            ref = InstanceRef.from_dir(str(settings.parent), overrides=_NO_CALLS_HOME)
        except (dg.DagsterError, yaml.YAMLError):
            # Their messages quote the file, which may hold a password.
            raise InputError(f"{settings}: Dagster cannot read this. `dagster instance info` says why.") from None
        if ref.storage_data and ref.storage_data.module_name == "dagster_postgres":
            return _open_postgres(settings, ref)
        if ref.event_storage_data and ref.storage_data == InstanceRef.config_defaults(str(settings.parent))["storage"]:
            log = {"module": EventLog.__module__, "class": "EventLog", "config": ref.event_storage_data.config_dict}
            ref = InstanceRef.from_dir(str(settings.parent), overrides=_NO_CALLS_HOME | {"event_log_storage": log})
        return dg.DagsterInstance.from_ref(ref)


def _open_postgres(settings: Path, ref: InstanceRef) -> dg.DagsterInstance:
    if not find_spec("dagster_postgres"):
        raise InputError(f'{settings}: PostgreSQL needs an extra. Install Lifecourse as ".[postgres]".')
    from dagster_postgres.utils import DagsterPostgresException

    try:
        return dg.DagsterInstance.from_ref(ref)
    except ModuleNotFoundError:  # SQLAlchemy's default driver, which Dagster does not work with
        raise InputError(
            f"{settings}: name PostgreSQL's driver. Start postgres_url with postgresql+psycopg2://, "
            "or add scheme: postgresql+psycopg2 under postgres_db."
        ) from None
    except (DagsterPostgresException, dg.DagsterInvalidConfigError):
        raise InputError(
            f"{settings}: PostgreSQL cannot be reached with these settings. "
            "Check that the server is up, and that the address, the password and any variable named here are right."
        ) from None


@contextmanager
def home_for_server(study: Study, instance: dg.DagsterInstance) -> Iterator[Path]:
    """A DAGSTER_HOME that opens the same history with telemetry off, since Dagster's server takes no overrides."""
    settings = yaml.safe_load(_settings_file(study).read_bytes()) or {}
    ref = instance.get_ref()
    # What would otherwise default to a place in the new home.
    places: dict[str, ConfigurableClassData | None] = {
        "local_artifact_storage": ref.local_artifact_storage_data,
        "compute_logs": ref.compute_logs_data,
    }
    if "storage" not in settings:
        places |= {
            "run_storage": ref.run_storage_data,
            "event_log_storage": ref.event_storage_data,
            "schedule_storage": ref.schedule_storage_data,
        }
    for name, place in places.items():
        if place:
            settings[name] = {"module": place.module_name, "class": place.class_name, "config": place.config_dict}
    with TemporaryDirectory(prefix="lifecourse-ui-") as home:
        Path(home, _SETTINGS_NAME).write_text(yaml.safe_dump(settings | _NO_CALLS_HOME), encoding="utf-8")
        yield Path(home)


def _settings_file(study: Study) -> Path:
    return Path(os.environ.get("DAGSTER_HOME") or study.output / ".dagster").expanduser().resolve() / _SETTINGS_NAME


def partitions_name(cohort: str) -> str:
    return f"{cohort}_cutoffs"


def cutoffs_of(cohort: str) -> dg.DynamicPartitionsDefinition:
    """The partitions of those assets of a cohort that depend on the cut-off."""
    return dg.DynamicPartitionsDefinition(name=partitions_name(cohort))


def register_cutoffs(instance: dg.DagsterInstance, keys: Iterable[Key]) -> None:
    places = {(key.cohort, key.cutoff) for key in keys if key.cohort and key.cutoff}
    for cohort in {cohort for cohort, _ in places}:
        instance.add_dynamic_partitions(partitions_name(cohort), sorted(day for of, day in places if of == cohort))
