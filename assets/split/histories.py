"""From `sequences` and `follow_up` to the arrays that models read."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from lifecourse.models.histories import OUTCOME_GROUPS, Histories
from lifecourse.sql import query

# For the `code` of every step that reads histories.
HISTORY_CODE = ("assets/split/histories.py", "sql/split/history_people.sql", "sql/split/history_tokens.sql")


def history_batches(
    db: DuckDBPyConnection, where: str = "true", batch_people: int = 50_000
) -> Iterator[tuple[pa.Array, Histories]]:
    """The ids and histories of the people of `follow_up` who meet `where`, in order of id.

    `db` has the views `sequences` and `follow_up`, and stays free for other queries between batches.
    Every batch has the same names: the sorted tokens of these people.
    """
    chosen = f"(FROM follow_up WHERE {where})"
    tokens = f"SELECT DISTINCT token FROM sequences SEMI JOIN {chosen} USING (person_id) ORDER BY token"
    names = tuple(token for (token,) in db.execute(tokens).fetchall())
    index = pa.array(names, pa.string())
    with db.cursor() as cursor:
        # Not `execute`: its Arrow results lose their ORDER BY when insertion order is not preserved.
        people = cursor.sql(query("split/history_people").format(chosen=chosen)).to_arrow_table()
        rows = iter(cursor.sql(query("split/history_tokens").format(chosen=chosen)).to_arrow_reader(200_000))
        owner, token, age_days = np.empty(0, np.uint64), np.empty(0, np.int32), np.empty(0, np.float32)
        for start in range(0, len(people), batch_people):
            batch = people.slice(start, batch_people)
            offsets = np.concatenate([[0], np.cumsum(batch["n_tokens"].to_numpy())]).astype(np.int64)
            id_parts, token_parts, age_parts, held = [owner], [token], [age_days], len(token)
            while held < offsets[-1]:
                more = next(rows)
                id_parts.append(more["draw_key"].to_numpy())
                token_parts.append(pc.index_in(more["token"], index).to_numpy())
                age_parts.append(more["age_days"].to_numpy().astype(np.float32))
                held += len(more)
            (batch_owner, owner), (batch_token, token), (batch_age_days, age_days) = (
                np.split(np.concatenate(parts), offsets[-1:]) for parts in (id_parts, token_parts, age_parts)
            )
            histories = Histories(
                names=names,
                offsets=offsets,
                token=batch_token,
                age_days=batch_age_days,
                records_start_age_days=_ages(batch, "records_start"),
                entry_age_days=_ages(batch, "entry"),
                end_age_days=np.stack([_ages(batch, f"{group}_end") for group in OUTCOME_GROUPS], axis=1),
                draw_key=batch["draw_key"].to_numpy(),
            )
            if not np.array_equal(batch_owner, histories.draw_key[histories.person]):
                raise RuntimeError("the tokens and the people came in different orders")
            yield batch["person_id"].combine_chunks(), histories


def read_histories(db: DuckDBPyConnection, where: str = "true") -> Histories | None:
    """All the people who meet `where` as one batch, or None if there are none."""
    batches = [histories for _, histories in history_batches(db, where, batch_people=2**40)]
    return batches[0] if batches else None


def _ages(people: pa.Table, name: str) -> np.ndarray:
    return np.asarray(people[f"{name}_age_days"].to_numpy(), dtype=np.float32)
