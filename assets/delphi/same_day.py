"""How often two outcomes are first recorded on one day, as an infarction is with heart disease or with death.

The sum of their rates would count such a day twice in the risk of a composite.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from lifecourse.assets.engine.database import set_variables
from lifecourse.models.tokens import is_outcome
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

# A bundle may travel, so no share rests on fewer people. A release can ask for more.
FEWEST_TIES = 10
MOST_PEOPLE = 100_000


def describe_same_day(build: "Build", people: str, vocabulary: Collection[str]) -> dict[str, object]:
    """For the provenance of a bundle that is trained on the rows of `follow_up` that meet `people`."""
    shares = same_day_shares(build.db, people, vocabulary)
    return {"same_day": shares} if shares else {}


def same_day_shares(
    db: DuckDBPyConnection, people: str, vocabulary: Collection[str], fewest_ties: int = FEWEST_TIES
) -> dict[str, dict[str, float]]:
    """`db` has the views `follow_up` and `sequences`."""
    outcomes = list(filter(is_outcome, vocabulary))
    set_variables(db, {"outcome_tokens": outcomes, "fewest_ties": fewest_ties, "most_people": MOST_PEOPLE})
    shares: dict[str, dict[str, float]] = {}
    for second, first, share in db.execute(query("delphi/same_day").format(people=people)).fetchall():
        shares.setdefault(second, {})[first] = share
    return shares
