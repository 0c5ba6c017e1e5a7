"""A bundle's named tokens and names of codes, and holding a borrowed one to the study's outcomes."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from lifecourse.assets.codes.lists import diseases_touched
from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.assets.engine.database import scan_parquet
from lifecourse.assets.engine.step import Key
from lifecourse.assets.split.outcomes import named_outcomes
from lifecourse.assets.study import Study
from lifecourse.models.tokens import is_named, kind_of, name_of

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build
    from lifecourse.models.delphi.model import Delphi


def trained_outcomes(study: Study) -> dict[str, object]:
    """For the settings of a step that trains. A union of diseases is left out, as it changes no model."""
    outcomes = named_outcomes(study).items()
    return {f"outcomes.{name}": each for name, each in outcomes if each.death_from or not each.is_union}


def describe_tokens(build: "Build", tokens: Collection[str]) -> dict[str, Any]:
    """For the provenance of a bundle with these tokens.

    `comes_with` are the diseases whose first record can be the outcome's too. The names are no input of the step, so
    that a new name trains nothing.
    """
    outcomes, named = named_outcomes(build.study), {}
    for token in filter(is_named, tokens):
        outcome = outcomes[name_of(token) or ""]
        is_at_once = kind_of(token) == "outcome" and not outcome.second_record_days
        comes_with = diseases_touched(outcome.codes, tokens) if is_at_once else []
        named[token] = {"definition": outcome.to_json(), "comes_with": comes_with}
    path = build.store.data(Key(build.step.cohort, "code_names"))
    names = dict(build.db.execute(f"FROM {scan_parquet(path)}").fetchall()) if path.exists() else {}
    described = {"named_tokens": named, "code_names": {token: names[token] for token in tokens if token in names}}
    return {key: value for key, value in described.items() if value}


def outcomes_of(model: "Delphi") -> dict[str, Outcome]:
    """The named outcomes that it has tokens of its own for."""
    definitions = (Outcome.from_json(about["definition"]) for about in model.named_tokens.values())
    return {outcome.name: outcome for outcome in definitions}


def with_outcomes_of(study: Study, model: "Delphi") -> "Delphi":
    """Without the named tokens that the study lacks or defines otherwise. No other rate rests on them."""
    ours, theirs = named_outcomes(study), outcomes_of(model)
    alike = {name for name, outcome in theirs.items() if ours.get(name) == outcome}
    others = [token for token in model.outcomes if is_named(token) and name_of(token) not in alike]
    return model.without(others) if others else model
