"""What a model has no rate for."""

from typing import TYPE_CHECKING

from lifecourse.assets.cautions import Caution
from lifecourse.models.histories import is_outcome
from lifecourse.models.scoring import RateModel

if TYPE_CHECKING:
    from lifecourse.assets.build import Build


def note_unknown_codes(build: "Build", table: str, name: str, model: RateModel, tokens: str) -> set[str]:
    """Note, and return, the outcomes that the model lacks. `tokens` is a query with a row for each occurrence."""
    counts = build.db.execute(f"SELECT token, count(*) FROM ({tokens}) GROUP BY token").fetchall()
    cases = {token: count for token, count in counts if is_outcome(token)}
    unknown = set(cases) - set(model.outcomes)
    if unknown:
        missed = sum(cases[code] for code in unknown)
        build.caution(
            table,
            Caution.UNKNOWN_CODES,
            f"{name} has no rate, and so no row, for {len(unknown):,} of the {len(cases):,} codes that occur here "
            f"({missed:,} of the {sum(cases.values()):,} cases).",
        )
    return unknown
