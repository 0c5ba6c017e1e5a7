"""Refusing an extract that lacks what rates need. That is done at the split, so extraction and `predict` still work."""

import json

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.step import Key
from lifecourse.assets.settings.cohort import Assumption
from lifecourse.expectations.suite import Measure

# The reader's caution, the value of assume_no that answers it, and what the user then vouches for.
_ASSUMPTIONS: dict[Caution, tuple[Assumption, str]] = {
    Caution.DEATHS_UNSEEN: ("unseen_deaths", "the extract misses no death"),
    Caution.MIGRATIONS_UNSEEN: ("unseen_migrations", "the extract misses no move abroad or back"),
    Caution.NO_END_OF_CONTACT: ("long_contacts", "these diagnoses were known on the first day of their contacts"),
    Caution.UNCONFIRMED_DIAGNOSES: ("unconfirmed_diagnoses", "such diagnoses were taken out before delivery"),
    Caution.ENDS_AT_LAST_TOKEN: ("time_after_last_token", "nobody was followed after their last token"),
}


def expect_what_rates_need(build: Build) -> None:
    name = build.step.cohort or ""
    raised = build.manifest(Key(name, "people")).cautions
    causes, facts, values = [], [], set(build.cohort.assume_no)
    for caution, (value, fact) in _ASSUMPTIONS.items():
        texts = [text for text, kind in raised.items() if kind == caution.name]
        if texts and value not in values:
            causes += texts
            facts.append(fact)
            values.add(value)
    remedy = (
        f"{' '.join(causes)} Only if you know that {', and that '.join(facts)}, put this under [cohorts.{name}] "
        f"instead:\n\n    assume_no = {json.dumps(sorted(values))}\n\n"
    )
    build.expect("at_risk", Measure("things that rates need and the extract lacks", len(facts), remedy=remedy))
