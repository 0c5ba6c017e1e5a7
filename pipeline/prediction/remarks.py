"""What Delphi cannot read of a person's records, which each of their rows says."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from lifecourse.assets.errors import InputError, listed
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.record_transfer import believable_range
from lifecourse.models.tokens import UNLINKED
from lifecourse.prediction.question import Question
from lifecourse.sql import query

_CODES_NAMED = 10
_KNOWN = pa.schema(
    {"token": pa.string(), "without_unit": pa.string(), "unit": pa.string(), "low": pa.float64(), "high": pa.float64()}
)


def find_remarks(model: Delphi, db: DuckDBPyConnection) -> list[str]:
    """Make the table `remarks`, take the unused measurements out of `input_records`, and return a summary."""
    scales = model.record_effects.scales if model.record_effects else {}
    known: list[dict[str, object]] = [{"token": token} for token in (*model.indices, UNLINKED)]
    for token in model.record_names:
        name, _, unit = token.removesuffix("]").rpartition(" [") if token.endswith("]") else (token, "", "")
        low, high = believable_range(scales[token]) if token in scales else (None, None)
        known.append({"token": token, "without_unit": name, "unit": unit or None, "low": low, "high": high})
    db.from_arrow(pa.Table.from_pylist(known, _KNOWN)).to_table("known_tokens")
    for table in ("unknown_tokens", "doubtful_measurements", "remarks"):
        db.execute(f"CREATE TABLE {table} AS {query(f'prediction/{table}')}")
    db.execute("ALTER VIEW input_records RENAME TO given_records")
    db.execute(
        "CREATE VIEW input_records AS FROM given_records SEMI JOIN asked USING (person_id) "
        "ANTI JOIN (FROM doubtful_measurements WHERE is_passed_over) USING (person_id, token)"
    )
    return [*_unknown_notes(db), *_doubts(db)]


def _unknown_notes(db: DuckDBPyConnection) -> list[str]:
    notes = []
    for is_record, what, counted in ((False, "Codes", "first occurrences"), (True, "Other records", "cases")):
        counts = (
            f"SELECT token, count(*) FROM unknown_tokens WHERE is_record = {is_record} GROUP BY 1 ORDER BY 2 DESC, 1"
        )
        if unknown := db.execute(counts).fetchall():
            named = ", ".join(f"{code} ({count:,})" for code, count in unknown[:_CODES_NAMED])
            notes.append(
                f"{what} that the model does not know: {len(unknown):,}, in {sum(n for _, n in unknown):,} {counted}, "
                f"which were passed over. The commonest: {named}."
            )
    return notes


def _doubts(db: DuckDBPyConnection) -> list[str]:
    counts = "SELECT token, doubt, count(*) FROM doubtful_measurements GROUP BY ALL ORDER BY 3 DESC, 1, 2"
    doubts = db.execute(f"{counts} LIMIT {_CODES_NAMED}").fetchall()
    return [f"{token}, for {n_people:,} people: {doubt}. Check its unit." for token, doubt, n_people in doubts]


def refuse_other_scales(question: Question, db: DuckDBPyConnection) -> None:
    """Call it after `find_remarks`."""
    if rescaled := [token for (token,) in db.execute(query("prediction/rescaled_measurements")).fetchall()]:
        raise InputError(
            f"{question.histories}: most people's values of {listed(rescaled)} are far outside those of training, so "
            "they are in another unit. Give their true unit, or leave those rows out."
        )
