"""The named outcomes that a Delphi can give, and who has had them."""

from collections.abc import Mapping
from contextlib import closing

import pyarrow as pa

from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.assets.delphi.named_tokens import outcomes_of
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.engine.store import Store
from lifecourse.assets.errors import InputError
from lifecourse.assets.split.onsets import define_onsets
from lifecourse.assets.study import Study
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.tokens import name_of
from lifecourse.prediction.people import COHORT
from lifecourse.sql import query


def with_own_outcomes(model: Delphi) -> tuple[Delphi, dict[str, Outcome]]:
    """Those of its study. Where one was redefined after training, the model loses its tokens for the old one."""
    try:
        trained = outcomes_of(model)
        own = {each.name: each for each in map(Outcome.from_json, model.description.get("outcomes", ()))}
    except (ValueError, TypeError, LookupError):
        raise InputError("The named outcomes of the bundle are damaged. Copy the bundle again.") from None
    changed = {name for name, outcome in trained.items() if own.get(name, outcome) != outcome}
    outdated = {token for token in model.outcomes if name_of(token) in changed}
    return model.without(outdated) if outdated else model, trained | own


def earlier_outcomes(study: Study, outcomes: Mapping[str, Outcome]) -> pa.Table:
    """A row for each person who has had an outcome by the day, or may have, with `is_sure`."""
    store, days = Store(study.output), study.cohorts[COHORT].cutoffs
    inputs = (Key(COHORT, "people"), Key(COHORT, "diagnoses"))
    step = Step(COHORT, None, "split", (), lambda build: None, inputs)
    with closing(Build(study, step, store.staging / "onsets", store.work)) as build:
        define_onsets(build, outcomes, days[0] if days else None)
        return build.db.sql(query("prediction/earlier_outcomes")).to_arrow_table()
