"""The facts about a cohort that a report states, taken from the study and the store."""

import json
import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import version

from lifecourse.assets.delphi.sources import ModelSource, delphi_sources
from lifecourse.assets.engine.cautions import Caution, cautions_named
from lifecourse.assets.engine.checksums import checksum
from lifecourse.assets.engine.manifest import Manifest
from lifecourse.assets.engine.step import Key, study_cutoffs
from lifecourse.assets.engine.store import WITHDRAWN_MARK, Store
from lifecourse.assets.engine.versions import stored_code
from lifecourse.assets.evaluation.auc import scores_everyone
from lifecourse.assets.report.results import RELEASED_FROM, CohortFacts, CutoffFacts, ModelFacts
from lifecourse.assets.report.stated_settings import data_kind, own_outcomes, stated_settings
from lifecourse.assets.study import Study

_LIBRARIES = (
    "lifecourse",
    "torch",
    "numpy",
    "scipy",
    "scikit-learn",
    "statsmodels",
    "lifelines",
    "duckdb",
    "polars",
)


def cohort_facts(study: Study, name: str, manifests: Mapping[Key, Manifest]) -> CohortFacts:
    """`manifests` are this cohort's."""
    cohort = study.cohorts[name]
    cutoffs = {
        cutoff: CutoffFacts(
            is_backfilled=cutoff not in study_cutoffs(study, name),
            built=[key.table for key in manifests if key.cutoff == cutoff],
            is_evaluated=Key(name, "auc", cutoff) in manifests,
            models=[
                _model(Store(study.output), name, source)
                for source in delphi_sources(study, name, cutoff)
                if cohort.model is not None or source.inputs[0] in manifests
            ],
            hashes=_hashes(manifests, Key(name, "sequences", cutoff), Key(name, "follow_up", cutoff)),
            cautions=_cautions(found for key, found in manifests.items() if key.cutoff in (cutoff, None)),
        )
        for cutoff in sorted({key.cutoff for key in manifests if key.cutoff})
    }
    code = stored_code(Store(study.output)).whole_version()
    return CohortFacts(
        source=cohort.source,
        data_kind=data_kind(study, name),
        has_calendar=cohort.has_calendar,
        scores_everyone=scores_everyone(study, name) and Caution.SAME_PEOPLE.value not in _cautions(manifests.values()),
        own_outcomes=own_outcomes(study),
        settings=stated_settings(study, name),
        versions={"python": platform.python_version(), **{library: version(library) for library in _LIBRARIES}},
        hashes={**_hashes(manifests, Key(name, "people"), Key(name, "diagnoses")), "code": code},
        cutoffs=cutoffs,
    )


def _cautions(manifests: Iterable[Manifest]) -> list[str]:
    return [caution.value for caution in cautions_named(name for m in manifests for name in m.cautions.values())]


def _hashes(manifests: Mapping[Key, Manifest], *keys: Key) -> dict[str, str]:
    return {key.table: manifests[key].content_hash for key in keys if key in manifests}


def _model(store: Store, cohort: str, source: ModelSource) -> ModelFacts:
    facts = ModelFacts(name=source.name, seed=source.seed, is_borrowed=True)
    if source.path:
        files = source.files()
        described = [path for path in files.values() if path.name == "model.json"]
        weights = [path for path in files.values() if path.name not in ("model.json", "labels.csv", WITHDRAWN_MARK)]
        facts.weights_sha256 = checksum(store, weights[0]) if weights else None
    else:
        bundle = source.inputs[0]
        described = [store.folder(bundle) / "model.json"]
        facts.is_borrowed = bundle.cohort != cohort
        facts.lender = f"{bundle.cohort}/{bundle.cutoff}" if facts.is_borrowed else None
    if not described or not described[0].is_file():
        return facts
    stored = json.loads(described[0].read_bytes())
    training, provenance = stored.get("training", {}), stored.get("provenance", {})
    origin = ("source", "cutoff", "is_simulated", "is_synthetic")
    return facts.model_copy(
        update={
            "weights_sha256": stored.get("weights_sha256"),
            RELEASED_FROM: provenance.get(RELEASED_FROM),
            "architecture": stored.get("architecture", {}),
            "recipe": stored.get("settings", {}),
            "trained_on": {name: provenance[name] for name in origin if name in provenance},
            "n_tokens_known": len(stored.get("vocabulary", ())),
            **{name: training.get(name) for name in ("n_weights", "steps_run", "best_step", "device_type")},
        }
    )
