"""When each person first has each named outcome. Labels, comparators and the models' tokens all come from here."""

from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING

import pyarrow as pa

from lifecourse.assets.codes.listed import define_listed
from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.models.tokens import ICD10, OUTCOME_GROUPS, modelled_tokens
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

_RULES = pa.schema(
    {
        **dict.fromkeys(("outcome", "hospital_token", "cancer_token", "cause_token", "only_sex"), pa.string()),
        "sources": pa.list_(pa.string()),
        **dict.fromkeys(("fewest_days", "most_days"), pa.int32()),
        **dict.fromkeys(("main_only", "death", "any_cause", *(f"needs_{name}" for name in OUTCOME_GROUPS)), pa.bool_()),
    }
)


def define_onsets(build: "Build", outcomes: Mapping[str, Outcome], known_by: date | None = None) -> None:
    """From `people` and `diagnoses`, as far as known by that day, make two tables.

    `outcome_onsets` has person_id, outcome, token, date and known_date, with a row for each part of an outcome that a
    person has: its onset is the least date. `outcome_rules` has each outcome's only_sex, and as needs_hospital,
    needs_cancer and needs_death the registers that must see a person for it to count.
    """
    db = build.db
    db.register("outcome_rules", pa.Table.from_pylist([_rules(outcome) for outcome in outcomes.values()], _RULES))
    build.set(known_by=known_by or date.max)
    build.view("causes_of_death", query("split/causes_of_death"))
    define_listed(db, "listed_diagnoses", {name: outcome.codes for name, outcome in outcomes.items()})
    define_listed(db, "listed_causes", {name: each.death_from for name, each in outcomes.items()}, "causes_of_death")
    db.execute(f"CREATE OR REPLACE TABLE outcome_onsets AS {query('split/onsets')}")


def define_named_tokens(build: "Build", outcomes: Mapping[str, Outcome]) -> None:
    """Make the view `named_tokens`, for `sequences`. It takes the views `seen_diagnoses` and `splits`.

    An outcome that is a union of modelled diseases has none, so adding it to a study changes no model.
    """
    with_own = {name for name, outcome in outcomes.items() if not outcome.is_union} | _unmodelled(build, outcomes)
    wanted = {name: outcome for name, outcome in outcomes.items() if name in with_own or outcome.death_from}
    define_onsets(build, wanted, build.cutoff)
    tokens = [token for name in with_own for token in outcomes[name].own_tokens.values()]
    build.set(named_tokens=sorted([*tokens, *filter(None, (outcome.cause_token for outcome in wanted.values()))]))
    build.view("named_tokens", "FROM outcome_onsets WHERE list_contains(getvariable('named_tokens')::TEXT[], token)")


def _unmodelled(build: "Build", outcomes: Mapping[str, Outcome]) -> set[str]:
    """The unions with a code that gets no rate of its own, since it is rare or a map has replaced it."""
    lists = {name: outcome.codes for name, outcome in outcomes.items() if outcome.is_union}
    if not build.cohort.code_maps and all(span.system == ICD10 for ranges in lists.values() for span in ranges):
        return set()
    train = "(FROM splits WHERE split = 'train')"
    of_train = f"(FROM seen_diagnoses SEMI JOIN {train} USING (person_id) WHERE drop_reason IS NULL)"
    counts = build.db.execute(f"SELECT token, count(DISTINCT person_id) FROM {of_train} GROUP BY token").fetchall()
    modelled = set(modelled_tokens(dict(counts)))
    define_listed(build.db, "listed_diagnoses", lists, of_train)
    listed = build.db.execute("SELECT name, token_of(code), listed_code = code FROM listed_diagnoses_codes").fetchall()
    return {name for name, token, is_listed_itself in listed if not is_listed_itself or token not in modelled}


def _rules(outcome: Outcome) -> dict[str, object]:
    fewest_days, most_days = outcome.second_record_days or (None, None)
    return {
        **{name: getattr(outcome, name) for name in ("cause_token", "only_sex", "main_only", "death", "any_cause")},
        **{f"{register}_token": token for register, token in outcome.own_tokens.items()},
        **{f"needs_{register}": register in outcome.registers for register in OUTCOME_GROUPS},
        "outcome": outcome.name,
        "sources": list(outcome.sources),
        "fewest_days": fewest_days,
        "most_days": most_days,
    }
