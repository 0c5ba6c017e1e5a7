"""Which kinds of record the histories hold. A person with no drug takes none only if drugs are among them."""

from duckdb import DuckDBPyConnection

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.steps import delivery_of
from lifecourse.assets.study import Study
from lifecourse.models.delphi.record_effects import RecordEffects
from lifecourse.models.tokens import RECORD_KINDS, kind_of
from lifecourse.prediction.people import ASKED, COHORT
from lifecourse.prediction.question import Question


def recorded_kinds(effects: RecordEffects, question: Question, study: Study, db: DuckDBPyConnection) -> set[str]:
    """As the user or the columns say. The rows never decide, or one person's risk would depend on the others.

    Call it after `find_remarks`.
    """
    if (stated := question.record_kinds) is not None:
        return stated
    is_of_diagnoses = study.cohorts[COHORT].source == "events" and not any(
        found.has("kind") for found in delivery_of(study, COHORT).found
    )
    kinds = set() if is_of_diagnoses else set(RECORD_KINDS)
    tokens = {token for (token,) in db.execute(f"SELECT DISTINCT token FROM given_records WHERE {ASKED}").fetchall()}
    given: set[str] = {kind_of(name) for name in tokens.intersection(effects.record_names)}
    used = {kind_of(name) for name in set(effects.used_names).intersection(effects.record_names)}
    if not (doubted := sorted((given ^ kinds) & used)):
        return kinds
    records = " or ".join(doubted)
    cause = (
        f"some have a {records} that the model reads, but the events have no column kind"
        if is_of_diagnoses
        else f"nobody has a {records} that the model reads"
    )
    complete = ["diagnosis", *sorted(given)]
    example = f"--inputs {','.join(complete)}" if question.is_command else f"inputs={complete}"
    raise InputError(
        f"{question.histories}: {cause}. So a person with no such record may have had none, or it may be unknown. "
        f"Name the kinds of record that are complete for these people, as in {example}."
    )
