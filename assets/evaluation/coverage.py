"""What a model has no rate for, and whether it may have seen the people that it is tested on."""

from datetime import date
from typing import TYPE_CHECKING

from lifecourse.assets.cautions import Caution
from lifecourse.assets.model.sources import delphi_sources
from lifecourse.assets.steps import NO_CUTOFF, cutoff_date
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


def note_possible_overlap(build: "Build", table: str, model: RateModel) -> None:
    """A bundle names nobody, so only its source and cut-off can hint that it has seen these people."""
    trained_on = getattr(model, "description", {}).get("provenance", {})
    if trained_on.get("source") != build.cohort.source:
        return
    if delphi_sources(build.study, build.step.cohort or "", NO_CUTOFF)[0].is_external:
        is_later = build.cutoff and (cutoff_date(trained_on.get("cutoff")) or date.max) > build.cutoff
        build.caution(
            table,
            Caution.POSSIBLE_OVERLAP,
            f"The borrowed model was trained on an extract of the source {build.cohort.source} too"
            f"{', with records from after this cut-off' if is_later else ''}. "
            "If any of these people were in it, the model's figures here are too good.",
        )
