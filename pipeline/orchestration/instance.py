"""Dagster's history of runs, which the command line and the UI share."""

import os
from collections.abc import Iterable
from pathlib import Path

import dagster as dg

from lifecourse.assets.steps import Step
from lifecourse.assets.store.layout import Store
from lifecourse.assets.study import Study

STUDY_VARIABLE = "LIFECOURSE_STUDY"

_SETTINGS = """\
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
    store = Store(study.output)
    home = Path(os.environ.get("DAGSTER_HOME") or store.root / ".dagster").expanduser().resolve()
    # Two processes that make Dagster's databases at once trip over each other.
    with store.lock("dagster"):
        if not (home / "dagster.yaml").exists():
            home.mkdir(parents=True, exist_ok=True)
            (home / "dagster.yaml.new").write_text(_SETTINGS, encoding="utf-8")
            (home / "dagster.yaml.new").replace(home / "dagster.yaml")
        return dg.DagsterInstance.from_config(str(home))


def cutoffs_of(cohort: str) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(name=f"{cohort}_cutoffs")


def register_cutoffs(instance: dg.DagsterInstance, steps: Iterable[Step]) -> None:
    for cohort, cutoff in sorted({(step.cohort, step.cutoff) for step in steps if step.cohort and step.cutoff}):
        instance.add_dynamic_partitions(cutoffs_of(cohort).name or "", [cutoff])
