"""Showing in the UI what `lifecourse status` says.

Dagster's own "Unsynced" knows nothing of settings, is not passed downstream and leaves out partitioned assets. So each
table's state is shown by its check, and the asset `refresh` is made unsynced whenever any table is not fresh.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecordStatus
from dagster_shared.record import replace

from lifecourse.assets.engine.freshness import FRESH, recipe_of
from lifecourse.assets.engine.manifest import digest
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.errors import InputError, without_values
from lifecourse.assets.plan import Plan
from lifecourse.orchestration.extracts import HEADERS_CHECK, extract_key, extract_version, reads_extract
from lifecourse.orchestration.killed_runs import UNFINISHED
from lifecourse.orchestration.metadata import (
    CHECK,
    VERSION_TAG,
    asset_key,
    input_version_tag,
    passed_metadata,
    state_sentence,
    stored_metadata,
    table_metadata,
)
from lifecourse.orchestration.runs import REFRESH_JOB

STATUS, REFRESH = dg.AssetKey("status"), dg.AssetKey(REFRESH_JOB)
STUDY_GROUP = "study"
# `refresh` claims to be made from this version of `status`, so any other makes it unsynced.
ALL_FRESH = "all fresh"

STATUS_SPEC = dg.AssetSpec(
    STATUS, description="What `lifecourse status` says: the tables that are not fresh, and why.", group_name=STUDY_GROUP
)

_MOST_LISTED, _MOST_CUTOFFS = 300, 3
_PLANNED = AssetCheckExecutionRecordStatus.PLANNED
_WARN, _ERROR = dg.AssetCheckSeverity.WARN, dg.AssetCheckSeverity.ERROR


def report_source(instance: dg.DagsterInstance, asset: dg.AssetKey, version: str, metadata: Mapping[str, Any]) -> None:
    """Record a source asset's version, if that is a new one."""
    if _tags(_last_materialisation(instance, asset)).get(VERSION_TAG) != version:
        instance.report_runless_asset_event(dg.AssetMaterialization(asset, None, metadata, tags={VERSION_TAG: version}))


