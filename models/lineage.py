"""The cohorts that a model has learned from. An adapted model's provenance holds that of the model it started as."""

from collections.abc import Mapping
from typing import Any

ADAPTED_FROM = "adapted_from"
# Enough to tell whom a lender has seen, and nothing of their codes.
_KEPT = ("lifecourse", "source", "cutoff", "is_simulated", "is_synthetic", "people_sketch", "people_hash", ADAPTED_FROM)


def lineage(description: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """From a bundle's description: its own provenance, then its lender's, and so on."""
    provenance = description.get("provenance", {})
    return [provenance, *(lineage(provenance[ADAPTED_FROM]) if ADAPTED_FROM in provenance else ())]


def adapted_from(description: Mapping[str, Any]) -> dict[str, Any]:
    """What the provenance of a model says of the one that it was adapted from."""
    provenance = {name: value for name, value in description.get("provenance", {}).items() if name in _KEPT}
    lender = {"weights_sha256": description.get("weights_sha256"), "n_people": people_behind(description)}
    return {ADAPTED_FROM: {**lender, "provenance": provenance}}


def people_behind(description: Mapping[str, Any]) -> int:
    """The training people of a model and of all its lenders, as far as its bundle says."""
    counts = (description.get("training", {}), description.get("provenance", {}).get(ADAPTED_FROM, {}))
    return sum(part["n_people"] for part in counts if isinstance(part.get("n_people"), int))
