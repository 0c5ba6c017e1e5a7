"""The allow-list of facts about a cohort and its models. As with the tables, only what is named here is released."""

from collections.abc import Collection, Mapping
from typing import Any

from lifecourse.assets.report.results import RELEASED_FROM, CohortFacts, CutoffFacts, ModelFacts
from lifecourse.release.rules import Rounding

TOO_FEW = "It has no results that may be released: it did not run, or rests on too few people."

OF_COHORT = {"source", "data_kind", "has_calendar", "scores_everyone", "own_outcomes", "settings", "versions"}
OF_CUTOFF = {"is_backfilled", "is_evaluated", "cautions"}
OF_MODEL = {
    *("name", "seed", "is_borrowed", "lender", "weights_sha256", "architecture", "trained_on"),
    *("steps_run", "best_step", "device_type", RELEASED_FROM),
}
# Not the hashes of a bundle's training data, nor its enrolment, which counts people by sex and lifestyle.
OF_PROVENANCE = {
    "lifecourse",
    "source",
    "cutoff",
    "grouping",
    "has_calendar",
    "is_simulated",
    "is_synthetic",
    "is_resplit",
    "people_sketch",
    "adapted_from",
    "named_tokens",
    "code_names",
    "same_day",
}


def protected_facts(facts: CohortFacts, emptied: Mapping[str, Collection[str]], rounding: Rounding) -> CohortFacts:
    """`emptied` names, by cut-off, the tables with no released row.

    Tables' hashes are withheld: someone who knows all rows but one could find that one by brute force.
    """
    cutoffs = {
        cutoff: CutoffFacts(
            **found.model_dump(include=OF_CUTOFF),
            models=[_model(model, rounding) for model in found.models],
            not_run={table: [TOO_FEW] for table in sorted(emptied.get(cutoff, ()))},
        )
        for cutoff, found in facts.cutoffs.items()
    }
    code = {name: value for name, value in facts.hashes.items() if name == "code"}
    return CohortFacts(**facts.model_dump(include=OF_COHORT), hashes=code, cutoffs=cutoffs, release_rule=str(rounding))


def protected_description(description: Any, rounding: Rounding) -> Any:
    """A bundle's JSON with its counts rounded, and only the allowed part of its provenance."""
    if isinstance(description, list):
        return [protected_description(item, rounding) for item in description]
    if not isinstance(description, dict):
        return description
    kept = dict(description)
    if "provenance" in kept:
        kept["provenance"] = {
            name: value for name, value in kept["provenance"].items() if name in {*OF_PROVENANCE, RELEASED_FROM}
        }
    if "n_weights" in kept:
        kept["n_weights"] = _roughly(kept["n_weights"])
    return {
        name: rounding.shown_number(value) if _is_count(name, value) else protected_description(value, rounding)
        for name, value in kept.items()
    }


def _is_count(name: str, value: object) -> bool:
    if name == "batch_people":  # a power of two, unless it is everyone
        return value not in (16, 32, 64, 128, 256, 512)
    return isinstance(value, int) and name.startswith("n_") and name != "n_weights"


def _roughly(size: int | None) -> int | None:
    """Two significant digits, since the exact size would reveal the number of codes, rare ones included."""
    return size and int(float(f"{size:.2g}"))


def _model(model: ModelFacts, rounding: Rounding) -> ModelFacts:
    return ModelFacts(
        **model.model_dump(include=OF_MODEL),
        recipe=protected_description(model.recipe, rounding),
        n_weights=_roughly(model.n_weights),
        n_tokens_known=model.n_tokens_known and rounding.shown_number(model.n_tokens_known),
    )
