"""How often two outcomes are first recorded on one day, as an infarction is with heart disease or with death.

The sum of their rates would count such a day twice in the risk of a composite.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

from lifecourse.models.tokens import is_outcome
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

# A bundle may be released, so no share rests on fewer people.
FEWEST_TIES = 10
MOST_PEOPLE = 100_000


def describe_same_day(build: "Build", people: str, vocabulary: Collection[str]) -> dict[str, object]:
    """For the provenance of a bundle that is trained on the rows of `follow_up` that meet `people`."""
    build.set(outcome_tokens=list(filter(is_outcome, vocabulary)), fewest_ties=FEWEST_TIES, most_people=MOST_PEOPLE)
    shares: dict[str, dict[str, float]] = {}
    for second, first, share in build.db.execute(query("delphi/same_day").format(people=people)).fetchall():
        shares.setdefault(second, {})[first] = share
    return {"same_day": shares} if shares else {}
