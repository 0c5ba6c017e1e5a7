"""Each person's SHAP values as rows, for a study and for `lifecourse predict`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from lifecourse.assets.split.histories import history_batches
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.workers import Map

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi
    from lifecourse.models.explain.shap import Explanation

HIGHEST_RATES = 10
# The token for all of a person's drugs, procedures and measurements.
OTHER_RECORDS = "other_records"
VALUES_SCHEMA = pa.schema(
    {
        "person_id": pa.string(),
        "age_days": pa.int32(),
        "outcome": pa.string(),
        "rate_per_year": pa.float64(),
        "masked_rate_per_year": pa.float64(),
        "token": pa.string(),
        "token_age_days": pa.int32(),
        "shap_value": pa.float64(),
        "rate_ratio": pa.float64(),
    },
    metadata={"lifecourse_format_version": "1"},
)
# Limits on a batch: tokens times the model's outcomes, and rows.
_VALUES_AT_ONCE, _ROWS_AT_ONCE = 2**25, 2**19
# The arrays of people by outcomes take as much memory as this many more tokens each.
_TOKENS_A_PERSON = 8
# That model is slow enough to want a sign of progress more often.
_PUBLISHED_TOKENS_AT_ONCE = 2000


def people_at_once(db: DuckDBPyConnection, model: "Delphi", where: str, rows_a_token: int = HIGHEST_RATES) -> int:
    chosen = f"sequences SEMI JOIN (FROM follow_up WHERE {where}) USING (person_id)"
    n_people, n_tokens = db.execute(f"SELECT count(DISTINCT person_id), count(*) FROM {chosen}").fetchall()[0]
    tokens_at_once = min(_VALUES_AT_ONCE // len(model.outcomes), _ROWS_AT_ONCE // rows_a_token)
    if model.is_published:
        tokens_at_once = min(tokens_at_once, _PUBLISHED_TOKENS_AT_ONCE)
    return max(1, int(tokens_at_once / (n_tokens / max(n_people, 1) + _TOKENS_A_PERSON)))


def explained_batches(
    db: DuckDBPyConnection, model: "Delphi", where: str, outcomes: Sequence[str] = (), map_passes: Map = map
) -> Iterator[tuple[Histories, pa.Table]]:
    """The people of `follow_up` who meet `where`, and their rows at exit: of `outcomes`, or of the highest rates."""
    from lifecourse.models.explain.shap import before_death, explain

    chosen = f"(FROM follow_up WHERE {where})"
    ages = np.asarray(db.sql(f"SELECT exit_age_days FROM {chosen} ORDER BY person_id").fetchnumpy()["exit_age_days"])
    columns, done = [model.outcomes.index(outcome) for outcome in outcomes], 0
    for ids, histories in history_batches(db, where, people_at_once(db, model, where, len(outcomes) or HIGHEST_RATES)):
        alive, age_days = before_death(histories), ages[done : done + len(ids)].astype(np.float32)
        explained = explain(model, alive, age_days, map_passes=map_passes)
        moments = np.arange(len(alive)), age_days, age_days
        log_rates, tokens = model.log_hazards(alive, *moments), model.vocabulary
        if model.record_reader(alive):
            of_records = log_rates - model.log_hazards(replace(alive, records=None), *moments)
            explained, tokens = explained.with_last_token(len(tokens), of_records), (*tokens, OTHER_RECORDS)
        yield histories, _rows(model.outcomes, tokens, ids, explained, np.exp(log_rates), columns)
        done += len(ids)


def _rows(
    outcomes: Sequence[str],
    tokens: Sequence[str],
    ids: pa.Array,
    explained: "Explanation",
    rates: np.ndarray,
    columns: list[int],
) -> pa.Table:
    """All of a person's tokens for each outcome shown, so that the values can be seen to add up."""
    if columns:
        shown = np.tile(columns, (len(ids), 1))
    else:
        shown = np.argsort(np.where(explained.is_at_risk, -rates, np.inf), axis=1, kind="stable")[:, :HIGHEST_RATES]
    person, place = np.nonzero(np.take_along_axis(explained.is_at_risk, shown, axis=1))
    counts = np.diff(explained.offsets)[person]
    position = np.repeat(explained.offsets[person] - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
    person, outcome = person.repeat(counts), shown[person, place].repeat(counts)
    values = explained.values[position, outcome].astype(np.float64)
    rows = [
        ids.take(person),
        explained.age_days[person].astype(np.int32),
        pa.array(outcomes).take(outcome),
        rates[person, outcome].astype(np.float64) * DAYS_PER_YEAR,
        np.exp(explained.masked_log_rates[person, outcome], dtype=np.float64) * DAYS_PER_YEAR,
        pa.array(tokens).take(explained.token[position]),
        explained.token_age_days[position].astype(np.int32),
        values,
        np.exp(values),
    ]
    return pa.table(rows, schema=VALUES_SCHEMA)
