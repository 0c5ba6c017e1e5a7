"""Whether a borrowed model has learned from the people that it is to be tested on. Its bundle names nobody."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from numpy.typing import NDArray

from lifecourse.assets.delphi.sources import OWN_VALIDATION, ModelSource, delphi_sources
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.manifest import digest
from lifecourse.assets.engine.step import Key, Step, cutoff_date
from lifecourse.assets.errors import InputError
from lifecourse.assets.study import Study
from lifecourse.expectations.delphi import MODEL_OVERLAP
from lifecourse.models.lineage import lineage
from lifecourse.models.sketch import Overlap, overlap, sketch_of
from lifecourse.sql import query

# A condition on follow_up, for a model from elsewhere: everyone, unless it has learned from the training people.
NEW_TO_THE_MODEL = f"({OWN_VALIDATION} OR NOT (SELECT has_seen_train FROM {MODEL_OVERLAP.table}))"

_SURE = 4.5  # standard errors; a cohort with no overlap reaches it 3 times in a million
_LEAST_SHARE = 0.05  # below it, people with the same hash in two large cohorts could be the cause
_LARGEST_ERROR = 0.1  # above it, half of a cohort could go unnoticed


def describe_training_people(build: Build, people: str) -> dict[str, str]:
    """For a bundle's provenance. The hash finds a cohort that is too small for the sketch, and is never released."""
    marks, people_hash = _marks(build, people)
    secret = digest([build.manifest(key).content_hash for key in build.step.inputs])
    return {"people_sketch": sketch_of(marks, secret), "people_hash": people_hash}


def after_overlap_check(study: Study, cohort: str, cutoff: str, steps: list[Step]) -> list[Step]:
    """Where the model comes from another extract or a file, these steps wait for the check and can read its table."""
    sources = [s for s in delphi_sources(study, cohort, cutoff) if s.is_external or s.may_overlap]
    if not sources:
        return steps
    histories = (Key(cohort, "sequences", cutoff), Key(cohort, "follow_up", cutoff))
    inputs = (*histories, *(key for source in sources for key in source.inputs))
    body, settings = partial(_check_overlap, sources), {"source": study.cohorts[cohort].source}
    check = Step(cohort, cutoff, "evaluation", (MODEL_OVERLAP,), body, inputs, settings, sources[0].files)
    return [check, *(s if s.training_version else replace(s, inputs=(*s.inputs, *check.keys)) for s in steps)]


def has_seen_train(build: Build) -> bool:
    is_checked = build.step.key(MODEL_OVERLAP.table) in build.step.inputs
    return is_checked and build.value(f"SELECT has_seen_train FROM {MODEL_OVERLAP.table}")


def _check_overlap(sources: list[ModelSource], build: Build) -> None:
    (train, train_hash), (validation, _) = _marks(build, f"NOT ({OWN_VALIDATION})"), _marks(build, OWN_VALIDATION)
    has_seen = False
    for provenance in (each for source in sources for each in lineage(source.open(build).description)):
        in_train, in_validation = (_overlap(build, provenance, marks) for marks in (train, validation))
        has_seen_these = _is_sure(in_train) or provenance.get("people_hash") == train_hash
        is_later = bool(build.cutoff and (cutoff_date(provenance.get("cutoff")) or date.max) > build.cutoff)
        if is_later and (has_seen_these or _is_sure(in_validation)):
            raise InputError(
                f"{_place(build)}: this model has learned from these people's records after {build.cutoff}, which is "
                "what it would be tested on. Borrow a model of that cut-off or an earlier one, or remove `model` to "
                "train one here."
            )
        if _is_sure(in_validation):
            raise InputError(
                f"{_place(build)}: this model has learned from the validation people of this cohort, so its figures "
                "would be too good. Use the ids and the [split] of the study that trained it, leave its people out of "
                "the extract, or remove `model` to train one here."
            )
        has_seen |= has_seen_these
        is_unclear = in_train.standard_error > _LARGEST_ERROR or in_train.share > _SURE * in_train.standard_error
        if not has_seen_these and is_unclear and provenance.get("source") == build.cohort.source:
            _caution_possible_overlap(build, is_later)
    if has_seen and not build.cohort.adapt:
        text = "The borrowed model has learned from this cohort's training people, so only the others are scored."
        build.caution(MODEL_OVERLAP.table, Caution.SAME_PEOPLE, text)
    build.write_rows(MODEL_OVERLAP.table, [{"has_seen_train": has_seen}])


def _caution_possible_overlap(build: Build, is_later: bool) -> None:
    build.caution(
        MODEL_OVERLAP.table,
        Caution.POSSIBLE_OVERLAP,
        f"The borrowed model was trained on an extract of the source {build.cohort.source} too"
        f"{', with records from after this cut-off' if is_later else ''}, and its bundle cannot tell whether these "
        "people were in it. If they were, the model's figures here are too good.",
    )


def _marks(build: Build, people: str) -> tuple[NDArray, str]:
    found = build.db.sql(query("delphi/person_marks").format(people=people)).fetchnumpy()
    return found["mark"], digest(found["mark"][found["is_of_id"]].tobytes().hex())


def _overlap(build: Build, provenance: Mapping[str, Any], marks: NDArray) -> Overlap:
    try:
        return overlap(provenance.get("people_sketch", ""), marks)
    except (ValueError, TypeError):
        raise InputError(f"{_place(build)}: its model.json is damaged. Copy the whole model again.") from None


def _is_sure(found: Overlap) -> bool:
    return found.share > max(_LEAST_SHARE, _SURE * found.standard_error)


def _place(build: Build) -> str:
    return f"{build.study.file}: cohorts.{build.step.cohort}.model"