class Status:
    """One look at the store. `parents` are the assets that the UI has loaded, each with its dependencies."""

    def __init__(
        self, instance: dg.DagsterInstance, plan: Plan, parents: Mapping[dg.AssetKey, set[dg.AssetKey]]
    ) -> None:
        self._instance, self._plan, self._parents = instance, plan, parents
        self._started, self._freshness = time.time(), plan.freshness()
        self._kept = [key for step in plan.steps for key in step.keys]

    @cached_property
    def summary(self) -> str:
        counts = Counter(self._freshness.of(key).state for key in self._kept)
        text = ", ".join(f"{n} {state}" for state, n in counts.most_common()) + "."
        if any(asset_key(key) not in self._parents for key in self._kept):
            text += ' The study has tables that are not shown: press "Reload definitions".'
        return text

    def fingerprint(self) -> str:
        """Changes when there is something new to show."""
        manifests = map(self._plan.store.manifest, self._kept)
        verdicts = map(self._freshness.of, self._kept)
        versions = [manifest and manifest.content_hash for manifest in manifests]
        return digest([list(verdicts), versions, self._extracts, self.summary])

    def show_overview(self) -> None:
        verdicts = {key: self._freshness.of(key) for key in self._kept}
        rows = [{"table": str(key), **vars(verdict)} for key, verdict in verdicts.items() if verdict != FRESH]
        metadata = {"tables": self.summary, **({"not fresh": table_metadata(rows[:_MOST_LISTED])} if rows else {})}
        report_source(self._instance, STATUS, digest([rows, self.summary]) if rows else ALL_FRESH, metadata)
        if _last_materialisation(self._instance, REFRESH) is None:
            tags = {**self._provenance(REFRESH), VERSION_TAG: "none", input_version_tag(STATUS): ALL_FRESH}
            event = dg.AssetMaterialization(REFRESH, "No refresh has been asked for yet.", tags=tags)
            self._instance.report_runless_asset_event(event)

    def show_assets(self) -> None:
        """Add to Dagster's history the events that it lacks, and no others."""
        for cohort, (version, fault) in self._extracts.items():
            if (asset := extract_key(cohort)) in self._parents:
                report_source(self._instance, asset, version, {})
                self._show_check(dg.AssetCheckEvaluation(asset, HEADERS_CHECK, not fault, description=fault))
        cutoffs: dict[dg.AssetKey, list[Key]] = defaultdict(list)
        for key in self._kept:
            cutoffs[asset_key(key)].append(key)
        idle = {asset for asset in cutoffs if asset in self._parents and not self._is_being_built(asset)}
        for key in self._kept:
            if asset_key(key) in idle and self._freshness.of(key) == FRESH:
                self._show_as_built(key)
        for asset in idle:
            self._show_state(asset, cutoffs[asset])

    @cached_property
    def _extracts(self) -> dict[str, tuple[str, str | None]]:
        """Each extract's version, and why it cannot be read."""
        return {step.cohort or "": self._extract(step) for step in self._plan.steps if reads_extract(step)}

    def _extract(self, step: Step) -> tuple[str, str | None]:
        try:
            return extract_version(recipe_of(self._plan.store, step)), None
        except (InputError, OSError) as error:
            return "unreadable", str(without_values(error, str(step)))

    @cached_property
    def _under_way(self) -> set[str]:
        return set(self._instance.get_run_ids(dg.RunsFilter(statuses=UNFINISHED)))

    def _is_being_built(self, asset: dg.AssetKey) -> bool:
        """Whether a run is building the asset, or has built it since the store was read and so has a newer result."""
        last = self._instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(asset, CHECK))
        if last is None or last.event is None:
            return False
        return last.event.timestamp > self._started or (last.status is _PLANNED and last.run_id in self._under_way)

    def _show_as_built(self, key: Key) -> None:
        asset, manifest = asset_key(key), self._plan.store.manifest(key)
        if manifest and not self._is_recorded(key, manifest.content_hash):
            metadata = stored_metadata(self._plan.store, key, manifest, was_built=False)
            tags = {**self._provenance(asset), VERSION_TAG: manifest.content_hash}
            self._instance.report_runless_asset_event(dg.AssetMaterialization(asset, None, metadata, key.cutoff, tags))

    def _show_state(self, asset: dg.AssetKey, keys: list[Key]) -> None:
        verdicts = {key: verdict for key in keys if (verdict := self._freshness.of(key)) != FRESH}
        failed = {key: verdict for key, verdict in verdicts.items() if verdict.state == "failed"}
        manifest = next(filter(None, map(self._plan.store.manifest, reversed(keys))), None)
        if not verdicts:
            self._show_check(dg.AssetCheckEvaluation(asset, CHECK, True, passed_metadata(manifest) if manifest else {}))
        # The UI says by itself that an asset was never materialised.
        elif failed or manifest or self._instance.has_asset_key(asset):
            lines = [state_sentence(key, verdict) for key, verdict in (failed | verdicts).items()]
            more = [f"And {len(lines) - _MOST_CUTOFFS} more cut-offs."] if len(lines) > _MOST_CUTOFFS else []
            why, severity = " ".join(lines[:_MOST_CUTOFFS] + more), _ERROR if failed else _WARN
            self._show_check(dg.AssetCheckEvaluation(asset, CHECK, False, severity=severity, description=why))

    def _is_recorded(self, key: Key, version: str) -> bool:
        """Whether Dagster has this version. Not if it was built under another history, or is fresh after a failure."""
        asset = asset_key(key)
        last = _last_materialisation(self._instance, asset, key.cutoff)
        if last is None or _tags(last).get(VERSION_TAG) != version:
            return False
        planned = self._instance.get_latest_planned_materialization_info(asset, key.cutoff)
        if planned and planned.storage_id > last.storage_id and planned.run_id not in self._under_way:
            return False
        inputs = {input_version_tag(parent): parent for parent in self._parents[asset]}
        if inputs.keys() != {tag for tag in _tags(last) if tag.startswith(input_version_tag(None))}:
            return False
        records = {tag: _last_materialisation(self._instance, parent) for tag, parent in inputs.items()}
        return all(
            _tags(last)[tag] == _tags(record).get(VERSION_TAG)
            for tag, record in records.items()
            if record and not record.partition_key
        )

    def _provenance(self, asset: dg.AssetKey) -> dict[str, str]:
        """The tags that a run would give, from which Dagster tells what is unsynced."""
        tags = {"dagster/code_version": "none", "dagster/data_version_is_user_provided": "true"}
        for parent in self._parents[asset]:
            last = _last_materialisation(self._instance, parent)
            tags[input_version_tag(parent)] = _tags(last).get(VERSION_TAG, "none")
            tags[f"dagster/input_event_pointer/{parent.to_user_string()}"] = str(last.storage_id if last else "NULL")
        return tags

    def _show_check(self, result: dg.AssetCheckEvaluation) -> None:
        # The UI hides a result unless it points at the latest materialisation.
        record = _last_materialisation(self._instance, result.asset_key)
        target = record and AssetCheckEvaluationTargetMaterializationData(
            storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
        )
        last = self._instance.get_latest_asset_check_evaluation_record(result.asset_check_key)
        if last and last.status is not _PLANNED and not last.partition and (shown := last.evaluation):
            pointer = shown.target_materialization_data
            if (pointer and pointer.storage_id) == (target and target.storage_id) and _says_as_much(shown, result):
                return
        self._instance.report_runless_asset_event(replace(result, target_materialization_data=target))


def _says_as_much(shown: dg.AssetCheckEvaluation, result: dg.AssetCheckEvaluation) -> bool:
    if shown.passed or result.passed:
        return shown.passed == result.passed
    if shown.severity == result.severity == _ERROR and shown.metadata and shown.description:
        return shown.description.rstrip(".") in (result.description or "")  # a run's own refusal, with its counts
    return (shown.severity, shown.description) == (result.severity, result.description)


def _last_materialisation(
    instance: dg.DagsterInstance, asset: dg.AssetKey, cutoff: str | None = None
) -> dg.EventLogRecord | None:
    wanted = dg.AssetRecordsFilter(asset, asset_partitions=[cutoff] if cutoff else None)
    return next(iter(instance.fetch_materializations(wanted, limit=1).records), None)


def _tags(record: dg.EventLogRecord | None) -> Mapping[str, str]:
    return (record and record.asset_materialization and record.asset_materialization.tags) or {}
