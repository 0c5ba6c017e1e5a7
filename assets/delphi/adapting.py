"""The step that fits a borrowed model to a cohort's `train`."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from lifecourse.assets.codes.lists import diseases_touched
from lifecourse.assets.delphi.named_tokens import describe_tokens
from lifecourse.assets.delphi.records import people_with_records
from lifecourse.assets.delphi.sources import OWN_VALIDATION, ModelSource, open_model
from lifecourse.assets.delphi.training import fit_bundle, keep_curve, training_people
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.step import Step
from lifecourse.assets.errors import InputError, listed
from lifecourse.assets.settings.models import Variant
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.models.lineage import adapted_from
from lifecourse.models.tokens import DEATH, is_named, kind_of, name_of

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build
    from lifecourse.models.delphi.adaptation import Way
    from lifecourse.models.delphi.model import Delphi
    from lifecourse.models.histories import Histories

# Raise it when a change to adapting should fit users' models again: see docs/development.md.
ADAPTING_VERSION = "adapted 1"
_CENTRING_PEOPLE = 5000


def as_adaptation(training: Step, variant: Variant, lender: ModelSource, way: "Way") -> Step:
    """A step that would train a model, made to start from a borrowed one."""
    return replace(
        training,
        build=partial(adapt_bundle, variant=variant, source=lender, way=way),
        inputs=(*training.inputs, *lender.inputs),
        settings={**training.settings, "adapt": way},
        files=lender.files,
        training_version=f"{training.training_version}, {ADAPTING_VERSION}",
    )


def adapt_bundle(build: "Build", variant: Variant, source: ModelSource, way: "Way") -> None:
    from lifecourse.models.delphi.bundle import save_bundle
    from lifecourse.models.delphi.vocabulary import observed_vocabulary

    table, lender = variant.bundle, _open_lender(build, source, way)
    people, is_tuning, provenance = training_people(build, variant, OWN_VALIDATION)
    # A named token that nobody here has may stand for an outcome that this cohort gets from whole diseases.
    lender = lender.without(set(filter(is_named, lender.outcomes)) - set(people.names))
    save_bundle(lender, start := build.scratch / "lender")
    described = describe_tokens(build, sorted({*observed_vocabulary(people), *lender.outcomes}))
    if names := lender.description.get("provenance", {}).get("code_names"):
        described["code_names"] = names | described.get("code_names", {})
    # A small cohort has too few cases for most pairs.
    if lent := lender.description.get("provenance", {}).get("same_day"):
        own = cast(dict[str, dict[str, float]], provenance.get("same_day", {}))
        described["same_day"] = {token: lent.get(token, {}) | own.get(token, {}) for token in sorted({*lent, *own})}
    provenance |= described | adapted_from(lender.description)
    changes = {"adapts": (str(start), way, _kin(build, people, lender)), "preset": "auto", "size": None}
    progress = fit_bundle(build, table, variant, people, is_tuning, provenance, **changes)
    del people
    if not progress.n_not_finite:
        _carry_record_effects(build, table, lender, way, variant.seed)
    keep_curve(build, table, progress)
    if way == "finetune" and not progress.best_step:
        why = (
            "no step improved on it for the tuning people" if progress.step else "too few people are here to stop early"
        )
        build.note(table, f"The network is still the lender's, since {why}. Its rates are recalibrated.")
    elif way == "finetune" and progress.curve[0].tuning_loss is None:
        build.caution(table, Caution.NO_EARLY_STOPPING, "There are too few people to stop the fine-tuning early.")


def _open_lender(build: "Build", source: ModelSource, way: "Way") -> "Delphi":
    from lifecourse.models.delphi import ModelError
    from lifecourse.models.delphi.adaptation import check_can_adapt

    lender = source.open_with_its_calendar(build)
    try:
        check_can_adapt(lender, way)
    except ModelError as error:
        raise InputError(f"{build.study.file}: cohorts.{build.step.cohort}.adapt: {error}") from None
    return lender


def _kin(build: "Build", people: "Histories", lender: "Delphi") -> dict[str, str]:
    """A named token that the lender lacks starts as death, or as the commonest of the diseases that it is part of."""
    outcomes, counts = named_outcomes(build.study), dict(zip(people.names, np.bincount(people.token), strict=False))
    kin = {}
    for token in set(filter(is_named, people.names)) - set(lender.outcomes):
        wholes = (
            [DEATH] if kind_of(token) == "cause" else diseases_touched(outcomes[name_of(token) or ""].codes, counts)
        )
        if known := [name for name in wholes if name in lender.indices]:
            kin[token] = max(known, key=lambda name: counts.get(name, 0))
    return kin


def _carry_record_effects(build: "Build", table: str, lender: "Delphi", way: "Way", seed: int) -> None:
    """A small cohort finds few effects itself. So the lender's stay, and fine-tuning adds those of other records."""
    from lifecourse.models.delphi.bundle import save_bundle
    from lifecourse.models.delphi.devices import single_threaded_workers
    from lifecourse.models.delphi.record_fit import fit_record_effects
    from lifecourse.models.delphi.record_transfer import centred, merged, on_another_scale
    from lifecourse.models.delphi.training import sample_of

    people, effects = people_with_records(build, f"NOT ({OWN_VALIDATION})"), lender.record_effects
    if not people and not effects:
        return
    model, kinds = open_model(build.folder(table), build.study.delphi.device), build.study.delphi.record_kinds
    if effects:
        rescaled = on_another_scale(effects, people.records) if people and people.records else []
        if rescaled:
            text = f"These are on another scale than the lender's, so its effects are dropped: {listed(rescaled)}."
            build.note(table, text)
        effects = effects.moved(np.array([model.indices.get(name, -1) for name in lender.vocabulary]), rescaled)
    with single_threaded_workers(build.threads) as workers:
        if people and way == "finetune":
            own = fit_record_effects(replace(model, record_effects=effects), people, kinds, seed, workers)
            both = merged(effects, own) if effects and own else effects or own
        else:
            both = effects
        if people and effects and both:
            both = centred(model, both, sample_of(people, np.ones(len(people), bool), _CENTRING_PEOPLE), seed, workers)
    save_bundle(replace(model, record_effects=both), build.folder(table))
